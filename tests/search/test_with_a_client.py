"""The main search features as a model meets them, through a real client and server."""

import pytest

from mcp_search_exec.search.results.dates import days_ago
from tests.search.fakes import Hit, hits
from tests.support.client import connect
from tests.support.http import Response

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

KEYLESS = ("tavily", "keenable", "parallel", "firecrawl")
FACT = "The default timeout of the pool is 30 seconds."


async def test_with_nothing_configured_filters_hold_at_each_keyless_provider(rig):
    found = [
        Hit("wanted", "https://cs.mit.edu/blog/1", date=str(days_ago(1))),
        Hit("old", "https://cs.mit.edu/blog/2", date="2019-01-01"),
        Hit("excluded", "https://cs.mit.edu/shop/1"),
        Hit("elsewhere", "https://edu.example.org/blog/1"),
    ]
    servers = [rig.add(name, found) for name in KEYLESS]
    keyless = {f"{name.upper()}_API_KEY": "" for name in KEYLESS}
    filters = {"include_domains": ".edu", "exclude_domains": ["mit.edu/shop/"], "days": "7"}
    async with connect(**rig.settings | keyless | {"providers": ""}) as server:
        merged = await server.call("web_search", query="q", provider="all", **filters)
        assert f"Found by: {', '.join(KEYLESS)}\n" in merged.text
        for name, mock in zip(KEYLESS, servers, strict=True):
            heading, entry = (await server.call("web_search", query="q", **filters)).text.split(
                "\n\n"
            )
            assert heading.startswith(f'Results for "q" from {name}\n')
            assert entry.startswith("1. wanted\n")
            mock.respond = lambda _: Response({}, 429, {"Retry-After": 600})


async def test_long_excerpts_are_cut_to_the_answer_and_stand_in_for_an_unreadable_page(rig, serve):
    gone = serve(lambda _: Response("Not found", 404))
    text = "It rained all day. " * 400 + FACT + " Dinner was late." * 400
    names = ("brave", "parallel", "firecrawl", "perplexity", "bocha")
    brave, *_ = [rig.add(name, [Hit("Pools", gone.url, text), *hits(1)]) for name in names]
    asked = {"query": "default pool timeout", "search_depth": "advanced", "num_results": 1}
    async with connect(**rig.settings) as server:
        for name in names:
            assert FACT in (await server.call("web_search", provider=name, **asked)).text
        reply = await server.call("web_search", include_content=True, **asked)
    assert FACT in reply.text.partition("\n   > ")[2]
    assert {request.path for request in brave.requests} == {"/res/v1/llm/context"}
