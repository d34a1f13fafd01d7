"""JavaScript's `URL`. A setter puts its value into the address, which is then parsed again."""

from __future__ import annotations

import re
from contextlib import suppress
from typing import Literal, get_args
from urllib.parse import quote

from .....net.url import SPECIAL, Url, parse_url, without_line_breaks

_Part = Literal[
    "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"
]
_HOST_AND_PORT = re.compile(r"(\[[^\]]*\]|[^:]*)(:.*)?", re.DOTALL)


def url(part: _Part | None, texts: list[bytes]) -> dict[str, str] | None:
    """A URL's parts, or None if it is invalid. `texts` are it, `part`'s new value and a base."""
    try:
        address, value, *base = (text.decode() for text in texts)
        parsed = parse_url(address, *base[:1])
    except ValueError:
        return None
    if part:
        with suppress(ValueError):  # The standard ignores an invalid value.
            parsed = _with_part(parsed, part, value)
    parts = {name: getattr(parsed, name) for name in ("href", *get_args(_Part))}
    parts |= {name: "" for name in ("search", "hash") if len(parts[name]) == 1}
    if not parsed.slashes:  # "/." only keeps a path that starts with "//" from reading as a host.
        parts["pathname"] = re.sub(r"^/\.(?=//)", "", parsed.pathname)
    return parts | {"origin": _origin(parsed)}


def _origin(url: Url) -> str:
    if url.protocol == "blob:":
        with suppress(ValueError):
            if (inner := parse_url(url.pathname)).protocol in ("http:", "https:"):
                return inner.origin
    return url.origin if url.protocol in SPECIAL and url.protocol != "file:" else "null"


def _with_part(url: Url, part: _Part, value: str) -> Url:
    takes_user_and_port = bool(url.hostname) and url.protocol != "file:"
    text = without_line_breaks(value)
    match part:
        case "protocol":
            url = _with_protocol(url, text.partition(":")[0].lower() + ":")
        case "username" if takes_user_and_port:
            url = url._replace(username=quote(value, safe="!$%&'()*+,"))
        case "password" if takes_user_and_port:
            url = url._replace(password=quote(value, safe="!$%&'()*+,"))
        case "host" | "hostname" if not url.has_opaque_path:
            url = _with_host(url, text, may_have_port=part == "host")
        case "port" if takes_user_and_port:
            url = _with_port(url, text) if value else url._replace(port="")
        case "pathname" if not url.has_opaque_path:
            url = _with_path(url, _escaped(text, "?#"))
        case "search":
            url = url._replace(search=value and "?" + _escaped(text.removeprefix("?"), "#"))
        case "hash":
            url = url._replace(hash=value and "#" + _escaped(text.removeprefix("#")))
    return parse_url(url.href)


def _escaped(text: str, delimiters: str = "") -> str:
    """Escapes what the parser would take for the part's end, or strip from the URL's."""
    return re.sub(rf"[\x00- {delimiters}]", lambda found: quote(found[0]), text)


def _with_protocol(url: Url, protocol: str) -> Url:
    if (
        not re.fullmatch(r"[a-z][a-z0-9+.-]*:", protocol)
        or (protocol in SPECIAL) != (url.protocol in SPECIAL)
        or (protocol == "file:" and (url.username or url.password or url.port))
        or (url.protocol == "file:" and not url.hostname)
    ):
        return url
    return url._replace(protocol=protocol)


def _with_host(url: Url, text: str, may_have_port: bool) -> Url:
    is_special = url.protocol in SPECIAL
    parts = _HOST_AND_PORT.fullmatch(re.split(r"[/?#\\]" if is_special else r"[/?#]", text)[0])
    assert parts
    hostname, port = parts.groups("")
    is_file = url.protocol == "file:"
    needs_name = (is_special and not is_file) or port or url.username or url.password or url.port
    if (
        "@" in hostname
        or (port and (is_file or not may_have_port))
        or (needs_name and not hostname)
    ):
        return url
    return _with_port(url._replace(slashes="//", hostname=hostname), port[1:])


def _with_port(url: Url, text: str) -> Url:
    digits = re.match(r"[0-9]+", text)
    return url._replace(port=digits[0]) if digits and int(digits[0]) < 1 << 16 else url


def _with_path(url: Url, path: str) -> Url:
    if url.protocol in SPECIAL:
        path = path.replace("\\", "/")
    if path or not url.slashes:
        path = "/" + path.removeprefix("/")
    return url._replace(pathname=path if url.slashes else "/." + path)
