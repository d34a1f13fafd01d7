"""Tavily, with a key or without."""

from __future__ import annotations

from dataclasses import replace
from typing import Any

from ...errors import ProviderError
from ...settings import APP_NAME
from ..locales import country_name
from ..provider import ProviderPage, ProviderRequest, ProviderResponse, SearchQuery
from ..results.dates import days_ago
from .base import BuiltIn
from .engines import google_language
from .replies import dig, first_text, read_images, read_results, titled, unproven_days, whole_number
from .requests import (
    DOMAINS,
    LOCALE,
    count_to_ask,
    cut_to_fit,
    domain_lists,
    exact_span,
    fields,
    larger_count,
    unless,
)

_MAX_RESULTS = 20
_AT_CAPACITY_REST_S = 120
_COUNTRIES = """
AD AE AF AL AM AO AR AT AU AZ BA BB BD BE BF BG BH BI BJ BN BO BR BS BT BW BY BZ CA CF CG CH CL CM
CN CO CR CU CV CY CZ DE DJ DK DO DZ EC EE EG ER ES ET FI FJ FR GA GB GE GH GM GN GQ GR GT HN HR HT
HU ID IE IL IN IQ IR IS IT JM JO JP KE KG KH KM KP KR KW KZ LB LI LK LR LS LT LU LV LY MA MC MD ME
MG MK ML MM MN MR MT MU MV MW MX MY MZ NA NE NG NI NL NO NP NZ OM PA PE PG PH PK PL PT PY QA RO RS
RU RW SA SD SE SG SI SK SN SO SS SV SY TD TG TH TJ TM TN TR TT TW TZ UA UG US UY UZ VE VN YE ZA ZM
ZW
"""
_OWN_NAMES = {"CG": "congo", "CZ": "czech republic", "MM": "myanmar", "TR": "turkey"}


class Tavily(BuiltIn):
    name = "tavily"
    base_url = "https://api.tavily.com"
    key_variables = ("TAVILY_API_KEY",)
    needs_key = False
    rate_limit = (100, 60)
    abilities = ("news", "finance", "images", "search_depth", "days", *LOCALE, *DOMAINS)

    def request(self, query: SearchQuery) -> ProviderRequest:
        wording = cut_to_fit(query.text, max_chars=1500)
        domains = domain_lists(query, ending="*.{}")
        country = _country(query.country) if query.topic == "general" else None
        body = fields(
            query,
            {"topic": "general", "search_depth": "basic", "include_answer": True},
            query=wording.text,
            max_results=count_to_ask(query, _MAX_RESULTS),
            topic=None if query.topic == "general" else query.topic,
            search_depth=None if query.search_depth == "basic" else query.search_depth,
            language=google_language(query.language),
            country=country,
            include_domains=domains.include or None,
            exclude_domains=domains.exclude or None,
        )
        if query.days:
            # It refuses a request that has both.
            span = body["time_range"] = exact_span(query.days)
            body["start_date"] = None if span else days_ago(query.days).isoformat()
        if query.type == "images":
            body |= {"include_images": True, "include_image_descriptions": True}
            body["include_answer"] = None
        keyed = {"Authorization": f"Bearer {self.key}"}
        access = keyed if self.key else {"X-Tavily-Access-Mode": "keyless"}
        # Without these, general results have no dates, undated pages pass a date range, and the
        # language is only preferred. They are new, and may be refused without a key.
        strict = {
            "include_published_date": True,
            "filter_by_published_date": True if query.days else None,
            "filter_by_language": True if query.language else None,
        }
        request = ProviderRequest(
            "/search",
            json={**strict, **body},
            headers={**access, "X-Client-Source": APP_NAME},
            ignored=[*domains.ignored, *unless(country=country)],
            notes=wording.notes,
        )
        weakened = unless(days=not query.days, language=not query.language)
        plain = replace(request, json=body, ignored=[*request.ignored, *weakened])
        return replace(request, fallback=plain)

    def parse(self, query: SearchQuery, response: ProviderResponse) -> ProviderPage:
        data = response.json()
        if response.status in (432, 433) or first_text(dig(data, "error"), "code").endswith(
            "cap_reached"
        ):
            wait_s = whole_number(dig(data, "error", "retry_after_seconds"))
            raise ProviderError("quota_spent", retry_after_s=wait_s)
        if response.status == 434:
            reason = "its free tier is at capacity"
            raise ProviderError("quota_spent", reason, retry_after_s=_AT_CAPACITY_REST_S)
        response.raise_for_status(_complaint(data))
        if query.type == "images":
            if dig(data, "results") and not dig(data, "images"):
                raise ProviderError("bad_request", "it found pages, but gave no images")
            return ProviderPage(read_images(dig(data, "images"), "url"), ignored=["days"])
        results = read_results(
            dig(data, "results"), url="url", snippet=("content",), published=("published_date",)
        )
        return ProviderPage(
            results,
            answer=first_text(data, "answer"),
            next_cursor=larger_count(query, len(results), _MAX_RESULTS),
            metadata={"request_id": first_text(data, "request_id")},
            ignored=unproven_days(results),
        )


def _complaint(data: Any) -> str:
    if invalid := first_text(dig(data, "detail", 0), "msg"):
        return titled(str(dig(data, "detail", 0, "loc", -1) or ""), invalid)
    return first_text(dig(data, "detail"), "error") or first_text(
        data, "detail", "error", "message"
    )


def _country(code: str | None) -> str | None:
    if code is None or code not in _COUNTRIES.split():
        return None
    return _OWN_NAMES.get(code) or country_name(code).lower().replace("&", "and")
