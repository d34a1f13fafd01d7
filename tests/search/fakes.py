"""Synthetic stand-ins for the built-in providers.

Each `read_*` checks a request against what the provider documents, and says which results it asks
for. Each `*_body` wraps results in that provider's reply.
"""

import html
import re
from dataclasses import dataclass
from urllib.parse import parse_qsl, quote

from tests.support.http import Response

KEY = "canary-123+/="
DATE = r"\d{4}-\d\d-\d\d"
ANY = r"(?s).+"
NUMBER = r"\d+"
DOMAIN = r"[\w-]+(\.[\w-]+)+"
GOOGLE_LOCALE = {"hl": r"[a-z]{2}|zh-(cn|tw)|pt-(br|pt)", "gl": r"[a-z]{2}"}
BING_FILTER = r'ex1:"ez[123]"'
BAIDU_PERIOD = r"stf=\d+,\d+\|stftype=1"
# Google's pages often hold fewer than ten.
SHORT_PAGE = 8


@dataclass
class Hit:
    title: object
    url: object
    snippet: object = "A snippet."
    date: object = None


def hits(count, site="example.org"):
    return [Hit(f"Title {n}", f"https://{site}/{n}") for n in range(1, count + 1)]


def sent(request):
    """A request's fields, wherever they travel."""
    if request.method == "GET":
        return request.query
    if "json" in request.headers["Content-Type"]:
        return request.json()
    return dict(parse_qsl(request.body.decode(), keep_blank_values=True))


def check(request, method, paths, /, **allowed):
    """`allowed` gives each field's pattern or type. Any other field is a breach."""
    assert (request.method, request.path) in [(method, path) for path in paths.split()]
    fields = sent(request)
    for name, value in fields.items():
        rule = allowed[name]
        valid = re.fullmatch(rule, value) if isinstance(rule, str) else type(value) is rule
        assert valid, f"{name}={value!r}"
    return fields


def all_match(pattern, fields, *names):
    return all(re.fullmatch(pattern, entry) for name in names for entry in fields.get(name, []))


def google_page(number):
    return slice((number - 1) * SHORT_PAGE, number * SHORT_PAGE)


def read_tavily(request):
    keyless = request.headers["X-Tavily-Access-Mode"] == "keyless"
    assert request.headers["Authorization"] == (None if keyless else f"Bearer {KEY}")
    assert request.headers["X-Client-Source"]
    fields = check(
        request, "POST", "/search", query=r".{1,1500}", max_results=int,
        topic="general|news|finance", search_depth="basic|advanced",
        time_range="day|week|month|year", start_date=DATE, country=r"[a-z ]{4,}",
        language=r"[a-z]{2}(-[a-z]{2})?", include_domains=list, exclude_domains=list,
        include_answer=bool, include_published_date=bool, filter_by_published_date=bool,
        filter_by_language=bool, include_images=bool, include_image_descriptions=bool,
    )  # fmt: skip
    assert all_match(rf"{DOMAIN}|\*\.\w+", fields, "include_domains", "exclude_domains")
    assert "language" in fields or "filter_by_language" not in fields
    assert fields["max_results"] <= 20
    assert not {"time_range", "start_date"} <= fields.keys()
    assert "country" not in fields or fields["topic"] == "general"
    return slice(fields["max_results"])


def read_brave(request):
    assert request.headers["X-Subscription-Token"] == KEY
    common = {
        "q": r".{1,400}",
        "count": NUMBER,
        "country": "US|DE|CN|GB",
        "search_lang": "en|de|jp|zh-han[st]|pt-br|en-gb",
    }
    if "images" in request.path:
        fields = check(request, "GET", "/res/v1/images/search", safesearch="off|strict", **common)
        return slice(int(fields["count"]))
    if "llm" in request.path:
        fields = check(
            request, "GET", "/res/v1/llm/context", maximum_number_of_urls=r"[1-4]?\d|50",
            maximum_number_of_tokens=r"\d{4,5}", **common,
        )  # fmt: skip
        return slice(int(fields["maximum_number_of_urls"]))
    fields = check(
        request, "GET", "/res/v1/web/search /res/v1/news/search", offset=r"\d",
        safesearch="off|moderate|strict", freshness=f"p[dwmy]|{DATE}to{DATE}",
        text_decorations="false", **common,
    )  # fmt: skip
    count, page = int(fields["count"]), int(fields.get("offset", 0))
    assert count <= 20
    assert len(fields["q"].split()) <= 50
    return slice(page * count, (page + 1) * count)


def read_serper(request):
    assert request.headers["X-API-KEY"] == KEY
    fields = check(
        request, "POST", "/search /news /images", q=ANY, page=int, tbs="qdr:[dwmy]", safe="active",
        **GOOGLE_LOCALE,
    )  # fmt: skip
    return google_page(fields.get("page", 1))


def read_serpapi(request):
    engine = request.query["engine"]
    allowed = {
        "google": dict(
            start=r"\d+0", safe="active|off", as_qdr=r"d\d+", tbm="nws", **GOOGLE_LOCALE
        ),
        "google_news": GOOGLE_LOCALE,
        "google_images": dict(safe="active|off", as_qdr=r"d\d+", **GOOGLE_LOCALE),
        "bing": {
            "first": NUMBER,
            "mkt": "de-AT|de-DE|en-US|no-NO|pt-BR|zh-TW",
            "cc": "DE|GB|US",
            "safeSearch": "off|moderate|strict",
            "filters": BING_FILTER,
        },
        "baidu": {"rn": "[1-4]?\\d|50", "pn": r"\d+0", "ct": "[123]", "gpc": BAIDU_PERIOD},
    }[engine]
    fields = check(request, "GET", "/search", engine=ANY, q=ANY, api_key=ANY, **allowed)
    assert fields["api_key"] == KEY
    assert fields.get("hl") not in ("nb", "se")
    if engine == "bing":
        first = int(fields.get("first", 1)) - 1
        return slice(first, first + SHORT_PAGE)
    if engine == "baidu":
        return slice(int(fields.get("pn", 0)), int(fields.get("pn", 0)) + int(fields["rn"]))
    return google_page(int(fields.get("start", 0)) // 10 + 1)


def read_searchapi(request):
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    google = {
        "time_period": "last_(day|week|month|year)",
        "time_period_min": r"\d\d/\d\d/\d{4}",
        **GOOGLE_LOCALE,
    }
    bing = {
        "num": NUMBER,
        "language": ANY,
        "country_code": "[A-Z]{2}",
        "safe_search": "off|moderate",
    }
    allowed = {
        "google": {**google, "safe": "active|blur|off"},
        "google_news": google,
        "google_images": {**GOOGLE_LOCALE, "time_period": ANY, "safe": "active|blur|off"},
        "bing": {**bing, "filters": BING_FILTER},
        "bing_news": {**bing, "time_period": "last_(24_hours|7_days|30_days)"},
        "baidu": {"num": NUMBER, "ct": "[012]", "gpc": BAIDU_PERIOD},
    }[request.query["engine"]]
    fields = check(request, "GET", "/api/v1/search", engine=ANY, q=ANY, page=NUMBER, **allowed)
    page, size = int(fields.get("page", 1)), int(fields.get("num", SHORT_PAGE))
    return slice((page - 1) * size, page * size)


def read_exa(request):
    assert request.headers["x-api-key"] == KEY
    fields = check(
        request, "POST", "/search", query=ANY, numResults=int, contents=dict, type="auto|deep",
        category="news|financial report", startPublishedDate=DATE + r"T[\d:.]+Z",
        userLocation="[A-Z]{2}", moderation=bool, includeDomains=list, excludeDomains=list,
    )  # fmt: skip
    assert fields["contents"]["highlights"]
    assert fields["numResults"] <= 100
    assert all_match(DOMAIN, fields, "includeDomains", "excludeDomains")
    return slice(fields["numResults"])


def read_searxng(request):
    fields = check(
        request, "GET", "/search", q=ANY, format="json", pageno=NUMBER, categories="news|images",
        language="[a-z]{2}(-[A-Z]{2})?", safesearch="[012]", time_range="day|week|month|year",
    )  # fmt: skip
    assert fields["format"]
    assert request.headers["Accept-Language"]
    assert not any(word[0] in "!:<" for word in fields["q"].split())
    page = int(fields.get("pageno", 1))
    return slice((page - 1) * 15, page * 15)


def read_keenable(request):
    keyed = request.headers["X-API-Key"] == KEY
    assert keyed or request.headers["X-Keenable-Title"]
    fields = check(
        request, "POST", "/v1/search" if keyed else "/v1/search/public", query=ANY,
        max_results=int, site=DOMAIN, published_after=DATE,
    )  # fmt: skip
    assert fields["max_results"] <= 50
    return slice(fields["max_results"])


def read_duckduckgo(request):
    fields = check(
        request, "POST", "/html/", q=r".{1,499}", kl="[a-z]{2}-[a-z]{2,3}", df="[dwmy]",
        kp="-2", s=NUMBER, vqd="token",
    )  # fmt: skip
    assert ("s" in fields) == ("vqd" in fields)
    assert not any(word[0] == "!" for word in fields["q"].split())
    return slice(int(fields.get("s", 0)), int(fields.get("s", 0)) + 10)


def read_parallel(request):
    if request.path == "/mcp":
        assert "x-api-key" not in request.headers
        assert "text/event-stream" in request.headers["Accept"]
        call = check(
            request, "POST", "/mcp", jsonrpc="2.0", id=int, method="tools/call", params=dict
        )
        assert call["params"]["name"] == "web_search"
        assert call["params"]["arguments"].keys() == {"objective", "search_queries"}
        return slice(10)
    assert request.headers["x-api-key"] == KEY
    fields = check(
        request, "POST", "/v1/search", objective=ANY, search_queries=list,
        mode="turbo|fast|basic|advanced", advanced_settings=dict,
    )  # fmt: skip
    assert all_match(r".{1,200}", fields, "search_queries")
    settings = fields["advanced_settings"]
    assert settings.keys() <= {"max_results", "location", "source_policy"}
    policy = settings.get("source_policy", {})
    assert policy.keys() <= {"include_domains", "exclude_domains", "after_date"}
    assert all_match(rf"{DOMAIN}(/.+)?|\.\w+", policy, "include_domains", "exclude_domains")
    return slice(settings["max_results"])


def read_firecrawl(request):
    assert request.headers["Authorization"] in (None, f"Bearer {KEY}")
    fields = check(
        request, "POST", "/v2/search", query=r".{1,500}", limit=int, sources=list,
        tbs="qdr:[dwmy]", country="[A-Z]{2}",
    )  # fmt: skip
    assert all_match("web|news|images", fields, "sources")
    assert fields["limit"] <= 100
    return slice(fields["limit"])


def read_perplexity(request):
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    fields = check(
        request, "POST", "/search", query=ANY, max_results=int, country="[A-Z]{2}",
        search_recency_filter="day|week|month|year", search_after_date_filter=r"\d\d/\d\d/\d{4}",
        search_domain_filter=list, search_language_filter=list,
    )  # fmt: skip
    domains = fields.get("search_domain_filter", [])
    assert len(domains) <= 20
    assert len({domain.startswith("-") for domain in domains}) <= 1
    assert all_match("[a-z]{2}", fields, "search_language_filter")
    assert not {"search_recency_filter", "search_after_date_filter"} <= fields.keys()
    assert fields["max_results"] <= 20
    return slice(fields["max_results"])


def read_bocha(request):
    assert request.headers["Authorization"] == f"Bearer {KEY}"
    domains = rf"{DOMAIN}(\|{DOMAIN}){{0,19}}"
    fields = check(
        request, "POST", "/v1/web-search", query=ANY, count=int, summary=bool, include=domains,
        exclude=domains, freshness=rf"one(Day|Week|Month|Year)|{DATE}\.\.{DATE}",
    )  # fmt: skip
    assert fields["count"] <= 50
    return slice(fields["count"])


def rows(found, url, snippet, date="date", title="title"):
    return [
        {title: hit.title, url: hit.url, snippet: hit.snippet, date: hit.date}
        if isinstance(hit, Hit)
        else hit
        for hit in found
    ]


def tavily_body(found, request=None, following=None):
    images = [f"{hit.url}.jpg" for hit in found] if request and b"_images" in request.body else []
    results = rows(found, "url", "content", "published_date")
    return {"results": results, "images": images, "answer": None}


def brave_body(found, request, following):
    if "llm" in request.path:
        generic = [{"url": hit.url, "title": hit.title, "snippets": [hit.snippet]} for hit in found]
        sources = {hit.url: {"age": hit.date and [hit.date, "392 days ago"]} for hit in found}
        return {"grounding": {"generic": generic}, "sources": sources}
    results = rows(found, "url", "description", "page_age")
    if "news" in request.path:
        return {"type": "news", "results": results}
    query = {"more_results_available": following is not None}
    return {"type": "search", "query": query, **({"web": {"results": results}} if found else {})}


def serper_body(found, request, following):
    return {"news" if request.path == "/news" else "organic": rows(found, "link", "snippet")}


def serpapi_body(found, request, following):
    if not found:
        error = "Google hasn't returned any results for this query."
        return {"search_metadata": {"status": "Success"}, "error": error}
    return {
        "news_results" if "tbm" in request.query else "organic_results": rows(
            found, "link", "snippet"
        ),
        "serpapi_pagination": {"current": 1, "next": following and "https://serpapi.test/next"},
    }


def searchapi_body(found, request, following):
    if not found:
        return {"error": "Google didn't return any results."}
    paging = {"current": 1, "next": following and "https://google.test/next"}
    return {"organic_results": rows(found, "link", "snippet"), "pagination": paging}


def exa_body(found, request, following):
    return {"results": rows(found, "url", "text", "publishedDate")}


def searxng_body(found, request=None, following=None):
    return {"results": rows(found, "url", "content", "publishedDate"), "unresponsive_engines": []}


def keenable_body(found, request=None, following=None):
    return {"results": rows(found, "url", "snippet", "published_at")}


def parallel_body(found, request, following):
    body = {"results": rows(found, "url", "excerpts", "publish_date")}
    return {"id": 1, "result": {"structuredContent": body}} if request.path == "/mcp" else body


def firecrawl_body(found, request, following):
    (source,) = request.json().get("sources", ["web"])
    results = rows(found, "url", "snippet" if source == "news" else "description")
    return {"success": True, "data": {source: results} if found else {}}


def perplexity_body(found, request, following):
    return {"results": rows(found, "url", "snippet")}


def bocha_body(found, request, following):
    results = rows(found, "url", "summary", "datePublished", title="name")
    return {"code": 200, "data": {"webPages": {"value": results} if found else None}}


def duckduckgo_body(found, request, following):
    results = "".join(
        f"""<div class="result web-result"><h2>
        <a class="result__a" href="//duckduckgo.com/l/?uddg={quote(hit.url, safe="")}&amp;rut=1"
        >{hit.title}</a></h2><span>&nbsp; {html.escape(hit.date or "")}</span>
        <a class="result__snippet">{hit.snippet}</a></div>"""
        if isinstance(hit, Hit) and isinstance(hit.url, str)
        else '<div class="result web-result"></div>'
        for hit in found
    )
    form = f"""<form><input type="submit" value="Next"><input type="hidden" name="s"
        value="{following}"><input type="hidden" name="vqd" value="token"></form>"""
    return (results or '<div class="no-results">No results.</div>') + (form if following else "")


class Fake:
    """Answers as `provider` would from a list of hits, and records `breaches` of its contract."""

    def __init__(self, provider, found):
        self.read, self.body = globals()[f"read_{provider}"], globals()[f"{provider}_body"]
        self.found = found
        self.breaches = []

    def __call__(self, request):
        try:
            window = self.read(request)
        except (AssertionError, KeyError) as breach:
            self.breaches.append(repr(breach))
            return Response({"error": "breach of contract"}, 400)
        following = window.stop if window.stop < len(self.found) else None
        return Response(self.body(self.found[window], request, following))


def in_turn(*responses):
    """Gives these responses one by one, and then the last for ever."""
    left = list(responses)
    return lambda _: left.pop(0) if len(left) > 1 else left[0]
