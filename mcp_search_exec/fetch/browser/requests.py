"""Answers a rendered page's requests, through the guarded client and within limits."""

from __future__ import annotations

import base64
import math
import re
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from functools import partial

import anyio

from ...errors import FetchError
from ...net.client import Client, NetworkError, copy_body
from ..download import MAX_FILE_BYTES, Body
from ..kinds import media_type
from ..urls import follow, for_message
from .devtools import BrowserError, DevTools, Fields

MAX_REQUESTS = 300
MAX_TOTAL_BYTES = 2 * MAX_FILE_BYTES
_MAX_PAGES = 7
_AT_ONCE = 6
_STREAM_S = 2.0
_NO_RECONNECTING = b"retry: 86400000\n\n"  # or the same events would come again

# Pictures, fonts, video, beacons and other frames add nothing to the page's text.
_NEEDED = ("Script", "Stylesheet", "XHR", "Fetch", "EventSource", "Preflight", "Other")
_METHODS = ("GET", "HEAD", "OPTIONS", "POST")  # Many pages get their data with POST.
_OUR_HEADERS = ("user-agent", "accept-encoding", "host", "content-length", "connection", "sec-ch-")
# These describe the transfer, which is over, or would send the browser somewhere unchecked.
_DROPPED_HEADERS = ("content-encoding", "content-length", "transfer-encoding", "refresh", "link")
_SHOWN_TYPES = re.compile(r"|text/(html|plain)|application/(xhtml\+xml|json)")
# No pop-ups, dialogs or downloads.
_RESTRAINT = ("Content-Security-Policy", "sandbox allow-scripts allow-same-origin allow-forms")

# Gives the client for a tab that has asked for these pages.
ClientFor = Callable[[Sequence[str]], Awaitable[Client]]


class Requests:
    """`first` is the page as it was already downloaded, and `frame` the tab's main frame."""

    def __init__(self, browser: DevTools, frame: str, first: Body, client_for: ClientFor) -> None:
        self._browser = browser
        self._frame = frame
        self._first = first
        self._client_for = client_for
        self._client: Client | None = None
        self._places = anyio.Semaphore(_AT_ONCE)
        self._pages: list[str] = []
        self._count = self._bytes = 0
        self.pending = 0
        self.last_active = anyio.current_time()
        self.failures = 0
        self.has_cut_stream = False
        self.navigation_note: str | None = None

    async def answer(self, paused: Fields) -> None:
        is_page = paused["resourceType"] == "Document" and paused["frameId"] == self._frame
        reply = None
        is_icon = paused["resourceType"] == "Other" and paused["request"]["headers"].get(
            "Accept", ""
        ).startswith("image/")
        if is_page or (paused["resourceType"] in _NEEDED and not is_icon):
            self.pending += 1
            try:
                reply = await self._reply(paused["request"], is_page)
            except (FetchError, NetworkError, ValueError) as error:
                self.failures += 1
                if is_page:
                    why = str(error).rstrip(".")
                    self.navigation_note = (
                        f"Its script tried to go on to another page, which failed: {why}."
                    )
            finally:
                self.pending -= 1
                self.last_active = anyio.current_time()
        request = paused["requestId"]
        with suppress(BrowserError):  # The page may have dropped the request, or be gone.
            if reply:
                await self._browser.call("Fetch.fulfillRequest", requestId=request, **reply)
            else:
                await self._browser.call(
                    "Fetch.failRequest", requestId=request, errorReason="Aborted"
                )

    async def _reply(self, request: Fields, is_page: bool) -> Fields | None:
        url, client = follow(request["url"], request["url"]), self._client
        if is_page:
            self._pages.append(url)
            self._client = await self._client_for(self._pages)
        if client is None:
            headers = [("content-type", self._first.content_type or "text/html"), _RESTRAINT]
            return _response(200, headers, self._first.content)
        self._count += 1
        if self._count > MAX_REQUESTS or (is_page and len(self._pages) > _MAX_PAGES):
            raise NetworkError("it made too many requests")
        if request["method"] not in _METHODS:
            raise NetworkError("its method is not allowed")
        sent = {
            k: v for k, v in request["headers"].items() if not k.lower().startswith(_OUR_HEADERS)
        }
        parts = request.get("postDataEntries", ())
        content = b"".join(base64.b64decode(part.get("bytes", "")) for part in parts) or None
        self._spend(len(content or b""))
        exchange = client.stream(request["method"], url, headers=sent, content=content)
        async with self._places, exchange as response:
            declared = media_type(response.headers.get("Content-Type", ""))
            is_saved = response.headers.get("Content-Disposition", "").startswith("attachment")
            if response.has_redirect_location:
                follow(url, response.headers["Location"])  # to nothing but http or https
            elif is_page and not response.is_success:
                raise NetworkError(f"it answered HTTP {response.status_code}")
            elif is_page and (is_saved or not _SHOWN_TYPES.fullmatch(declared)):
                self.navigation_note = f"Its script opens a file; fetch {for_message(url)} for it."
                return None
            # A 401 is routine: it tells a page that nobody is logged in.
            self.failures += response.is_error and response.status_code != 401
            body = bytearray()
            limit_s = _STREAM_S if declared == "text/event-stream" else math.inf
            with anyio.move_on_after(limit_s) as reading:
                await copy_body(response, partial(self._add, body), MAX_FILE_BYTES)
            if reading.cancelled_caught:
                self.has_cut_stream = True
                body[:0] = _NO_RECONNECTING
        headers = [
            pair for pair in response.headers.multi_items() if pair[0] not in _DROPPED_HEADERS
        ]
        return _response(response.status_code, [*headers, *[_RESTRAINT] * is_page], body)

    def _add(self, body: bytearray, piece: bytes) -> None:
        self._spend(len(piece))
        body += piece

    def _spend(self, size: int) -> None:
        self._bytes += size
        if self._bytes > MAX_TOTAL_BYTES:
            raise NetworkError("the page has loaded too much")


def _labelled(content_type: str, body: bytes | bytearray) -> str:
    """Browsers guess other encodings, but read UTF-8 that has no label as Windows-1252."""
    is_source = "html" in content_type or "javascript" in content_type
    if is_source and "charset" not in content_type.lower() and not body.isascii():
        with suppress(UnicodeDecodeError):
            body.decode()
            return f"{content_type}; charset=utf-8"
    return content_type


def _response(status: int, headers: Sequence[tuple[str, str]], body: bytes | bytearray) -> Fields:
    return {
        "responseCode": status,
        "responsePhrase": "-",  # The browser refuses a status that it has no phrase for.
        "responseHeaders": [
            {"name": name, "value": _labelled(value, body) if name == "content-type" else value}
            for name, value in headers
        ],
        "body": base64.b64encode(body).decode(),
    }
