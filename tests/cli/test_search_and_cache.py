import io
import json
import os
import subprocess
import sys
from pathlib import Path

import anyio
import pytest

from mcp_search_exec import Settings
from mcp_search_exec.sandbox.builds.artifacts import cached_files
from mcp_search_exec.userfiles.outputs import Outputs
from mcp_search_exec.userfiles.retention import new_call_name
from tests.search.fakes import Fake, hits, sent
from tests.support.client import COMMAND, variables
from tests.support.http import Response

pytestmark = pytest.mark.slow


@pytest.fixture
def provider(serve):
    return serve(Fake("searxng", hits(5)))


@pytest.fixture
def folder(tmp_path):
    return tmp_path / "cache"


@pytest.fixture
def run(provider, folder, tmp_path):
    settings = variables(
        tools="web_search",
        cache_dir=folder,
        cache_ttl_s=600,
        SEARXNG_URL=provider.url,
        HOME=tmp_path,
        WIN_PD_OVERRIDE_LOCAL_APPDATA=tmp_path,
    )

    def run(*arguments, command=COMMAND, status=0):
        done = subprocess.run(
            [*command, *arguments],
            env={**os.environ, **settings},
            capture_output=True,
            encoding="utf-8",
        )
        assert done.returncode == status, done.stderr
        return done.stderr if status else done.stdout

    return run


def test_search_prints_the_reply_or_json_and_the_cache_counts_it(run, provider):
    arguments = ["search", "北京", "weather", "-n", "1", "--no-safe-search"]
    assert run(*arguments).startswith('Results for "北京 weather" from searxng\n\n1. Title 1\n')
    assert sent(provider.requests[0])["safesearch"] == "0"
    found = json.loads(run(*arguments, "--json"))
    assert " ".join(found) == "query provider results answer total page metadata cached_at notes"
    assert (
        " ".join(found["results"][0])
        == "title url snippet published content excerpt page_url width height found_by"
    )
    assert found["cached_at"]

    assert {"Entries: 1", "Hits:    1", "Misses:  1"} <= {*run("cache", "stats").splitlines()}
    run("cache", "clear")
    assert json.loads(run("cache", "stats", "--json"))["entries"] == 0


def test_search_exits_with_1_on_failure_and_2_on_bad_usage(run, provider):
    provider.respond = lambda _: Response("Forbidden", 403)
    assert "search.formats" in run("search", "q", status=1)
    assert "general, news, finance" in run("search", "q", "--topic", "sport", status=2)


def save_output(root, owner, path):
    outputs = Outputs(Settings(output_dir=root))
    entry = outputs.save(owner, f"{new_call_name()}/{path}", io.BytesIO(b"1"), f"/work/{path}")
    anyio.run(outputs.publish, owner, [entry])
    return outputs.folder(owner) / entry.output.name


def test_clear_all_removes_what_we_wrote_and_nothing_else(run, folder, tmp_path):
    where = "import platformdirs as p; print(p.user_data_path('mcp-search-exec', appauthor=False))"
    data = Path(run("-c", where, command=[sys.executable]).strip())
    assert data.is_relative_to(tmp_path)
    run("search", "q")
    ours = [
        folder / "sandbox" / "python-main-winch-0123456789abcdef.01234567.bin",
        folder / "sandbox" / "javascript-image-0123456789abcdef.json",
        folder / "sandbox" / "python.prepare.lock",
        folder / "packages" / "moon-1.0-0123456789abcdef.zip",
        folder / "packages" / "moon-1.0-0123456789abcdef.01234567.bytecode",
        folder / "packages" / "staging-abcd1234" / "unpacked" / "moon.py",
        data / "output" / "users" / "link-key",
    ]
    theirs = {folder / "notes.txt", folder / "sandbox" / "python-notes.json"}
    for path in (*ours, *theirs):
        path.parent.mkdir(parents=True, exist_ok=True)
        path.touch()
    save_output(data / "output", "", "charts/a.png")
    save_output(data / "output", "0123456789abcdef", "a.csv")
    run("cache", "clear", "--all")
    assert {path for path in folder.rglob("*") if path.is_file()} == theirs
    assert not data.exists()


def test_clear_all_keeps_the_users_own_work_among_the_outputs(run, tmp_path):
    where = "from mcp_search_exec.userfiles.outputs import *; print(default_output_dir())"
    root = Path(run("-c", where, command=[sys.executable]).strip())
    assert root.is_relative_to(tmp_path)
    call, edited = save_output(root, "", "chart.png").parent, save_output(root, "", "sums.xlsx")
    unrecorded = root / "2020-01-01_120000_abcdef" / "report.docx"
    theirs = {root / "Keep" / "a.txt", call / "photo.jpg", edited, unrecorded}
    for path in theirs:
        path.parent.mkdir(parents=True, exist_ok=True)
        path.write_bytes(b"2")

    assert f"Your own files in {root} were kept." in run("cache", "clear", "--all")
    assert {path for path in root.rglob("*") if path.is_file()} == theirs


def test_installed_packages_are_cleared_only_on_request(run, folder):
    (folder / "packages").mkdir(parents=True)
    ours, theirs = folder / "packages/moon-1.0-0123456789abcdef.zip", folder / "packages/mine.zip"
    ours.touch()
    theirs.touch()
    run("cache", "clear")
    assert ours.exists()
    run("cache", "clear", "--packages")
    assert list(theirs.parent.iterdir()) == [theirs]


@pytest.mark.anyio
async def test_clear_all_knows_every_file_of_a_prepared_sandbox(server, sandbox_cache):
    assert not (await server.javascript("1")).is_error
    assert cached_files(sandbox_cache) == sorted((sandbox_cache / "sandbox").iterdir()) != []
