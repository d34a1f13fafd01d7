"""What a search returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class SearchResult:
    """One page that a search found.

    `published` is an ISO date, cut to `2024-10` or `2024` where no more is known. `content` holds
    the page's matching passages, if they were asked for and the page could be read.
    """

    title: str
    url: str
    snippet: str = ""
    published: str | None = None
    content: str | None = None


@dataclass(frozen=True, kw_only=True)
class SearchResults:
    """`total` is the provider's estimate of all matches. `cached_at` is None for a new answer."""

    query: str
    provider: str
    results: tuple[SearchResult, ...]
    answer: str | None = None
    total: int | None = None
    page: int = 1
    metadata: Mapping[str, str] = field(default_factory=dict)
    cached_at: datetime | None = None
    notes: tuple[str, ...] = ()
