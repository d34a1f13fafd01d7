"""One provider's cleaned results for a query, gathered from the top a page at a time.

Our pages are cut from this list. Jumping to a provider's own page would repeat or lose results,
because its pages vary in length and cleaning removes some of what they hold.
"""

from __future__ import annotations

import math
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field, replace
from typing import Any, get_args
from urllib.parse import urlsplit

import anyio

from ..errors import ProviderError
from .provider import Ability, ProviderPage, ProviderRequest, SearchQuery
from .result import SearchResult
from .results.cleaning import Cleaner
from .results.dates import days_ago, iso_date
from .results.domains import is_within, without_paths
from .results.excerpts import best_parts
from .results.links import clean_url, hides_its_target, identity
from .sources import Source

MAX_DEPTH = 100
_TITLE_CHARS = 200
_SNIPPET_CHARS = {"basic": 800, "advanced": 1600}
_ANSWER_CHARS = 1200
_NOTE_CHARS = 200
_SPARE_REQUESTS = 2
_RESULTS_PER_REQUEST = 5
_COUNT_WHEN_FILTERING = 20
_CLEAN_IN_THREAD_CHARS = 20_000

# What to leave out, in turn, when a provider refuses a request. The domains are still enforced.
_NO_LOCALE: dict[str, Any] = {"language": None, "country": None}
_NO_DOMAINS: dict[str, Any] = {"include_domains": (), "exclude_domains": ()}
_CONCESSIONS = (_NO_LOCALE, _NO_DOMAINS, _NO_LOCALE | _NO_DOMAINS)

Ask = Callable[[SearchQuery], Awaitable[tuple[ProviderRequest, ProviderPage]]]


@dataclass
class Listing:
    """Holds only what JSON can, so that `vars(listing)` is its cached form.

    `depth` is how many results have been sought, which may be more than were found. A page that
    was served short keeps its empty `places`, so that later results go on the pages still to come.
    `ignored` names what the provider did not apply, and `withheld` what it refused to be sent.
    `removed_by` names the filters that removed a result here.
    """

    provider: str
    gathered_at: float = field(default_factory=lambda: time.time())
    places: list[dict[str, Any] | None] = field(default_factory=list)
    answer: str | None = None
    total: int | None = None
    metadata: dict[str, str] = field(default_factory=dict)
    notes: list[str] = field(default_factory=list)
    ignored: list[str] = field(default_factory=list)
    removed_by: list[str] = field(default_factory=list)
    withheld: dict[str, Any] = field(default_factory=dict)
    cursor: Any = None
    depth: int = 0
    ended: bool = False

    def results(self, start: int = 0, stop: int | None = None) -> list[SearchResult]:
        rows = filter(None, self.places[start:stop])
        return [SearchResult(**{**row, "found_by": tuple(row["found_by"])}) for row in rows]

    def reaches(self, depth: int) -> bool:
        return self.ended or depth <= max(self.depth, len(self.places))

    def add(self, result: SearchResult) -> None:
        self.places += [None] * (self.depth - len(self.places))
        self.places.append(dict(vars(result)))

    def follow(self, earlier: Listing, shown: int) -> None:
        """Take over from another provider, whose first `shown` places are on earlier pages."""
        if not (kept := earlier.places[:shown]):
            return
        seen = {identity(row["url"]) for row in kept if row}
        new = [row for row in self.places if row and identity(row["url"]) not in seen]
        self.places = [*kept, *new]
        self.ignore(*earlier.ignored)
        if self.provider != earlier.provider:
            self.note(
                f"{self.provider} took over from {earlier.provider} after result {len(kept)}."
            )

    def ignore(self, *abilities: str) -> None:
        self.ignored = sorted({*self.ignored, *abilities})

    def note(self, note: str) -> None:
        if note and note not in self.notes:
            self.notes.append(note)


async def gather(listing: Listing, source: Source, query: SearchQuery, ask: Ask) -> None:
    """Extend the listing to `query.count` results. What was gathered before a failure stays."""
    query = replace(query, params={**source.params, **query.params})
    missing = query.count - len(listing.places)
    seen = {identity(result.url) for result in listing.results()}
    for _ in range(math.ceil(missing / _RESULTS_PER_REQUEST) + _SPARE_REQUESTS):
        is_follow_up, seen_before = listing.cursor is not None, len(seen)
        page = await _next_page(listing, source, query, ask)
        await _absorb(listing, page, query, source.cleaner, seen)
        # A provider that repeats itself has run out, whatever its cursor says.
        repeated = is_follow_up and page.results and len(seen) == seen_before
        listing.cursor = None if repeated else page.next_cursor
        # A first reply without a cursor is not the end: asking for more may yet give more.
        listing.ended = is_follow_up and listing.cursor is None
        if listing.cursor is None or len(listing.places) >= query.count:
            break
    else:
        listing.note(f"Stopped reading {source.name}'s pages; it may have more results.")
    listing.depth = query.count


async def _next_page(
    listing: Listing, source: Source, query: SearchQuery, ask: Ask
) -> ProviderPage:
    first_refusal = None
    for withheld in _ways_to_ask(listing, source, query):
        sent = replace(query, cursor=listing.cursor, **withheld)
        lacking = {*get_args(Ability)} - {*source.provider.abilities} | withheld.keys()
        if "paths" in lacking:
            sent, weakened = without_paths(sent)
            lacking.update(weakened)
        try:
            request, page = await ask(_with_room_to_filter(sent, query, lacking))
        except ProviderError as error:
            if error.kind != "bad_request":
                raise
            first_refusal = first_refusal or error
            continue
        listing.withheld = withheld
        listing.ignore(*lacking, *request.ignored, *page.ignored)
        for note in (*request.notes, *page.notes):
            listing.note(source.cleaner.text(note, _NOTE_CHARS))
        return page
    assert first_refusal
    raise first_refusal


def _ways_to_ask(listing: Listing, source: Source, query: SearchQuery) -> list[dict[str, Any]]:
    """What to withhold in each try. Once the provider has answered, it is asked the same way."""
    ways = [listing.withheld]
    if listing.cursor is None and not listing.places:
        sent: set[str] = {name for name in source.provider.abilities if getattr(query, name, None)}
        for concession in _CONCESSIONS:
            way = {name: blank for name, blank in concession.items() if name in sent}
            if way not in ways:
                ways.append(way)
    return ways


def _with_room_to_filter(sent: SearchQuery, query: SearchQuery, lacking: set[str]) -> SearchQuery:
    """Ask for spare results if some will be filtered out here."""
    if any(
        getattr(query, name) and name in lacking
        for name in ("days", "include_domains", "exclude_domains")
    ):
        return replace(sent, count=min(max(2 * query.count, _COUNT_WHEN_FILTERING), MAX_DEPTH))
    return sent


async def _absorb(
    listing: Listing, page: ProviderPage, query: SearchQuery, cleaner: Cleaner, seen: set[str]
) -> None:
    """Add the wanted results of a page that are not yet in `seen`, which is brought up to date."""
    raw = page.results[:MAX_DEPTH]

    def clean_all() -> list[SearchResult]:
        return [result for each in raw if (result := _clean(each, query, cleaner))]

    is_long = sum(len(str(each.snippet)) for each in raw) > _CLEAN_IN_THREAD_CHARS
    cleaned = await anyio.to_thread.run_sync(clean_all) if is_long else clean_all()
    if page.results and not cleaned and not seen:
        raise ProviderError("outage", "none of its results had a usable link")

    all_wanted = True
    for result in cleaned:
        if (key := identity(result.url)) not in seen:
            seen.add(key)
            if breached := _breached_filter(result, query, listing):
                listing.ignore(breached)
                listing.removed_by = sorted({*listing.removed_by, breached})
                all_wanted = False
            else:
                listing.add(result)

    # The answer may rest on a result that was filtered out.
    if all_wanted:
        listing.answer = listing.answer or cleaner.text(page.answer, _ANSWER_CHARS) or None
    if listing.total is None and type(page.total) is int and page.total > 0:
        listing.total = page.total
    for name, value in page.metadata.items():
        if text := cleaner.text(value, _NOTE_CHARS):
            listing.metadata.setdefault(name, text)


def _clean(raw: SearchResult, query: SearchQuery, cleaner: Cleaner) -> SearchResult | None:
    if (url := _safe_url(raw.url, cleaner)) is None:
        return None
    excerpt = cleaner.excerpt(raw.snippet, query.text)
    snippet = best_parts(excerpt, query.text, _SNIPPET_CHARS[query.search_depth])
    has_size = all(type(side) is int and side > 0 for side in (raw.width, raw.height))
    return SearchResult(
        title=cleaner.text(raw.title, _TITLE_CHARS) or urlsplit(url).hostname or url,
        url=url,
        snippet=snippet,
        published=iso_date(raw.published),
        excerpt=None if excerpt == snippet else excerpt,
        page_url=_safe_url(raw.page_url, cleaner),
        width=raw.width if has_size else None,
        height=raw.height if has_size else None,
    )


def _safe_url(raw: object, cleaner: Cleaner) -> str | None:
    url = clean_url(raw)
    return url if url and cleaner.redact(url) == url else None


def _breached_filter(result: SearchResult, query: SearchQuery, listing: Listing) -> Ability | None:
    """Every filter is checked, even one that the provider applies, because providers leak."""
    if query.days and result.published:
        oldest = days_ago(query.days).isoformat()
        if result.published < oldest[: len(result.published)]:
            return "days"
    if not (query.include_domains or query.exclude_domains):
        return None
    # An image belongs to its page's site as well as to the one that serves it.
    urls = [url for url in (result.url, result.page_url) if url]
    if any(map(hides_its_target, urls)):
        listing.note("Some links hide their target, so could not be checked against the domains.")
        if query.include_domains:
            return "include_domains"
        return "exclude_domains" if "exclude_domains" in listing.ignored else None
    if query.include_domains and not any(is_within(url, query.include_domains) for url in urls):
        return "include_domains"
    if any(is_within(url, query.exclude_domains) for url in urls):
        return "exclude_domains"
    return None
