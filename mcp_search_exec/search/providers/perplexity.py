"""Perplexity's Search API."""

from __future__ import annotations

from collections.abc import Mapping

from ...errors import ProviderError
from ..locales import bare_language
from ..provider import ProviderPage, ProviderRequest, ProviderResponse, SearchQuery
from ..results.dates import days_ago
from .base import BuiltIn
from .replies import dig, first_text, read_results, unproven_days
from .requests import (
    DOMAINS,
    LOCALE,
    count_to_ask,
    domain_lists,
    exact_span,
    fields,
    larger_count,
    unless,
)

_MAX_RESULTS = 20


class Perplexity(BuiltIn):
    name = "perplexity"
    base_url = "https://api.perplexity.ai"
    key_variables = ("PERPLEXITY_API_KEY",)
    rate_limit = (3, 1)
    abilities = ("days", *LOCALE, *DOMAINS)

    @classmethod
    def is_configured(cls, env: Mapping[str, str]) -> bool:
        # Many people set this key for other products, and would not expect to pay for searches.
        return False

    def request(self, query: SearchQuery) -> ProviderRequest:
        domains = domain_lists(query, ending=".{}", most=20, both=False)
        language = bare_language(query.language or "")
        languages = [language] if len(language) == 2 else None
        span = exact_span(query.days)
        since = f"{days_ago(query.days):%m/%d/%Y}" if query.days and not span else None
        body = fields(
            query,
            {},
            query=query.text,
            max_results=count_to_ask(query, _MAX_RESULTS),
            country=query.country,
            search_language_filter=languages,
            search_recency_filter=span,
            search_after_date_filter=since,
            search_domain_filter=domains.include or [f"-{d}" for d in domains.exclude] or None,
        )
        return ProviderRequest(
            "/search",
            json=body,
            headers={"Authorization": f"Bearer {self.key}"},
            ignored=[*domains.ignored, *unless(language=languages)],
        )

    def parse(self, query: SearchQuery, response: ProviderResponse) -> ProviderPage:
        data = response.json()
        if dig(data, "error", "type") == "insufficient_quota":
            raise ProviderError("quota_spent")
        response.raise_for_status(first_text(dig(data, "error"), "message"))
        results = read_results(
            dig(data, "results"), url="url", snippet=("snippet",), published=("date",)
        )
        return ProviderPage(
            results,
            next_cursor=larger_count(query, len(results), _MAX_RESULTS),
            metadata={"request_id": first_text(data, "id")},
            ignored=unproven_days(results),
        )
