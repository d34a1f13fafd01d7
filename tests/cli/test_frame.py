import json
import os
import socket
import subprocess
import sys
from importlib.metadata import version
from types import SimpleNamespace

import click
import pytest

from mcp_search_exec.cli import COMMANDS
from tests.support.client import COMMAND, variables
from tests.support.servers import PATIENCE_S, SearchMock, StdioServer, request
from tests.support.users import NewUser

pytestmark = pytest.mark.slow


@pytest.fixture
def user(tmp_path, monkeypatch, capfd):
    return NewUser(tmp_path / "home", monkeypatch, capfd)


def run(*arguments, **settings):
    return subprocess.run(
        [*COMMAND, *arguments],
        env={**os.environ, **variables(**settings)},
        input="",
        capture_output=True,
        encoding="utf-8",
        timeout=PATIENCE_S,
    )


def test_version_is_that_of_the_installed_package(user):
    assert user.run("--version").stdout == f"mcp-search-exec {version('mcp-search-exec')}\n"


def test_help_lists_every_command_even_when_a_setting_is_bad():
    done = run("--help", memory_mb="lots")
    assert done.returncode == 0
    assert all(f"\n  {name} " in done.stdout for name in COMMANDS)


@pytest.mark.parametrize(
    ("arguments", "setting"),
    [([], "memory_mb"), ([], "providers"), (["serve", "--http", "--port", "0"], "providers")],
)
def test_a_bad_setting_gets_one_line_that_names_it(arguments, setting):
    done = run(*arguments, **{setting: "nonsense"})
    assert (done.returncode, done.stdout) == (2, "")
    [line] = done.stderr.splitlines()
    assert f"MCP_SEARCH_EXEC_{setting.upper()}" in line


@pytest.mark.parametrize(
    ("arguments", "advice"),
    [
        (["serach"], "search"),
        (["serve", "--port", "1"], "need --http"),
        (["tools", "--format", "xml"], "anthropic"),
        (["search", "q", "--num-results", "many"], "whole number"),
        # An address that is reserved for documentation, so that no machine could listen on it.
        (["serve", "--http", "--host", "192.0.2.1"], "MCP_SEARCH_EXEC_TOKENS"),
    ],
)
def test_bad_usage_exits_with_2_and_says_what_to_do(user, arguments, advice):
    done = user.run(*arguments)
    assert done.status == 2
    assert advice in done.stderr


def test_a_port_in_use_gets_one_line(user):
    with socket.create_server(("127.0.0.1", 0)) as taken:
        done = user.run("serve", "--http", "--port", taken.getsockname()[1])
    assert done.status == 2
    [line] = done.stderr.splitlines()
    assert "--port" in line


def test_output_is_utf8_whatever_the_locale():
    with SearchMock() as search:
        done = run("search", "東京 😀", PYTHONIOENCODING="cp1252", **search.settings)
    assert "東京 😀" in done.stdout


def test_on_windows_too_arguments_arrive_as_typed(user, monkeypatch):
    monkeypatch.setattr(click.core, "os", SimpleNamespace(**vars(os) | {"name": "nt"}))
    monkeypatch.chdir(user.home.parent)
    with SearchMock() as search:
        user.export(variables(**search.settings))
        user.run("search", "ho*")
        user.run("search", "what is $HOME")
    assert [each.query["q"] for each in search.requests] == ["ho*", "what is $HOME"]


def test_tools_prints_what_the_server_lists_in_each_form(user):
    with StdioServer() as server:
        listed = server.shake_hands().ask(request(1, "tools/list"))["result"]["tools"]
    named = [({key: t[key] for key in ("name", "description")}, t["inputSchema"]) for t in listed]
    assert json.loads(user.run("tools").stdout) == listed
    assert json.loads(user.run("tools", "--format", "anthropic").stdout) == [
        {**tool, "input_schema": schema} for tool, schema in named
    ]
    assert json.loads(user.run("tools", "--format", "OpenAI").stdout) == [
        {"type": "function", "function": {**tool, "parameters": schema}} for tool, schema in named
    ]


def test_listing_the_tools_loads_no_heavy_library():
    program = (
        "import sys, anyio\n"
        "import mcp_search_exec.server.stdio\n"
        "from mcp_search_exec.cli.tools import _definitions\n"
        "anyio.run(_definitions)\n"
        "print(*sys.modules)"
    )
    loaded = subprocess.check_output([sys.executable, "-c", program], encoding="utf-8").split()
    assert "mcp_search_exec.services" in loaded
    heavy = {"httpx", "lxml", "wasmtime", "sqlite3", "redis", "prometheus_client", "babel"}
    assert not heavy.intersection(loaded)
