"""What the providers that relay Google, Bing and Baidu have in common."""

from __future__ import annotations

import time
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...errors import ProviderError, SettingsError
from ..locales import bare_language, is_traditional_chinese
from ..provider import Ability, ProviderPage, ProviderResponse, SearchQuery
from ..results.domains import without_paths
from .base import BuiltIn
from .replies import (
    dig,
    first_text,
    may_have_more,
    read_images,
    read_results,
    titled,
    unreadable,
    whole_number,
)
from .requests import DOMAINS, LOCALE, Wording, covering_span, exact_span, with_site_operators

_ENGINES = ("google", "bing", "baidu")
_BING_SPANS = {"day": "ez1", "week": "ez2", "month": "ez3"}
_DAY_S = 86_400

# A query as one engine's fields, and the abilities that those leave out.
Mapped = tuple[dict[str, Any], list[Ability]]


class Relay(BuiltIn):
    """SerpAPI and SearchApi.io, which take different fields but reply alike."""

    engine_variable: str
    known_engines: tuple[str, ...]
    spent_wording: str
    empty_wording: str
    image_list: str
    image_fields: tuple[str, str, str, str]
    abilities = ("news", "images", "days", *LOCALE, "safe_search", *DOMAINS, "paths")

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        self.cache_key = self._engine = env.get(self.engine_variable, "google").lower()
        if self._engine.partition("_")[0] not in _ENGINES:
            raise SettingsError(f"{self.engine_variable} must be one of {', '.join(_ENGINES)}.")

    def engine(self, query: SearchQuery) -> str:
        if query.type == "images":
            return "google_images"
        return str(query.params.get("engine") or self._engine).lower()

    def wording(self, query: SearchQuery) -> Wording:
        """Only Google's `site:` is known to take any path."""
        if self.engine(query).startswith("google"):
            return with_site_operators(query)
        wider, weakened = without_paths(query)
        wording = with_site_operators(wider)
        return replace(wording, ignored=(*wording.ignored, *weakened))

    def unconfirmed(self, engine: str) -> tuple[Ability, ...]:
        """The abilities whose fields may mean nothing to an engine that the user chose."""
        is_known = engine in (*self.known_engines, "google_images")
        return () if is_known else ("days", *LOCALE, "safe_search")

    def parse(self, query: SearchQuery, response: ProviderResponse) -> ProviderPage:
        data = response.json()
        error = first_text(data, "error")
        # Their wording is the only thing that tells these cases apart.
        if self.spent_wording in error:
            raise ProviderError("quota_spent")
        response.raise_for_status(error)
        if query.type == "images" and (images := dig(data, self.image_list)) is not None:
            # One page holds about 100, which is as deep as a search goes.
            return ProviderPage(read_images(images, *self.image_fields))
        items = dig(data, "organic_results") or dig(data, "news_results")
        answer = direct_answer(
            dig(data, "answer_box") or dig(data, "answer_box_list"), dig(data, "knowledge_graph")
        )
        if not items:
            succeeded = dig(data, "search_metadata", "status") == "Success"
            listed = [] in (dig(data, "organic_results"), dig(data, "news_results"))
            if self.empty_wording in error or (not error and (succeeded or listed or answer)):
                return ProviderPage([], answer=answer)
            raise unreadable()
        if isinstance(items, list):
            items = [story for item in items for story in _stories(item)]
        results = read_results(
            items, url="link", snippet=("snippet",), published=("iso_date", "published_at", "date")
        )
        paging = dig(data, "serpapi_pagination") or dig(data, "pagination")
        more = first_text(paging, "next", "next_link") if paging else may_have_more(query, results)
        return ProviderPage(
            results,
            answer=answer,
            total=whole_number(dig(data, "search_information", "total_results")),
            next_cursor=self.next_cursor(query, len(results)) if more else None,
            metadata={"engine": self.engine(query)},
            notes=respelt(first_text(dig(data, "search_information"), "showing_results_for")),
        )

    def next_cursor(self, query: SearchQuery, received: int) -> int | None:
        return int(query.cursor or 1) + 1


def _stories(item: Any) -> list[Any]:
    """A news cluster's stories, or else the item itself."""
    stories = dig(item, "stories")
    if dig(item, "link") or not isinstance(stories, list):
        return [item]
    return [highlight, *stories] if (highlight := dig(item, "highlight")) else stories


def direct_answer(box: Any, graph: Any) -> str:
    box = dig(box, 0) if isinstance(box, list) else box
    answer = first_text(box, "answer", "result", "snippet")
    # The snippet of a list is only its lead-in, such as "Steps:".
    answer = " ".join(filter(None, (answer, first_text(box, "list"))))
    return answer or titled(first_text(graph, "title"), first_text(graph, "description"))


def respelt(searched: str) -> list[str]:
    return [f"The provider changed the query to: {searched}"] if searched else []


def google_language(tag: str | None) -> str | None:
    """Google tells regions apart only for Chinese and Portuguese."""
    if tag is None:
        return None
    if bare_language(tag) == "zh":
        return "zh-tw" if is_traditional_chinese(tag) else "zh-cn"
    if bare_language(tag) == "nb":
        return "no"
    return tag.lower() if tag in ("pt-BR", "pt-PT") else bare_language(tag)


def google_country(code: str | None) -> str | None:
    return code and code.lower()


def bing_period(days: int | None) -> tuple[str | None, bool]:
    """Bing's filter for the last day, week or month, and whether that is exactly `days`."""
    code = _BING_SPANS.get(covering_span(days) or "")
    return code and f'ex1:"{code}"', bool(code and exact_span(days))


def chinese_by_script(tag: str) -> str | None:
    if bare_language(tag) != "zh":
        return None
    return "zh-hant" if is_traditional_chinese(tag) else "zh-hans"


def baidu_period(days: int | None) -> str | None:
    now = int(time.time())
    return f"stf={max(now - days * _DAY_S, 0)},{now}|stftype=1" if days else None


def baidu_script(tag: str | None, simplified: int) -> int | None:
    """Both providers number traditional Chinese one after simplified, from different starts."""
    if tag is None or bare_language(tag) != "zh":
        return None
    return simplified + is_traditional_chinese(tag)
