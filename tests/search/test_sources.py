import base64

import pytest

from mcp_search_exec import SearchError, Settings, SettingsError
from mcp_search_exec.search.sources import choose_sources, known_variables
from tests.search.fakes import hits, sent
from tests.support.client import variables
from tests.support.http import Response

pytestmark = pytest.mark.anyio


def choose(**settings):
    return choose_sources(Settings(env=variables(**settings)))


KEYLESS = "tavily keenable parallel firecrawl"


@pytest.mark.parametrize(
    ("settings", "names"),
    [
        ({}, KEYLESS),
        ({"PERPLEXITY_API_KEY": "k"}, KEYLESS),
        ({"BOCHA_API_KEY": "k", "PARALLEL_API_KEY": "k", "EXA_API_KEY": "k"}, "exa parallel bocha"),
        ({"BRAVE_API_KEY": "${user_config.key}", "EXA_API_KEY": " "}, KEYLESS),
        ({"GOOGLE_API_KEY": "k", "SEARCH_API_KEY": "k"}, KEYLESS),
        ({"BRAVE_SEARCH_API_KEY": "k"}, "brave"),
        ({"TAVILY_API_KEY": "k"}, "tavily"),
        ({"SEARX_HOST": "localhost:8080", "SERP_API_KEY": "k"}, "serpapi searxng"),
        ({"GOOGLE_PSE_API_KEY": "k", "GOOGLE_PSE_ENGINE_ID": "e"}, "google"),
        ({"providers": "searchapi", "SEARCH_API_KEY": "k"}, "searchapi"),
        ({"providers": "DuckDuckGo, tavily,tavily", "EXA_API_KEY": "k"}, "duckduckgo tavily"),
    ],
)
def test_only_the_providers_that_the_user_chose_are_used(settings, names):
    assert [source.name for source in choose(**settings)] == names.split()


@pytest.mark.parametrize(
    ("settings", "message"),
    [
        ({"providers": "bing"}, "unknown provider, 'bing'. Providers: tavily, brave"),
        ({"providers": "brave"}, "brave needs BRAVE_API_KEY"),
        ({"providers": "searxng"}, "searxng needs SEARXNG_URL"),
        ({"EXA_API_KEY": "canary\u200b"}, "EXA_API_KEY holds a character"),
        ({"SEARXNG_URL": "ftp://u:canary@host"}, "^SEARXNG_URL must be http"),
        ({"SERPAPI_KEY": "k", "SERPAPI_ENGINE": "yelp"}, "SERPAPI_ENGINE must be one of google"),
        ({"tavily_base_url": "http://host:port"}, "TAVILY_BASE_URL must be http"),
        ({"tavily_params": "{key: canary}"}, "TAVILY_PARAMS must be a JSON object"),
        ({"tavily_params": "[]"}, "TAVILY_PARAMS must be a JSON object"),
        ({"tavily_rate": "0"}, "TAVILY_RATE must be a number"),
        ({"tavily_timeout_s": "nan"}, "TAVILY_TIMEOUT_S must be a number"),
    ],
)
def test_a_bad_setting_is_named_in_one_line_without_its_secret(settings, message):
    with pytest.raises(SettingsError, match=message) as raised:
        choose(**settings)
    assert "\n" not in str(raised.value)
    assert "canary" not in str(raised.value)


@pytest.mark.parametrize(
    ("typed", "meant"),
    [
        ("localhost:8080/", "http://localhost:8080"),
        ("searx.example.org", "https://searx.example.org"),
        ("http://search", "http://search"),
        ("https://example.org/searx/search?q=<query>", "https://example.org/searx"),
    ],
)
def test_a_searxng_address_is_read_as_people_paste_it(typed, meant):
    assert choose(SEARXNG_URL=typed)[0].base_url == meant


async def test_a_login_in_the_address_is_sent_as_basic_authentication(rig):
    server = rig.add("searxng", hits(1))
    await (await rig.open(searxng_base_url=f"http://me:p%40ss@{server.host}")).search("q")
    assert base64.b64decode(server.requests[0].headers["Authorization"][6:]) == b"me:p@ss"


async def test_with_nothing_configured_keenable_stands_in_for_keyless_tavily(rig):
    tavily = rig.add("tavily", Response({"error": {"code": "daily_cap_reached"}}, 429))
    rig.add("keenable", hits(1))
    tools = await rig.open(providers="", TAVILY_API_KEY="", KEENABLE_API_KEY="")
    assert (await tools.search("q")).provider == "keenable"
    assert tavily.requests[0].headers["X-Tavily-Access-Mode"] == "keyless"
    assert "Authorization" not in tavily.requests[0].headers


async def test_params_override_our_defaults_but_not_the_searchs_arguments(rig):
    params = '{"search_depth": "fast", "include_answer": null, "country": "peru", "query": "no"}'
    server = rig.add("tavily", Response({"results": []}), params=params)
    tools = await rig.open(tavily_base_url=f"{server.url}/prefix/")
    await tools.search("q", country="DE", params={"extra": 1})
    assert server.requests[0].path == "/prefix/search"
    assert sent(server.requests[0]) == {
        "include_published_date": True,
        "query": "q",
        "max_results": 5,
        "topic": "general",
        "search_depth": "fast",
        "country": "germany",
        "extra": 1,
    }


@pytest.mark.parametrize("settings", [{"providers": "google"}, {"GOOGLE_CSE_ID": "e"}])
async def test_a_user_of_google_is_told_that_it_closed_and_is_sent_nowhere_else(rig, settings):
    tools = await rig.open(**settings)
    with pytest.raises(SearchError, match=r"(?s)shut down on 2027-01-01.*SERPER_API_KEY"):
        await tools.search("q")


async def test_google_is_skipped_with_a_note_where_another_provider_follows(rig):
    rig.add("tavily", hits(1))
    [note] = (await (await rig.open(providers="google,tavily")).search("q")).notes
    assert note.startswith("google was skipped: Google Custom Search shut down on 2027-01-01.")


async def test_one_provider_can_be_tried_past_the_cache(rig):
    rig.add("tavily", hits(1))
    server = rig.add("exa", hits(1))
    searcher = (await rig.open(cache_ttl_s=60))._services.searcher
    for _ in range(2):
        assert (await searcher.try_provider("exa")).results
    assert len(server.requests) == 2
    assert {"EXA_API_KEY", "MCP_SEARCH_EXEC_EXA_RATE"} <= known_variables()
