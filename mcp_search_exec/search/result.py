"""What a search returns."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, field
from datetime import datetime


@dataclass(frozen=True)
class SearchResult:
    """One page or image that a search found.

    `published` is an ISO date, cut to `2024-10` or `2024` where no more is known. `content` holds
    the page's matching passages, if they were asked for and the page could be read. `excerpt` is
    the provider's longer text, where `snippet` is only the part of it that best matches the query.

    For an image, `url` is the image's own address and `title` its description. `page_url`, `width`
    and `height` are given where the provider knows them. `found_by` is set in a merged search.
    """

    title: str
    url: str
    snippet: str = ""
    published: str | None = None
    content: str | None = None
    excerpt: str | None = field(default=None, kw_only=True, repr=False)
    page_url: str | None = field(default=None, kw_only=True)
    width: int | None = field(default=None, kw_only=True)
    height: int | None = field(default=None, kw_only=True)
    found_by: tuple[str, ...] = field(default=(), kw_only=True)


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
