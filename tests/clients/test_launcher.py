import json
import sys
from importlib import metadata

import pytest

from mcp_search_exec import ToolError
from mcp_search_exec.clients.launcher import is_disposable, permanent_command, same_source


@pytest.mark.parametrize(
    ("origin", "source"),
    [
        (None, "==1.2"),
        ({"url": "file:///my%20clone", "dir_info": {}}, " @ file:///my%20clone"),
        ({"url": "file:///a.whl", "archive_info": {}}, " @ file:///a.whl"),
        (
            {
                "url": "ssh://git@example.org/r",
                "vcs_info": {"vcs": "git", "commit_id": "abc", "requested_revision": "main"},
                "subdirectory": "server",
            },
            " @ git+ssh://git@example.org/r@abc#subdirectory=server",
        ),
    ],
)
def test_the_permanent_copy_comes_from_the_same_source(tmp_path, origin, source):
    (tmp_path / "METADATA").write_text("Name: x\nVersion: 1.2\n", encoding="utf-8")
    if origin:
        (tmp_path / "direct_url.json").write_text(json.dumps(origin), encoding="utf-8")
    assert same_source(metadata.Distribution.at(tmp_path)) == source


def test_an_environment_is_disposable_only_inside_a_cache(tmp_path):
    environment = tmp_path / "archive" / "environment"
    environment.mkdir(parents=True)
    (environment / "CACHEDIR.TAG").touch()
    assert not is_disposable(environment)
    (tmp_path / "CACHEDIR.TAG").touch()
    assert is_disposable(environment)


def test_a_disposable_copy_without_uv_says_how_to_install(tmp_path, monkeypatch):
    (tmp_path / "CACHEDIR.TAG").touch()
    monkeypatch.setattr(sys, "prefix", str(tmp_path / "environment"))
    monkeypatch.setenv("PATH", str(tmp_path))
    monkeypatch.delenv("UV", raising=False)
    with pytest.raises(ToolError, match=r"uv is not on PATH.*pipx install"):
        permanent_command()
