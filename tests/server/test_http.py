import hashlib
import json
import re
from concurrent.futures import ThreadPoolExecutor
from contextlib import asynccontextmanager

import anyio
import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client
from prometheus_client.parser import text_string_to_metric_families

from mcp_search_exec.sandbox.sandbox import MAX_QUEUED_PER_USER
from mcp_search_exec.server.http.calls import MAX_CALLS_PER_USER
from mcp_search_exec.server.messages import MAX_BODY_BYTES
from tests.support.client import Connection
from tests.support.http import Response
from tests.support.servers import (
    MODERN,
    MODERN_META,
    PATIENCE_S,
    EndlessLoop,
    HttpServer,
    SearchMock,
    initialize,
    notification,
    posix_only,
    request,
    text_of,
    tool_call,
    wait_until,
)
from tests.support.users import home_variables

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

ALICE, BOB = "first-secret-0123456789", "second-secret-0123456789"
TOKENS = f"{ALICE},{BOB}"
WAYS = [("mcp", "auto"), ("mcp", "legacy"), ("sse", "auto"), ("sse", "legacy")]


@pytest.fixture(scope="module")
def team(tmp_path_factory):
    """A server with two users, its own `search` and its own `home`."""
    home = tmp_path_factory.mktemp("team")
    with (
        SearchMock() as search,
        HttpServer(
            tokens=TOKENS, log_level="debug", **search.settings, **home_variables(home)
        ) as server,
    ):
        server.search, server.home = search, home
        yield server


@pytest.fixture(scope="module")
def solo(tmp_path_factory):
    """A server with one worker, an `endless` program for it, and an `output` folder."""
    endless, output = EndlessLoop(tmp_path_factory.mktemp("loop")), tmp_path_factory.mktemp("out")
    with HttpServer(workers=1, max_timeout_s=600, output_dir=output, **endless.settings) as server:
        server.endless, server.output = endless, output
        yield server


def http(server, token=ALICE):
    headers = {"Accept": "application/json, text/event-stream"}
    if token:
        headers["Authorization"] = f"Bearer {token}"
    # Plain HTTP: `verify` would only spend time loading certificates.
    return httpx.Client(base_url=server.url, headers=headers, timeout=PATIENCE_S, verify=False)


@asynccontextmanager
async def connect(server, token=ALICE, route="mcp", mode="auto"):
    url, headers = f"{server.url}/{route}", {"Authorization": f"Bearer {token}"}
    unlimited = httpx2.Limits(max_connections=None)
    async with httpx2.AsyncClient(headers=headers, timeout=PATIENCE_S, limits=unlimited) as pool:
        if route == "sse":
            transport = sse_client(url, headers=headers)
        else:
            transport = streamable_http_client(url, http_client=pool)
        async with Client(transport, mode=mode) as client:
            yield Connection(client)


def open_session(client):
    session = {"Mcp-Session-Id": client.post("/mcp", json=initialize()).headers["Mcp-Session-Id"]}
    client.post("/mcp", json=notification("initialized"), headers=session).raise_for_status()
    return session


def events(lines):
    return (line.removeprefix("data: ") for line in lines if line.startswith("data: "))


def metric(server, name, **labels):
    with http(server) as client:
        families = text_string_to_metric_families(client.get("/metrics").text)
    samples = (sample for family in families for sample in family.samples)
    name = f"mcp_search_exec_{name}"
    return next((s.value for s in samples if (s.name, s.labels) == (name, labels)), None)


@pytest.mark.parametrize(("route", "mode"), WAYS)
async def test_each_token_has_its_own_sandbox_sessions(team, route, mode):
    name = f"{route}-{mode}"
    async with connect(team, ALICE, route, mode) as alice:
        await alice.python("open('note.txt', 'w').write('x'); secret = 1234", session=name)
    async with connect(team, BOB, route, mode) as bob:
        seen = await bob.python("import os; 'secret' in dir(), os.listdir()", session=name)
        assert "(False, [])" in seen.text
    async with connect(team, ALICE) as alice:
        assert "1235" in (await alice.python("secret + 1", session=name)).text


@pytest.mark.parametrize(
    "authorization",
    [None, "Bearer", "Bearer wrong", f"Bearer {ALICE[:-1]}", f"Basic {ALICE}", ALICE],
)
def test_every_route_but_the_health_checks_needs_a_token(team, authorization):
    headers = {"Authorization": authorization} if authorization else {}
    with http(team, token=None) as client:
        for path in ("/mcp", "/mcp/", "/sse", "/messages/", "/metrics", "/", "/healthz/x"):
            for method in ("GET", "POST", "DELETE"):
                response = client.request(method, path, headers=headers)
                assert response.status_code == 401
                assert response.headers["WWW-Authenticate"].startswith("Bearer ")
        assert client.get("/healthz", headers=headers).status_code == 200
        wait_until(lambda: client.get("/readyz", headers=headers).status_code == 200)


def test_one_token_cannot_use_or_end_the_mcp_session_of_another(team):
    with http(team, ALICE) as alice, http(team, BOB) as bob:
        session = open_session(alice)
        assert bob.post("/mcp", json=request(1, "ping"), headers=session).status_code == 404
        assert bob.get("/mcp", headers=session).status_code == 404
        assert bob.delete("/mcp", headers=session).status_code == 404
        assert alice.post("/mcp", json=request(1, "ping"), headers=session).status_code == 200


def test_one_token_cannot_post_to_the_sse_stream_of_another(team):
    with http(team, ALICE) as alice, http(team, BOB) as bob, alice.stream("GET", "/sse") as stream:
        received = events(stream.iter_lines())
        route = next(received)
        assert bob.post(route, json=request("bob", "ping")).status_code == 404
        assert alice.post(route, json=request("alice", "ping")).status_code == 202
        assert json.loads(next(received))["id"] == "alice"


@pytest.mark.parametrize("path", ["/mcp", "/sse", "/messages/", "/metrics"])
def test_a_foreign_host_or_origin_is_refused_even_with_a_token(team, path):
    with http(team) as client:
        refusal = client.get(path, headers={"Host": "other.example"})
        assert refusal.status_code == 421
        assert "ALLOWED_HOSTS" in refusal.text
        assert client.get(path, headers={"Origin": "https://other.example"}).status_code == 403
    assert "Traceback" not in team.log


def test_a_bad_body_gets_a_clear_answer(team):
    with http(team) as client:
        headers = {**open_session(client), "Content-Type": "application/json"}

        def post(body):
            return client.post("/mcp/", content=body, headers=headers)

        assert "not JSON" in post(b"{").json()["error"]["message"]
        assert post(b" " * (MAX_BODY_BYTES + 1)).status_code == 413
        mended = post(json.dumps(tool_call(1, "execute_code", code="'a\ud83d'", language="js")))
        assert "a\ufffd" in text_of(json.loads(next(events(mended.iter_lines()))))


async def test_a_call_is_logged_in_one_line_without_its_arguments_or_token(team):
    earlier = len(team.log)
    async with connect(team, BOB) as bob:
        await bob.call("web_search", query="private words")
        await bob.javascript("throw 'private words'")
        await bob.call("private words")
    team.wait_for_log("tool=unknown")
    user = hashlib.sha256(BOB.encode()).hexdigest()[:8]
    assert re.findall(r"INFO call (.*) ms=[\d.]+", team.log[earlier:]) == [
        f"tool=web_search user={user} outcome=ok",
        f"tool=execute_code user={user} outcome=error",
        f"tool=unknown user={user} outcome=error",
    ]
    assert "private" not in team.log
    assert BOB not in team.log


async def test_metrics_count_calls_cache_hits_and_provider_health(search, tmp_path):
    settings = {"tools": "web_search", "cache_dir": tmp_path, "cache_ttl_s": 60}
    with HttpServer(**settings, **search.settings) as server:
        async with connect(server) as client:
            for query in ("same", "same", "same", ""):
                await client.call("web_search", query=query)
        assert metric(server, "calls_total", tool="web_search", outcome="ok") == 3
        assert metric(server, "calls_total", tool="web_search", outcome="error") == 1
        assert metric(server, "call_duration_seconds_count", tool="web_search") == 4
        assert metric(server, "calls_in_progress") == 0
        assert metric(server, "cache_lookups_total", cache="search", result="hit") == 2
        assert metric(server, "provider_up", provider="searxng") == 1

        search.respond = lambda _: Response("Down for repairs", 503)
        async with connect(server) as client:
            assert (await client.call("web_search", query="other")).is_error
        assert metric(server, "provider_up", provider="searxng") == 0


@pytest.mark.parametrize(("route", "mode"), WAYS[:3])
async def test_cancelling_a_call_frees_the_only_worker(solo, route, mode):
    def cancelled():
        return metric(solo, "calls_total", tool="execute_code", outcome="cancelled") or 0

    earlier = cancelled()
    async with connect(solo, ALICE, route, mode) as client:
        async with anyio.create_task_group() as calls:
            calls.start_soon(lambda: client.python(solo.endless.code, timeout_s=600))
            await anyio.to_thread.run_sync(solo.endless.wait_until_started)
            calls.cancel_scope.cancel()
        assert "42" in (await client.python("6 * 7")).text
    assert cancelled() == earlier + 1
    assert metric(solo, "queue_depth") == 0


async def test_a_call_that_the_sandbox_has_no_room_for_counts_as_refused(endless):
    settings = {"workers": 1, "max_timeout_s": 600, **endless.settings}
    with HttpServer(**settings) as server:
        async with connect(server, ALICE) as client, anyio.create_task_group() as flood:
            for _ in range(1 + MAX_QUEUED_PER_USER):
                flood.start_soon(lambda: client.python(endless.code, timeout_s=600))
            await anyio.to_thread.run_sync(
                wait_until, lambda: metric(server, "calls_in_progress") == 1 + MAX_QUEUED_PER_USER
            )
            assert "busy" in (await client.python("1")).text
            assert metric(server, "calls_total", tool="execute_code", outcome="refused") == 1
            flood.cancel_scope.cancel()


async def test_a_flood_from_one_user_is_refused_while_another_is_served(team):
    async with connect(team, ALICE) as alice, anyio.create_task_group() as flood:
        for _ in range(MAX_CALLS_PER_USER):
            flood.start_soon(lambda: alice.call("web_search", query="held"))
        await anyio.to_thread.run_sync(
            wait_until, lambda: metric(team, "calls_in_progress") == MAX_CALLS_PER_USER
        )
        refusal = await alice.call("web_search", query="one more")
        assert refusal.is_error
        assert "busy" in refusal.text
        async with connect(team, BOB) as bob:
            assert team.search.TITLE in (await bob.call("web_search", query="other")).text
        team.search.release.set()


@posix_only
@pytest.mark.parametrize(("route", "mode"), WAYS[:3])
async def test_sigterm_answers_running_calls_refuses_new_ones_and_exits(search, route, mode):
    async def search_slowly():
        answers.append(await client.call("web_search", query="held"))

    answers = []
    with HttpServer(tools="web_search", **search.settings) as server, http(server) as probe:
        async with connect(server, ALICE, route, mode) as client:
            async with anyio.create_task_group() as calls:
                calls.start_soon(search_slowly)
                await anyio.to_thread.run_sync(search.holding.wait, PATIENCE_S)
                server.process.terminate()
                server.wait_for_log("Shutting down")
                assert probe.get("/readyz").status_code == 503
                assert "shutting down" in (await client.call("web_search", query="late")).text
                search.release.set()
            assert search.TITLE in answers[0].text
            # The client's open streams do not hold the server up.
            assert server.wait_for_exit() == 0
    assert "ERROR" not in server.log


@posix_only
def test_a_second_signal_does_not_wait_for_running_calls(endless):
    call = tool_call(1, "execute_code", code=endless.code, timeout_s=600)
    call["params"]["_meta"] = MODERN_META
    headers = {
        "MCP-Protocol-Version": MODERN,
        "Mcp-Method": "tools/call",
        "Mcp-Name": "execute_code",
    }
    with (
        HttpServer(max_timeout_s=600, **endless.settings) as server,
        http(server) as client,
        ThreadPoolExecutor() as threads,
    ):
        posted = threads.submit(client.post, "/mcp", json=call, headers=headers)
        endless.wait_until_started()
        server.process.terminate()
        server.wait_for_log("Shutting down")
        server.process.terminate()
        assert "shut down" in text_of(posted.result().json())
        assert server.wait_for_exit() == 0
    assert "Traceback" not in server.log


async def test_written_files_are_kept_in_the_default_folder_or_where_the_operator_asked(team, solo):
    for server in (team, solo):
        async with connect(server) as client:
            assert not (await client.python("open('a.txt', 'w').write('hi')")).is_error
    assert list(solo.output.rglob("*a.txt"))
    assert list(team.home.rglob("*a.txt"))
