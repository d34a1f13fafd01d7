"""The passages that have been chosen from a text, and the room that is left for more."""

from __future__ import annotations

from bisect import bisect_left, bisect_right
from operator import attrgetter

from ....text import cut, shorten
from .structure import Structure

_TRAIL_CHARS = 100
_TERM_CHARS = 60
_START, _STOP = attrgetter("start"), attrgetter("stop")


class Selection:
    """With `labelled`, each passage comes under its offset, its headings and its term."""

    def __init__(self, page: Structure, max_chars: int, *, labelled: bool) -> None:
        self.room = self._max_chars = max_chars
        self._page = page
        self._labelled = labelled
        self._passages: list[range] = []  # in order, with text between any two
        self._begun: list[range] = []  # spans that are wanted whole
        self._costs: dict[range, int] = {}

    def add(self, span: range, max_chars: int | None = None) -> bool:
        """Whether it fitted in the room, and added no more than `max_chars`."""
        low = bisect_left(self._passages, span.start, key=_STOP)
        high = bisect_right(self._passages, span.stop, key=_START)
        joined = self._passages[low:high]
        whole = range(min(map(_START, [span, *joined])), max(map(_STOP, [span, *joined])))
        freed = sum(self._costs[passage] for passage in joined)
        most = freed + (self.room if max_chars is None else min(self.room, max_chars))
        if len(whole) > most or (cost := self._cost(whole)) > most:
            return False
        self._passages[low:high] = [whole]
        self._costs[whole] = cost
        self.room += freed - cost
        return True

    def add_start(self, span: range, max_chars: int) -> None:
        """As much of it as fits, up to a natural break. A line says where the rest begins."""
        self._begun.append(span)
        size = min(max_chars, self.room)
        while size > _TERM_CHARS:
            end = min(span.stop, cut(self._page.text, span.start, size))
            if self.add(range(span.start, end), max_chars):
                return
            size = size * 9 // 10

    def covers(self, span: range) -> bool:
        at = bisect_right(self._passages, span.start, key=_START)
        return bool(at) and span.stop <= self._passages[at - 1].stop

    def touches(self, span: range) -> bool:
        at = bisect_right(self._passages, span.start, key=_STOP)
        return at < len(self._passages) and self._passages[at].start < span.stop

    def write(self) -> str:
        text = "\n\n".join(map(self._write, self._passages))
        return text if self._labelled else text.removeprefix("[…]\n")

    def _write(self, passage: range) -> str:
        body = self._page.text[passage.start : passage.stop].rstrip()
        body = body.join(self._cut_marks(passage))
        return "\n".join([*self._lines_above(passage.start), body, *self._notes_on_cuts(passage)])

    def _cost(self, passage: range) -> int:
        """Without writing it, since a long passage is costed again each time that it grows."""
        lines = [*self._lines_above(passage.start), *self._notes_on_cuts(passage)]
        ending = self._page.text[max(passage.start, passage.stop - 2) : passage.stop]
        blank = len(ending) - len(ending.rstrip())
        marks = sum(map(len, self._cut_marks(passage)))
        return len(passage) - blank + marks + sum(len(line) + 1 for line in lines) + 2

    def _cut_marks(self, passage: range) -> tuple[str, str]:
        """The ends of marks that lie outside it, without which hidden text would read as shown."""
        is_cut = self._page.parts_hidden_text
        return "[hidden: " * is_cut(passage.start), "]" * is_cut(passage.stop)

    def _lines_above(self, start: int) -> list[str]:
        header = self._page.header_at(start)
        has_header = 0 < len(header) < self._max_chars // 5
        return [self._label(start), header] if has_header else [self._label(start)]

    def _label(self, start: int) -> str:
        page = self._page
        term = "" if page.begins_part(start) else shorten(page.term_at(start), _TERM_CHARS)
        if not self._labelled:
            return f"[… after: {term}]" if term else "[…]"
        trail = shorten(" > ".join(page.trail_at(start)[-2:]), _TRAIL_CHARS)
        places = [f"start={start}", trail and f"in: {trail}", term and f"after: {term}"]
        return f"[{', '.join(filter(None, places))}]"

    def _notes_on_cuts(self, passage: range) -> list[str]:
        notes = []
        for at in (passage.start, passage.stop - 1):
            for series in self._page.series_at(at):
                first = max(1, bisect_right(series.starts, passage.start))
                last, count = bisect_left(series.starts, passage.stop), len(series.starts)
                if first > 1 or last < count:
                    shown = f"{first}-{last}" if first < last else str(last or "none")
                    notes.append(f"[{series.unit} shown: {shown} of {count}]")
        if not notes and any(self._is_cut(span, passage) for span in self._begun):
            notes.append(f"[goes on at start={passage.stop}]" if self._labelled else "[…]")
        return list(dict.fromkeys(notes))

    def _is_cut(self, span: range, passage: range) -> bool:
        rest = self._page.text[passage.stop : min(span.stop, passage.stop + 10)]
        return span.start in passage and bool(rest.strip())
