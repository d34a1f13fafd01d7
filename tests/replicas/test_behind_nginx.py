"""Two replicas behind the nginx configuration that the docs give."""

import re
from collections import Counter
from contextlib import suppress

import anyio
import httpx
import httpx2
import pytest
from mcp import Client
from mcp.client.sse import sse_client
from mcp.client.streamable_http import streamable_http_client

from tests.support.daemons import nginx
from tests.support.sandbox import until
from tests.support.servers import MODERN_META, HttpServer, modern_headers, request

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

CLIENTS, INCREMENTS = 20, 12
TOKENS = [f"token-of-user-number-{number:02}" for number in range(CLIENTS)]


@pytest.fixture
def cluster(redis, tmp_path):
    settings = {"redis_url": redis.url, "tokens": ",".join(TOKENS), "TMPDIR": tmp_path}
    with (
        HttpServer(**settings) as first,
        HttpServer(**settings) as second,
        nginx(tmp_path, [first.url, second.url]) as url,
    ):
        yield url, first, second


async def execute(http, token, code):
    """The reply's text; None if the call got no answer."""
    arguments = {"code": code, "session": "counter"}
    message = request(1, "tools/call", name="execute_code", arguments=arguments, _meta=MODERN_META)
    headers = modern_headers(token, "execute_code")
    with suppress(httpx.TransportError):
        response = await http.post("/mcp", json=message, headers=headers)
        if response.status_code != 502:
            return response.raise_for_status().text
    return None


async def test_no_answered_increment_is_lost_when_a_replica_is_killed(cluster):
    url, doomed, survivor = cluster
    answers, unanswered = {token: [] for token in TOKENS}, Counter()

    async def count(token):
        while len(answers[token]) < INCREMENTS:
            text = await execute(http, token, "n = globals().get('n', 0) + 1; print(f'n={n};')")
            if text is None:
                unanswered[token] += 1
            else:
                answers[token].append(int(re.search(r"n=(\d+);", text)[1]))

    async with (
        httpx.AsyncClient(base_url=url, timeout=90) as http,
        anyio.create_task_group() as clients,
    ):
        for token in TOKENS:
            clients.start_soon(count, token)
        await until(lambda: sum(map(len, answers.values())) > CLIENTS * INCREMENTS / 3, 120)
        doomed.process.kill()

    assert all("outcome=ok" in replica.log for replica in (doomed, survivor))
    assert unanswered.total() > 0
    for token, values in answers.items():
        assert values == sorted(set(values))
        # A call that got no answer may or may not have counted.
        assert INCREMENTS <= values[-1] <= INCREMENTS + unanswered[token]


@pytest.mark.parametrize("route", ["mcp", "sse"])
async def test_older_clients_stick_to_one_replica(cluster, route):
    headers = {"Authorization": f"Bearer {TOKENS[0]}"}
    async with httpx2.AsyncClient(headers=headers, timeout=60) as http:
        url = f"{cluster[0]}/{route}"
        transport = (
            sse_client(url, headers)
            if route == "sse"
            else streamable_http_client(url, http_client=http)
        )
        async with Client(transport, mode="legacy") as client:
            for _ in range(4):
                result = await client.call_tool("execute_code", {"code": "6 * 7"})
                assert result.content[0].text == "result:\n42"
