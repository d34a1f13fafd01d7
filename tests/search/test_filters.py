"""A filter either holds, or the reply says that it did not. Also, each vendor's own quirks."""

import json

import pytest

from mcp_search_exec import Provider, ProviderPage, ProviderRequest, SearchError, SearchResult
from mcp_search_exec.search.results.dates import days_ago
from mcp_search_exec.tools.web_search import PARAMETERS
from tests.search.fakes import Fake, Hit, hits, sent
from tests.support.http import Response

pytestmark = pytest.mark.anyio


def titles(found):
    return [result.title for result in found.results]


async def test_the_next_provider_is_asked_when_our_own_filtering_leaves_nothing(rig):
    first = rig.add("keenable", hits(5))
    rig.add("serper", hits(5, "mit.edu"))
    tools = await rig.open()
    found = await tools.search("q", include_domains=[".edu"])
    assert (found.provider, len(found.results)) == ("serper", 5)
    assert found.notes == (
        "keenable was skipped: it did not apply include_domains, and none of its results passed.",
    )
    assert "site" not in sent(first.requests[0])
    assert (await tools.search("q")).provider == "keenable"


async def test_a_true_miss_is_not_sent_on_to_the_next_provider(rig):
    rig.add("tavily", [])
    other = rig.add("serper", hits(5))
    assert (await (await rig.open()).search("q", include_domains=["a.org"])).results == ()
    assert other.requests == []


async def test_when_no_provider_has_anything_that_passes_the_reply_says_why(rig):
    rig.add("keenable", hits(5))
    rig.add("exa", Response({}, 402))
    found = await (await rig.open()).search("q", exclude_domains=["example.org"])
    assert found.results == ()
    assert found.notes[0].startswith("exa was skipped: quota spent")
    assert found.notes[1] == "exclude_domains was applied to keenable's top results only."


@pytest.mark.parametrize("name", ["tavily", "keenable", "parallel", "perplexity", "bocha"])
async def test_an_old_page_is_removed_and_an_undated_one_gets_a_note(rig, name):
    new = Hit("new", "https://a.org/new", date=str(days_ago(1)))
    server = rig.add(name, [new])
    tools = await rig.open()
    assert (await tools.search("q", days=7)).notes == ()
    for other, kept in (("2020-01-01", ["new"]), (None, ["new", "other"])):
        server.respond.found = [new, Hit("other", "https://a.org/other", date=other)]
        found = await tools.search("q", days=7)
        assert titles(found) == kept
        assert "undated ones may be older" in found.notes[0]


async def test_tavilys_strict_fields_are_dropped_once_refused_and_later_tried_again(rig, advance):
    answer = Fake("tavily", hits(5))
    refusal = Response({"detail": {"error": "Not available without a key."}}, 400)
    server = rig.add(
        "tavily", lambda r: refusal if "include_published_date" in sent(r) else answer(r)
    )
    tools = await rig.open()
    for later_s, requests in ((0, 2), (60, 3), (700, 5)):
        advance(later_s)
        found = await tools.search("q", days=7, language="de")
        assert len(server.requests) == requests
        assert found.notes[0].startswith("Ignored language=de")
        assert "days=7" in found.notes[1]
    assert {"language": "de", "time_range": "week"}.items() <= sent(server.requests[-1]).items()


async def test_tavily_gets_a_long_query_whole(rig):
    server = rig.add("tavily", hits(5))
    assert (await (await rig.open()).search("长" * 1500)).notes == ()
    assert len(sent(server.requests[0])["query"]) == 1500


async def test_searxngs_limiter_is_named_after_one_try(rig):
    server = rig.add("searxng", Response("Too Many Requests", 429))
    with pytest.raises(SearchError, match=r"pass_ip in its limiter\.toml"):
        await (await rig.open()).search("q")
    assert len(server.requests) == 1


async def test_a_market_or_language_that_serpapi_lacks_gets_a_note(rig):
    rig.add("serpapi", hits(5))
    tools = await rig.open()
    bing = await tools.search("q", language="en", country="DE", params={"engine": "bing"})
    assert bing.notes[0].startswith("Ignored language=en:")
    assert (await tools.search("q", language="se")).notes[0].startswith("Ignored language=se:")


async def test_the_field_that_brave_refuses_is_named(rig):
    errors = [{"loc": ["query", "units"], "msg": "Input should be metric"}]
    rig.add("brave", Response({"error": {"code": "VALIDATION", "meta": {"errors": errors}}}, 422))
    with pytest.raises(SearchError, match="units: Input should be metric"):
        await (await rig.open()).search("q")


async def test_exas_rules_are_removed(rig):
    rig.add("exa", [Hit("Title", "https://a.org/", "One<hr>two")])
    assert (await (await rig.open()).search("q")).results[0].snippet == "One two"


@pytest.mark.parametrize(
    ("typed", "arguments", "kept"),
    [
        ("q site:a.org", {}, ["a.org/", "docs.a.org/"]),
        ("SITE:www.a.org q", {"include_domains": ["docs.a.org", "b.org"]}, ["docs.a.org/"]),
        ("(site:docs.a.org OR site:b.org) q", {}, ["docs.a.org/", "b.org/"]),
        ("q -site:a.org", {}, ["b.org/"]),
    ],
)
async def test_a_site_operator_holds_where_the_provider_ignores_it(rig, typed, arguments, kept):
    server = rig.add(
        "tavily", [Hit(at, f"https://{at}/") for at in ("a.org", "docs.a.org", "b.org")]
    )
    found = await (await rig.open()).search(typed, **arguments)
    assert [result.url.removeprefix("https://") for result in found.results] == kept
    assert (found.query, sent(server.requests[0])["query"]) == (typed, "q")


async def test_site_within_a_quoted_phrase_or_a_word_is_only_text(rig):
    server = rig.add("tavily", hits(1))
    typed = '"use site:a.org" website:b.org f()'
    assert (await (await rig.open()).search(typed)).results
    assert sent(server.requests[0])["query"] == typed


async def test_the_schema_does_not_promise_safe_search_everywhere():
    assert "where the provider" in PARAMETERS["properties"]["safe_search"]["description"]


async def test_a_provider_written_before_paths_still_gets_bare_domains(rig, serve):
    class Old(Provider):
        name, abilities = "old", ("include_domains", "exclude_domains")
        base_url = serve(lambda _: Response({})).url

        def request(self, query):
            assert (query.include_domains, query.exclude_domains) == (("a.org",), ())
            return ProviderRequest("/")

        def parse(self, query, response):
            paths = ("blog/1", "blog/old", "shop")
            return ProviderPage([SearchResult(path, f"https://a.org/{path}") for path in paths])

    found = await (await rig.open(Old())).search(
        "q", include_domains=["a.org/blog"], exclude_domains=["a.org/blog/old"]
    )
    assert titles(found) == ["blog/1"]


def endpoints(server):
    return [request.path.removeprefix("/res/v1/") for request in server.requests]


async def test_an_advanced_search_uses_braves_context_and_pages_on_from_web_search(rig):
    server = rig.add("brave", [Hit("Dated", "https://a.org/", date="2025-01-15"), *hits(30)])
    tools = await rig.open()
    found = await tools.search("q", search_depth="advanced")
    assert (endpoints(server), found.notes) == (["llm/context"], ())
    assert found.results[0].published == "2025-01-15"
    server.respond.body = lambda found, *rest, body=server.respond.body: body(
        found[:6] if "llm" in rest[0].path else found, *rest
    )
    second = await tools.search("q", search_depth="advanced", page=2)
    assert (titles(second), second.notes) == ([f"Title {n}" for n in range(5, 10)], ())


async def test_an_empty_context_from_brave_is_not_taken_for_a_miss(rig):
    answer, empty = Fake("brave", hits(5)), Response({"grounding": {"generic": []}, "sources": {}})
    rig.add("brave", lambda request: empty if "llm" in request.path else answer(request))
    assert len((await (await rig.open()).search("q", search_depth="advanced")).results) == 5


@pytest.mark.parametrize("arguments", [{"days": 7}, {"topic": "news"}, {"safe_search": True}])
async def test_brave_keeps_an_argument_that_its_context_lacks(rig, arguments):
    server = rig.add("brave", hits(5))
    found = await (await rig.open()).search("q", search_depth="advanced", **arguments)
    assert endpoints(server) in (["web/search"], ["news/search"])
    assert found.notes[0].startswith("Ignored search_depth=advanced")


@pytest.mark.parametrize("status", [400, 403, 422])
async def test_a_brave_plan_without_context_falls_back_and_is_not_rested(rig, status):
    answer, refusal = Fake("brave", hits(5)), Response({"error": {"code": "X"}}, status)
    server = rig.add("brave", lambda request: refusal if "llm" in request.path else answer(request))
    tools = await rig.open()
    for query in "ab":
        assert len((await tools.search(query, search_depth="advanced")).results) == 5
    assert endpoints(server) == ["llm/context", "web/search", "web/search"]


async def test_with_nothing_configured_each_keyless_provider_is_tried_in_turn(rig):
    names = ("tavily", "keenable", "parallel", "firecrawl")
    servers = [rig.add(name, hits(5)) for name in names]
    keyless = {f"{name.upper()}_API_KEY": "" for name in names}
    tools = await rig.open(providers="", **keyless)
    for name, server in zip(names, servers, strict=True):
        assert (await tools.search("q")).provider == name
        server.respond = lambda _: Response({}, 429, {"Retry-After": 600})


@pytest.mark.parametrize("streamed", [False, True])
async def test_keyless_parallel_is_read_from_text_and_owns_up_to_its_filters(rig, streamed):
    found = {"results": [{"url": "https://a.org/", "title": "A", "excerpts": ["One.", "Two."]}]}
    reply = json.dumps({"id": 1, "result": {"content": [{"text": json.dumps(found)}]}})
    progress = 'event: message\r\ndata: {"method": "notifications/progress"}\r\n\r\n'
    rig.add("parallel", Response(f"{progress}data: {reply}\r\n\r\n" if streamed else reply))
    found = await (await rig.open(PARALLEL_API_KEY="")).search("q", country="DE")
    assert found.results[0].snippet == "One. … Two."
    assert found.notes[0].startswith("Ignored country=DE")


async def test_keyless_parallels_tool_error_is_never_a_miss(rig):
    error = {"isError": True, "content": [{"text": "Rate limit exceeded. Sign up!"}]}
    rig.add("parallel", Response({"id": 1, "result": error}))
    with pytest.raises(SearchError, match=r"quota spent.*set PARALLEL_API_KEY"):
        await (await rig.open(PARALLEL_API_KEY="")).search("q")
