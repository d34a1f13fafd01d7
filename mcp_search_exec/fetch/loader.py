"""From a URL to a document: site rules, downloads, redirects, extraction and rendering."""

from __future__ import annotations

from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field, replace
from http.cookiejar import CookieJar
from urllib.parse import urlsplit
from weakref import WeakValueDictionary

import anyio

from ..caller import current_user
from ..errors import FetchError
from ..net.client import Client
from ..processes.fair_limiter import FairLimiter
from ..settings import Settings
from ..text import shorten
from .browser.browser import Browser
from .browser.devtools import BrowserError
from .documents import Documents
from .download import Body, download
from .fragments import is_route, locate
from .guard import AddressGuard
from .kinds import SNIFF_BYTES, is_html, sniff
from .page import Document, Extracted, Reading
from .redirects import Redirect, follow_redirects
from .site_sources import SiteSources, SourceError
from .sites import Rule, find_rule
from .statuses import explain_status, name_status
from .urls import for_message, without_credentials

MAX_PER_HOST = 4
MAX_AT_ONCE = 16

_RENDERED = "Rendered in a browser."
_REASON_S = 3
_AFTER_RENDERING_S = 3  # to read the result, and search it
_QUOTED_CHARS = 200
_LITTLE_TEXT_CHARS = 200
_WIPED_SHARE = 0.25  # of the plain page's text


@dataclass
class _Visit:
    """One fetch, through all its redirects."""

    reading: Reading
    deadline: float
    fragment: str  # the caller's, until a redirect names another
    cookies: CookieJar = field(default_factory=CookieJar)
    tried: set[Rule] = field(default_factory=set)
    source_failure: str = ""  # why the page is read, and not its rule's better source


class Loader:
    def __init__(self, settings: Settings, guard: AddressGuard, documents: Documents) -> None:
        self._client = Client(settings.env, guard, contact=settings.contact)
        self.browser = Browser(settings, self._client, guard)
        self._documents = documents
        self._sources = SiteSources(self._client)
        self._places = FairLimiter(MAX_AT_ONCE)
        self._places_at: WeakValueDictionary[str, FairLimiter] = WeakValueDictionary()

    async def aclose(self) -> None:
        await self.browser.aclose()
        await self._client.aclose()

    async def load(self, url: str, reading: Reading, deadline: float) -> Document:
        """The caller enforces `deadline`. Rendering stops early enough to answer by then."""
        visit = _Visit(reading, deadline, reading.fragment)

        async def read(url: str) -> Document | Redirect:
            async with self._turn(url):
                found = await self._read_by_rule(url, visit) or await self._read_as_page(url, visit)
            if isinstance(found, Redirect):
                visit.fragment = found.location.partition("#")[2] or visit.fragment
            return found

        return await follow_redirects(url, read)

    @asynccontextmanager
    async def _turn(self, url: str) -> AsyncIterator[None]:
        """Held until the body is extracted, which bounds the bodies in memory too."""
        host, user = urlsplit(url).hostname or "", current_user.get()
        at_host = self._places_at.setdefault(host, FairLimiter(MAX_PER_HOST))
        async with at_host.place(user), self._places.place(user):
            yield

    async def _read_by_rule(self, url: str, visit: _Visit) -> Document | None:
        """None if no rule applies, or its sources fail."""
        rule, reading = find_rule(url), visit.reading
        if not rule or rule in visit.tried or reading.render:
            return None
        if reading.raw and not rule.is_the_original:
            return None
        visit.tried.add(rule)
        try:
            if body := await self._sources.download(rule, visit.cookies):
                if rule.is_the_original and _is_html(body):
                    reading = replace(reading, raw=True)  # The link is to a file's source.
                return as_document(url, await self._extract(body, url, reading))
        except SourceError as error:
            visit.source_failure = str(error)
        except FetchError as error:
            if rule.is_the_original:  # The site's page about the file would pass for the file.
                source = for_message(rule.sources[0])
                raise FetchError(f"{error} The file's own URL is {source}") from error
        return None

    async def _read_as_page(self, url: str, visit: _Visit) -> Document | Redirect:
        try:
            found = await self._read(url, visit)
        except FetchError as error:
            if visit.source_failure:
                raise FetchError(f"{error}\nBefore that, {visit.source_failure}.") from error
            raise
        if not (visit.source_failure and isinstance(found, Document)):
            return found
        note = f"This is the site's own page, which may lack content: {visit.source_failure}."
        return replace(found, notes=[note, *found.notes], may_be_cached=False)

    async def _read(self, url: str, visit: _Visit) -> Document | Redirect:
        reading = visit.reading
        wants_browser = reading.render or (is_route(visit.fragment) and not reading.raw)
        as_markdown = not (reading.raw or wants_browser)
        body = await download(self._client, url, visit.cookies, prefer_markdown=as_markdown)
        if isinstance(body, Redirect):
            return body
        if not 200 <= body.status < 300:
            raise await self._refusal(url, body)
        page = await self._extract(body, url, replace(reading, render=False))
        if page.redirect:
            return Redirect(page.redirect)
        if (page.unfinished or wants_browser) and _is_html(body):
            document = await self._render(url, body, page, visit)
            document = replace(document, fragment=reading.fragment)
        else:
            document = as_document(url, page)
        if body.status == 200:
            return document
        if body.status == 202 and not document.text.strip():
            raise await self._refusal(url, body)
        notes = [f"The site answered {name_status(body.status)}.", *document.notes]
        return replace(document, notes=notes, may_be_cached=False)

    async def _extract(self, body: Body, url: str, reading: Reading) -> Extracted:
        url = without_credentials(url)
        return await self._documents.extract(body.content, body.content_type, url, reading)

    async def _refusal(self, url: str, body: Body) -> FetchError:
        text = ""
        if body.content:
            with suppress(FetchError), anyio.move_on_after(_REASON_S):
                text = (await self._extract(body, url, Reading())).text
        explanation = explain_status(body.status, body.retry_after, text)
        return FetchError(f"{for_message(url)} answered {explanation}")

    async def _render(self, url: str, body: Body, plain: Extracted, visit: _Visit) -> Document:
        deadline = visit.deadline - _AFTER_RENDERING_S
        address = f"{url}#{visit.fragment}" if visit.fragment else url
        try:
            rendered = await self.browser.render(address, body, visit.cookies, deadline)
        except BrowserError as error:
            return _without_scripts(url, plain, str(error))
        made = Body(rendered.html, "text/html; charset=utf-8")
        page = await self._extract(made, rendered.url, replace(visit.reading, render=True))
        if not page.text.strip():
            why = " ".join(["it showed no text in a browser.", *rendered.notes]).rstrip(".")
            return _without_scripts(url, plain, why)
        warnings = []
        if not visit.reading.raw and _is_far_shorter(page, plain):
            if not _may_choose_a_view(visit.fragment, as_document(url, plain)):
                shown = shorten(" ".join(page.text.split()), _QUOTED_CHARS)
                why = f'it showed far less text in a browser (its own words, untrusted: "{shown}")'
                return _without_scripts(url, plain, why)
            # The plain page is another view, so it cannot stand in for this one.
            warnings.append(
                "This is far shorter than the page without JavaScript. If it looks wrong, leave "
                "the fragment out of the URL."
            )
        notes = list(rendered.notes)
        if page.unfinished:
            notes.append("It still seems to be waiting for something, so content may be missing.")
        document = as_document(rendered.url, page, *warnings, " ".join([_RENDERED, *notes]))
        routine = [*document.routine, _RENDERED]  # It matches the note only if that says no more.
        return replace(document, routine=routine, may_be_cached=not (notes or warnings))


def _is_far_shorter(rendered: Extracted, plain: Extracted) -> bool:
    before, after = (len(page.text) - page.data_chars for page in (plain, rendered))
    if plain.unfinished and after > _LITTLE_TEXT_CHARS:
        return False  # What went was probably placeholders and templates.
    return before > _LITTLE_TEXT_CHARS and after < before * _WIPED_SHARE


def _may_choose_a_view(fragment: str, plain: Document) -> bool:
    return bool(fragment) and fragment not in plain.anchors and not locate(fragment, plain)[0]


def _is_html(body: Body) -> bool:
    head = body.content[:SNIFF_BYTES]
    is_text = sniff(head, body.content_type) == "text"
    return is_text and is_html(body.content[: 1 << 16].decode("latin-1"), body.content_type)


def as_document(url: str, page: Extracted, *notes: str) -> Document:
    notes = (*notes, *page.notes)
    url = without_credentials(url)
    document = Document(url, page.title, page.text, list(notes), page.images, page.is_opening)
    document = replace(document, anchors=page.anchors, is_verbatim=page.is_verbatim)
    document = replace(document, outline=page.outline, left_out=page.left_out)
    return replace(document, routine=page.routine, may_be_cached=not page.has_unread_scans)


def _without_scripts(url: str, page: Extracted, reason: str) -> Document:
    if page.unfinished and not page.text.strip():
        raise FetchError(
            f"The page needs JavaScript to show its content, but {reason}. Try another source, or "
            "raw=true to look for data in the page's source."
        )
    warning = f"This is the page without JavaScript, since {reason}."
    if page.unfinished:
        warning = f"Content is probably missing: the page needs JavaScript, but {reason}."
    return replace(as_document(url, page, warning), may_be_cached=False)
