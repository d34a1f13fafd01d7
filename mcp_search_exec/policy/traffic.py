"""What a plain HTTP request from code carries out, and which addresses its response shows."""

from __future__ import annotations

import re
import zlib
from collections.abc import Iterable, Iterator
from contextlib import suppress

from ..fetch.relay import Header, HttpRequest
from ..fetch.urls import follow
from .addresses import Address, addresses_in

_SEARCHED_BYTES = 1 << 20
_TEXT_TYPE = re.compile("text/|json|xml")
# What libraries send by themselves, and what the relay never passes on.
_USUAL_HEADER = re.compile(
    r"accept: \*/\*|accept-language: \*|sec-fetch-mode: cors|(host|connection|content-length): .*"
    r"|accept-encoding: (identity|(br, )?gzip, deflate(, br)?(, zstd)?)"
    r"|user-agent: (node|[Pp]ython-(requests|httpx|urllib3?)/\S+)"
)


def carried_by(request: HttpRequest) -> str:
    """The headers and the body that the code chose."""
    lines = [f"{name.lower()}: {value}" for name, value in request.headers]
    chosen = [line for line in lines if lines.count(line) > 1 or not _USUAL_HEADER.fullmatch(line)]
    return "\n".join(chosen) + request.body.decode("latin-1")


def shown_by(url: str, headers: Iterable[Header], body: bytes) -> Iterator[Address]:
    fields = {name.lower(): value for name, value in headers}
    with suppress(KeyError, ValueError):
        yield Address(follow(url, fields["location"]), "")
    yield from addresses_in(fields.get("link", ""))
    if _TEXT_TYPE.search(fields.get("content-type", "")):
        with suppress(zlib.error):  # Most bodies are not compressed.
            body = zlib.decompressobj(zlib.MAX_WBITS | 32).decompress(body, _SEARCHED_BYTES)
        yield from addresses_in(body[:_SEARCHED_BYTES].decode("utf-8", "replace"), url)
