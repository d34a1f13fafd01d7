"""JavaScript's `URL`."""

from __future__ import annotations

from typing import Literal, get_args

from .....net.url import parse_url

_Part = Literal[
    "protocol", "username", "password", "host", "hostname", "port", "pathname", "search", "hash"
]


def url(part: _Part | None, texts: list[bytes]) -> dict[str, str] | None:
    """A URL's parts, or None if it is invalid. `texts` are it, `part`'s new value and a base."""
    try:
        address, value, *base = (text.decode() for text in texts)
        parsed = parse_url(address, *base[:1])
    except ValueError:
        return None
    if part:
        setattr(parsed, part, value)
    return {name: getattr(parsed, name) for name in ("href", "origin", *get_args(_Part))}
