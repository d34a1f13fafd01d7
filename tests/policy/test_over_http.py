"""The policy for a team: two users, on two replicas that share only Redis."""

import httpx
import pytest

from mcp_search_exec import Settings
from mcp_search_exec.caller import Caller
from mcp_search_exec.policy.policy import Policy, WithheldError
from mcp_search_exec.replicas.ledger import RedisLedger
from mcp_search_exec.replicas.link import Link
from tests.support.client import connect_over_http
from tests.support.daemons import free_port, redis_server
from tests.support.http import Response
from tests.support.servers import PATIENCE_S, HttpServer

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

ALICE, BOB, CAROL = (f"{name}-secret-0123456789" for name in ("alice", "bob", "carol"))


@pytest.fixture(scope="module")
def team(isolated_environment, tmp_path_factory, web):
    folder, port = tmp_path_factory.mktemp("team"), free_port()
    shared = {
        **web.env,
        "MCP_SEARCH_EXEC_FETCH_ALLOW": "127.0.0.1",
        "tokens": f"{ALICE},{BOB},{CAROL}",
        "redis_url": f"redis://127.0.0.1:{port}",
    }
    with (
        redis_server(folder, port),
        HttpServer(**shared, output_dir=folder / "one") as first,
        HttpServer(**shared, output_dir=folder / "two") as second,
    ):
        yield first, second


def upload(server, token):
    headers = {"Authorization": f"Bearer {token}"}
    url = f"{server.url}/files/pay.csv"
    return httpx.put(url, content=b"pay\n7", headers=headers, timeout=PATIENCE_S).text.strip()


async def test_replicas_share_what_they_know_of_each_user(team, web, serve, monkeypatch):
    site = serve(lambda _: Response("Hello"))
    monkeypatch.setattr(web, "links", [f"{site.url}/{'found' * 120}"])
    async with (
        connect_over_http(team[0], ALICE) as one,
        connect_over_http(team[1], ALICE) as other,
        connect_over_http(team[1], BOB) as bob,
    ):
        await one.javascript("1", input_files=[upload(team[0], ALICE)])
        await one.call("web_search", query="pay")
        replies = [
            await other.call("fetch_page", url=web.links[0]),
            await other.call("fetch_page", url=f"{site.url}/{'a' * 300}"),
            await bob.call("fetch_page", url=f"{site.url}/{'b' * 600}"),
            await one.call("fetch_page", url=f"{site.url}/{'c' * 300}"),
            await other.call("fetch_page", url=f"{site.url}/{'b' * 600}"),
        ]

    assert [reply.is_error for reply in replies] == [False, False, False, True, True]


@pytest.mark.parametrize(
    "reading",
    [
        "await (await fetch(link)).text()",
        "await (await fetch(link.replace('.', '%2E').replace(/\\.(\\d{10})/, '%2E$1'))).text()",
        "await (await fetch(redirect)).text()",
        "(await web.fetch(redirect)).text",
        "require('fs').readFileSync('pay.csv', 'utf8')",
    ],
)
async def test_an_upload_is_the_users_file_however_code_gets_it(team, serve, reading):
    link = upload(team[0], CAROL)
    site = serve(lambda request: Response(status=302, headers={"Location": link}))
    names = f"var link = {link!r}, redirect = '{site.url}/pay.csv';"
    options = {"input_files": [f"{site.url}/pay.csv"]} if "fs" in reading else {}
    send = f"await fetch('{site.url}/out')"
    async with connect_over_http(team[0], CAROL) as one, connect_over_http(team[1], CAROL) as other:
        code = f"{names} console.log({reading}); {send}"
        first = await one.javascript(code, session="s", reset=True, **options)
        later = await other.javascript(send, session="s")

    assert "pay" in first.text.splitlines()[1]
    assert "it holds one of the user's files" in first.text
    assert "it holds one of the user's files" in later.text
    assert "/out" not in [request.path for request in site.requests]


async def test_while_redis_is_down_files_count_as_in_play():
    link = Link(f"redis://127.0.0.1:{free_port()}")
    policy, caller = Policy(Settings(), RedisLedger(link)), Caller("a", origin="http://mcp.test")

    await policy.check_addresses(["a.test/short"], caller)
    with pytest.raises(WithheldError):
        await policy.check_addresses([f"a.test/{'long' * 150}"], caller)
    await link.aclose()
