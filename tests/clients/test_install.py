import json
import os
import stat
import subprocess
import sys
import tomllib
from pathlib import Path

import anyio
import pytest
from mcp import Client, StdioServerParameters
from mcp.client.stdio import get_default_environment

from mcp_search_exec.client_files import files_in_use
from tests.support.client import Connection, variables
from tests.support.installers import installer_environment, output_of
from tests.support.outside import PROJECT, program
from tests.support.users import home_variables

pytestmark = pytest.mark.slow

SECTIONS = {
    "claude-desktop": "mcpServers",
    "claude-code": "mcpServers",
    "cursor": "mcpServers",
    "vscode": "servers",
    "windsurf": "mcpServers",
    "zed": "context_servers",
    "codex": "mcp_servers",
    "gemini": "mcpServers",
    "antigravity": "mcpServers",
}
KEY = "tvly-not-a-real-key"
CACHE_DIR = "MCP_SEARCH_EXEC_CACHE_DIR"
NO_SANDBOX = "--env=MCP_SEARCH_EXEC_TOOLS=web_search"
posix_only = pytest.mark.skipif(os.name != "posix", reason="needs POSIX permissions and links")


def entry_in(path, section="mcpServers"):
    parse = tomllib.loads if path.suffix == ".toml" else json.loads
    return parse(path.read_text(encoding="utf-8"))[section]["search-exec"]


def answer_from(entry, user):
    """Starts the entry as a desktop app would, and runs a program."""
    assert Path(entry["command"]).is_absolute()
    # The SDK adds a few of our variables beneath these, so the rest are blanked.
    env = dict.fromkeys(get_default_environment(), "") | user.bare_environment() | entry["env"]
    launch = StdioServerParameters(**{**entry, "env": env}, cwd=user.home.anchor)

    async def call():
        async with Client(launch) as client:
            return await Connection(client).python("6 * 7")

    return anyio.run(call).text


@pytest.fixture
def config(user):
    path = user.home / "mcp.json"
    path.write_bytes(b'{"mcpServers": {"other": {"env": {"TOKEN": "theirs"}}}}')
    return path


@pytest.fixture
def install(user, config):
    return lambda *more: user.run("install", "cursor", "--config", config, NO_SANDBOX, *more)


def test_from_an_empty_home_each_clients_entry_runs_code(user, sandbox_cache, monkeypatch):
    monkeypatch.delenv(CACHE_DIR)
    entries = []
    for client, section in SECTIONS.items():
        done = user.run("install", client, "--env", f"{CACHE_DIR}={sandbox_cache}")
        assert done.status == 0, done.output
        assert f"The sandbox is ready. Its cache is in {sandbox_cache}" in done.stdout
        for path in files_in_use(client):
            entries.append(entry := entry_in(path, section))
            needs_type = client in ("vscode", "claude-code", "cursor")
            assert entry.pop("type", None) == ("stdio" if needs_type else None)
    # They are all the same, so one launch stands for each. Windsurf has two files.
    assert entries == [entry] * (len(SECTIONS) + 1)
    assert answer_from(entry, user).split()[-1] == "42"


def test_run_from_uvx_it_installs_a_copy_outside_the_cache(user, sandbox_cache):
    uv, owners = program("uv"), installer_environment()
    uv_cache = output_of(uv, "cache", "dir", "--color=never", env=owners).strip()
    env = {name: value for name, value in owners.items() if not name.startswith(("XDG", "UV_TOOL"))}
    env |= home_variables(user.home) | {"UV_CACHE_DIR": uv_cache}
    uvx = [uv, "tool", "run", "--python", sys.executable, "--from", PROJECT, "mcp-search-exec"]
    output_of(*uvx, "install", "cursor", "--env", f"{CACHE_DIR}={sandbox_cache}", env=env)

    entry = entry_in(user.home / ".cursor" / "mcp.json")
    assert Path(entry["command"]).resolve().is_relative_to(user.home.resolve())
    assert answer_from(entry, user).split()[-1] == "42"
    assert "already up to date" in output_of(*uvx, "install", "cursor", env=env)


def test_a_second_run_changes_nothing(user, config, install):
    before = config.read_bytes()
    assert "Added search-exec" in install().stdout
    written = config.stat().st_mtime_ns
    assert "already up to date" in install().stdout
    assert config.stat().st_mtime_ns == written
    assert {path.name for path in user.home.iterdir()} == {"mcp.json", "mcp.json.bak"}
    assert (user.home / "mcp.json.bak").read_bytes() == before


def test_a_later_run_keeps_earlier_keys_and_backups_and_shows_no_key(user, config, install):
    before = config.read_bytes()
    user.export({"EXA_API_KEY": "from-the-shell"})
    output = install("--env", f"TAVILY_API_KEY={KEY}==").output + install("-eEXA_API_KEY").output
    keys = {"TAVILY_API_KEY": f"{KEY}==", "EXA_API_KEY": "from-the-shell"}
    assert entry_in(config)["env"].items() >= keys.items()
    assert not any(secret in output for secret in (KEY, "from-the-shell", "theirs"))
    assert (user.home / "mcp.json.bak").read_bytes() == before
    assert KEY in (user.home / "mcp.json.bak2").read_text(encoding="utf-8")


def test_the_shells_keys_are_named_but_not_copied_and_its_cache_is_pinned(user, config, install):
    user.export({"BRAVE_API_KEY": KEY} | variables(max_chars="wrong", cache_dir=user.home / "c"))
    assert "BRAVE_API_KEY" in install().stderr
    assert entry_in(config)["env"] == variables(
        cache_dir=user.home / "c", tools="web_search", session_dir="~/.mcp-search-exec/sessions"
    )


def test_a_choice_about_keeping_sessions_survives_the_next_install(config, install):
    install("--env", "MCP_SEARCH_EXEC_SESSION_DIR=off")
    install()
    assert entry_in(config)["env"]["MCP_SEARCH_EXEC_SESSION_DIR"] == "off"


def test_relative_folders_become_absolute(user, config, install, monkeypatch):
    monkeypatch.chdir(user.home)
    install("-e", f"MCP_SEARCH_EXEC_MOUNTS=a{os.pathsep}~/b", "-eMCP_SEARCH_EXEC_OUTPUT_DIR=off")
    mounts = f"{user.home / 'a'}{os.pathsep}{user.home / 'b'}"
    assert entry_in(config)["env"].items() >= variables(mounts=mounts, output_dir="off").items()


def test_a_key_that_the_client_fills_in_is_not_taken_for_missing(config, install):
    done = install("-eMCP_SEARCH_EXEC_PROVIDERS=brave", "-eBRAVE_API_KEY=${env:BRAVE}")
    assert done.status == 0
    assert entry_in(config)["env"]["BRAVE_API_KEY"] == "${env:BRAVE}"


@pytest.mark.parametrize("typed", ["$BRAVE", "${BRAVE}", "${env:BRAVE}", "$env:BRAVE", "%BRAVE%"])
@pytest.mark.parametrize(
    ("client", "written"),
    [("claude-code", "${BRAVE}"), ("cursor", "${env:BRAVE}"), ("codex", None), ("zed", None)],
)
def test_a_variable_takes_the_clients_own_form_or_is_left_out(user, client, written, typed):
    done = user.run("install", client, NO_SANDBOX, "-e", f"BRAVE_API_KEY={typed}")
    [path] = files_in_use(client)
    assert entry_in(path, SECTIONS[client])["env"].get("BRAVE_API_KEY") == written
    assert ("does not expand variables" in done.stderr) == (written is None)


@posix_only
def test_an_app_that_may_overwrite_its_file_is_to_be_quit_first(user, config):
    program("pgrep")
    (app := user.home / "Claude").symlink_to(program("cat"))
    with subprocess.Popen([app], stdin=subprocess.PIPE):
        notes = user.run("install", "claude-desktop", "--config", config, NO_SANDBOX).stderr
        assert "running" not in user.run("install", "gemini", NO_SANDBOX).stderr
    assert "quit it" in notes
    assert "Claude Desktop seems to be running" in notes


def test_geminis_need_for_a_trusted_folder_is_pointed_out(user):
    assert "trusted" in user.run("install", "gemini", NO_SANDBOX).stderr


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["-e", KEY], "Write --env NAME=VALUE"),
        (["-e", "TAVILY_API_KEY", KEY], "Write --env NAME=VALUE"),
        (["-e", "TAVILY_API_KEY"], "TAVILY_API_KEY is not set in this shell"),
        (["-eMCP_SEARCH_EXEC_MOUNT=x"], "Did you mean MCP_SEARCH_EXEC_MOUNTS?"),
        (["-eMCP_SEARCH_EXEC_MEMORY_MB=1"], "MCP_SEARCH_EXEC_MEMORY_MB is not valid"),
        (["-eMCP_SEARCH_EXEC_PROVIDERS=brave"], "needs BRAVE_API_KEY"),
        ([f"-eHTTPS_PROXY=ftp://me:{KEY}@127.0.0.1:1"], "HTTPS_PROXY"),
        ([f"-eSSL_CERT_FILE={__file__}"], "holds no PEM certificate"),
    ],
)
def test_a_bad_setting_is_refused_before_anything_is_written(config, install, arguments, message):
    before = config.read_bytes()
    done = install(*arguments)
    assert (done.status, config.read_bytes()) == (2, before)
    assert message in done.stderr
    assert KEY not in done.output


def test_a_file_that_cannot_be_edited_is_left_and_the_entry_is_printed(user, config, install):
    config.write_bytes(b'{"theirs": }')
    done = install("-e", f"TAVILY_API_KEY={KEY}")
    assert (done.status, config.read_bytes()) == (1, b'{"theirs": }')
    assert list(user.home.iterdir()) == [config]
    assert "was left untouched: it is not valid JSON" in done.stderr
    assert json.loads(done.stdout)["mcpServers"]["search-exec"]["env"]["TAVILY_API_KEY"] == KEY


@pytest.mark.parametrize(("client", "name"), [("codex", ".mcp.json"), ("zed", "config.TOML")])
def test_no_file_is_made_in_a_syntax_that_its_name_belies(user, client, name):
    done = user.run("install", client, "--config", user.home / name, NO_SANDBOX)
    assert (done.status, list(user.home.iterdir())) == (2, [])
    assert "does not read" in done.stderr


def test_no_entry_is_written_if_the_sandbox_cannot_be_prepared(user, config):
    done = user.run("install", "cursor", "-e", f"{CACHE_DIR}={config / 'cache'}")
    assert done.status == 1
    assert "No entry was written" in done.stderr
    assert not (user.home / ".cursor").exists()


@pytest.mark.parametrize(("client", "parse"), [("zed", json.loads), ("codex", tomllib.loads)])
def test_print_gives_a_whole_file_and_writes_nothing(user, client, parse):
    done = user.run("install", client.upper(), "--print", "-e", f"TAVILY_API_KEY={KEY}")
    assert parse(done.stdout)[SECTIONS[client]]["search-exec"]["env"]["TAVILY_API_KEY"] == KEY
    assert not list(user.home.iterdir())


def test_what_could_stop_the_entry_working_is_pointed_out(user, config):
    servers = {"web": {"args": ["mcp-search-exec"]}, "search-exec": {"disabled": True}}
    config.write_text("// mine\n" + json.dumps({"mcpServers": servers}), encoding="utf-8")
    notes = user.run("install", "claude-desktop", "--config", config, NO_SANDBOX).stderr
    for note in ("Claude Desktop may refuse", "switched off", "'web' also starts"):
        assert note in notes


@posix_only
def test_links_and_permissions_are_kept_and_new_files_are_private(user, config):
    config.chmod(0o640)
    link = user.home / ".cursor" / "mcp.json"
    link.parent.mkdir()
    link.symlink_to("../mcp.json")
    for client in ("cursor", "gemini"):
        user.run("install", client, NO_SANDBOX)
    assert link.is_symlink()
    assert entry_in(config)
    files = config, link.with_name("mcp.json.bak"), user.home / ".gemini" / "settings.json"
    assert [stat.S_IMODE(path.stat().st_mode) for path in files] == [0o640, 0o600, 0o600]


def test_a_read_only_file_is_left(config, install):
    before = config.read_bytes()
    config.chmod(0o444)
    assert "Read-only file" in install().stderr
    assert config.read_bytes() == before


def test_a_full_disk_leaves_the_file_whole(user, config, install, monkeypatch):
    def fail(_):
        raise OSError(28, "No space left on device")

    before = config.read_bytes()
    monkeypatch.setattr(os, "fsync", fail)
    assert "No space left" in install().stderr
    assert (list(user.home.iterdir()), config.read_bytes()) == ([config], before)
