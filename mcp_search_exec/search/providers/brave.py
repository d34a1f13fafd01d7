"""The Brave Search API."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...errors import FailureKind, ProviderError
from ..locales import bare_language
from ..provider import Ability, ProviderPage, ProviderRequest, ProviderResponse, SearchQuery
from ..result import SearchResult
from ..results.dates import days_ago
from .base import BuiltIn
from .engines import chinese_by_script, respelt
from .replies import dig, first_text, read_images, read_results, titled, whole_number
from .requests import DOMAINS, LOCALE, exact_span, fields, unless, with_site_operators

_PAGE_SIZE = 20
_LAST_PAGE = 9
_MAX_IMAGES = 100
_CONTEXT_TOKENS = 16_384
_COUNTRIES = """
AR AT AU BE BR CA CH CL CN DE DK ES FI FR GB HK ID IN IT JP KR MX MY NL NO NZ PH PL PT RU SA SE TR
TW US ZA
"""
_LANGUAGES = """
ar bg bn ca cs da de en es et eu fi fr gl gu he hi hr hu is it kn ko lt lv ml mr ms nb nl pa pl ro
ru sk sl sr sv ta te th tr uk vi
"""
_OWN_CODES = {"en-GB": "en-gb", "ja": "jp", "no": "nb", "pt": "pt-br", "pt-PT": "pt-pt"}
_KINDS: dict[str, FailureKind] = {
    "SUBSCRIPTION_TOKEN_INVALID": "bad_key",
    "USAGE_LIMIT_EXCEEDED": "quota_spent",
    "QUOTA_LIMITED": "quota_spent",
}


class Brave(BuiltIn):
    name = "brave"
    base_url = "https://api.search.brave.com"
    key_variables = ("BRAVE_API_KEY", "BRAVE_SEARCH_API_KEY")
    rate_limit = (1, 1)
    abilities = ("news", "images", "search_depth", "days", *LOCALE, "safe_search", *DOMAINS)

    def request(self, query: SearchQuery) -> ProviderRequest:
        wording = with_site_operators(query, max_chars=400, max_words=50)
        language = query.language and _language(query.language)
        country = query.country if query.country in _COUNTRIES.split() else None
        common = {"q": wording.text, "search_lang": language, "country": country}
        ignored = [*wording.ignored, *unless(language=language, country=country)]

        def to(endpoint: str, params: dict[str, Any], *lacking: Ability) -> ProviderRequest:
            return ProviderRequest(
                f"/res/v1/{endpoint}",
                params={**params, **{name: value for name, value in common.items() if value}},
                headers={"X-Subscription-Token": self.key, "Accept": "application/json"},
                ignored=[*ignored, *lacking],
                notes=wording.notes,
            )

        unsafe = None if query.safe_search else "off"
        if query.type == "images":
            params = fields(query, {"safesearch": "strict"}, count=_MAX_IMAGES, safesearch=unsafe)
            return to("images/search", params, "days")
        news = query.topic == "news"
        params = fields(
            query,
            {"safesearch": "strict"}
            if news
            else {"safesearch": "moderate", "text_decorations": False},
            count=_PAGE_SIZE,
            offset=query.cursor or None,
            safesearch=unsafe,
            freshness=query.days and _freshness(query.days),
        )
        is_follow_up = query.cursor is not None
        search = to(
            "news/search" if news else "web/search", params, *unless(search_depth=is_follow_up)
        )
        if not _suits_context(query):
            return search
        sizes = {"maximum_number_of_urls": _PAGE_SIZE, "maximum_number_of_tokens": _CONTEXT_TOKENS}
        context = to("llm/context", fields(query, sizes, count=_PAGE_SIZE), "safe_search")
        return replace(context, fallback=search)

    def parse(self, query: SearchQuery, response: ProviderResponse) -> ProviderPage:
        data = response.json()
        error = dig(data, "error")
        if kind := _KINDS.get(first_text(error, "code")):
            raise ProviderError(kind)
        if response.status == 429:
            # The first figure is for the second's limit. The month's can be 0 on a healthy key.
            reset = response.headers.get("x-ratelimit-reset", "").partition(",")[0]
            raise ProviderError("too_fast", retry_after_s=whole_number(reset.strip()))
        response.raise_for_status(_complaint(error))
        if query.type == "images":
            paths = ("properties.url", "url", "properties.width", "properties.height")
            return ProviderPage(read_images(dig(data, "results"), *paths))
        if isinstance(dig(data, "grounding"), dict):
            # It has no pages and may keep few or none, so any shortfall comes from web search.
            return ProviderPage(_grounding(data), next_cursor=0)

        items = dig(data, "results") if query.topic == "news" else dig(data, "web", "results")
        if items is None and (
            dig(data, "type") in ("search", "news") or dig(data, "query", "original")
        ):
            items = dig(data, "news", "results") or []
        results = read_results(
            items, url="url", snippet=("description",), published=("page_age", "age")
        )
        page = query.cursor or 0
        more = dig(data, "query", "more_results_available")
        if more is None:
            more = len(results) >= _PAGE_SIZE
        infobox = dig(data, "infobox", "results", 0)
        return ProviderPage(
            results,
            answer=titled(first_text(infobox, "title"), first_text(infobox, "long_desc")),
            next_cursor=page + 1 if more and results and page < _LAST_PAGE else None,
            notes=respelt(first_text(dig(data, "query"), "altered")),
        )


def _suits_context(query: SearchQuery) -> bool:
    """The LLM context endpoint has no news, dates, safe search or pages."""
    has_extras = query.topic == "news" or query.days or query.safe_search_given
    return query.search_depth == "advanced" and not has_extras and query.cursor is None


def _grounding(data: Any) -> list[SearchResult]:
    results = read_results(
        dig(data, "grounding", "generic") or [], url="url", snippet=("snippets",)
    )
    return [
        replace(result, published=first_text(dig(data, "sources", result.url), "age"))
        for result in results
    ]


def _complaint(error: Any) -> str:
    invalid = dig(error, "meta", "errors", 0)
    field = titled(str(dig(invalid, "loc", -1) or ""), first_text(invalid, "msg") or "not valid")
    return field if invalid else first_text(error, "detail")


def _language(tag: str) -> str | None:
    bare = bare_language(tag)
    own = chinese_by_script(tag) or _OWN_CODES.get(tag) or _OWN_CODES.get(bare)
    return own or (bare if bare in _LANGUAGES.split() else None)


def _freshness(days: int) -> str:
    span = exact_span(days)
    return f"p{span[0]}" if span else f"{days_ago(days)}to{days_ago(0)}"
