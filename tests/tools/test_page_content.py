import threading

import pytest

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.tools import page_content
from tests.support.client import connect
from tests.support.http import Response
from tests.support.small_web import SmallWeb

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture
def web():
    with SmallWeb() as web:
        yield web


async def test_pages_are_read_together_and_those_that_fail_keep_their_snippet(web, serve):
    private = serve(lambda _: Response("zeppelin secrets"))
    web.links[3:] = [f"{web.url}/gone", private.url]
    web.before_page = threading.Barrier(3, timeout=10).wait
    async with connect(tools="web_search", **web.env) as server:
        answer = await server.call("web_search", query="zeppelin", include_content=True)
    for number in (1, 2, 3):
        assert f"> ## Price\n   > The zeppelin costs {number}00 euros.\n\n" in answer.text
    assert "Snippet 4" in answer.text
    assert "Snippet 5" in answer.text
    assert "result 4, 5" in answer.text
    assert len(answer.text) < 1000
    assert private.requests == []


async def test_passages_stay_within_the_replys_budget(web):
    async with Toolbox(Settings(tools="web_search", max_chars=4000, env=web.env)) as tools:
        reply = await tools.call("web_search", {"query": "river", "include_content": True})
    assert 2000 < len(reply.text) <= 4000
    assert all("river" in result.lower() for result in reply.text.split("\n\n")[1:])


async def test_a_page_that_hangs_does_not_cost_the_others(web, monkeypatch):
    web.links[1:] = [f"{web.url}/hang"]
    settings = Settings(tools="web_search,fetch_page", env=web.env)
    async with Toolbox(settings) as tools:
        await tools.fetch(web.links[0])  # so that a worker is ready
        monkeypatch.setattr(page_content, "DEADLINE_S", 3)
        found = await tools.search("zeppelin", include_content=True)
    contents = [result.content for result in found.results]
    assert contents == ["## Price\n\nThe zeppelin costs 100 euros.", None]


async def test_fresh_reads_the_pages_anew(web, tmp_path):
    web.links[1:] = []
    settings = Settings(tools="web_search", cache_dir=tmp_path, cache_ttl_s=600, env=web.env)
    async with Toolbox(settings) as tools:
        for fresh, downloads in ((False, 1), (False, 1), (True, 2)):
            await tools.search("zeppelin", include_content=True, fresh=fresh)
            assert [request.path for request in web.requests].count("/pages/1") == downloads


async def test_a_page_with_no_match_is_told_apart_from_one_that_failed(web):
    web.links[1:] = [f"{web.url}/gone"]
    async with Toolbox(Settings(tools="web_search", env=web.env)) as tools:
        found = await tools.search("submarine", include_content=True)
    assert found.notes[-2:] == (
        "No page text could be had for result 2.",
        "No passage matches the query in result 1.",
    )
