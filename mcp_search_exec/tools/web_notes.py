"""What a reply says of its code's use of the web. Code may ignore an error, and gets no notes."""

from __future__ import annotations

from collections.abc import Iterable

from ..text import shorten

_MAX_NOTES, _MAX_NOTE_CHARS, _MAX_SOURCE_CHARS = 5, 300, 100


class WebNotes:
    def __init__(self) -> None:
        self._refusals: dict[str, str] = {}
        self._sources: dict[str, dict[str, None]] = {}  # for each note, in order

    def refused(self, limit: str, reason: str) -> None:
        """A request met one of our own limits. The first reason for each limit is reported."""
        self._refusals.setdefault(limit, reason)

    def add(self, source: str, notes: Iterable[str]) -> None:
        for note in notes:
            self._sources.setdefault(note, {})[source] = None

    def lines(self) -> list[str]:
        lines = [f"Some web requests were refused: {each}" for each in self._refusals.values()]
        for note, sources in list(self._sources.items())[:_MAX_NOTES]:
            others = f" and {len(sources) - 1} more" if len(sources) > 1 else ""
            source = shorten(next(iter(sources)), _MAX_SOURCE_CHARS)
            lines.append(f"On {source}{others}: {shorten(note, _MAX_NOTE_CHARS)}")
        if (more := len(self._sources) - _MAX_NOTES) > 0:
            lines.append(f"Notes on pages and searches that are left out: {more}.")
        return lines
