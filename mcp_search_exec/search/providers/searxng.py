"""A SearXNG instance, or one of its forerunner, searx."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...errors import ProviderError, SettingsError
from ...settings import PREFIX
from ..provider import ProviderPage, ProviderRequest, ProviderResponse, SearchQuery
from ..result import SearchResult
from .base import BuiltIn, first_set
from .replies import dig, first_text, may_have_more, read_images, read_results, titled
from .requests import (
    DOMAINS,
    LOCALE,
    covering_span,
    exact_span,
    fields,
    quote_commands,
    unless,
    with_site_operators,
)

_URL_VARIABLES = (
    f"{PREFIX}SEARXNG_BASE_URL",
    "SEARXNG_URL",
    "SEARX_HOST",
    "SEARXNG_QUERY_URL",
    "SEARXNG_BASE_URL",
)
_JSON_IS_OFF = "JSON output seems to be off: add json to search.formats in its settings.yml"
_LIMITER_IS_ON = "its limiter seems to be on: add this machine to pass_ip in its limiter.toml"
_RESOLUTION = re.compile(r"(\d{1,6}) ?[x\xd7] ?(\d{1,6})")


class SearXNG(BuiltIn):
    name = "searxng"
    other_variables = _URL_VARIABLES
    needs_key = False
    abilities = ("news", "images", "days", *LOCALE, "safe_search", *DOMAINS)

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.url_variable = first_set(env, _URL_VARIABLES)
        if self.url_variable is None:
            raise SettingsError("The search provider searxng needs SEARXNG_URL.")
        # People paste the address of a search, or leave the scheme out.
        address = re.sub(r"((?<!/)/search)?/*([?#].*)?$", "", env[self.url_variable], count=1)
        if "://" not in address:
            local = re.match(r"localhost\b|[\d.]+(/|$)|[^/]*:(?!443\b)\d+(/|$)", address)
            address = f"{'http' if local else 'https'}://{address}"
        self.base_url = address

    @classmethod
    def is_configured(cls, env: Mapping[str, str]) -> bool:
        return bool(first_set(env, _URL_VARIABLES))

    def request(self, query: SearchQuery) -> ProviderRequest:
        wording = with_site_operators(query, quote_commands(query.text, r"[!:<?].+|!"))
        # A country can be given only as the region of a language.
        language = query.language
        if language and query.country and "-" not in language:
            language += f"-{query.country}"
        news = "news" if query.topic == "news" else None
        params = fields(
            query,
            {"safesearch": 1},
            q=wording.text,
            format="json",
            pageno=query.cursor,
            categories="images" if query.type == "images" else news,
            language=language,
            safesearch=None if query.safe_search else 0,
            time_range=covering_span(query.days),
        )
        has_country = language and language.endswith(f"-{query.country}")
        return ProviderRequest(
            "/search",
            params=params,
            # Its limiter refuses any request without this header.
            headers={"Accept-Language": language or "*"},
            ignored=[*wording.ignored, *unless(days=exact_span(query.days), country=has_country)],
            notes=wording.notes,
        )

    def parse(self, query: SearchQuery, response: ProviderResponse) -> ProviderPage:
        data = response.json()
        if response.status == 403:
            # A short rest, so that fixing the instance takes effect soon.
            raise ProviderError("blocked", _JSON_IS_OFF, retry_after_s=30)
        if response.status == 429 and "retry-after" not in response.headers:
            raise ProviderError("blocked", _LIMITER_IS_ON, retry_after_s=30)
        if response.status == 401:
            raise ProviderError("bad_key", f"put user:password@ in {self.url_variable}")
        response.raise_for_status(first_text(data, "error"))
        items = dig(data, "results")
        if query.type == "images":
            results = list(map(_with_size, read_images(items, "img_src", "url"), items))
        else:
            dates = ("publishedDate", "pubdate")
            results = read_results(items, url="url", snippet=("content",), published=dates)
        answer = _answer(data)
        failed = dig(data, "unresponsive_engines")
        if failed and isinstance(failed, list) and not (results or answer or query.cursor):
            engines = ", ".join(titled(str(dig(each, 0)), str(dig(each, 1))) for each in failed)
            raise ProviderError("outage", f"it found nothing, and engines failed: {engines}")
        return ProviderPage(
            results,
            answer=answer,
            next_cursor=(query.cursor or 1) + 1 if may_have_more(query, results) else None,
        )


def _with_size(image: SearchResult, item: Any) -> SearchResult:
    size = _RESOLUTION.search(first_text(item, "resolution", "img_format"))
    return replace(image, width=int(size[1]), height=int(size[2])) if size else image


def _answer(data: Any) -> str:
    answers = dig(data, "answers")
    for answer in answers if isinstance(answers, list) else ():
        if text := answer if isinstance(answer, str) else first_text(answer, "answer"):
            return text
    infobox = dig(data, "infoboxes", 0)
    return titled(first_text(infobox, "infobox"), first_text(infobox, "content"))
