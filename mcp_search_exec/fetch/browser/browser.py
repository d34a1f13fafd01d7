"""The browser as the rest of the server sees it."""

from __future__ import annotations

from collections.abc import Sequence
from http.cookiejar import CookieJar
from urllib.parse import urlsplit

import anyio

from ...caller import current_user
from ...net.client import Client
from ...processes.fair_limiter import FairLimiter
from ...settings import PREFIX, Settings
from ..download import Body
from ..guard import AddressGuard
from .devtools import BrowserError
from .printing import Printed, ReadFile, print_page
from .program import find_browser
from .rendering import Rendered, render

MAX_AT_ONCE = 2
MAX_S = 15.0


class Browser:
    """Each page gets a browser of its own, which ends with it, so none is ever idle."""

    def __init__(self, settings: Settings, client: Client, guard: AddressGuard) -> None:
        self._setting = settings.browser or "auto"
        self._client, self._guard = client, guard
        self._public = Client(settings.env, guard.without_exemptions(), contact=settings.contact)
        self._places = FairLimiter(MAX_AT_ONCE)

    async def aclose(self) -> None:
        await self._public.aclose()

    async def render(self, url: str, page: Body, cookies: CookieJar, deadline: float) -> Rendered:
        """`page` is what `url` answered. Raises BrowserError, at the latest at about `deadline`."""
        program = await self._program()
        with anyio.CancelScope(deadline=deadline):
            async with self._places.place(current_user.get()):
                until = min(anyio.current_time() + MAX_S, deadline - 0.5)
                return await render(program, self._client_for, url, page, cookies, until)
        raise BrowserError("the browser was busy with other pages")

    async def print(
        self, path: str, html: bytes, target: str, dpi: float, read: ReadFile
    ) -> Printed:
        """See `print_page`. The caller sets the deadline."""
        program = await self._program()
        async with self._places.place(current_user.get()):
            return await print_page(program, path, html, target, dpi, read)

    async def _program(self) -> str:
        program = await anyio.to_thread.run_sync(find_browser, self._setting)
        if program is None:
            raise BrowserError(describe_absence(self._setting))
        return program

    async def _client_for(self, pages: Sequence[str]) -> Client:
        """A public page's scripts may not use FETCH_ALLOW, or they could post to an intranet.

        Earlier pages count too, since a page stays when it fails to go on to another.
        """
        for parts in map(urlsplit, pages):
            port = parts.port or (443 if parts.scheme == "https" else 80)
            if not await self._guard.is_exempt(parts.hostname or "", port):
                return self._public
        return self._client


def describe_absence(setting: object) -> str:
    if setting == "off":
        return f"the browser is off ({PREFIX}BROWSER)"
    if setting == "auto":
        return f"no Chrome, Edge or Chromium was found (install one, or set {PREFIX}BROWSER)"
    return f"{PREFIX}BROWSER does not name a program"
