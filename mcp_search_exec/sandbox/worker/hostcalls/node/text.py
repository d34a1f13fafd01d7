"""Conversions of text that the JavaScript engine lacks."""

from __future__ import annotations

import codecs
from contextlib import suppress
from typing import Literal, get_args

from ...refusal import RefusalError

_Part = Literal[
    "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"
]
# The labels of TextDecoder that mean more, or other, than Python's codec of that name.
_WEB_ENCODINGS = {
    "iso8859-1": "cp1252",
    "ascii": "cp1252",
    "gb2312": "gb18030",
    "gbk": "gb18030",
    "shift_jis": "cp932",
    "euc_kr": "cp949",
    "utf-16": "utf-16-le",
}
_LEGACY_ENCODINGS = ("cp", "iso8859", "gb18030", "big5", "euc_jp", "koi8", "utf-16")


def decode(data: bytes, label: str, fatal: bool) -> str | None:
    """None if the bytes are invalid and that is fatal."""
    try:
        name = codecs.lookup(label).name
    except (LookupError, ValueError):
        name = ""
    name = _WEB_ENCODINGS.get(name, name)
    if not name.startswith(_LEGACY_ENCODINGS):
        raise RefusalError(f'The "{label}" encoding is not supported')
    try:
        return data.decode(name, "strict" if fatal else "replace")
    except UnicodeDecodeError:
        return None


def url(part: _Part | None, texts: list[bytes]) -> dict[str, str] | None:
    """A URL's parts, or None if it is invalid. `texts` are it, `part`'s new value and a base."""
    from ada_url import URL

    try:
        address, value, *base = (text.decode() for text in texts)
        parsed = URL(address, *base[:1])
    except ValueError:
        return None
    if part:
        with suppress(ValueError):  # The standard ignores an invalid value.
            setattr(parsed, part, value)
    return {name: getattr(parsed, name) for name in ("href", "origin", *get_args(_Part))}
