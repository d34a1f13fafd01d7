"""Settings as people type them into a client's configuration."""

import os
from pathlib import Path

import pytest

from mcp_search_exec import Settings, SettingsError
from tests.support.client import variables


@pytest.mark.parametrize("typed", ["512", " 512 ", '"512"', "' 512'", "“512”"])
def test_stray_quotes_and_spaces_are_dropped(typed):
    assert Settings(env=variables(memory_mb=typed)).memory_mb == 512


@pytest.mark.parametrize("typed", ["", "  ", '""', "${user_config.memory}"])
def test_a_blank_or_a_placeholder_is_unset(typed):
    assert Settings(env=variables(memory_mb=typed)).memory_mb == Settings().memory_mb


@pytest.mark.parametrize(
    ("machine_gb", "own_mb", "shared_mb"),
    [(0, 1024, 1024), (1, 1024, 1024), (3.8, 1792, 1024), (8, 4096, 1024), (32, 4096, 2048)],
)
def test_the_memory_limit_follows_the_machine(monkeypatch, machine_gb, own_mb, shared_mb):
    machine_bytes = int(machine_gb * 2**30)
    monkeypatch.setattr("mcp_search_exec.system.machine_memory_bytes", lambda: machine_bytes)
    own, chosen = Settings(workers=4), Settings(memory_mb=300, disk_mb=900).for_many_users()

    assert (own.memory_mb, own.disk_mb) == (own_mb, 1024)
    assert (own.for_many_users().memory_mb, own.for_many_users().disk_mb) == (shared_mb, 256)
    assert (chosen.memory_mb, chosen.disk_mb) == (300, 900)


def test_lists_and_folders_are_read():
    mounts = os.pathsep.join(["~/a", '"b c"', ""])

    settings = Settings(
        env=variables(tools="Web_Search, fetch_page", mounts=mounts, output_dir="OFF")
    )

    assert settings.tools == ("web_search", "fetch_page")
    assert settings.mounts == (Path.home() / "a", Path.cwd() / "b c")
    assert settings.output_dir == "off"


def test_an_argument_beats_the_environment():
    assert Settings(disk_mb=5, env=variables(disk_mb=9)).disk_mb == 5


@pytest.mark.parametrize(
    ("given", "limits"),
    [
        ({"timeout_s": 120}, (120, 120)),
        ({"max_timeout_s": 10}, (10, 10)),
        ({"timeout_s": 5}, (5, 45)),
    ],
)
def test_one_time_limit_carries_the_other_along(given, limits):
    settings = Settings(**given)

    assert (settings.timeout_s, settings.max_timeout_s) == limits


@pytest.mark.parametrize(
    ("name", "value", "advice"),
    [
        ("memory_mb", "1GB", "valid integer"),
        ("timeout_s", "0", "greater than 0"),
        ("tools", "search", "'web_search', 'execute_code' or 'fetch_page'"),
        ("timezone", "Berlin", "IANA zone name"),
        ("timezone", "../../etc", "IANA zone name"),
        ("code_web", "perhaps", "valid boolean"),
    ],
)
def test_a_bad_setting_is_named_in_one_line(name, value, advice):
    with pytest.raises(SettingsError, match=f"^MCP_SEARCH_EXEC_{name.upper()} .*{advice}.*$"):
        Settings(env=variables(**{name: value}))


def test_secrets_stay_out_of_a_printed_settings():
    secrets = variables(tokens="canary", redis_url="redis://:canary@host", TAVILY_API_KEY="canary")

    assert "canary" not in f"{Settings(env=secrets)!r} {Settings(env=secrets)}"
