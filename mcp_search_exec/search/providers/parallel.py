"""Parallel: its Search API with a key, and its public MCP endpoint without one."""

from __future__ import annotations

import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any

from ...errors import ProviderError
from ..provider import ProviderPage, ProviderRequest, ProviderResponse, SearchQuery
from ..results.dates import days_ago
from .base import BuiltIn
from .replies import dig, first_text, read_results, unproven_days
from .requests import DOMAINS, count_to_ask, cut_to_fit, domain_lists, fields, larger_count

_MAX_RESULTS = 20
_MAX_KEYWORD_CHARS = 200
_EVENT_DATA = re.compile(rb"^data: ?(.*)", re.MULTILINE)
_AT_THE_CAP = re.compile(r"rate.?limit|too many requests|\b429\b", re.IGNORECASE)


class Parallel(BuiltIn):
    name = "parallel"
    base_url = "https://api.parallel.ai"
    key_variables = ("PARALLEL_API_KEY",)
    needs_key = False
    rate_limit = (5, 1)
    abilities = ("search_depth", "days", "country", *DOMAINS, "paths")

    def __init__(self, env: Mapping[str, str]) -> None:
        super().__init__(env)
        if not self.key:
            self.base_url, self.cache_key = "https://search.parallel.ai", "keyless"

    def request(self, query: SearchQuery) -> ProviderRequest:
        keywords = cut_to_fit(query.text, _MAX_KEYWORD_CHARS).text
        asked = {"objective": query.text, "search_queries": [keywords]}
        if not self.key:
            call = {"name": "web_search", "arguments": fields(query, {}, **asked)}
            message = {"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": call}
            return ProviderRequest(
                "/mcp",
                # The user's parameters belong among the arguments, not beside them.
                json={**dict.fromkeys(query.params), **message},
                headers={"Accept": "application/json, text/event-stream"},
                ignored=self.abilities,
            )
        domains = domain_lists(query, ending=".{}", both=False)
        policy = {
            "include_domains": domains.include,
            "exclude_domains": domains.exclude,
            "after_date": query.days and days_ago(query.days).isoformat(),
        }
        own = query.params.get("advanced_settings") or {}
        settings = _laid_over(
            own,
            max_results=count_to_ask(query, _MAX_RESULTS),
            location=query.country and query.country.lower(),
            source_policy=_laid_over(own.get("source_policy") or {}, **policy),
        )
        mode = "advanced" if query.search_depth == "advanced" else None
        return ProviderRequest(
            "/v1/search",
            json=fields(query, {"mode": "basic"}, mode=mode, advanced_settings=settings, **asked),
            headers={"x-api-key": self.key},
            ignored=domains.ignored,
        )

    def parse(self, query: SearchQuery, response: ProviderResponse) -> ProviderPage:
        data = response.json()
        response.raise_for_status(first_text(dig(data, "error"), "message"))
        if not self.key:
            data = _tool_result(response)
        results = read_results(
            dig(data, "results"), url="url", snippet=("excerpts",), published=("publish_date",)
        )
        return ProviderPage(
            results,
            next_cursor=larger_count(query, len(results), _MAX_RESULTS) if self.key else None,
            metadata={"request_id": first_text(data, "search_id")},
            ignored=unproven_days(results),
        )


def _laid_over(own: Mapping[str, Any], **asked: Any) -> dict[str, Any]:
    return {**own, **{name: value for name, value in asked.items() if value}}


def _tool_result(response: ProviderResponse) -> Any:
    """The search's own reply, from a JSON-RPC answer that may be one event of a stream."""
    bodies = [response.body, *_EVENT_DATA.findall(response.body)]
    messages = (replace(response, body=body).json() for body in bodies)
    message = next((each for each in messages if dig(each, "result") or dig(each, "error")), None)
    result = dig(message, "result")
    text = first_text(dig(result, "content", 0), "text")
    if dig(message, "error") or dig(result, "isError"):
        # A tool's error comes with status 200, so only its words tell the cases apart.
        if _AT_THE_CAP.search(text or first_text(dig(message, "error"), "message")):
            raise ProviderError("quota_spent")
        raise ProviderError("outage", "its search tool reported an error")
    as_text = replace(response, body=text.encode("utf-8", "replace"))
    return dig(result, "structuredContent") or as_text.json()
