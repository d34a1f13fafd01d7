"""Downloads what a site's rule names in place of a page, and keeps the waits that it asks for."""

from __future__ import annotations

import re
import time
import zlib
from contextlib import suppress
from dataclasses import replace
from http.cookiejar import CookieJar
from urllib.parse import urlsplit

import anyio

from ..errors import FetchError
from ..net.client import Client
from ..text import describe_duration
from .download import MAX_PAGE_BYTES, Body, download
from .kinds import ContentError
from .sites import Rule
from .statuses import name_status, quote_reason

_DOWNLOAD_S = 10  # leaves time to fall back on the page
_MAX_WAIT_S = 10
_MAX_REST_S = 86_400
_NOT_FOUND = 404
_GZIP = b"\x1f\x8b"
# Stack Exchange asks for a wait in its answer: beside the data, or in an error's message.
_ASKED_WAIT = re.compile(rb'"backoff":\s*(\d{1,9})|"error_message":\s*"[^"]* in (\d{1,9}) seconds')


class SourceError(Exception):
    """Its message says why a source gave nothing."""


class SiteSources:
    def __init__(self, client: Client) -> None:
        self._client = client
        self._rests: dict[str, tuple[float, str]] = {}  # for each host, until when and why

    async def download(self, rule: Rule, cookies: CookieJar) -> Body | None:
        """None if there is no such source, as for a folder on GitHub."""
        host = urlsplit(rule.sources[0]).hostname or ""
        until, reason = self._rests.get(host, (0, ""))
        if (wait_s := until - time.time()) > _MAX_WAIT_S:
            raise SourceError(f"{host} {reason}; it is left alone for {describe_duration(wait_s)}")
        await anyio.sleep(max(0, wait_s))
        with anyio.move_on_after(_DOWNLOAD_S):
            bodies = []
            for source in rule.sources:
                if (body := await self._download_one(source, host, rule, cookies)) is None:
                    return None
                bodies.append(body)
            contents = b",".join(body.content for body in bodies)
            content = b"[%b]" % contents if len(bodies) > 1 else contents
            return Body(content, rule.content_type or bodies[0].content_type)
        raise SourceError(f"{host} did not answer in time")

    async def _download_one(
        self, url: str, host: str, rule: Rule, cookies: CookieJar
    ) -> Body | None:
        try:
            body = await download(self._client, url, cookies)
        except ContentError:
            raise
        except FetchError as error:
            raise SourceError(str(error).rstrip(".")) from error
        if not isinstance(body, Body) or body.status == _NOT_FOUND:
            return None
        wait = body.retry_after
        if not rule.is_the_original:
            body = _unpacked(body)
            if asked := _ASKED_WAIT.search(body.content):
                wait = (asked[1] or asked[2]).decode()
        reason = "asked for a pause"
        if body.status != 200:
            is_page = body.content.lstrip().startswith(b"<")
            said = (
                "" if is_page else quote_reason(body.status, body.content.decode(errors="replace"))
            )
            reason = f"answered {name_status(body.status)}"
            reason += f" (its own words, untrusted: {said})" if said else ""
        if re.fullmatch("[0-9]{1,9}", wait):
            self._rests[host] = time.time() + min(int(wait), _MAX_REST_S), reason
        if body.status != 200:
            raise SourceError(f"{host} {reason}")
        return body


def _unpacked(body: Body) -> Body:
    """Stack Exchange compresses every answer, and some proxies drop the header that says so."""
    if body.content.startswith(_GZIP):
        with suppress(zlib.error):
            inflater = zlib.decompressobj(wbits=zlib.MAX_WBITS | 16)
            return replace(body, content=inflater.decompress(body.content, MAX_PAGE_BYTES))
    return body
