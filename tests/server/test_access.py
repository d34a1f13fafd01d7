"""The access rules for addresses on which tests do not listen."""

import httpx
import pytest
from starlette.responses import PlainTextResponse

from mcp_search_exec import Settings, SettingsError
from mcp_search_exec.server.http.auth.access import LOGGED_PER_MINUTE, Guard, check_exposure

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize("host", ["0.0.0.0", "::", "", "192.0.2.1", "127.0.0.1.example", "0"])
def test_any_address_but_loopback_needs_tokens(host):
    with pytest.raises(SettingsError, match="MCP_SEARCH_EXEC_TOKENS"):
        check_exposure(host, Settings())
    check_exposure(host, Settings(tokens="a-long-enough-secret"))


@pytest.mark.parametrize("host", ["127.0.0.1", "127.0.0.2", "::1", "LocalHost"])
def test_loopback_needs_no_tokens(host, caplog):
    check_exposure(host, Settings())
    assert not caplog.records


@pytest.mark.parametrize(
    ("settings", "warning"),
    [({"tokens": "1234"}, "guessed"), ({"allowed_hosts": "mcp.example"}, "TOKENS is not set")],
)
def test_a_weak_set_up_gets_a_warning(settings, warning, caplog):
    check_exposure("127.0.0.1", Settings(**settings))
    assert warning in caplog.text


async def status(**headers):
    """The answer of a guard on every address, reached at 192.0.2.1, with no network involved."""
    allowed = "MCP.example, ported.example:8443, https://pasted.example/mcp, tls.example:443"
    app = Guard(Settings(allowed_hosts=allowed), "0.0.0.0").around(
        PlainTextResponse("in"), lambda _: False
    )
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        return (await client.get("http://192.0.2.1:8000/mcp", headers=headers)).status_code


@pytest.mark.parametrize(
    "host",
    [
        "192.0.2.1:8000",
        "localhost",
        "[::1]:9",
        "mcp.EXAMPLE:1234",
        "ported.example:8443",
        "pasted.example",
        "tls.example",
    ],
)
async def test_listed_and_local_hosts_are_served(host):
    assert await status(host=host) == 200
    assert await status(origin=f"https://{host}") == 200


@pytest.mark.parametrize(
    "host",
    [
        "other.example",
        "192.0.2.2:8000",
        "sub.mcp.example",
        "localhost.other.example",
        "ported.example:1",
        "ported.example",
        "other.example@localhost",
        "localhost/other",
        "localhost:port",
        "[::1",
        "",
    ],
)
async def test_other_hosts_are_refused(host):
    assert await status(host=host) == 421
    assert await status(origin=f"https://{host}") == 403


async def test_an_origins_scheme_matters_only_for_the_port_that_it_implies():
    assert await status(origin="tauri://localhost") == 200
    assert await status(origin="http://tls.example") == 403
    assert await status(origin="chrome-extension://abcdef") == 403


async def test_a_flood_of_refusals_does_not_flood_the_log(caplog):
    app = Guard(Settings(), "127.0.0.1").around(PlainTextResponse("in"), lambda _: False)
    async with httpx.AsyncClient(transport=httpx.ASGITransport(app)) as client:
        for _ in range(3 * LOGGED_PER_MINUTE):
            await client.get("http://127.0.0.1/mcp", headers={"host": "other.example"})

    assert caplog.text.count("other.example") == LOGGED_PER_MINUTE


async def test_a_page_with_no_origin_of_its_own_is_refused():
    assert await status(origin="null") == 403


@pytest.mark.parametrize("entry", ["*", "*.example", "a.example b.example", "a:b", "fd00::1"])
def test_an_allowed_host_that_could_never_match_is_an_error(entry):
    with pytest.raises(SettingsError, match="ALLOWED_HOSTS is not valid"):
        Guard(Settings(allowed_hosts=entry), "127.0.0.1")
