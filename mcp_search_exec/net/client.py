"""The HTTP client: pooled, cookieless, and aware of proxies and the system's trust store.

Requests go straight to httpx's transports. `httpx.AsyncClient` would keep cookies, log each URL
(some hold a key) and decompress without a bound.
"""

from __future__ import annotations

import io
import socket
import ssl
import zlib
from collections.abc import AsyncGenerator, AsyncIterator, Callable, Iterable, Iterator, Mapping
from contextlib import aclosing, asynccontextmanager
from inspect import isawaitable
from typing import TYPE_CHECKING, Any, Self
from urllib.parse import quote

import anyio

from ..settings import APP_NAME
from ..text import describe_size
from .guard import Guard

if TYPE_CHECKING:
    from http.cookiejar import CookieJar

    import httpx

    from .proxies import Proxy
    from .transports import Transports

_PIECE_BYTES = 1 << 16
_MAX_ENCODINGS = 2
_IN_COMMENT = " !#$%&'*+,/:;<=>?@[]"  # what needs no escape in a header's parentheses


class NetworkError(Exception):
    """No whole answer came. The message is a short clause that quotes no URL, header or body."""


class TooLargeError(NetworkError):
    """The body is over the caller's limit."""


class Client:
    """Use inside `async with`. Costs nothing until the first request.

        async with client.stream("POST", url, json=query) as response:
            body = await read_body(response, max_bytes)

    It follows no redirect and has no time-out: callers put a deadline on the whole exchange.
    Failures are `NetworkError`s, and a bad proxy or CA setting is a `SettingsError`.
    """

    def __init__(
        self, env: Mapping[str, str], guard: Guard | None = None, *, contact: str | None = None
    ) -> None:
        self._contact = contact
        self._env = env
        self._guard = guard
        self._transports: Transports | None = None
        self._headers = {"Accept": "*/*", "Accept-Encoding": "gzip, deflate"}
        self._loading = anyio.Lock()

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        await self.aclose()

    async def aclose(self) -> None:
        if self._transports:
            with anyio.CancelScope(shield=True):
                await self._transports.aclose()

    async def prepare(self) -> Transports:
        """Import httpx and load the trust store, if this is the first use."""
        async with self._loading:
            if self._transports is None:
                self._transports = await anyio.to_thread.run_sync(self._load)
        return self._transports

    def _load(self) -> Transports:
        from ..version import VERSION
        from .transports import Transports

        contact = f" ({quote(self._contact, _IN_COMMENT)})" if self._contact else ""
        self._headers["User-Agent"] = f"{APP_NAME}/{VERSION}{contact}"
        return Transports(self._env, self._guard)

    @asynccontextmanager
    async def stream(
        self,
        method: str,
        url: str,
        *,
        headers: Mapping[str, str] | None = None,
        cookies: CookieJar | None = None,
        **content: Any,
    ) -> AsyncIterator[httpx.Response]:
        """Send a request. `content` is httpx's `params`, `json`, `data` or `content`.

        Cookies are sent and kept only if a jar is given.
        """
        transports = await self.prepare()
        import httpx
        from socksio import SOCKSError

        proxy = None
        try:
            merged = httpx.Headers(self._headers)
            merged.update(headers)
            request = httpx.Request(method, url, headers=merged, cookies=cookies, **content)
            transport, proxy = await transports.route(request)
            response = await transport.handle_async_request(request)
        except (httpx.InvalidURL, UnicodeError):
            raise NetworkError("the URL or a header holds characters that cannot be sent") from None
        except (httpx.TransportError, SOCKSError, OSError) as error:
            # Not chained: the message may quote a header that holds a key.
            raise NetworkError(_explain(error, proxy)) from None
        response.request = request
        try:
            if cookies is not None:
                httpx.Cookies(cookies).extract_cookies(response)
            yield response
        finally:
            with anyio.CancelScope(shield=True):
                await response.aclose()


def announced_bytes(response: httpx.Response) -> float:
    """The size that Content-Length gives, or 0. A float, since `int` refuses very long numbers."""
    length = response.headers.get("Content-Length", "")
    return float(length) if length.isdecimal() else 0


async def read_body(response: httpx.Response, max_bytes: int) -> bytes:
    """The decompressed body. Raises `TooLargeError` as soon as it passes `max_bytes`."""
    body = io.BytesIO()
    await copy_body(response, body.write, max_bytes)
    return body.getvalue()


async def copy_body(
    response: httpx.Response, write: Callable[[bytes], object], max_bytes: int
) -> None:
    """Like `read_body`, a piece at a time. `write` may be async, and may raise to stop it."""
    size = 0
    async with aclosing(_pieces(response)) as pieces:
        async for piece in pieces:
            if isawaitable(writing := write(piece[: max_bytes - size])):
                await writing
            size += len(piece)
            if size > max_bytes:
                raise TooLargeError(f"the answer is larger than {describe_size(max_bytes)}")


async def _pieces(response: httpx.Response) -> AsyncGenerator[bytes]:
    """The decompressed body in small pieces, so that a compression bomb can be abandoned."""
    import httpx

    encodings = [
        name.lower() for name in response.headers.get_list("Content-Encoding", split_commas=True)
    ]
    if unasked := {"br", "zstd", "compress"}.intersection(encodings):
        raise NetworkError(f"the answer is compressed as {min(unasked)}, which was not asked for")
    # As in browsers, other labels ("none", "utf-8") mean no compression.
    inflaters = [_Inflater() for name in encodings if name in ("gzip", "x-gzip", "deflate")]
    if len(inflaters) > _MAX_ENCODINGS:
        raise NetworkError("the answer is compressed too many times over")
    try:
        async for chunk in response.aiter_raw():
            pieces: Iterable[bytes] = (chunk,)
            for inflater in inflaters:
                pieces = inflater.inflate(pieces)
            for piece in pieces:
                yield piece
                await anyio.lowlevel.checkpoint()
    except (httpx.TransportError, OSError):
        raise NetworkError("the connection broke before the answer was complete") from None
    except zlib.error:
        raise NetworkError("the answer's compression is corrupt") from None
    if any(inflater.unfinished for inflater in inflaters):
        raise NetworkError("the compressed answer was cut short")


class _Inflater:
    """Undoes gzip, zlib or bare deflate, whichever the data turns out to be."""

    def __init__(self) -> None:
        self._stream: zlib._Decompress | None = None
        self._pending = b""
        self._ended_once = False

    @property
    def unfinished(self) -> bool:
        return self._stream is not None

    def inflate(self, chunks: Iterable[bytes]) -> Iterator[bytes]:
        for chunk in chunks:
            self._pending += chunk
            while self._stream or self._begin():
                assert self._stream
                piece = self._stream.decompress(self._pending, _PIECE_BYTES)
                self._pending = self._stream.unconsumed_tail
                if self._stream.eof:
                    self._pending = self._stream.unused_data
                    self._stream, self._ended_once = None, True
                elif not piece:
                    break
                yield piece
            yield b""  # lets the caller's deadline fire even if nothing comes out

    def _begin(self) -> bool:
        head = self._pending[:2]
        if len(head) < 2:
            return False
        is_gzip = head == b"\x1f\x8b"
        if self._ended_once and not is_gzip:
            self._pending = b""  # padding after the last gzip member
            return False
        is_zlib = head[0] & 0x0F == 8 and int.from_bytes(head) % 31 == 0
        self._stream = zlib.decompressobj(31 if is_gzip else 15 if is_zlib else -15)
        return True


def _explain(error: BaseException, proxy: Proxy | None) -> str:
    import httpx
    from socksio import SOCKSError

    causes = [error]
    while (cause := causes[-1].__cause__ or causes[-1].__context__) and cause not in causes:
        causes.append(cause)
    for cause in causes:
        if isinstance(cause, ssl.SSLCertVerificationError):
            reason = getattr(cause, "verify_message", None) or "not trusted"
            return (
                f"its TLS certificate failed verification ({reason.rstrip('.')}); to trust a "
                "private CA, name its PEM file in SSL_CERT_FILE"
            )
    if any(isinstance(cause, ssl.SSLError) for cause in causes):
        return "the TLS handshake failed"
    if proxy and isinstance(error, httpx.ConnectError):
        return f"the connection through the proxy in {proxy.source} failed"
    if proxy and isinstance(error, httpx.ProxyError | SOCKSError):
        status = str(error)[:3]
        detail = f" (HTTP {status})" if status.isdigit() else ""
        return f"the proxy in {proxy.source} refused the request{detail}"
    if any(isinstance(cause, socket.gaierror) for cause in causes):
        return "its host name was not found"
    if isinstance(error, httpx.ConnectError):
        return "the connection was refused, or the host is unreachable"
    if isinstance(error, httpx.LocalProtocolError | httpx.UnsupportedProtocol):
        return "the URL or a header cannot be sent over HTTP"
    return "the connection ended without a valid HTTP answer"
