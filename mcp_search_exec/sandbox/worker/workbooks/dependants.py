"""Finds the formulas that read given cells, directly or through other formulas."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Iterator, Mapping
from itertools import product

from .formulas import LAST_COLUMN, LAST_ROW, Area, area_of, calls, moved, tokens, unquoted
from .plain_copy import Names, Plain
from .workbook import Place, Workbook

Read = tuple[int, Area]  # a sheet's number, and cells on it
_WHOLE_SHEET = Area(1, 1, LAST_ROW, LAST_COLUMN)


def with_names(book: Workbook, names: Names, place: Place, formula: str) -> dict[object, str]:
    """The formula, and what each name in it stands for at that place, at any depth."""
    texts: dict[object, str] = {None: formula}
    pending = [formula] if names else []
    while pending:
        for token in tokens(pending.pop()):
            if word := token["word"]:
                sheet = book.sheet_number(token["sheet"], place[0])
                key = (sheet or 0, word.upper())
                key = key if key in names else (-1, word.upper())
                if key in names and key not in texts:
                    texts[key] = moved(names[key], place[1] - 1, place[2] - 1)
                    pending.append(texts[key])
    return texts


def questions(formula: str) -> list[str]:
    """Formulas whose values say, as text, which cells OFFSET and INDIRECT lead to."""
    found = []
    for call in (
        calls(formula) if "OFFSET(" in (text := formula.upper()) or "INDIRECT(" in text else ()
    ):
        cells = formula[call.start : call.end]
        if call.name == "INDIRECT" and len(call.arguments) == 1:
            found.append(f'""&{call.arguments[0]}')
        elif call.name in ("INDIRECT", "OFFSET"):
            corner = f"ADDRESS(MAX(ROW({cells})),MAX(COLUMN({cells})))"
            found.append(f'CELL("address",{cells})&":"&{corner}')
    return found


def references(book: Workbook, sheet: int, formula: str) -> Iterator[Read]:
    for token in tokens(formula):
        if token["area"]:
            # A range across sheets names the first and the last.
            ends = unquoted(token["sheet"] or "").rpartition("]")[2].split(":")
            first, last = book.sheet_number(ends[0], sheet), book.sheet_number(ends[-1], sheet)
            if first is not None and last is not None:
                area = area_of(token["area"])
                yield from ((at, area) for at in range(min(first, last), max(first, last) + 1))


def reads(book: Workbook, sheet: int, texts: Iterable[str | None]) -> list[Read]:
    """All that a formula may read. None among `texts` stands for cells that are not known."""
    found: list[Read] = []
    joins_ranges = False
    for text in texts:
        if text is None:
            return [(number, _WHOLE_SHEET) for number in range(len(book.sheets))]
        found += references(book, sheet, text)
        joins_ranges |= ":" in text and any(token["sign"] == ":" for token in tokens(text))
        for name, _, _, arguments in calls(text) if "IF(" in text.upper() else ():
            if name in ("SUMIF", "AVERAGEIF") and len(arguments) == 3:
                found += _stretched(book, sheet, arguments[0], arguments[2])
    if joins_ranges:  # as in A1:INDEX(B:B,9), which covers the cells between
        for number in {number for number, _ in found}:
            tops, lefts, bottoms, rights = zip(
                *(it for at, it in found if at == number), strict=True
            )
            found.append((number, Area(min(tops), min(lefts), max(bottoms), max(rights))))
    return found


def _stretched(book: Workbook, sheet: int, tested: str, summed: str) -> Iterator[Read]:
    """Excel gives the range that SUMIF adds the size of the one that it tests."""
    sizes = [area for _, area in references(book, sheet, tested)] or [_WHOLE_SHEET]
    for (number, (top, left, _, _)), size in product(references(book, sheet, summed), sizes):
        yield number, Area(top, left, top + size.bottom - size.top, left + size.right - size.left)


def _blocks(first: int, last: int) -> Iterator[tuple[int, int]]:
    """Cut a span into a few aligned blocks. Block (n, k) holds every x with x >> n == k."""
    while first <= last:
        level = min(first & -first, last - first + 1).bit_length() - 1
        yield level, first >> level
        first += 1 << level


class Dependants:
    """Each range is filed under its blocks, so a cell's readers are found without a search."""

    def __init__(
        self, book: Workbook, formulas: Mapping[Place, Plain], read: Mapping[Place, list[Read]]
    ) -> None:
        self._book, self._formulas = book, formulas
        self._readers: dict[Read, list[Place]] = defaultdict(list)
        for place, ranges in read.items():
            for cells in ranges:
                self._readers[cells].append(place)
        self._ranges: dict[tuple[int, ...], list[Read]] = defaultdict(list)
        for sheet, area in book.in_time(self._readers):
            spans = _blocks(area.top, area.bottom), _blocks(area.left, area.right)
            for rows, columns in product(*spans):
                self._ranges[sheet, *rows, *columns].append((sheet, area))
        self._levels = {(block[1], block[3]) for block in self._ranges}

    def of(self, places: Iterable[Place]) -> set[Place]:
        """One of `places` is among them only if it depends on one of `places`."""
        found: set[Place] = set()
        ranges, readers, pending = dict(self._ranges), dict(self._readers), list(places)
        for sheet, top, left in self._book.in_time(pending):  # which grows
            array = self._formulas[sheet, top, left].array
            for row, column in array.cells() if array else [(top, left)]:
                for down, across in self._levels:
                    for cells in ranges.pop(
                        (sheet, down, row >> down, across, column >> across), ()
                    ):
                        new = set(readers.pop(cells, ())) - found
                        found |= new
                        pending += new
        return found
