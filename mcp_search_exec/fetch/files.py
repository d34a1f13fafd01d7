"""Downloads a file as it is, through the address guard."""

from __future__ import annotations

import mimetypes
from email.message import Message
from email.utils import collapse_rfc2231_value
from http.cookiejar import CookieJar
from typing import TYPE_CHECKING, BinaryIO
from urllib.parse import unquote, urlsplit

import anyio

from ..errors import FetchError
from ..net.client import Client, NetworkError, TooLargeError, announced_bytes, copy_body
from ..settings import PREFIX
from ..text import describe_size
from .redirects import Redirect, follow_redirects
from .urls import for_message, read_url

if TYPE_CHECKING:
    import httpx

_WEB_PAGE_SUFFIXES = ("html", "htm", "xhtml", "php", "asp", "aspx", "jsp")


async def download_file(
    client: Client, typed: str, target: BinaryIO, max_bytes: int
) -> tuple[str, str]:
    """Write the body to `target`. Gives the file's name and last URL. `client` must be guarded."""
    first, cookies = read_url(typed), CookieJar()

    async def write(piece: bytes) -> None:
        await anyio.to_thread.run_sync(target.write, piece)

    async def visit(url: str) -> tuple[str, str] | Redirect:
        async with client.stream("GET", url, cookies=cookies) as response:
            if response.has_redirect_location:
                return Redirect(response.headers.get_list("Location")[0])
            if response.status_code != 200:
                raise NetworkError(f"it answered HTTP {response.status_code}")
            if announced_bytes(response) > max_bytes:
                raise TooLargeError
            await copy_body(response, write, max_bytes)
            return _name(first, url, response), url

    try:
        return await follow_redirects(first, visit)
    except NetworkError as error:
        reason = str(error)
        if isinstance(error, TooLargeError):
            reason = (
                f"it is larger than the {describe_size(max_bytes)} that the sandbox has room for "
                f"({PREFIX}DISK_MB)"
            )
        raise FetchError(
            f"Could not download {for_message(first)}: {reason}. The code did not run."
        ) from error


def _name(first: str, last: str, response: httpx.Response) -> str:
    """The name in the URL that was given, since the code was written with that one in mind."""
    headers = Message()
    for header in ("Content-Disposition", "Content-Type"):
        headers[header] = response.headers.get(header, "")
    typed, final = (unquote(urlsplit(url).path.rpartition("/")[2]) for url in (first, last))
    suffix = typed.rpartition(".")[2].lower() if "." in typed else ""
    if suffix.isalnum() and not suffix.isdecimal() and suffix not in _WEB_PAGE_SUFFIXES:
        return typed
    name = _stated_name(headers) or (typed if suffix else final or typed) or "download"
    if "." in name or not response.headers.get("Content-Type"):
        return name
    return name + (mimetypes.guess_extension(headers.get_content_type()) or "")


def _stated_name(headers: Message) -> str | None:
    """`filename*` has the real name. A `filename` beside it is a stand-in for old clients."""
    for name, value in headers.get_params([], header="Content-Disposition"):
        if name == "filename" and isinstance(value, tuple):
            return collapse_rfc2231_value(value).strip() or headers.get_filename()
    return headers.get_filename()
