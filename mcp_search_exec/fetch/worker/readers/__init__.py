"""Readers turn the bytes of one format into Markdown."""

from __future__ import annotations

from typing import Protocol

from ...page import Extracted
from . import (
    archives,
    feeds,
    html,
    mail,
    notebooks,
    office,
    pdf,
    pictures,
    sitemaps,
    stack_exchange,
    text,
)
from .source import Source
from .unseen import without_invisible_characters


class Reader(Protocol):
    """A module with these two functions. It imports slow libraries only once `read` is called."""

    def accepts(self, source: Source) -> bool: ...

    def read(self, source: Source) -> Extracted:
        """Raises FetchError, with the cause and what to do, if the content cannot be read."""
        ...


# The first that accepts a source reads it. The last accepts anything.
READERS: tuple[Reader, ...] = (
    stack_exchange,
    pdf,
    pictures,
    mail,
    office,
    sitemaps,
    archives,
    notebooks,
    feeds,
    html,
    text,
)


def read(source: Source) -> Extracted:
    reader = next(reader for reader in READERS if reader.accepts(source))
    return without_invisible_characters(reader.read(source))
