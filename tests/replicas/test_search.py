"""Replicas share the cache, the pace and the rest periods."""

import json
import os
import subprocess
import time

import anyio
import pytest

from mcp_search_exec import Settings, SettingsError, Toolbox
from mcp_search_exec.replicas import cache
from tests.support.client import COMMAND, variables
from tests.support.http import Response

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

FOUND = {"results": [{"title": "Found", "url": "https://example.org/", "content": "x" * 200}]}


def searxng(mock, **more):
    return {"SEARXNG_URL": mock.url, "cache_ttl_s": 600, "tools": "web_search,fetch_page", **more}


async def test_one_replicas_search_and_page_are_cached_for_the_other(replicas, redis, serve):
    mock = serve(lambda request: Response(FOUND if request.path == "/search" else "<p>A page.</p>"))
    settings = searxng(mock, fetch_allow=mock.host)
    async with replicas(settings, settings) as (a, b):
        await a.search("query", num_results=1)
        await a.fetch(mock.url)
        found, page = await b.search("query", num_results=1), await b.fetch(mock.url)

    assert found.cached_at
    assert page.text.strip() == "A page."
    assert len(mock.requests) == 2

    def cache_command(*words):
        environment = {**os.environ, **variables(redis_url=redis.url)}
        return subprocess.check_output([*COMMAND, "cache", *words], env=environment)

    stats = json.loads(cache_command("stats", "--json"))
    assert (stats["entries"], stats["hits"], stats["misses"]) == (2, 2, 2)
    cache_command("clear")
    assert redis.client.keys("*cache*") == []


async def test_the_cache_drops_its_oldest_entries_when_full(replicas, serve, monkeypatch):
    monkeypatch.setattr(cache, "MAX_BYTES", 2000)
    mock = serve(lambda _: Response(FOUND))
    async with replicas(searxng(mock), searxng(mock)) as (a, b):
        for number in range(10):
            await a.search(f"query {number}", num_results=1)

        assert (await b.search("query 9", num_results=1)).cached_at
        assert not (await b.search("query 0", num_results=1)).cached_at


async def test_two_replicas_together_keep_within_one_rate_limit(replicas, serve):
    arrivals = []
    mock = serve(lambda _: arrivals.append(time.time()) or Response(FOUND))
    settings = searxng(mock, searxng_rate=4)
    async with replicas(settings, settings) as both:
        began = time.time()
        async with anyio.create_task_group() as searches:
            for number in range(12):
                searches.start_soon(
                    both[number % 2].call, "web_search", {"query": number, "num_results": 1}
                )

    # Stated as earliest times, so that a slow machine cannot make it fail.
    assert len(arrivals) == 12
    assert all(arrival >= began + index // 4 for index, arrival in enumerate(sorted(arrivals)))


async def test_a_provider_that_one_replica_found_spent_is_skipped_by_the_other(replicas, serve):
    spent = serve(lambda _: Response({"detail": {"error": "plan limit"}}, 432))
    healthy = serve(lambda _: Response(FOUND))
    settings = searxng(healthy, TAVILY_API_KEY="k" * 12, tavily_base_url=spent.url)
    async with replicas(settings, settings) as (a, b):
        await a.search("one", num_results=1)
        found = await b.search("two", num_results=1)

    assert len(spent.requests) == 1
    assert "quota spent" in found.notes[0]


async def test_search_keeps_working_without_redis(replicas, redis, serve):
    mock = serve(lambda _: Response(FOUND))
    async with replicas(searxng(mock, searxng_rate=5)) as [a]:
        await a.search("before", num_results=1)
        redis.stop()

        assert (await a.search("after", num_results=1)).results[0].title == "Found"


@pytest.mark.parametrize("url", ["127.0.0.1:6379", "redis://127.0.0.1:1/0?passwd=canary"])
async def test_a_wrong_redis_url_is_refused_without_being_quoted(url):
    with pytest.raises(SettingsError, match="REDIS_URL is not valid") as raised:
        async with Toolbox(Settings(redis_url=url)):
            pass

    assert "canary" not in str(raised.value)
