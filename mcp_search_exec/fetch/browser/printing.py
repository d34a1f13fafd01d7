"""Turns an HTML file of the sandbox into a PDF or a picture, in a browser with no network."""

from __future__ import annotations

import base64
import mimetypes
import re
from collections.abc import Awaitable, Callable
from contextlib import suppress
from http.cookiejar import CookieJar
from typing import NamedTuple
from urllib.parse import quote, unquote, urlsplit

import anyio

from ...background import Background
from ...text import name_some, shorten
from .devtools import BrowserError, DevTools, Fields
from .program import run_browser
from .rendering import open_tab

# The page gets a web origin, from which a browser loads no file of the host. Every request is
# answered here, and those for this origin are answered with the sandbox's files.
_HOST = "sandbox.invalid"
# Pictures, styles and scripts are often named by file: URLs, which are read as the sandbox's paths.
_FILE_URL = re.compile(
    rb"""(<(?:img|link|script)\b[^<>]{0,2000}?=\s*["']?|url\(\s*["']?)file://(?:localhost)?(?=/)""",
    re.IGNORECASE,
)
_BLOCKED = re.compile(r"Not allowed to load local resource: (.*)")  # No request is made for it.
_CSS_DPI = 96
_WIDTH, _HEIGHT, _MAX_SIDE = 1280, 720, 16_000
_A4_INCHES = {"paperWidth": 8.27, "paperHeight": 11.69}
_QUIET_S, _POLL_S = 0.1, 0.02
_TIMERS_MS = 3000  # The clock is run forward by this much, so that animations end.
_MAX_REQUESTS = 500
# A list of choices shows only one of them.
_SHOWN_TEXT = """for (const list of document.querySelectorAll("select")) list.remove();
document.body?.innerText.slice(0, 2e6) ?? ''"""

# Gives a file by its full path in the sandbox, or None.
ReadFile = Callable[[str], Awaitable[bytes | None]]


class Printed(NamedTuple):
    data: bytes
    notes: list[str]  # on what it lacks
    text: str  # what a PDF should show


async def print_page(
    program: str, path: str, html: bytes, target: str, dpi: float, read: ReadFile
) -> Printed:
    """Raises BrowserError.

    `target` is "pdf", "png", or "value" for the text that the page's `window.output` resolves to.
    """
    url = f"https://{_HOST}{quote(path)}"
    async with run_browser(program) as browser:
        page = _Page(browser, await open_tab(browser, url, CookieJar()), url, html, read)
        try:
            await page.load(dpi / _CSS_DPI)
            data = await page.make(target, dpi / _CSS_DPI)
            return Printed(data, page.notes(), await page.text() if target == "pdf" else "")
        finally:
            await page.aclose()


class _Page:
    def __init__(
        self, browser: DevTools, frame: str, url: str, html: bytes, read: ReadFile
    ) -> None:
        self._browser, self._frame = browser, frame
        self._url, self._read = url, read
        self._html: bytes | None = html  # until it has been served
        self._tasks = Background()
        self._is_loaded = self._timers_are_running = False
        self._requests = self._pending = 0
        self._last_active = 0.0
        self._missing: dict[str, None] = {}
        self._remarks: list[str] = []
        self._script_error: str | None = None
        browser.on_event = self._on_event

    async def aclose(self) -> None:
        self._browser.on_event = lambda name, fields: None
        await self._tasks.aclose()

    def _on_event(self, name: str, fields: Fields) -> None:
        if name == "Fetch.requestPaused":
            self._pending += 1
            self._tasks.start(self._answer, fields)
        elif name == "Page.frameStoppedLoading" and fields["frameId"] == self._frame:
            self._is_loaded = self._html is None
        elif name == "Emulation.virtualTimeBudgetExpired":
            self._timers_are_running = False
        elif name == "Page.javascriptDialogOpening":
            self._tasks.start(self._try, "Page.handleJavaScriptDialog", {"accept": False})
        elif name == "Log.entryAdded" and (blocked := _BLOCKED.match(fields["entry"]["text"])):
            self._missing[blocked[1]] = None
        elif name == "Runtime.exceptionThrown":
            self._script_error = self._script_error or _describe(fields["exceptionDetails"])

    async def _try(self, method: str, params: Fields) -> None:
        with suppress(BrowserError):  # The page has moved on, or the browser has gone.
            await self._browser.call(method, **params)

    async def _answer(self, paused: Fields) -> None:
        url, response = paused["request"]["url"], {"responseCode": 404, "body": ""}
        parts = urlsplit(url)
        name = unquote(parts.path) if parts.hostname == _HOST else url
        self._requests += 1
        try:
            content = None
            if paused["resourceType"] == "Document" and paused["frameId"] == self._frame:
                content, self._html = self._html, None
                response["responseCode"] = 204  # The page stays, wherever it wanted to go.
            elif parts.hostname == _HOST and self._requests <= _MAX_REQUESTS:
                content = await self._read(name)
            if content is not None:
                response = _response(name, content, paused["resourceType"])
            elif name != "/favicon.ico":
                self._missing[name] = None
            await self._try("Fetch.fulfillRequest", {"requestId": paused["requestId"], **response})
        finally:
            self._pending -= 1
            self._last_active = anyio.current_time()

    async def load(self, scale: float) -> None:
        call, has_scripts = self._browser.call, b"<script" in (self._html or b"").lower()
        for domain in ("Page", "Inspector", "Runtime", "Log", "Fetch"):
            await call(f"{domain}.enable")
        patches = await anyio.Path(__file__).with_name("patches.js").read_text(encoding="utf-8")
        await call("Page.addScriptToEvaluateOnNewDocument", source=patches)
        window = {"width": _WIDTH, "height": _HEIGHT, "deviceScaleFactor": scale}
        await call("Emulation.setDeviceMetricsOverride", mobile=False, **window)
        await call("Emulation.setScrollbarsHidden", hidden=True)
        await call("Page.navigate", url=self._url)
        await self._wait_until_quiet()
        await self._evaluate("for (const image of document.images) image.loading = 'eager'")
        if has_scripts:
            self._timers_are_running = True
            policy = "pauseIfNetworkFetchesPending"
            await call("Emulation.setVirtualTimePolicy", policy=policy, budget=_TIMERS_MS)
            await self._wait_until_quiet()
            await call("Emulation.setVirtualTimePolicy", policy="advance")
        await self._evaluate("document.fonts.ready.then(() => {})")
        await self._wait_until_quiet()

    async def _wait_until_quiet(self) -> None:
        while (
            not self._is_loaded
            or self._pending
            or self._timers_are_running
            or anyio.current_time() < self._last_active + _QUIET_S
        ):
            await anyio.sleep(_POLL_S)
            self._browser.check()

    async def _evaluate(self, expression: str) -> object:
        answer = await self._browser.call(
            "Runtime.evaluate", expression=expression, returnByValue=True, awaitPromise=True
        )
        if failure := answer.get("exceptionDetails"):
            raise BrowserError(f"its script failed ({_describe(failure)})")
        return answer["result"].get("value")

    async def make(self, target: str, scale: float) -> bytes:
        call = self._browser.call
        if target == "value":
            return str(await self._evaluate("window.output")).encode("utf-8", "replace")
        if target == "pdf":
            made = await call(
                "Page.printToPDF", printBackground=True, preferCSSPageSize=True, **_A4_INCHES
            )
            return base64.b64decode(made["data"])
        size, most = (await call("Page.getLayoutMetrics"))["cssContentSize"], _MAX_SIDE // scale
        width, height = min(size["width"], most // 4), min(size["height"], most)
        if (width, height) != (size["width"], size["height"]):
            self._remarks.append(
                f"Not complete: the picture ends at {width:g} x {height:g} of the page's "
                f"{size['width']:g} x {size['height']:g} pixels. A PDF would hold its whole length."
            )
        clip = {"x": 0, "y": 0, "width": width, "height": height, "scale": 1}
        made = await call("Page.captureScreenshot", clip=clip, captureBeyondViewport=True)
        return base64.b64decode(made["data"])

    async def text(self) -> str:
        """As styled for print. It changes the page, so it comes last."""
        await self._browser.call("Emulation.setEmulatedMedia", media="print")
        return str(await self._evaluate(_SHOWN_TEXT))

    def notes(self) -> list[str]:
        notes = list(self._remarks)
        if self._missing:
            notes.append(
                f"Not complete: the page could not load {name_some(self._missing)}. It has no "
                "network, and only the sandbox's files."
            )
        if self._script_error:
            notes.append(f"One of the page's scripts failed: {self._script_error}")
        return notes


def _response(path: str, content: bytes, resource: str) -> Fields:
    kind = mimetypes.guess_type(path)[0] or "application/octet-stream"
    kind = {"Script": "text/javascript", "Stylesheet": "text/css"}.get(resource, kind)
    if kind in ("text/html", "text/css"):
        content = _FILE_URL.sub(rb"\1", content)
    if kind.startswith("text/"):
        with suppress(UnicodeError):  # Otherwise the file's own label counts.
            content.decode()
            kind += "; charset=utf-8"
    return {
        "responseCode": 200,
        "responseHeaders": [{"name": "Content-Type", "value": kind}],
        "body": base64.b64encode(content).decode(),
    }


def _describe(failure: Fields) -> str:
    thrown = failure.get("exception", {})
    text = thrown.get("description") or thrown.get("value") or failure.get("text", "")
    return shorten(str(text).partition("\n")[0], 150)
