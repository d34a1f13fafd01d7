"""Merges several providers' listings by reciprocal rank."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import replace
from typing import Any
from urllib.parse import urlsplit

from .listing import Listing
from .result import SearchResult
from .results.links import identity

# The usual constant of reciprocal rank fusion. It lets agreement outweigh one high rank.
_RANK_OFFSET = 60


def merge(listings: Sequence[Listing], depth: int, page_size: int) -> Listing:
    """The best `depth` results. Ties go to the provider that comes first.

    Each page is chosen from the providers' results down to that page only. Otherwise the deeper
    lists gathered for a later page would reorder the pages that were already shown.
    """
    rankings = [{identity(each.url): each for each in listing.results()} for listing in listings]
    order: dict[str, None] = {}
    for reach in (*range(page_size, depth, page_size), depth):
        scores: defaultdict[str, float] = defaultdict(float)
        for ranking in rankings:
            for rank, key in enumerate(list(ranking)[:reach], 1):
                scores[key] += 1 / (_RANK_OFFSET + rank)
        best = sorted((key for key in scores if key not in order), key=lambda key: -scores[key])
        order |= dict.fromkeys(best[: reach - len(order)])

    merged = Listing(", ".join(listing.provider for listing in listings))
    for key in order:
        copies = {
            listing.provider: ranking[key]
            for listing, ranking in zip(listings, rankings, strict=True)
            if key in ranking
        }
        merged.add(_combined(copies))
    merged.answer = next((listing.answer for listing in listings if listing.answer), None)
    merged.depth = depth
    return merged


def _combined(copies: dict[str, SearchResult]) -> SearchResult:
    """The copy that says most, with what it lacks taken from the others."""
    ranked = sorted(copies.values(), key=lambda copy: -len(copy.excerpt or copy.snippet))
    details: dict[str, Any] = {
        name: next(filter(None, (getattr(copy, name) for copy in ranked)), None)
        for name in ("published", "page_url", "width", "height")
    }
    # A result that came without a title was given its host as one.
    titles = (copy.title for copy in ranked if copy.title != urlsplit(copy.url).hostname)
    title = next(titles, ranked[0].title)
    return replace(ranked[0], title=title, found_by=tuple(copies), **details)
