"""One suite over every provider and engine, against mocks that check each request."""

import json
import random
import re

import pytest

from mcp_search_exec import ProviderError, ProviderResponse, SearchQuery
from mcp_search_exec.search.providers.catalog import BUILT_IN
from mcp_search_exec.search.results.dates import days_ago
from tests.search.fakes import KEY, Hit, hits, sent
from tests.support.http import Response

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

ENGINES = [f"{name}:{engine}" for name in ("serpapi", "searchapi") for engine in ("bing", "baidu")]


def add(rig, target, answer):
    name, _, engine = target.partition(":")
    return rig.add(name, answer, params=json.dumps({"engine": engine} if engine else {}))


@pytest.fixture(params=[*BUILT_IN, *ENGINES])
def start(request, rig):
    async def start(answer):
        return add(rig, request.param, answer), await rig.open()

    return start


def urls(results):
    return [result.url for result in results]


async def test_results_come_back_clean_in_any_script(start):
    dirty = Hit(
        "<b>北京</b> &amp; 上海",
        "https://example.org/天气?utm_source=x&id=1",
        "今天<strong>晴</strong>。\n## It&#x27;s **fine**",
        "2026-03-02T10:00:00Z",
    )
    twin = Hit("Twin", "http://www.example.org/%E5%A4%A9%E6%B0%94/?id=1#top")
    ad = Hit("Buy", "https://www.googleadservices.com/pagead/aclk?sa=L")
    wrapped = Hit("Wrapped", "https://www.google.com/url?q=https%3A%2F%2Fexample.com%2Fa&sa=U")
    server, tools = await start([dirty, twin, ad, wrapped])
    found = await tools.search("北京 天气")
    first = found.results[0]
    assert (first.title, first.snippet) == ("北京 & 上海", "今天晴。 It's fine")
    assert first.published == "2026-03-02"
    assert urls(found.results) == ["https://example.org/天气?id=1", "https://example.com/a"]
    assert "北京 天气" in sent(server.requests[0]).values()


async def test_malformed_results_do_not_lose_the_rest(start):
    broken = [None, "text", Hit("No link", None), Hit("Script", "javascript:x()"), Hit(1, [])]
    _, tools = await start([*broken, Hit(None, "https://example.org/1", {"a": 1}), *hits(2)])
    assert urls((await tools.search("q", num_results=8)).results) == urls(hits(2))


async def test_twenty_results_are_gathered(start):
    _, tools = await start(hits(60))
    assert urls((await tools.search("q", num_results=20)).results) == urls(hits(20))


async def test_pages_neither_overlap_nor_leave_gaps(start):
    server, tools = await start(hits(60))
    pages = [await tools.search("q", num_results=6, page=page) for page in (1, 2, 3)]
    assert [url for page in pages for url in urls(page.results)] == urls(hits(18))
    assert [page.page for page in pages] == [1, 2, 3]
    server.requests.clear()
    assert urls((await tools.search("q", num_results=2, start_index=4)).results) == urls(
        hits(5)[3:]
    )
    assert len(server.requests) == 1


async def test_pages_are_full_and_in_step_when_cleaning_removes_results(start):
    ad = Hit("Buy", "https://www.google.com/aclk?sa=L")
    _, tools = await start([*hits(2), ad, *hits(1), *hits(3, "other.org"), *hits(30)[2:]])
    for fresh, size in ((False, 1), (False, 3), (True, 4)):
        asked = {"num_results": size, "fresh": fresh, "exclude_domains": ["other.org"]}
        pages = [await tools.search("q", page=page, **asked) for page in (1, 2, 3)]
        assert [url for page in pages for url in urls(page.results)] == urls(hits(3 * size))
        assert [note for page in pages for note in page.notes] == []


async def test_a_page_past_the_end_says_how_many_results_there_are(start):
    _, tools = await start(hits(7))
    found = await tools.search("q", page=3)
    assert found.results == ()
    assert found.notes == (f"{found.provider} gives only 7 results for this search.",)


async def test_a_true_miss_is_a_success(start):
    _, tools = await start([])
    reply = await tools.call("web_search", {"query": "q"})
    assert not reply.is_error
    assert reply.text.startswith('No results found for "q"')


async def test_domain_filters_hold_even_if_the_provider_leaks(start):
    sites = ["a.org", "docs.a.org", "bad.a.org", "nota.org", "a.org.evil.test", "b.org"]
    _, tools = await start([Hit(site, f"https://{site}/") for site in sites])
    found = await tools.search(
        "q", num_results=10, include_domains=["a.org", "b.org"], exclude_domains=["bad.a.org"]
    )
    assert [result.title for result in found.results] == ["a.org", "docs.a.org", "b.org"]


async def test_endings_and_paths_hold(start):
    places = ["mit.edu/a", "a.org/blog/1", "a.org/blogs", "a.org/blog/old/1", "edu.org/blog"]
    _, tools = await start([Hit(place, f"https://{place}") for place in places])
    found = await tools.search(
        "q", include_domains=[".edu", "a.org/blog"], exclude_domains=["a.org/blog/old", ".gov"]
    )
    assert [result.title for result in found.results] == ["mit.edu/a", "a.org/blog/1"]


async def test_the_longest_domain_lists_are_sent_within_the_contract(start):
    _, tools = await start(hits(5))
    many = [f"site{number}.org" for number in range(149)]
    assert (await tools.search("q", include_domains=[*many, "example.org"])).results
    assert (await tools.search("q", exclude_domains=many)).results


async def test_results_that_a_filter_removed_are_not_shown_as_a_true_miss(start):
    _, tools = await start(hits(3))
    for argument, domain in (("include_domains", "a.org"), ("exclude_domains", "example.org")):
        found = await tools.search("q", **{argument: [domain]})
        assert found.results == ()
        assert found.notes == (f"{argument} was applied to {found.provider}'s top results only.",)


async def test_a_default_search_that_finds_little_costs_one_request(start):
    server, tools = await start(hits(3))
    assert len((await tools.search("q")).results) == 3
    assert len(server.requests) == 1


async def test_a_provider_that_repeats_unwanted_results_is_not_asked_on(rig):
    server = rig.add("searxng", Response({"results": [{"url": hit.url} for hit in hits(10)]}))
    await (await rig.open()).search("q", num_results=20, include_domains=["a.org"])
    assert len(server.requests) == 2


@pytest.mark.parametrize("target", ["serpapi:yahoo", "searchapi:google_scholar"])
async def test_an_unknown_engine_is_not_trusted_to_apply_filters(rig, target):
    old, new = ({"link": f"https://a.org/{n}", "date": f"{n} days ago"} for n in (9, 1))
    add(rig, target, Response({"organic_results": [old, new]}))
    found = await (await rig.open()).search("q", days=7, country="DE")
    assert urls(found.results) == [new["link"]]
    assert found.notes[0].startswith("Ignored country=DE")


async def test_each_argument_changes_the_request_or_gets_a_note(start):
    server, tools = await start(hits(5))

    async def ask(**arguments):
        found = await tools.search("q", **arguments)
        assert found.results
        request = server.requests[-1]
        fields = re.sub(
            r'"(max_results|numResults|limit|count)": \d+', "", json.dumps(sent(request))
        )
        return (request.path, fields), " ".join(found.notes)

    plain, notes = await ask()
    assert notes == ""
    for name, values in {
        "topic": ["news", "finance"],
        "search_depth": ["advanced"],
        "days": [1, 3, 7, 30, 365, 900],
        "language": ["de", "zh", "zh-TW", "ja", "pt-BR"],
        "country": ["US", "GB", "SG", "AQ"],
        "safe_search": [False],
    }.items():
        for value in values:
            request, notes = await ask(**{name: value})
            assert request != plain or name in notes, f"{name}={value} was silently dropped"


@pytest.mark.parametrize("query", ["word " * 300, "长" * 900, "!!g :de <3 css !important"])
async def test_an_awkward_query_is_sent_within_the_contract(start, query):
    server, tools = await start(hits(5))
    found = await tools.search(query, include_domains=["example.org"])
    fields = sent(server.requests[0])
    text = fields.get("q") or fields.get("objective") or fields["query"]
    assert found.results
    assert query.strip() in text.replace('"', "") or "query was cut" in found.notes[0]


@pytest.mark.parametrize("name", BUILT_IN)
@pytest.mark.parametrize("body", ["<html>Log in to the Wi-Fi</html>", {}, [1], b"", {"results": 5}])
def test_garbage_is_an_outage_and_never_a_miss(name, body):
    data = body if isinstance(body, bytes) else json.dumps(body).encode()
    with pytest.raises(ProviderError) as raised:
        parse(name, 200, data)
    assert raised.value.kind == "outage"


def parse(name, status, body, headers=None):
    env = {f"{name.upper()}_API_KEY": KEY, "SEARXNG_URL": "http://x.test"}
    response = ProviderResponse(status=status, body=body, headers=headers or {})
    return BUILT_IN[name](env).parse(SearchQuery(text="q"), response)


@pytest.mark.parametrize(
    ("name", "status", "body", "kind"),
    [
        ("tavily", 432, {}, "quota_spent"),
        ("tavily", 433, {}, "quota_spent"),
        ("tavily", 429, {"detail": {"error": "slow down"}}, "too_fast"),
        ("tavily", 429, {"error": {"code": "daily_cap_reached"}}, "quota_spent"),
        ("tavily", 422, {"detail": [{"loc": ["body", "topic"], "msg": "bad"}]}, "bad_request"),
        ("brave", 422, {"error": {"code": "SUBSCRIPTION_TOKEN_INVALID"}}, "bad_key"),
        ("brave", 422, {"error": {"code": "VALIDATION"}}, "bad_request"),
        ("brave", 429, {"error": {"code": "QUOTA_LIMITED"}}, "quota_spent"),
        ("brave", 429, {"error": {"code": "RATE_LIMITED"}}, "too_fast"),
        ("serper", 403, {"message": "Unauthorized."}, "bad_key"),
        ("serper", 400, {"message": "Not enough credits"}, "quota_spent"),
        ("serpapi", 429, {"error": "Your account has run out of searches."}, "quota_spent"),
        ("serpapi", 429, {"error": "Hourly throughput exceeded"}, "too_fast"),
        ("serpapi", 200, {"error": "We couldn't get valid results."}, "outage"),
        ("searchapi", 429, {"error": "You used all of the searches for the month"}, "quota_spent"),
        ("searchapi", 401, {"error": "Invalid API key."}, "bad_key"),
        ("exa", 402, {"tag": "NO_MORE_CREDITS"}, "quota_spent"),
        ("exa", 402, {"tag": "X402_PAYMENT_REQUIRED"}, "bad_key"),
        ("searxng", 200, {"results": [], "unresponsive_engines": [["a", "timeout"]]}, "outage"),
        ("searxng", 429, "Too Many Requests", "blocked"),
        ("tavily", 434, {}, "quota_spent"),
        ("parallel", 401, {"error": {"message": "Invalid API key"}}, "bad_key"),
        ("parallel", 402, {"error": {"message": "Insufficient credit"}}, "quota_spent"),
        ("firecrawl", 402, {"success": False, "error": "Insufficient credits"}, "quota_spent"),
        ("firecrawl", 200, {"success": False, "error": "It broke"}, "outage"),
        ("perplexity", 401, {"error": {"type": "insufficient_quota"}}, "quota_spent"),
        ("perplexity", 401, {"error": {"type": "invalid_api_key"}}, "bad_key"),
        ("bocha", 403, {"code": "403", "message": "Not enough money"}, "quota_spent"),
        ("bocha", 200, {"code": 401, "msg": "Invalid API KEY"}, "bad_key"),
        ("keenable", 402, {}, "quota_spent"),
        ("keenable", 403, "<html>A firewall</html>", "blocked"),
        ("duckduckgo", 200, '<form id="challenge-form"></form>', "blocked"),
    ],
)
def test_failures_are_sorted_by_each_providers_own_signals(name, status, body, kind):
    with pytest.raises(ProviderError) as raised:
        parse(name, status, (body if isinstance(body, str) else json.dumps(body)).encode())
    assert raised.value.kind == kind


@pytest.mark.parametrize(
    ("name", "body", "answer"),
    [
        ("tavily", {"results": [], "answer": "42"}, "42"),
        ("serper", {"organic": [], "answerBox": {"answer": "42"}}, "42"),
        ("serpapi", {"answer_box": [{"result": 42}]}, "42"),
        ("serpapi", {"answer_box": {"snippet": "Steps:", "list": ["a", "b"]}}, "Steps: a … b"),
        ("searchapi", {"knowledge_graph": {"title": "A", "description": "b"}}, "A: b"),
        ("searxng", {"results": [], "answers": ["42"]}, "42"),
        ("searxng", {"results": [], "answers": [{"weather": {}}, {"answer": "42"}]}, "42"),
        ("brave", {"type": "search", "infobox": {"results": [{"long_desc": "42"}]}}, "42"),
    ],
)
def test_a_direct_answer_is_read(name, body, answer):
    assert parse(name, 200, json.dumps(body).encode()).answer == answer


@pytest.mark.parametrize("name", BUILT_IN)
def test_any_json_gives_a_page_or_a_sorted_failure(name):
    chance = random.Random(name)
    words = """results organic organic_results news_results items web query error errors detail
        answers infoboxes answer_box answerBox stories link url title pagination type kind
        unresponsive_engines"""

    def value(depth):
        if depth and chance.random() < 0.45:
            return {word: value(depth - 1) for word in chance.sample(words.split(), 5)}
        if depth and chance.random() < 0.6:
            return [value(depth - 1) for _ in range(chance.randrange(3))]
        return chance.choice([None, 0, 1.5, True, "", "text"])

    for _ in range(400):
        try:
            page = parse(name, chance.choice([200, 200, 400, 429]), json.dumps(value(4)).encode())
        except ProviderError:
            continue
        assert all(isinstance(result.url, str) for result in page.results)


@pytest.mark.parametrize(
    ("target", "arguments", "expected"),
    [
        ("tavily", {"country": "KR", "days": 7}, {"country": "south korea", "time_range": "week"}),
        ("tavily", {"country": "Czechia"}, {"country": "czech republic"}),
        ("brave", {"language": "zh", "days": 1}, {"search_lang": "zh-hans", "freshness": "pd"}),
        ("brave", {"language": "ja-JP", "country": "uk"}, {"search_lang": "jp", "country": "GB"}),
        ("serper", {"include_domains": ["b.cn", "a.cn"]}, {"q": "q (site:a.cn OR site:b.cn)"}),
        ("serper", {"exclude_domains": ["https://www.A.cn/"]}, {"q": "q -site:a.cn"}),
        ("serpapi", {"topic": "news", "days": 10}, {"tbm": "nws", "as_qdr": "d10"}),
        ("serpapi:google_news", {"days": 3}, {"q": "q when:3d"}),
        ("serpapi:bing", {"language": "de", "country": "AT"}, {"mkt": "de-AT"}),
        ("serpapi:baidu", {"language": "zh-CN"}, {"ct": "2"}),
        ("searchapi:baidu", {"language": "zh-CN"}, {"ct": "1"}),
        ("searchapi:bing", {"topic": "news"}, {"engine": "bing_news"}),
        ("searchapi:bing", {"params": {"engine": "baidu"}}, {"engine": "baidu"}),
        ("exa", {"topic": "finance"}, {"category": "financial report"}),
        ("searxng", {"language": "zh_Hans"}, {"language": "zh-CN"}),
        ("searxng", {"language": "en", "country": "AU"}, {"language": "en-AU"}),
        ("keenable", {"include_domains": ["a.cn"]}, {"site": "a.cn"}),
        ("tavily", {"include_domains": [".edu", "a.org"]}, {"include_domains": ["a.org", "*.edu"]}),
        ("tavily", {"include_domains": ["a.org/x"]}, {"include_domains": ["a.org"]}),
        ("tavily", {}, {"include_published_date": True}),
        ("tavily", {"days": 3}, {"filter_by_published_date": True}),
        ("tavily", {"language": "de"}, {"language": "de", "filter_by_language": True}),
        ("serper", {"include_domains": ["a.org/Blog/"]}, {"q": "q site:a.org/Blog"}),
        ("serpapi", {"language": "nb"}, {"hl": "no"}),
        ("serpapi:bing", {"language": "nb", "country": "NO"}, {"mkt": "no-NO"}),
        ("serpapi:bing", {"language": "en", "country": "DE"}, {"cc": "DE"}),
        ("serpapi:baidu", {"include_domains": ["a.cn/x"]}, {"q": "q site:a.cn"}),
        ("parallel", {"search_depth": "advanced"}, {"mode": "advanced", "search_queries": ["q"]}),
        ("firecrawl", {"topic": "news", "days": 7}, {"sources": ["news"], "tbs": "qdr:w"}),
        ("perplexity", {"exclude_domains": ["a.cn"]}, {"search_domain_filter": ["-a.cn"]}),
        ("perplexity", {"language": "zh-CN"}, {"search_language_filter": ["zh"]}),
        ("bocha", {"days": 30, "include_domains": ["a.cn", "b.cn"]}, {"include": "a.cn|b.cn"}),
        ("duckduckgo", {"country": "GB"}, {"kl": "uk-en"}),
        ("duckduckgo", {"language": "fr", "country": "CA"}, {"kl": "ca-fr"}),
    ],
)
async def test_arguments_reach_the_providers_own_fields(rig, target, arguments, expected):
    server = add(rig, target, hits(5))
    await (await rig.open()).search("q", **arguments)
    assert expected.items() <= sent(server.requests[0]).items()


async def test_a_period_that_is_rounded_up_is_narrowed_by_date_with_a_note(rig):
    dates = {"new": str(days_ago(1)), "old": "6 days ago", "undated": None}
    server = rig.add("serper", [Hit(k, f"https://a.org/{k}", date=v) for k, v in dates.items()])
    found = await (await rig.open()).search("q", days=3)
    assert sent(server.requests[0])["tbs"] == "qdr:w"
    assert [result.title for result in found.results] == ["new", "undated"]
    assert "cannot apply days=3 exactly" in found.notes[0]


async def test_a_link_that_hides_its_target_is_flagged_and_fails_a_domain_filter(rig):
    rig.add("serpapi", [Hit("Opaque", "/goto?url=CAESxyz")])
    tools = await rig.open()
    found = await tools.search("q")
    assert urls(found.results) == ["https://www.google.com/goto?url=CAESxyz"]
    assert "redirects" in found.notes[0]
    found = await tools.search("q", include_domains=["google.com"])
    assert found.results == ()
    assert "could not be checked" in found.notes[0]
