"""The public seam for search providers. A provider builds requests and parses replies: no I/O."""

from __future__ import annotations

import json
from abc import ABC, abstractmethod
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

from ..errors import FailureKind, ProviderError
from .result import SearchResult

Ability = Literal[
    "news",
    "finance",
    "images",
    "search_depth",
    "days",
    "language",
    "country",
    "safe_search",
    "include_domains",
    "exclude_domains",
    "paths",
]

_KINDS: dict[int, FailureKind] = {
    400: "bad_request",
    401: "bad_key",
    402: "quota_spent",
    403: "bad_key",
    413: "bad_request",
    414: "bad_request",
    422: "bad_request",
    429: "too_fast",
    451: "blocked",
}


@dataclass(frozen=True, kw_only=True)
class SearchQuery:
    """A search, checked and normalised: `zh-CN`, `US`, bare lower-case domains.

    `count` is how many results would be welcome, counted from the top. `cursor` is None in the
    first request, and in a follow-up it is the `next_cursor` of the page before. `params` holds
    the user's extra parameters; they are added to the request wherever it has no such field.
    Only a provider with the ability `images` is asked for that `type`, and only one with `paths`
    gets domains such as `example.org/blog`.
    """

    text: str
    count: int = 5
    type: Literal["web", "images"] = "web"
    topic: Literal["general", "news", "finance"] = "general"
    search_depth: Literal["basic", "advanced"] = "basic"
    days: int | None = None
    language: str | None = None
    country: str | None = None
    safe_search: bool = True
    safe_search_given: bool = False
    include_domains: tuple[str, ...] = ()
    exclude_domains: tuple[str, ...] = ()
    params: Mapping[str, Any] = field(default_factory=dict, repr=False)
    cursor: Any = None


@dataclass(frozen=True)
class ProviderRequest:
    """A GET of `path` under the provider's base URL, or a POST if `json` or `form` is given.

    Fields whose value is None are left out. `ignored` names abilities of the provider that this
    request could not use in full, and `notes` are shown with the results. `fallback` is sent
    instead if this request is refused, as one that needs a beta field or a dearer plan may be.
    """

    path: str
    params: Mapping[str, Any] = field(default_factory=dict, kw_only=True, repr=False)
    json: Mapping[str, Any] | None = field(default=None, kw_only=True, repr=False)
    form: Mapping[str, Any] | None = field(default=None, kw_only=True, repr=False)
    headers: Mapping[str, str] = field(default_factory=dict, kw_only=True, repr=False)
    ignored: Collection[Ability] = field(default=(), kw_only=True)
    notes: Sequence[str] = field(default=(), kw_only=True)
    fallback: ProviderRequest | None = field(default=None, kw_only=True)


@dataclass(frozen=True, kw_only=True)
class ProviderResponse:
    """A provider's reply, whatever its status. Header names are in lower case."""

    status: int
    headers: Mapping[str, str] = field(default_factory=dict, repr=False)
    body: bytes = field(default=b"", repr=False)

    def json(self) -> Any:
        """The body as JSON, or None if it is not JSON."""
        try:
            return json.loads(self.body.decode("utf-8-sig", "replace"), strict=False)
        except (ValueError, RecursionError):
            return None

    def raise_for_status(self, reason: object = None) -> None:
        """Raise the `ProviderError` that the status usually means, unless it is a success.

        `reason` is the provider's own explanation, which is passed on for a bad request.
        """
        if 200 <= self.status < 300:
            return
        kind, message = _KINDS.get(self.status, "outage"), f"HTTP {self.status}"
        if self.status == 403 and self.json() is None:
            kind = "blocked"  # An API explains itself in JSON; a firewall sends a page.
        elif 300 <= self.status < 400:
            message += ", a redirect"
        elif kind == "bad_request" and isinstance(reason, str):
            message += f". {reason}"
        raise ProviderError(kind, message)


@dataclass(frozen=True)
class ProviderPage:
    """What one reply held. Text, links and dates may be raw: they are cleaned afterwards.

    `next_cursor` is any value that JSON can hold, such as a page number or a token. If it is not
    None and more results are needed, a follow-up request is built from it. `ignored` names
    abilities that the reply shows may not have been applied.
    """

    results: Sequence[SearchResult]
    answer: str | None = field(default=None, kw_only=True)
    total: int | None = field(default=None, kw_only=True)
    next_cursor: Any = field(default=None, kw_only=True)
    metadata: Mapping[str, str] = field(default_factory=dict, kw_only=True)
    notes: Sequence[str] = field(default=(), kw_only=True)
    ignored: Collection[Ability] = field(default=(), kw_only=True)


class Provider(ABC):
    """A search service. Pacing, retries, failover, cleaning and caching are done for it."""

    name: str
    """Lower-case letters, digits and underscores. It names the provider's settings too."""

    base_url: str

    abilities: Collection[Ability] = ()
    """What its requests apply. The rest is done afterwards, or dropped with a note."""

    rate_limit: tuple[int, float] | None = None
    """At most this many requests in this many seconds."""

    secrets: Collection[str] = ()
    """Strings to keep out of every reply, log and cache."""

    cache_key: str = ""
    """Any setting of its own that changes the answers, such as the name of an index."""

    @abstractmethod
    def request(self, query: SearchQuery) -> ProviderRequest:
        """The request for a query."""

    @abstractmethod
    def parse(self, query: SearchQuery, response: ProviderResponse) -> ProviderPage:
        """Read a reply, or raise `ProviderError`. Any other exception counts as an outage."""
