"""The server's side of `web`, given requests as a guest might send them."""

import pytest

from mcp_search_exec import Settings
from mcp_search_exec.caller import Caller
from mcp_search_exec.policy.policy import Policy
from mcp_search_exec.services import open_services
from mcp_search_exec.tools import code_web
from mcp_search_exec.tools.code_web import CodeWeb
from tests.support.http import Response

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def tools(web):
    settings = Settings(tools="web_search,fetch_page", fetch_allow="127.0.0.1", env=web.env)
    async with open_services(settings) as services:
        yield services.tools


def new_web(tools):
    policy = Policy(Settings())
    return CodeWeb(tools, None, policy, policy.clearance(), Caller())


def request(function, target, **options):
    return {"function": function, "target": target, "options": options}


async def test_answers_are_plain_data_in_the_order_asked(web, tools):
    page, missing, hits = await new_web(tools)(
        [
            request("fetch", web.links[0], query="zeppelin"),
            request("fetch", f"{web.url}/gone"),
            request("search", "zeppelin", num_results="1", provider="searxng"),
        ]
    )
    assert page["value"].keys() == {"url", "title", "text"}
    assert page["value"]["text"].endswith("costs 100 euros.")
    assert "404" in missing["error"]
    hit = {"title": "Hit 1", "url": web.links[0], "snippet": "Snippet 1", "published": None}
    assert hits["value"] == [hit]


async def test_code_gets_the_whole_text_or_as_much_as_it_asks_for(tools, serve):
    site = serve(lambda _: Response("x" * 100_000))
    answers = await new_web(tools)(
        [request("fetch", site.url), request("fetch", site.url, max_chars=60_000)]
    )
    assert [len(answer["value"]["text"]) for answer in answers] == [100_000, 60_000]


@pytest.mark.parametrize(("function", "budget"), [("search", 10), ("fetch", 500)])
async def test_the_budget_spans_batches_and_is_new_for_each_call(web, tools, function, budget):
    one, call = request(function, web.links[0]), new_web(tools)
    answers = await call([one]) + await call([one] * budget)
    assert ["value" in answer for answer in answers] == [True] * budget + [False]
    assert f"budget of {budget} {function}es" in answers[-1]["error"]
    assert "value" in (await new_web(tools)([one]))[0]


@pytest.mark.parametrize(
    ("sent", "error"),
    [
        (None, "two functions"),
        ({"function": ["fetch"]}, "two functions"),
        (request("execute_code", "1"), "two functions"),
        ({"function": "fetch"}, "url is required"),
        ({"function": "fetch", "target": "x", "options": [1]}, "keywords or an object"),
        (request("fetch", {"a": 1}), "url must be text"),
        (request("fetch", "file:///notes.txt"), "Only http and https"),
        (request("fetch", "x", method="POST"), "no option 'method'. Options: query, start"),
        (request("search", "x", topic="gossip"), "general, news, finance"),
    ],
)
async def test_a_bad_request_gets_an_error_of_its_own(tools, sent, error):
    (answer,) = await new_web(tools)([sent])
    assert error in answer["error"]


async def test_a_tool_that_is_off_is_off_for_code(web, tools):
    (answer,) = await new_web({"web_search": tools["web_search"]})([request("fetch", web.url)])
    assert "MCP_SEARCH_EXEC_TOOLS leaves out fetch_page" in answer["error"]


async def test_a_batch_is_bounded_in_size(web, tools, monkeypatch):
    monkeypatch.setattr(code_web, "MAX_BATCH_CHARS", 20_000)
    answers = await new_web(tools)([request("fetch", link) for link in web.links[:2]])
    assert sorted("value" in answer for answer in answers) == [False, True]
