"""The parts of a Markdown text: headings, defined terms, code, tables, lists and sections."""

from __future__ import annotations

import re
from bisect import bisect_left, bisect_right
from collections.abc import Iterator, Sequence
from itertools import pairwise
from operator import attrgetter
from typing import NamedTuple, TypeVar

from ....ranking import LINK, sentences
from ....text import cut, shorten
from ...outline import Heading

_MIN_SECTION_CHARS = 150
_SENTENCE_CHARS = 500
_MAX_TITLE_CHARS = 200
_CSV_SAMPLE_CHARS = 1_500

_LANDMARK = re.compile(r"^(?:[ >]*(`{3,}|~{3,})([^`\n]*)|(#{1,6}) +(\S.*))$", re.MULTILINE)
# A line that begins as code or in bold, and is no sentence.
_TERM = re.compile(r"^[ >]*\[?(?:`(?!``)|\*\*).{1,600}$", re.MULTILINE)
_ENDS_CLAUSE = re.compile(r"(?<!\.\.)[.:,!?。：][*)]*\s*$")
_SIGN_OF_CODE = re.compile(r"[`_=;]|\w\**\(")
_TABLE = re.compile(r"^[ >]*\| .*\n[ >]*\| ?:?---.*(?:\n[ >]*\| .*)*+", re.MULTILINE)
_LIST = re.compile(r"^(?:[-*+]|\d{1,9}\.) .*(?:\n++(?:(?:[-*+]|\d{1,9}\.) |  ).*)++", re.MULTILINE)
_ITEM = re.compile(r"^(?:[-*+]|\d{1,9}\.) ", re.MULTILINE)
_HIDDEN = re.compile(
    r"\[hidden:\n(?:(?!\[hidden:\n).*\n)+?[ >]*\]|\[hidden: (?:[^\[\]]++|\[[^\[\]]*+\])*+\]"
)
_QUOTED = re.compile('"[^"]*"')
_START = attrgetter("start")


class Series(NamedTuple):
    """A table or a list, part of which would pass for all of it."""

    start: int
    stop: int
    unit: str  # "rows" or "items"
    starts: list[int]  # of each of those


Placed = TypeVar("Placed", range, Heading, Series)


class Structure:
    def __init__(self, text: str) -> None:
        self.text = text
        self.headings, self.code = read_landmarks(text)
        self.terms = list(self._find_terms())
        self.tables = list(self._find_series(_TABLE, "rows"))
        self.lists = list(self._find_series(_LIST, "items"))
        self._hidden = [range(*found.span()) for found in _HIDDEN.finditer(text)]
        self.trails: list[tuple[str, ...]] = []  # for each heading, those above it and itself
        above: dict[int, str] = {}
        for heading in self.headings:
            above = {level: title for level, title in above.items() if level < heading.level}
            above[heading.level] = heading.title
            self.trails.append((*above.values(),))
        # Of several terms in a row, as for a function's forms, only the first begins a part.
        stacked = {b.start for a, b in pairwise(self.terms) if not text[a.stop : b.start].strip()}
        firsts = {0, *map(_START, self.headings), *map(_START, self.terms)} - stacked
        self._bounds = sorted({*firsts, len(text)})

    def sections(self, size: int) -> Iterator[range]:
        """Split at headings and terms, and long stretches again at breaks outside code."""
        for start, stop in pairwise(self._bounds):
            while start < stop:
                end = stop if stop - start <= size else cut(self.text, start, size)
                code = self.code_at(end)
                if code and start + _MIN_SECTION_CHARS < code.start < end < stop:
                    end = code.start
                yield range(start, end)
                start = end

    def sentences(self, section: range) -> Iterator[range]:
        """Sentences, lines and whole blocks of code. A heading or term stays with what follows."""
        first = max(0, bisect_left(self.code, section.start, key=_START) - 1)
        unbroken = self.code[first : bisect_left(self.code, section.stop, key=_START)]
        if self.begins_part(section.start):
            line_end = self.text.find("\n", section.start, section.stop)
            unbroken.append(range(section.start, line_end + 3))
        return sentences(self.text, section, _SENTENCE_CHARS, unbroken)

    def begins_part(self, at: int) -> bool:
        """Whether a heading or a term starts here."""
        found = (_last_from(self.headings, at), _last_from(self.terms, at))
        return any(each is not None and each.start == at for each in found)

    def part_at(self, at: int) -> range:
        """From the heading or term before this place to the next."""
        after = min(bisect_right(self._bounds, at), len(self._bounds) - 1)
        return range(self._bounds[after - 1], self._bounds[after])

    def trail_at(self, at: int) -> tuple[str, ...]:
        index = bisect_right(self.headings, at, key=_START)
        return self.trails[index - 1] if index else ()

    def term_at(self, at: int) -> str:
        """The term that this place comes after, with no heading between."""
        start = self.part_at(at).start
        term = _last_from(self.terms, start)
        return plain(self.text[start : term.stop]) if term and term.start == start else ""

    def code_at(self, at: int) -> range | None:
        code = _last_from(self.code, at)
        return code if code and at in code else None

    def parts_hidden_text(self, at: int) -> bool:
        """Whether a cut here falls within a mark of hidden text."""
        mark = _last_from(self._hidden, at - 1)
        return mark is not None and at < mark.stop

    def series_at(self, at: int) -> list[Series]:
        """The table and the list that this place is in, in that order."""
        found = (_last_from(self.tables, at), _last_from(self.lists, at))
        return [series for series in found if series and at < series.stop]

    def header_at(self, at: int) -> str:
        """Rows from the middle of a Markdown table or a CSV file mean little without its header."""
        text = self.text
        if (table := _last_from(self.tables, at)) and table.start < at < table.stop:
            return self.line_at(table.start)
        if not at or text[at - 1] != "\n":
            return ""
        header, *others = text[: min(at, _CSV_SAMPLE_CHARS)].split("\n", 3)[:3]
        rows = [_QUOTED.sub("", line) for line in (header, *others, self.line_at(at))]
        counts = ({line.count(mark) for line in rows} for mark in ",;\t")
        is_csv = len(rows) == 4 and any(len(count) == 1 and min(count) for count in counts)
        return header if is_csv and not header.startswith(("{", "[")) else ""

    def line_at(self, start: int) -> str:
        return self.text[start : start + _CSV_SAMPLE_CHARS].partition("\n")[0]

    def _find_terms(self) -> Iterator[range]:
        text, last_end = self.text, -1
        for line in _TERM.finditer(text):
            start, end = line.span()
            is_first = start == last_end + 1 or text[max(0, start - 3) : start].endswith(
                ("\n\n", "\n>\n")
            )
            # Bold words alone, such as "Note", are a term only if their meaning is right below.
            is_name = _SIGN_OF_CODE.search(line[0]) or text[end + 1 : end + 2].strip()
            if is_first and is_name and not (_ENDS_CLAUSE.search(line[0]) or self.code_at(start)):
                last_end = end
                yield range(start, end)

    def _find_series(self, pattern: re.Pattern[str], unit: str) -> Iterator[Series]:
        for found in pattern.finditer(self.text):
            start, stop = found.span()
            if unit == "rows":
                starts = [start + end.end() for end in re.finditer("\n", found[0])][1:]
            else:
                starts = [start + item.start() for item in _ITEM.finditer(found[0])]
            if len(starts) > 1 and not self.code_at(start):
                yield Series(start, stop, unit, starts)


def read_landmarks(text: str) -> tuple[list[Heading], list[range]]:
    """The headings, and the blocks of code, in which a line that begins with # is no heading."""
    headings: list[Heading] = []
    code: list[range] = []
    fence = ""
    for mark in _LANDMARK.finditer(text):
        if mark[1] and not fence:
            fence = mark[1]
            code.append(range(mark.start(), len(text)))
        elif mark[1] and mark[1].startswith(fence) and not mark[2].strip():
            fence = ""
            code[-1] = range(code[-1].start, mark.end() + 1)
        elif mark[3] and not fence:
            title = shorten(plain(mark[4][:2_000]), _MAX_TITLE_CHARS)
            headings.append(Heading(mark.start(), len(mark[3]), title))
    return headings, code


def plain(markdown: str) -> str:
    """One line's words, without links and marks."""
    return " ".join(re.sub(r"[`*]", "", LINK.sub(r"\1", markdown)).lstrip("> ").split())


def _last_from(items: Sequence[Placed], at: int) -> Placed | None:
    """The last one that starts at or before this place."""
    index = bisect_right(items, at, key=_START)
    return items[index - 1] if index else None
