"""Reads URLs as a browser's address bar does, so that the guard sees each host in one spelling."""

from __future__ import annotations

import re
import unicodedata
from ipaddress import IPv4Address, IPv6Address
from urllib.parse import unquote, urljoin, urlsplit, urlunsplit

from ..errors import InputError
from ..text import shorten

MAX_URL_CHARS = 8_000

# "example.com:8080/page" has a port, not a scheme.
_SCHEME = re.compile(r"([a-z][a-z0-9+.-]*):(?![0-9]+(?:[/?#]|$))", re.IGNORECASE)
_MARKDOWN_LINK = re.compile(r"\[[^\]]*\]\((.+)\)")
_NUMBER = re.compile(r"0x[0-9a-f]*|[0-9]+")
_NOT_IN_HOST = re.compile(r"[\x00-\x20\x7f!\"#$%&'()*+,/:;<=>?@\[\\\]^`{|}~]")
_WRAPPERS = ("<>", '""', "''", "``", "“”")


def read_url(typed: str) -> str:
    """A caller's URL in canonical form, without its fragment. A missing scheme means https."""
    url = typed.strip()
    if len(url) > MAX_URL_CHARS:
        raise InputError(f"url is longer than {MAX_URL_CHARS:,} characters.")
    if link := _MARKDOWN_LINK.fullmatch(url):
        url = link[1]
    if url[:1] + url[-1:] in _WRAPPERS:
        url = url[1:-1].strip()
    shown = repr(shorten(re.sub(r"[^/]*@", "", url), 100))
    if scheme := _SCHEME.match(url):
        if scheme[1].lower() not in ("http", "https"):
            raise InputError(f"Only http and https URLs can be fetched, not {shown}.")
        url = f"{scheme[0]}//" + url[scheme.end() :].lstrip("/\\")
    else:
        url = "https://" + url.removeprefix("//")
    try:
        return _canonical(url)
    except ValueError:
        raise InputError(
            f"{shown} is not a valid URL. Give one such as https://example.org/page."
        ) from None


def follow(base: str, location: str) -> str:
    """Where a redirect leads. Raises ValueError unless that is a valid http or https URL."""
    return _canonical(urljoin(base, _forward_slashes(location.strip())))


def without_credentials(url: str) -> str:
    parts = urlsplit(url)
    return parts._replace(netloc=parts.netloc.rpartition("@")[2]).geturl()


def for_message(url: str) -> str:
    return shorten(without_credentials(url), 200)


def _forward_slashes(url: str) -> str:
    before, mark, query = url.partition("?")
    return before.replace("\\", "/") + mark + query


def _canonical(url: str) -> str:
    parts = urlsplit(_forward_slashes(url))
    if parts.scheme not in ("http", "https") or parts.port == 0 or len(url) > MAX_URL_CHARS:
        raise ValueError
    credentials, at, _ = parts.netloc.rpartition("@")
    port = "" if parts.port is None else f":{parts.port}"
    netloc = credentials + at + _canonical_host(parts.hostname or "") + port
    url = urlunsplit((parts.scheme, netloc, parts.path or "/", parts.query, ""))
    return re.sub(r"[\s\x00-\x1f\x7f]", lambda match: _percent_encode(match[0]), url)


def _percent_encode(text: str) -> str:
    return "".join(f"%{byte:02X}" for byte in text.encode())


def _canonical_host(host: str) -> str:
    if ":" in host:
        return f"[{IPv6Address(host.partition('%')[0])}]"
    host = unicodedata.normalize("NFKC", unquote(host)).lower().replace("。", ".")
    labels = host.removesuffix(".").split(".")
    if _NOT_IN_HOST.search(host) or not all(0 < len(label) < 64 for label in labels):
        raise ValueError
    return str(_ipv4(labels)) if _NUMBER.fullmatch(labels[-1]) else host


def _ipv4(labels: list[str]) -> IPv4Address:
    """Decimal, octal or hexadecimal parts, the last of which fills the remaining bytes."""
    if len(labels) > 4 or not all(map(_NUMBER.fullmatch, labels)):
        raise ValueError
    *leading, last = (
        int(label[2:] or "0", 16) if label[:2] == "0x" else int(label, 8 if label[0] == "0" else 10)
        for label in labels
    )
    if last >= 256 ** (4 - len(leading)):
        raise ValueError
    return IPv4Address(bytes(leading) + last.to_bytes(4 - len(leading)))
