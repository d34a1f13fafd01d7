"""Sends the plain HTTP requests of sandboxed code, through the address guard.

Code's own library sees each response as it came: it follows the redirects, keeps the cookies and
undoes the compression. Nothing is cached.
"""

from __future__ import annotations

import re
from collections import defaultdict
from contextlib import suppress
from typing import TYPE_CHECKING, Any
from urllib.parse import urlsplit

import anyio
from pydantic import BaseModel, Field

from ..errors import FetchError, InputError
from ..net.client import Client, NetworkError, TooLargeError, announced_bytes, copy_body
from ..net.url import parse_url
from ..settings import PREFIX
from ..text import shorten
from .urls import follow, for_message, read_url

if TYPE_CHECKING:
    import httpx

MAX_BODY_BYTES = 100 << 20
# Under the sandbox's default limit, so that code can catch the failure of a site that hangs.
MAX_SILENCE_S = 25.0

_MAX_PER_HOST = 4
_READING_METHODS = ("GET", "HEAD")
_WRITING_METHODS = ("POST", "PUT", "PATCH", "DELETE", "OPTIONS")
_OF_THE_CONNECTION = re.compile(
    r"connection|keep-alive|proxy-.*|te|trailer|transfer-encoding|upgrade", re.IGNORECASE
)
_SET_BY_THE_CLIENT = ("host", "content-length", "expect")
_METHOD_OVERRIDE = re.compile(r"x-(http-)?method(-override)?")
_CREDENTIAL = re.compile(r"auth|cookie|credential|key|passw|secret|session|signature|token")
# Many sites refuse these, and ours says who is asking.
_LIBRARY_AGENT = re.compile(r"python-(requests|httpx|urllib3?)/\S+", re.IGNORECASE)

Header = tuple[str, str]


class HttpRequest(BaseModel):
    """`timeout_s` bounds each wait for the site, not the whole download."""

    url: str
    method: str = "GET"
    headers: list[Header] = Field(default=[], max_length=200)
    body: bytes = b""
    timeout_s: float | None = Field(default=None, ge=0)


class SilenceError(FetchError):
    """The site sent nothing for too long."""


class Room:
    """The bytes that the responses of one batch may still take, since they travel together."""

    def __init__(self) -> None:
        self.left = MAX_BODY_BYTES


class Relay:
    """Serves one call of execute_code. `client` must be guarded."""

    def __init__(self, client: Client, may_post: bool) -> None:
        self._client = client
        self._may_post = may_post
        self._turns: defaultdict[str, anyio.Semaphore] = defaultdict(
            lambda: anyio.Semaphore(_MAX_PER_HOST)
        )
        # For each origin, the credentials of the requests that another origin redirected to it.
        self._withheld: defaultdict[str, set[Header]] = defaultdict(set)

    async def send(self, request: HttpRequest, room: Room) -> dict[str, Any]:
        """Gives `{status, reason, headers, body}`, whatever the status."""
        url, method = read_url(request.url), request.method.upper()
        given = [(name.lower(), value) for name, value in request.headers]
        self._check_method(method, given, request.body)
        withheld = self._withheld[parse_url(url).origin]
        headers = _to_send([each for each in given if each not in withheld])
        limit_s = min(request.timeout_s or MAX_SILENCE_S, MAX_SILENCE_S)
        try:
            await self._client.prepare()
            async with self._turns[urlsplit(url).netloc]:
                with anyio.move_on_after(limit_s) as patience:
                    sending = self._client.stream(
                        method, url, headers=headers, content=request.body
                    )
                    async with sending as response:
                        self._note_redirect(url, given, response)
                        return _head_of(response) | {
                            "body": await _body_of(response, room, patience, limit_s)
                        }
        except NetworkError as error:
            raise FetchError(f"Could not fetch {for_message(url)}: {error}.") from error
        raise SilenceError(f"{for_message(url)} timed out: it sent nothing for {limit_s:g} s.")

    def _check_method(self, method: str, headers: list[Header], body: bytes) -> None:
        if method not in _READING_METHODS + _WRITING_METHODS:
            raise InputError(f"Code cannot send the HTTP method {shorten(method, 20)!r}.")
        overridden = any(_METHOD_OVERRIDE.fullmatch(name) for name, _ in headers)
        if not self._may_post and (method in _WRITING_METHODS or body or overridden):
            raise InputError(
                "Code may send only GET and HEAD requests, with no body. The user can allow "
                f"POST and other methods with {PREFIX}CODE_POST=true."
            )

    def _note_redirect(self, url: str, given: list[Header], response: httpx.Response) -> None:
        """Libraries differ in what they drop at a redirect, and urllib drops nothing."""
        if not response.has_redirect_location:
            return
        with suppress(ValueError):
            here = parse_url(url).origin
            there = parse_url(follow(url, response.headers.get_list("Location")[0])).origin
            if there not in (here, here.replace("http:", "https:", 1)):
                self._withheld[there].update(each for each in given if _CREDENTIAL.search(each[0]))


def _to_send(given: list[Header]) -> dict[str, str]:
    headers: dict[str, str] = {}
    for name, value in given:
        is_default_agent = name == "user-agent" and _LIBRARY_AGENT.fullmatch(value)
        if not (
            is_default_agent or name in _SET_BY_THE_CLIENT or _OF_THE_CONNECTION.fullmatch(name)
        ):
            headers[name] = f"{headers[name]}, {value}" if name in headers else value
    return {"accept-encoding": "identity", **headers}


def _head_of(response: httpx.Response) -> dict[str, Any]:
    headers = (
        (name.decode("latin-1"), value.decode("latin-1")) for name, value in response.headers.raw
    )
    return {
        "status": response.status_code,
        "reason": response.reason_phrase,
        "headers": [each for each in headers if not _OF_THE_CONNECTION.fullmatch(each[0])],
    }


async def _body_of(
    response: httpx.Response, room: Room, patience: anyio.CancelScope, limit_s: float
) -> bytes:
    announced = 0 if response.request.method == "HEAD" else announced_bytes(response)
    response.headers.pop("Content-Encoding", None)  # so that `copy_body` leaves the bytes alone
    body, limit = bytearray(), f"{MAX_BODY_BYTES >> 20} MB"
    crowded = f"the responses awaited together are over {limit}; fetch fewer at once"

    def add(piece: bytes) -> None:
        if max(len(piece), announced - len(body)) > room.left:
            raise NetworkError(crowded)
        body.extend(piece)
        room.left -= len(piece)
        patience.deadline = anyio.current_time() + limit_s

    try:
        if announced > MAX_BODY_BYTES:
            raise TooLargeError
        await copy_body(response, add, MAX_BODY_BYTES)
    except BaseException as error:
        room.left += len(body)
        if isinstance(error, TooLargeError):
            reason = f"it is larger than the limit of {limit}; ask for parts with Range"
            raise NetworkError(reason) from None
        raise
    return bytes(body)
