import json
import sys
from importlib import metadata

import pytest

from tests.support.client import variables
from tests.support.daemons import free_port, redis_server
from tests.support.http import Response
from tests.support.outside import program, tesseract_data

pytestmark = pytest.mark.slow

SECRET = "s3cret-value"
NO_SANDBOX = variables(tools="web_search")


def faults(done):
    lines = [line for line in done.stdout.splitlines() if line.startswith("  FAULT")]
    assert done.status == (1 if lines else 0), done.output
    return "\n".join(lines)


def test_a_sound_setup_runs_each_language_and_has_no_fault(user, sandbox_cache):
    done = user.run("doctor")
    assert not faults(done)
    for text in ("python ran", "javascript ran", "typescript ran", f"{sandbox_cache} holds"):
        assert text in done.stdout
    assert "MCP_SEARCH_EXEC_DISK_MB = 1024 (default)" in done.stdout
    assert "code may install: any" in done.stdout
    assert f"wasmtime {metadata.version('wasmtime')}" in done.stdout


def test_only_online_tries_the_oauth_issuer(user, serve):
    issuer = serve(lambda _: Response("Nothing here", 404))
    user.export(NO_SANDBOX | variables(oauth_issuer=issuer.url, SEARXNG_URL=issuer.url))
    assert "needs MCP_SEARCH_EXEC_OAUTH_AUDIENCE" in faults(user.run("doctor"))
    user.export(variables(oauth_audience="api://tools"))
    assert not faults(user.run("doctor"))
    assert not issuer.requests
    assert "publishes no OAuth or OpenID metadata" in faults(user.run("doctor", "--online"))


def test_no_secret_is_shown(user):
    secrets = variables(
        TAVILY_API_KEY=SECRET,
        SERPAPI_KEY=SECRET,
        SEARXNG_URL=f"http://me:{SECRET}@127.0.0.1:1",
        HTTPS_PROXY=f"me:{SECRET}@127.0.0.1:1",
        tokens=f"{SECRET},b",
        brave_params=json.dumps({"token": SECRET}),
        token=SECRET,
    )
    user.export(NO_SANDBOX | secrets)
    output = user.run("doctor").output
    assert "TAVILY_API_KEY = *** (12 characters)" in output
    assert "SEARXNG_URL = http://***@127.0.0.1:1" in output
    assert SECRET not in output


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("MCP_SEARCH_EXEC_TIMEOUT", "MCP_SEARCH_EXEC_TIMEOUT_S"),
        ("MCP_SEARCH_EXEC_PROVIDER", "MCP_SEARCH_EXEC_PROVIDERS"),
        ("MCP_SEARCH_EXEC_SERPER_RAT", "MCP_SEARCH_EXEC_SERPER_RATE"),
        ("MCP_SEARCH_EXEC_TAVILY_API_KEY", "TAVILY_API_KEY"),
        ("MCP_SERACH_EXEC_MOUNTS", "MCP_SEARCH_EXEC_MOUNTS"),
        ("mcp-search-exec-mounts", "MCP_SEARCH_EXEC_MOUNTS"),
    ],
)
def test_a_misspelt_variable_is_a_fault_with_the_right_name(user, typed, meant):
    user.export(NO_SANDBOX | {typed: "1"})
    assert faults(user.run("doctor")).endswith(f"Did you mean {meant}?")


def test_other_programs_variables_are_left_alone(user):
    user.export(NO_SANDBOX | {"MCP_TIMEOUT": "1", "MCP_SERVER_PORT": "1", "MCP_SEARCH_URL": "1"})
    assert not faults(user.run("doctor"))


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"memory_mb": "lots"}, "MCP_SEARCH_EXEC_MEMORY_MB is not valid"),
        ({"tools": "fetch_page", "browser": "/no/such"}, "BROWSER does not name a program"),
        ({"providers": "brave"}, "needs BRAVE_API_KEY"),
        ({"SSL_CERT_FILE": __file__}, "holds no PEM certificate"),
        ({"cache_dir": f"{__file__}/cache", "cache_ttl_s": 60}, "Set MCP_SEARCH_EXEC_CACHE_DIR"),
        ({"HTTP_PROXY": "ftp://127.0.0.1:1"}, "The proxy in HTTP_PROXY is not valid"),
        ({"allowed_hosts": "*.example.org"}, "MCP_SEARCH_EXEC_ALLOWED_HOSTS is not valid"),
        ({"tools": "execute_code", "mounts": __file__}, "is not a folder"),
    ],
)
def test_a_bad_setting_is_a_fault_and_the_checks_go_on(user, settings, message):
    user.export(NO_SANDBOX | variables(**settings))
    done = user.run("doctor")
    assert message in faults(done)
    assert "Clients" in done.stdout


@pytest.mark.skipif(sys.platform != "linux", reason="tried only on Linux")
def test_the_confinement_in_force_is_named(user):
    user.export(NO_SANDBOX)
    assert "ok     seccomp stops network access, starting programs" in user.run("doctor").stdout
    user.export(variables(confine="false"))
    assert "none, because MCP_SEARCH_EXEC_CONFINE is off" in user.run("doctor").stdout


def test_a_missing_mount_is_a_fault(user):
    user.export(variables(tools="execute_code", mounts=user.home / "absent"))
    assert "absent, in MCP_SEARCH_EXEC_MOUNTS, is unavailable" in faults(user.run("doctor"))


def test_only_online_tries_each_provider(user, serve):
    good = serve(lambda _: Response({"results": [{"title": "A", "url": "https://example.org/"}]}))
    bad = serve(lambda _: Response({"detail": {"error": f"Unauthorized: {SECRET}"}}, 401))
    providers = variables(TAVILY_API_KEY=SECRET, tavily_base_url=bad.url, SEARXNG_URL=good.url)
    user.export(NO_SANDBOX | providers)
    assert not faults(user.run("doctor"))
    assert good.requests == bad.requests == []

    done = user.run("doctor", "--online")
    assert "tavily (with TAVILY_API_KEY)" in faults(done)
    assert "searxng answered" in done.stdout
    assert SECRET not in done.output


def test_the_cached_results_are_counted(user, serve):
    search = serve(lambda _: Response({"results": [{"title": "A", "url": "https://example.org/"}]}))
    user.export(NO_SANDBOX | variables(SEARXNG_URL=search.url, cache_dir=user.home, cache_ttl_s=60))
    user.run("search", "anything")
    assert "cached searches and pages: 1 (" in user.run("doctor").stdout


@pytest.mark.parametrize("cache_ttl_s", [0, 60])
def test_redis_is_tried_whether_or_not_results_are_cached(user, cache_ttl_s):
    def doctor(password):
        url = f"redis://:{password}@127.0.0.1:{port}/0"
        user.export(NO_SANDBOX | variables(redis_url=url, cache_ttl_s=cache_ttl_s))
        done = user.run("doctor")
        assert SECRET not in done.output
        return done

    port = free_port()
    with redis_server(user.home, port, "--requirepass", SECRET):
        assert "ok     cached searches and pages in Redis: 0" in doctor(SECRET).stdout
        assert "password in MCP_SEARCH_EXEC_REDIS_URL" in faults(doctor(f"not-{SECRET}"))
    assert "Redis cannot be reached" in faults(doctor(SECRET))


def test_a_command_that_needs_the_shells_path_is_pointed_out_until_install_mends_it(user):
    user.export(NO_SANDBOX)
    path = user.home / ".claude.json"
    path.write_bytes(b'{"mcpServers": {"search-exec": {"command": "uvx"}}}')
    assert "cannot find uvx" in user.run("doctor").stdout
    mended = user.run("install", "claude-code", "--env", "MCP_SEARCH_EXEC_TOOLS")
    assert "cannot find" not in mended.output + user.run("doctor").stdout


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"command": "/gone/mcp-search-exec"}, "not found. Run `mcp-search-exec install cursor`"),
        ({"env": {"MCP_SEARCH_EXEC_MEMORY_MB": 1}}, "MCP_SEARCH_EXEC_MEMORY_MB is not valid"),
        ({"env": {"SSL_CERT_FILE": __file__}}, "holds no PEM certificate"),
        ({"env": {"MCP_SEARCH_EXEC_MOUNT": "x"}}, "Did you mean MCP_SEARCH_EXEC_MOUNTS?"),
    ],
)
def test_a_clients_entry_is_checked(user, change, message):
    user.export(NO_SANDBOX)
    user.run("install", "cursor", "--env", "MCP_SEARCH_EXEC_TOOLS")
    path = user.home / ".cursor" / "mcp.json"
    assert f"ok     cursor ({path})" in user.run("doctor").stdout

    config = json.loads(path.read_bytes())
    config["mcpServers"]["search-exec"] |= change
    path.write_text(json.dumps(config), encoding="utf-8")
    assert message in faults(user.run("doctor"))


def test_it_says_what_draws_office_files_and_reads_scans(user, tmp_path):
    program("soffice")
    user.export(variables(tools="fetch_page", office="auto", ocr_data=tesseract_data()))
    done = user.run("doctor")
    assert not faults(done)
    assert "drawn by LibreOffice" in done.stdout and "recognised as eng" in done.stdout
    user.export(variables(confine=False))
    assert "It cannot be confined here" in user.run("doctor").stdout
    user.export(variables(office=tmp_path, ocr_data=tmp_path))
    found = faults(user.run("doctor"))
    assert "names no LibreOffice" in found and "has no eng.traineddata" in found
