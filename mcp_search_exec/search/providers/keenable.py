"""Keenable, with a key or without."""

from __future__ import annotations

from datetime import UTC, datetime

from ...errors import ProviderError
from ...settings import APP_NAME
from ..provider import ProviderPage, ProviderRequest, ProviderResponse, SearchQuery
from ..results.dates import days_ago
from .base import BuiltIn
from .replies import dig, first_text, read_results, unproven_days
from .requests import count_to_ask, domain_lists, fields, larger_count, unless

_MAX_RESULTS = 50


class Keenable(BuiltIn):
    name = "keenable"
    base_url = "https://api.keenable.ai"
    key_variables = ("KEENABLE_API_KEY",)
    needs_key = False
    rate_limit = (10, 1)
    abilities = ("days", "include_domains")

    def request(self, query: SearchQuery) -> ProviderRequest:
        site = next(iter(domain_lists(query, most=1).include), None)
        # It takes one site. Several are filtered afterwards, from as many results as it gives.
        several = query.include_domains and not site
        body = fields(
            query,
            {},
            query=query.text,
            max_results=_MAX_RESULTS if several else count_to_ask(query, _MAX_RESULTS),
            site=site,
            published_after=query.days and days_ago(query.days).isoformat(),
        )
        return ProviderRequest(
            "/v1/search" if self.key else "/v1/search/public",
            json=body,
            headers={"X-API-Key": self.key} if self.key else {"X-Keenable-Title": APP_NAME},
            ignored=unless(include_domains=site),
        )

    def parse(self, query: SearchQuery, response: ProviderResponse) -> ProviderPage:
        data = response.json()
        # The reset time is the hour's, which says nothing if only the second's limit was hit.
        if response.status == 429 and response.headers.get("x-ratelimit-remaining", "0") == "0":
            reset = response.headers.get("x-ratelimit-reset", "")
            raise ProviderError("too_fast", retry_after_s=_seconds_until(reset))
        response.raise_for_status(first_text(data, "message", "error"))
        results = read_results(
            dig(data, "results"),
            url="url",
            snippet=("snippet", "description"),
            published=("published_at",),
        )
        return ProviderPage(
            results,
            next_cursor=larger_count(query, len(results), _MAX_RESULTS),
            ignored=unproven_days(results),
        )


def _seconds_until(timestamp: str) -> float | None:
    try:
        return max(0.0, (datetime.fromisoformat(timestamp) - datetime.now(UTC)).total_seconds())
    except (ValueError, TypeError):
        return None
