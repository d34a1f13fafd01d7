"""What reading a page gives."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass


@dataclass(frozen=True)
class Page:
    """Some or all of a page's text.

    `url` is the address after redirects. `start` and `next_start` are offsets into the whole text,
    which is `total_chars` long; `next_start` is None when there is nothing to read on to.
    """

    url: str
    title: str
    text: str
    start: int
    next_start: int | None
    total_chars: int
    notes: tuple[str, ...] = ()


@dataclass(frozen=True)
class Extracted:
    """The whole text of a response, or the address that it sends browsers on to."""

    text: str
    title: str = ""
    notes: Sequence[str] = ()
    redirect: str | None = None


@dataclass(frozen=True)
class Document:
    """A page's whole text, as it is cached."""

    url: str
    title: str
    text: str
    notes: Sequence[str]
