"""Bocha, which searches the Chinese web."""

from __future__ import annotations

from dataclasses import replace

from ...errors import ProviderError
from ..provider import ProviderPage, ProviderRequest, ProviderResponse, SearchQuery
from ..results.dates import days_ago
from .base import BuiltIn
from .replies import dig, first_text, read_results, unproven_days, whole_number
from .requests import DOMAINS, count_to_ask, domain_lists, exact_span, fields, larger_count

_MAX_RESULTS = 50


class Bocha(BuiltIn):
    name = "bocha"
    base_url = "https://api.bochaai.com"
    key_variables = ("BOCHA_API_KEY",)
    rate_limit = (1, 1)
    abilities = ("days", *DOMAINS)

    def request(self, query: SearchQuery) -> ProviderRequest:
        domains = domain_lists(query, most=20)
        body = fields(
            query,
            {"summary": True},
            query=query.text,
            count=count_to_ask(query, _MAX_RESULTS),
            freshness=query.days and _freshness(query.days),
            include="|".join(domains.include) or None,
            exclude="|".join(domains.exclude) or None,
        )
        return ProviderRequest(
            "/v1/web-search",
            json=body,
            headers={"Authorization": f"Bearer {self.key}"},
            ignored=domains.ignored,
        )

    def parse(self, query: SearchQuery, response: ProviderResponse) -> ProviderPage:
        data = response.json()
        # The body repeats the status, and may report a failure under an HTTP 200.
        code = whole_number(dig(data, "code"))
        if response.status == 200 and code:
            response = replace(response, status=code)
        if response.status == 403 and data is not None:
            raise ProviderError("quota_spent")
        response.raise_for_status(first_text(data, "message", "msg"))
        items = dig(data, "data", "webPages", "value")
        if items is None and code == 200:
            items = []
        results = read_results(
            items,
            title="name",
            url="url",
            snippet=("summary", "snippet"),
            published=("datePublished",),
        )
        return ProviderPage(
            results,
            next_cursor=larger_count(query, len(results), _MAX_RESULTS),
            metadata={"request_id": first_text(data, "log_id")},
            ignored=unproven_days(results),
        )


def _freshness(days: int) -> str:
    span = exact_span(days)
    # The range ends tomorrow, because China's day begins before UTC's.
    return f"one{span.title()}" if span else f"{days_ago(days)}..{days_ago(-1)}"
