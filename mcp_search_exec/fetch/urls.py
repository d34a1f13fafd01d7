"""Reads URLs as a browser's address bar does, so that the guard sees each host in one spelling."""

from __future__ import annotations

import re
from urllib.parse import unquote, urlsplit

import pydantic_core

from ..errors import InputError
from ..net.url import parse_url
from ..text import shorten

MAX_URL_CHARS = 8_000

# "example.com:8080/page" has a port, not a scheme.
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):(?![0-9]+(?:[/?#]|$))", re.IGNORECASE)
_MARKDOWN_LINK = re.compile(r"\[[^\]]*\]\((.+)\)")
_PATH = re.compile(r"/(?!/[^/])|\\")
_HOST = re.compile(r"\[.+\]|(?:[\w-]{1,63}(?:\.|$))+")
_IPV6_ZONE = re.compile(r"(?<=//)(\[[\da-f:]+)%[^\]/]*", re.IGNORECASE)
_ESCAPED_LETTERS = re.compile(r"(?:%[89A-F][0-9A-F])+")
_WRAPPERS = ("<>", '""', "''", "``", "“”")


def read_url(typed: str) -> str:
    """A caller's URL in canonical form, without its fragment. A missing scheme means https."""
    url = typed.strip()
    if len(url) > MAX_URL_CHARS:
        raise InputError(f"url is longer than {MAX_URL_CHARS:,} characters.")
    url = _unwrapped(url)
    shown = repr(shorten(re.sub(r"[^/]*@", "", url), 100))
    if scheme := _SCHEME.match(url):
        if scheme[1].lower() not in ("http", "https"):
            raise InputError(f"Only http and https URLs can be fetched, not {shown}.")
        url = f"{scheme[0]}//" + url[scheme.end() :].lstrip("/\\")
    elif not _PATH.match(url):
        url = "https://" + url
    try:
        return _canonical(url)
    except ValueError:
        raise InputError(
            f"{shown} is not a valid URL. Give one such as https://example.org/page."
        ) from None


def read_fragment(typed: str) -> str:
    return _unwrapped(typed.strip()).partition("#")[2]


def _unwrapped(url: str) -> str:
    if link := _MARKDOWN_LINK.fullmatch(url):
        url = link[1]
    return url[1:-1].strip() if url[:1] + url[-1:] in _WRAPPERS else url


def follow(base: str, location: str) -> str:
    """Where a redirect leads. Raises ValueError unless that is a valid http or https URL."""
    return _canonical(location, base)


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def for_message(url: str) -> str:
    return shorten(without_credentials(url), 200)


def _canonical(address: str, base: str | None = None) -> str:
    url = parse_url(_IPV6_ZONE.sub(r"\1", address), base)
    url.hash = ""
    is_web = url.protocol in ("http:", "https:") and url.port != "0"
    if not is_web or not _HOST.fullmatch(url.hostname) or len(address) > MAX_URL_CHARS:
        raise ValueError
    # This also refuses an xn-- name that spells no letters, which the HTTP client cannot take.
    host_in_letters = pydantic_core.Url(url.origin).unicode_host() or url.hostname
    href: str = url.href
    if address.isascii():
        return href
    before_host = len(href.partition("@")[0]) if url.username or url.password else len(url.protocol)
    href = href[:before_host] + href[before_host:].replace(url.hostname, host_in_letters, 1)
    # Letters stay as they were typed, since escapes cost tokens. The client escapes them again.
    return _ESCAPED_LETTERS.sub(lambda found: _as_typed(found[0], address), href)


def _as_typed(escapes: str, address: str) -> str:
    letters = unquote(escapes, errors="surrogateescape")
    return letters if letters.isprintable() and letters in address else escapes
