"""Loads one page in a browser of its own, and gives the document that its scripts make."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from http.cookiejar import CookieJar
from urllib.parse import urlsplit

import anyio

from ...background import Background
from ..download import MAX_PAGE_BYTES, Body
from ..urls import follow, without_credentials
from .devtools import BrowserError, CommandError, DevTools, Fields
from .program import run_browser
from .requests import ClientFor, Requests

_SERIALIZE_S = 2.5  # the end of the time allowed
_QUIET_S = 0.3
_POLL_S = 0.05
# Once the page is quiet, its clock is run forward by this much, for content that waits on a timer.
_TIMERS_MS = 5000
_WORLD = "reader"
_WINDOW = {"width": 1280, "height": 8000}  # tall, for content that loads when it is scrolled to
_MAX_SCROLLS = 4
_DOUBTS = {
    "Network.webSocketCreated": "it wanted a WebSocket, which is not allowed",
    "Runtime.exceptionThrown": "one of its scripts failed",
}


@dataclass(frozen=True)
class Rendered:
    url: str
    html: bytes
    notes: list[str]


async def render(
    program: str, client_for: ClientFor, url: str, page: Body, cookies: CookieJar, deadline: float
) -> Rendered:
    """`page` is what `url` answered. Raises BrowserError, at the latest soon after `deadline`."""
    with anyio.CancelScope(deadline=deadline):
        async with run_browser(program, deadline - _SERIALIZE_S) as browser:
            tab = _Tab(browser, await open_tab(browser, url, cookies), page, client_for)
            try:
                return await tab.load(without_credentials(url), deadline - _SERIALIZE_S)
            finally:
                await tab.aclose()
    raise BrowserError("its scripts did not finish in time")


async def open_tab(browser: DevTools, url: str, cookies: CookieJar) -> str:
    # In a context of its own, nothing of the page is written to disk.
    context = await browser.call("Target.createBrowserContext")
    await browser.call("Browser.setDownloadBehavior", behavior="deny", **context)
    with suppress(CommandError):
        await browser.call("Storage.setCookies", cookies=list(_describe(cookies, url)), **context)
    tab = await browser.call("Target.createTarget", url="about:blank", **context)
    browser.session = (await browser.call("Target.attachToTarget", flatten=True, **tab))[
        "sessionId"
    ]
    await _add_script(browser, "no-webrtc.js")
    return str(tab["targetId"])


async def _add_script(browser: DevTools, name: str, world: str = "") -> None:
    """Have it run in each new document, before the page's own scripts."""
    script = await anyio.Path(__file__).with_name(name).read_text(encoding="utf-8")
    await browser.call("Page.addScriptToEvaluateOnNewDocument", source=script, worldName=world)


def _describe(cookies: CookieJar, url: str) -> Iterator[Fields]:
    host = urlsplit(url).hostname
    for cookie in cookies:
        yield {
            "name": cookie.name,
            "value": cookie.value or "",
            # The jar adds this ending to a name without dots, such as localhost.
            "domain": host if cookie.domain == f"{host}.local" else cookie.domain,
            "path": cookie.path,
            "secure": cookie.secure,
            "httpOnly": cookie.has_nonstandard_attr("HttpOnly"),
        }


class _Tab:
    """Only this tab's requests are answered. Any other, and any socket, meets the dead proxy."""

    def __init__(self, browser: DevTools, frame: str, page: Body, client_for: ClientFor) -> None:
        self._browser = browser
        self._frame = frame
        self._requests = Requests(browser, frame, page, client_for)
        self._tasks = Background()
        self._is_loading = self._has_fast_clock = False
        self._timers_are_due = self._timers_are_running = False
        self._doubts: set[str] = set()  # reasons why content may be missing
        browser.on_event = self._on_event

    def _on_event(self, name: str, fields: Fields) -> None:
        if name == "Fetch.requestPaused":
            self._tasks.start(self._requests.answer, fields)
        elif name == "Emulation.virtualTimeBudgetExpired":
            self._timers_are_running = False
        elif name in _DOUBTS:
            self._doubts.add(_DOUBTS[name])
        elif name == "Page.frameNavigated" and fields["frame"]["id"] == self._frame:
            self._doubts.clear()
            self._timers_are_due = True
            if self._has_fast_clock:  # It stands still between runs, which would stop the loading.
                self._tasks.start(self._run_timers)
        elif fields.get("frameId") == self._frame and name.endswith("Loading"):
            self._is_loading = name == "Page.frameStartedLoading"
            self._requests.last_active = anyio.current_time()

    async def aclose(self) -> None:
        self._browser.on_event = lambda name, fields: None
        await self._tasks.aclose()

    async def load(self, url: str, until: float) -> Rendered:
        call = self._browser.call
        for domain in ("Page", "Inspector", "Runtime", "Network", "Fetch"):
            await call(f"{domain}.enable")
        await _add_script(self._browser, "page.js", _WORLD)
        await _add_script(self._browser, "patches.js")
        await call(
            "Emulation.setDeviceMetricsOverride", deviceScaleFactor=1, mobile=False, **_WINDOW
        )
        with anyio.CancelScope(deadline=until) as waiting:
            await call("Page.navigate", url=url)
            await self._wait_until_quiet()
            with suppress(CommandError):
                await self._scroll_through()  # first, since the fast clock may draw no frames
            self._timers_are_due = True
            while self._timers_are_due:
                self._timers_are_due = False
                await self._run_timers()
                await self._wait_until_quiet()
        if waiting.cancelled_caught:
            self._doubts.add("it was still loading when time ran out")
        return Rendered(*await self._serialize(), list(self._notes()))

    async def _scroll_through(self) -> None:
        scrolls = 0
        while scrolls < _MAX_SCROLLS and await self._evaluate("scrollToEnds()"):
            scrolls += 1
            await self._wait_until_quiet(from_now=True)
        if scrolls:
            if await self._evaluate("scrollBack()") or scrolls == _MAX_SCROLLS:
                self._doubts.add("it shows more as it is scrolled")
            await self._wait_until_quiet(from_now=True)

    async def _run_timers(self) -> None:
        self._timers_are_running = self._has_fast_clock = True
        policy = "pauseIfNetworkFetchesPending"
        with suppress(BrowserError):  # Waiting finds out if the browser has gone.
            await self._browser.call(
                "Emulation.setVirtualTimePolicy", policy=policy, budget=_TIMERS_MS
            )

    async def _wait_until_quiet(self, *, from_now: bool = False) -> None:
        requests = self._requests
        if from_now:
            requests.last_active = anyio.current_time()
        while (
            self._is_loading
            or self._timers_are_running
            or requests.pending
            or anyio.current_time() < requests.last_active + _QUIET_S
        ):
            await anyio.sleep(_POLL_S)
            self._browser.check()

    async def _evaluate(self, expression: str) -> object:
        call = self._browser.call
        world = await call("Page.createIsolatedWorld", frameId=self._frame, worldName=_WORLD)
        answer = await call(
            "Runtime.evaluate",
            expression=expression,
            contextId=world["executionContextId"],
            returnByValue=True,
            awaitPromise=True,
        )
        return answer["result"].get("value")

    async def _serialize(self) -> tuple[str, bytes]:
        match await self._evaluate(f"[location.href, serialize({MAX_PAGE_BYTES})]"):
            case [str(url), str(html)]:
                with suppress(ValueError):
                    fragment = "".join(url.partition("#")[1:])
                    address = without_credentials(follow(url, url)) + fragment
                    return address, html.encode("utf-8", "replace")
            case [_, None]:
                raise BrowserError(f"its scripts made it larger than {MAX_PAGE_BYTES >> 20} MB")
        raise BrowserError("it left no document to read")

    def _notes(self) -> Iterator[str]:
        requests, doubts = self._requests, sorted(self._doubts)
        if requests.navigation_note:
            yield requests.navigation_note
        elif requests.failures:
            doubts.insert(0, f"{requests.failures} of its requests failed or were refused")
        if requests.has_cut_stream:
            doubts.append("only the start of its event stream was read")
        if doubts:
            yield f"Content may be missing: {'; '.join(doubts)}."
