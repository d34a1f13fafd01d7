"""One bounded HTTP exchange for a page."""

from __future__ import annotations

import re
from contextlib import suppress
from dataclasses import dataclass
from typing import TYPE_CHECKING

import anyio

from ..errors import FetchError
from ..net.client import Client, NetworkError, TooLargeError, announced_bytes, copy_body
from .kinds import SNIFF_BYTES, ContentError, is_feed, media_type, sniff
from .redirects import Redirect
from .urls import for_message

if TYPE_CHECKING:
    from http.cookiejar import CookieJar

    import httpx

MAX_PAGE_BYTES = 10 << 20
MAX_FILE_BYTES = 30 << 20
STALL_S = 10.0

_PROGRESS_BYTES = 4096
_HTML_FIRST = "text/html,application/xhtml+xml,*/*;q=0.8"
_MARKDOWN_FIRST = "text/markdown,text/html;q=0.9,application/xhtml+xml;q=0.9,*/*;q=0.8"
_NOT_FOUND, _NOT_ACCEPTABLE = 404, 406
_FRONT_MATTER = re.compile(rb"\A---\s.*?\n---", re.DOTALL)
_SHELL = re.compile(rb"\A(#.*)?\Z|loading|javascript", re.IGNORECASE)  # or at most a heading
_SHELL_BYTES, _SHELL_SOURCE_BYTES = 300, 1 << 16
_REFUSAL_BYTES, _REFUSAL_S = 1 << 16, 2


@dataclass(frozen=True)
class Body:
    content: bytes
    content_type: str
    status: int = 200
    retry_after: str = ""


async def download(
    client: Client, url: str, cookies: CookieJar, *, prefer_markdown: bool = False
) -> Body | Redirect:
    """Of an answer that is not a success, only the start is read."""
    headers = {"Accept": _MARKDOWN_FIRST if prefer_markdown else _HTML_FIRST}
    try:
        async with client.stream("GET", url, headers=headers, cookies=cookies) as response:
            status = response.status_code
            if response.has_redirect_location:
                return Redirect(response.headers.get_list("Location")[0])
            content_type = response.headers.get("Content-Type", "")
            content = await (
                _read(response, content_type) if response.is_success else _start(response)
            )
    except NetworkError as error:
        raise FetchError(f"Could not fetch {for_message(url)}: {error}.") from error
    body = Body(content, content_type, status, response.headers.get("Retry-After", ""))
    if prefer_markdown and _may_have_more_as_html(body, response.headers.get("Vary", "")):
        return await download(client, url, cookies)
    return body


def _may_have_more_as_html(body: Body, vary: str) -> bool:
    """A site may lack Markdown for a page, or make it from a page that waits for its scripts."""
    if body.status != 200:
        depends_on_accept = "accept" in re.split(r"[,\s]+", vary.lower())
        return body.status == _NOT_ACCEPTABLE or (body.status == _NOT_FOUND and depends_on_accept)
    if media_type(body.content_type) != "text/markdown":
        return False
    text = _FRONT_MATTER.sub(b"", body.content[:_SHELL_SOURCE_BYTES]).strip()
    return len(text) < _SHELL_BYTES and bool(_SHELL.search(text))


async def _start(response: httpx.Response) -> bytes:
    body = bytearray()
    with suppress(NetworkError), anyio.move_on_after(_REFUSAL_S):
        await copy_body(response, body.extend, _REFUSAL_BYTES)
    return bytes(body)


async def _read(response: httpx.Response, content_type: str) -> bytes:
    body, limit, progress = bytearray(), 0, 0

    def add(piece: bytes) -> None:
        nonlocal limit, progress
        body.extend(piece)
        if len(body) >= progress + _PROGRESS_BYTES:
            progress, patience.deadline = len(body), anyio.current_time() + STALL_S
        if len(body) >= SNIFF_BYTES:  # enough to tell a page from a file
            limit = limit or _limit_for(bytes(body[:SNIFF_BYTES]), content_type)
            if max(len(body), announced_bytes(response)) > limit:
                raise TooLargeError

    try:
        with anyio.move_on_after(STALL_S) as patience:
            await copy_body(response, add, MAX_FILE_BYTES)
            return bytes(body)
    except TooLargeError:
        what = "page" if limit == MAX_PAGE_BYTES else "file"
        raise ContentError(
            f"The {what} is larger than the limit of {limit >> 20} MB. Look for a smaller version, "
            "or pass its URL in execute_code's input_files."
        ) from None
    raise NetworkError(f"it timed out, sending almost nothing for {STALL_S:g} s")


def _limit_for(head: bytes, content_type: str) -> int:
    is_file = sniff(head, content_type) != "text" or is_feed(head.decode("utf-8-sig", "replace"))
    return MAX_FILE_BYTES if is_file else MAX_PAGE_BYTES
