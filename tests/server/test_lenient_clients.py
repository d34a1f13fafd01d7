"""What clients send that the SDK alone would refuse, on stdio and over HTTP."""

import json

import httpx
import pytest
from mcp import types

from mcp_search_exec.server.lines import MAX_LINE_BYTES
from tests.support.servers import (
    LEGACY,
    MODERN_META,
    PATIENCE_S,
    HttpServer,
    SearchMock,
    StdioServer,
    initialize,
    modern_headers,
    notification,
    request,
    text_of,
    tool_call,
)

pytestmark = pytest.mark.slow

JSON, EVENTS = "application/json", "text/event-stream"
WITH_BATCHES = "2025-03-26"
BATCH = [tool_call(1, "web_search", query="q"), notification("initialized"), request(2, "ping"), 7]


@pytest.fixture(scope="module")
def settings():
    with SearchMock() as search:
        yield {"tools": "web_search", **search.settings}


@pytest.fixture(scope="module")
def http(settings):
    with (
        HttpServer(**settings) as server,
        httpx.Client(base_url=server.url, timeout=PATIENCE_S, verify=False) as client,
    ):
        del client.headers["Accept"]
        yield client
    assert "Traceback" not in server.log


@pytest.fixture(scope="module")
def old_stdio(settings):
    with StdioServer(**settings) as server:
        server.ask(initialize(WITH_BATCHES))
        yield server


@pytest.fixture(scope="module")
def new_stdio(settings):
    with StdioServer(**settings) as server:
        yield server.shake_hands()


def answer_in(response, media_type):
    assert response.headers["Content-Type"].startswith(media_type)
    return json.loads(
        response.text.partition("data: ")[2] if media_type == EVENTS else response.text
    )


def session(http, revision):
    opened = http.post("/mcp", json=initialize(revision))
    return {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}


def check_batch_answers(answers):
    by_id = {answer["id"]: answer for answer in answers}
    assert len(answers) == 3
    assert SearchMock.TITLE in text_of(by_id[1])
    assert by_id[2]["result"] == {}
    assert by_id[None]["error"]["code"] == types.INVALID_REQUEST


@pytest.mark.parametrize(
    ("accept", "media_type"),
    [(JSON, JSON), (EVENTS, EVENTS), (None, JSON), ("text/*", EVENTS), ("text/html", JSON)],
)
def test_a_client_is_answered_in_a_type_that_it_takes(http, accept, media_type):
    def post(message, headers):
        headers = {name: value for name, value in (headers | {"Accept": accept}).items() if value}
        return http.post("/mcp", json=message, headers=headers)

    opened = post(initialize(), {})
    assert "serverInfo" in answer_in(opened, media_type)["result"]
    legacy = {"Mcp-Session-Id": opened.headers["Mcp-Session-Id"]}
    assert post(notification("initialized"), legacy).status_code == 202
    call = tool_call(1, "web_search", query="q")
    assert SearchMock.TITLE in text_of(answer_in(post(call, legacy), media_type))
    assert post(call, {"Mcp-Session-Id": "expired"}).status_code == 404

    call["params"]["_meta"] = MODERN_META
    modern = post(call, modern_headers("none", "web_search"))
    assert SearchMock.TITLE in text_of(answer_in(modern, media_type))


def test_the_stream_of_notifications_is_opened_unless_the_client_takes_none(http):
    headers = session(http, LEGACY)
    assert http.get("/mcp", headers=headers | {"Accept": JSON}).status_code == 405
    with http.stream("GET", "/mcp", headers=headers) as stream:
        assert stream.headers["Content-Type"].startswith(EVENTS)


def test_the_list_of_prompts_is_empty_rather_than_unknown(new_stdio):
    assert new_stdio.ask(request(1, "prompts/list"))["result"] == {"prompts": []}


def test_a_batch_over_http_is_answered_in_the_revision_that_has_them(http):
    headers = session(http, WITH_BATCHES)
    check_batch_answers(http.post("/mcp", json=BATCH, headers=headers).json())
    streamed = http.post("/mcp", json=BATCH, headers=headers | {"Accept": EVENTS})
    check_batch_answers(answer_in(streamed, EVENTS))
    assert http.post("/mcp", json=BATCH[1:2], headers=headers).status_code == 202
    assert http.post("/mcp", json=[], headers=headers).status_code == 400
    assert http.post("/mcp", json=BATCH, headers={"Mcp-Session-Id": "expired"}).status_code == 404
    later = session(http, LEGACY) | {"MCP-Protocol-Version": LEGACY}
    assert http.post("/mcp", json=BATCH, headers=later).status_code == 400


def test_a_batch_on_stdio_is_answered_in_the_revision_that_has_them(old_stdio, new_stdio):
    check_batch_answers(old_stdio.ask(BATCH))
    old_stdio.send(BATCH[1:2])  # Notifications get no answer.
    twins = old_stdio.ask([request(3, "ping"), request(3, "ping")])
    assert sorted("error" in answer for answer in twins) == [False, True]
    assert new_stdio.ask(BATCH)["error"]["code"] == types.INVALID_REQUEST


def test_a_batch_is_answered_without_a_request_that_was_cancelled(old_stdio):
    old_stdio.send([tool_call(1, "web_search", query="held"), request(2, "ping")])
    assert [each["id"] for each in old_stdio.ask(notification("cancelled", requestId=1))] == [2]


def test_an_id_that_cannot_be_read_is_null_only_in_old_revisions(http, old_stdio, new_stdio):
    assert old_stdio.ask(b"{")["id"] is None
    assert new_stdio.ask(b"{").keys() == {"jsonrpc", "error"}
    assert http.post("/mcp", content=b"{").json().keys() == {"jsonrpc", "error"}


@pytest.mark.parametrize("order", ["jsonrpc id method params", "method params jsonrpc id"])
def test_a_request_over_the_limit_is_refused_under_its_own_id(new_stdio, order):
    call = tool_call("mine", "web_search", query="x" * (MAX_LINE_BYTES + 200_000))
    call["params"]["id"] = "not this one"
    refusal = new_stdio.ask({name: call[name] for name in order.split()})
    assert refusal["id"] == "mine"
    assert "limit" in refusal["error"]["message"]
