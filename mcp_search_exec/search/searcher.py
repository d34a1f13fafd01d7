"""A search from start to end: the cache, then the providers, then a stale answer."""

from __future__ import annotations

import copy
import json
import time
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import UTC, datetime

from ..cache.cache import Cache
from ..errors import SearchError
from ..net.client import Client
from .exchange import Exchange
from .failover import Failover
from .failures import explain, skip_notes
from .listing import Listing
from .merging import merge
from .pacing import Pacer
from .provider import SearchQuery
from .result import SearchResult, SearchResults
from .results.links import hides_its_target
from .sources import Source

_NAMESPACE = "search"
# Raise it when `Listing` or the cleaning changes, so that old entries are not read.
_CACHE_VERSION = 5
_NEWS_TTL_SHARE = 1 / 6
_NEWS_MAX_TTL_S = 600


@dataclass(frozen=True)
class Search:
    """Asks for the results from `offset` up to `query.count`, within `time_s`.

    It goes to one named `provider`, to all at once if `merged`, or else to the first that answers.
    """

    query: SearchQuery
    time_s: float
    offset: int = 0
    provider: str | None = None
    fresh: bool = False
    merged: bool = False

    @property
    def page_size(self) -> int:
        return self.query.count - self.offset

    def page_of(self, listing: Listing) -> tuple[SearchResult, ...]:
        return tuple(listing.results(self.offset, self.query.count))


@dataclass(frozen=True)
class _Outcome:
    listing: Listing
    cached: bool = False
    notes: Sequence[str] = ()


class Searcher:
    def __init__(
        self, sources: Sequence[Source], client: Client, cache: Cache, pacer: Pacer
    ) -> None:
        self.sources = {source.name: source for source in sources}
        self._cache_keys = {source.name: source.cache_key for source in sources}
        self._cache = cache
        self._pacer = pacer
        self._exchange = Exchange(client, pacer)

    async def search(self, search: Search) -> SearchResults:
        """Raises `SearchError` if no provider answers and nothing is cached."""
        key, depth = self._key(search), search.query.count
        if not search.fresh and (
            entry := await self._cache.get(_NAMESPACE, key, lambda v: Listing(**v).reaches(depth))
        ):
            return _results(search, _Outcome(Listing(**entry.value), cached=True))
        outcome = await self._cache.single_flight(
            _NAMESPACE, f"{key} {depth} {search.fresh}", lambda: self._search_anew(search, key)
        )
        return _results(search, outcome)

    async def try_provider(self, name: str, time_s: float = 15) -> SearchResults:
        """One small search on one provider, past the cache. Raises `SearchError` with the fix."""
        search = Search(SearchQuery(text="example", count=1), time_s, provider=name)
        failover = self._failover(search)
        if listing := await failover.run():
            return _results(search, _Outcome(listing))
        raise SearchError(explain(failover.failures))

    async def _search_anew(self, search: Search, key: str) -> _Outcome:
        entry = None if search.fresh else await self._cache.get_even_if_expired(_NAMESPACE, key)
        begun = Listing(**copy.deepcopy(entry.value)) if entry and not entry.expired else None
        if begun and begun.reaches(search.query.count):
            return _Outcome(begun, cached=True)  # An identical search ended a moment ago.

        failover = self._failover(search, None if search.merged else begun)
        if listing := await (_merged(search, failover) if search.merged else failover.run()):
            if begun and begun is not listing:
                listing.follow(begun, search.offset)
            if search.page_of(listing):
                ttl_s = listing.gathered_at + self._ttl_s(search.query) - time.time()
                await self._cache.put(_NAMESPACE, key, vars(listing), ttl_s)
            return _Outcome(listing, notes=skip_notes(failover.failures))

        failures = failover.failures
        partial = max(failover.listings.values(), key=lambda each: len(each.places))
        if search.page_of(partial):
            cause = failures.pop(partial.provider).reason
            note = f"These results are incomplete: {partial.provider} then failed: {cause}."
            return _Outcome(partial, notes=[note, *skip_notes(failures)])
        if entry and search.page_of(stale := Listing(**entry.value)):
            note = "These results are stale: they come from the cache, as no provider answered."
            return _Outcome(stale, True, [note, *skip_notes(failures)])
        raise SearchError(explain(failures))

    def _names(self, search: Search) -> list[str]:
        return [search.provider] if search.provider else list(self.sources)

    def _failover(self, search: Search, begun: Listing | None = None) -> Failover:
        sources = [self.sources[name] for name in self._names(search)]
        return Failover(self._exchange, self._pacer, sources, search.query, search.time_s, begun)

    def _key(self, search: Search) -> str:
        """The pages of one search share an entry, which grows as later ones are asked for."""
        settings = [self._cache_keys[name] for name in self._names(search)]
        arguments = {**vars(search.query), "count": search.page_size, "merged": search.merged}
        return json.dumps([_CACHE_VERSION, settings, arguments], sort_keys=True)

    def _ttl_s(self, query: SearchQuery) -> float:
        if query.topic == "general" and query.days != 1:
            return self._cache.ttl_s
        return min(self._cache.ttl_s * _NEWS_TTL_SHARE, _NEWS_MAX_TTL_S)


async def _merged(search: Search, failover: Failover) -> Listing | None:
    if not (listings := await failover.run_together()):
        return None
    merged = merge(listings, search.query.count, search.page_size)
    for listing in listings:
        for note in (*listing.notes, *_unapplied(search, listing)):
            merged.note(note)
    return merged


def _results(search: Search, outcome: _Outcome) -> SearchResults:
    listing = outcome.listing
    results = search.page_of(listing)
    return SearchResults(
        query=search.query.text,
        provider=listing.provider,
        results=results,
        answer=None if search.offset else listing.answer,
        total=listing.total,
        page=search.offset // search.page_size + 1,
        metadata=dict(listing.metadata),
        cached_at=datetime.fromtimestamp(listing.gathered_at, UTC) if outcome.cached else None,
        notes=(
            *outcome.notes,
            *listing.notes,
            *_unapplied(search, listing),
            *_on_page(search, listing),
        ),
    )


def _unapplied(search: Search, listing: Listing) -> list[str]:
    """Notes on each argument that the provider did not apply in full."""
    query, name, notes = search.query, listing.provider, []
    asked = {
        query.topic: query.topic != "general" and f"topic={query.topic}",
        "search_depth": query.search_depth != "basic" and f"search_depth={query.search_depth}",
        "language": query.language and f"language={query.language}",
        "country": query.country and f"country={query.country}",
        # It is on by default, and a note on every search would be noise.
        "safe_search": query.safe_search_given and "safe_search",
    }
    if dropped := [label for key, label in asked.items() if label and key in listing.ignored]:
        notes.append(f"Ignored {', '.join(dropped)}: not supported by {name} for this search.")
    if query.type == "images" and query.safe_search and "safe_search" in listing.ignored:
        notes.append(f"These images are unfiltered: {name} may include adult content.")
    if query.days and "days" in listing.ignored:
        notes.append(
            f"{name} cannot apply days={query.days} exactly. Results dated earlier were removed; "
            "undated ones may be older."
        )
    if len(search.page_of(listing)) < search.page_size:
        for argument in ("include_domains", "exclude_domains"):
            if getattr(query, argument) and argument in listing.ignored:
                notes.append(f"{argument} was applied to {name}'s top results only.")
    return notes


def _on_page(search: Search, listing: Listing) -> list[str]:
    results, notes = search.page_of(listing), []
    if search.offset and len(results) < search.page_size and listing.cursor is None:
        notes.append(
            f"{listing.provider} gives only {len(listing.results())} results for this search."
        )
    if any(hides_its_target(result.url) for result in results):
        notes.append("Some links are a search engine's redirects; open one to see its address.")
    return notes
