"""Reads pages: caches them, and cuts out the part that was asked for."""

from __future__ import annotations

import hashlib
import json
import sys
from collections.abc import Callable
from contextlib import suppress
from dataclasses import asdict, replace

import anyio
from cachetools import TTLCache

from ..cache.cache import Cache, Entry
from ..caller import current_user
from ..errors import FetchError, InputError
from ..processes.pool import Pool
from ..settings import Settings
from ..text import cut, describe_duration
from .convert.converter import Converter
from .documents import Documents
from .extractors import Extractors
from .fragments import is_route, locate
from .guard import AddressGuard, Resolver, resolve
from .loader import Loader, as_document
from .ocr.data import LanguageData
from .outline import OUTLINE_CHARS, choose_outline, write_outline
from .page import Document, File, OwnNote, Page, Reading
from .page_ranges import read_ranges
from .urls import for_message, read_fragment, read_url

# Under the sandbox's default limit, so that code can catch the failure of a site that hangs.
DEADLINE_S = 25.0

_NAMESPACE = "pages"
_FORMAT = 9  # of cached documents; raise it when extraction changes
_RECENT_CHARS = 24_000_000
_RECENT_S = 1800


class Fetcher:
    """Without a `converter`, Office files have no pages to show."""

    def __init__(
        self,
        settings: Settings,
        cache: Cache,
        pool: Pool,
        resolver: Resolver = resolve,
        converter: Converter | None = None,
    ) -> None:
        self._allowed = sorted(settings.fetch_allow)
        self._cache = cache
        self._language_data = data = LanguageData(settings)
        self._of_the_web, self.own_files = (
            Documents(Extractors(pool, data.folders, private=private), data, converter)
            for private in (False, True)
        )
        self._loader = Loader(settings, AddressGuard(self._allowed, resolver), self._of_the_web)
        self.browser = self._loader.browser
        # Reading on must see the same text even if the cache is off or its entry has expired.
        self._recent: TTLCache[str, Document] = TTLCache(
            _RECENT_CHARS,
            _RECENT_S,
            getsizeof=lambda document: len(document.text) + len(document.left_out) + 10_000,
        )

    async def aclose(self) -> None:
        await self._language_data.aclose()
        await self._loader.aclose()

    async def fetch(
        self,
        url: str | File,
        *,
        query: str | None = None,
        start: int = 0,
        max_chars: int | None = None,
        fresh: bool = False,
        raw: bool = False,
        pages: str = "",
        view: str = "text",
        render: bool = False,
        labelled: bool = True,
        routine_notes: bool = True,
        overhead: Callable[[Document], int] = lambda _: 0,
    ) -> Page:
        """The text from `start` on, or the sections of it that match `query`.

        `overhead` says how much of `max_chars` the caller needs for itself; it gets up to half.
        """
        file = url if isinstance(url, File) else None
        url, fragment = (
            (url.name, "") if isinstance(url, File) else (read_url(url), read_fragment(url))
        )
        documents = self.own_files if file else self._of_the_web
        for_scripts = fragment.partition(":~:")[0]  # Browsers keep the rest to themselves.
        if start or query or raw or not max_chars:
            fragment = ""  # The caller has chosen a place, or wants all the text.
        enough_chars = start + max_chars if max_chars and not (query or fragment) else None
        reading = Reading(raw, read_ranges(pages), view, enough_chars, render, for_scripts)
        with anyio.move_on_after(DEADLINE_S):
            if file:
                document = await self._file(file, reading, reading_on=bool(start or query))
            else:
                document = await self._document(url, reading, fresh=fresh, reading_on=start > 0)
            images = () if start else tuple(document.images)
            unwanted = () if routine_notes else document.routine
            notes: list[str] = [OwnNote(note) for note in document.notes if note not in unwanted]
            if fragment:
                start, on_fragment = locate(fragment, document)
                notes += on_fragment
            text = document.text
            if start > len(text):
                raise InputError(f"start is past the end: the page has {len(text)} characters.")
            room = sys.maxsize
            if max_chars:
                room = max_chars - min(overhead(replace(document, notes=notes)), max_chars // 2)
            next_start = None
            if not text.strip() and not document.images:
                notes.append("The page has no text.")
            outline = choose_outline(document.outline, min(OUTLINE_CHARS, room // 4))
            outline_chars = len(f"Outline: {write_outline(outline)}\n") if outline else 0
            if query and (text or not document.images):
                part, on_matches, has_outline = await documents.extractors.find(
                    document,
                    query,
                    room,
                    start=start,
                    labelled=labelled,
                    outline_chars=outline_chars,
                )
                notes += on_matches
            else:
                has_outline = not start and len(text) > room
                end = cut(text, start, room - outline_chars * has_outline)
                part, next_start = text[start:end], end if end < len(text) else None
            place = (start, next_start, len(text))
            extras = (tuple(notes), images, outline if has_outline else ())
            return Page(document.url, document.title, part, *place, *extras)
        if file:
            raise FetchError(
                f"{url} could not be read within {DEADLINE_S:g} s. Choose fewer pages, or use "
                "documents.read or documents.convert in execute_code, which can take longer."
            )
        raise FetchError(
            f"{for_message(url)} timed out: it could not be read within {DEADLINE_S:g} s. Try "
            "again later, or use another source."
        )

    async def _file(self, file: File, reading: Reading, *, reading_on: bool) -> Document:
        """Its text is remembered only in this process, for this user, and by the file's content."""
        digest = await anyio.to_thread.run_sync(hashlib.sha256, file.content)
        how = [reading.raw, reading.pages, reading.view]
        key = json.dumps([current_user.get(), file.name, digest.hexdigest(), *how])
        earlier = self._recent.get(key)
        if reading_on and earlier and earlier.text and earlier.is_enough_for(reading):
            return earlier
        page = await self.own_files.read_file(file, reading)
        document = replace(as_document("", page), url=file.name)
        with suppress(ValueError):  # too large
            self._recent[key] = replace(document, images=())
        return document

    async def _document(
        self, url: str, reading: Reading, *, fresh: bool, reading_on: bool
    ) -> Document:
        # With FETCH_ALLOW in the key, a server never gets a page that its own guard would refuse.
        how = [reading.raw, reading.pages, reading.view, reading.render, is_route(reading.fragment)]
        key = json.dumps([_FORMAT, url, *how, self._allowed, self._language_data.setup])
        # Without the cache, no user can tell what another has read, or wait in their queue.
        own_key = json.dumps([current_user.get(), key])
        note = age = None
        entry = None if fresh else await self._cached(key, reading)
        earlier = self._recent.get(own_key + reading.fragment) or self._recent.get(own_key)
        if entry:
            document = Document(**entry.value)
            if not reading_on:
                age = f"This is a cached copy, {describe_duration(entry.age_s)} old."
        elif reading_on and not fresh and earlier and earlier.is_enough_for(reading):
            document = earlier
        else:
            flight = f"{own_key}{reading.enough_chars}#{reading.fragment}"
            document = await self._cache.single_flight(
                _NAMESPACE, flight, lambda: self._load(key, url, reading)
            )
            if reading_on and not (earlier and document.text.startswith(earlier.text)):
                note = "The page was downloaded anew, so offsets from earlier replies may be off."
        self._recent.pop(own_key + reading.fragment, None)  # It may have needed a browser before.
        with suppress(ValueError):  # too large
            self._recent[own_key + (document.fragment or "")] = replace(document, images=())
        if age:
            return document.with_routine_note(age)
        return replace(document, notes=[*document.notes, note]) if note else document

    async def _cached(self, key: str, reading: Reading) -> Entry | None:
        """A rendered page is kept under its fragment too. Any other serves every fragment."""
        entries = [
            await self._cache.get(_NAMESPACE, at, lambda it: Document(**it).is_enough_for(reading))
            for at in {key, key + reading.fragment}
        ]
        return min(filter(None, entries), key=lambda entry: entry.age_s, default=None)

    async def _load(self, key: str, url: str, reading: Reading) -> Document:
        document = await self._loader.load(url, reading, anyio.current_time() + DEADLINE_S)
        if document.may_be_cached and document.text.strip() and not document.images:
            await self._cache.put(_NAMESPACE, key + (document.fragment or ""), asdict(document))
        return document
