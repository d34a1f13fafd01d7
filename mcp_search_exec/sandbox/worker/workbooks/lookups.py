"""Shortens the ranges of exact lookups, which every engine searches from the top each time.

Without this, looking each of a table's rows up in another takes quadratic time. The engines still
compare the keys: only rows that cannot be the first match are cut off.
"""

from __future__ import annotations

import re
import unicodedata
from collections import defaultdict
from collections.abc import Mapping
from functools import partial

from .formulas import Area, Call, area_of, replace_calls, tokens
from .plain_copy import Plain
from .workbook import Error, Place, Value, Workbook

_LOOKUP = re.compile(r"(LOOKUP|MATCH)\(", re.IGNORECASE)
_EXACT = ("0", "FALSE")
_FEWEST_ROWS = 100


class Lookups:
    """Only a key and a column that hold no formula can be known beforehand."""

    def __init__(
        self, book: Workbook, constants: Mapping[Place, Value], calculated: set[Place]
    ) -> None:
        self._book, self._constants, self._calculated = book, constants, calculated
        self._rows: dict[tuple[int, int], list[int]] = defaultdict(list)
        for sheet, row, column in sorted([*constants, *calculated]):
            self._rows[sheet, column].append(row)
        self._indexes: dict[tuple[int, int, int, int], dict[object, tuple[int, int]] | None] = {}

    def shortened(self, sheet: int, formula: Plain) -> Plain:
        if not _LOOKUP.search(formula.text):
            return formula
        return formula._replace(text=replace_calls(formula.text, partial(self._shorten, sheet)))

    def _shorten(self, sheet: int, call: Call) -> str | None:
        name, arguments = call.name, call.arguments
        match name, [argument.upper() for argument in arguments[2:]]:
            case ("VLOOKUP", [_, mode]) | ("MATCH", [mode]) if mode in _EXACT:
                count = 1
            case "XLOOKUP", [_] | [_, _] | [_, _, "0"]:
                count = 2
            case _:
                return None
        key, keys, *results = (self._reference(sheet, text) for text in arguments[: count + 1])
        if not (key and keys and all(results)) or key[2].size > 1:
            return None
        ranges = [keys, *filter(None, results)]
        is_column = name == "VLOOKUP" or keys[2].left == keys[2].right
        heights = {area.bottom - area.top for _, _, area in ranges}
        if not is_column or len(heights) > 1 or min(heights) < _FEWEST_ROWS:
            return None
        sought = self._constants.get((key[1], key[2].top, key[2].left))
        if _loosely(sought) is None or (index := self._index(keys[1], keys[2])) is None:
            return None
        first, last = index.get(_loosely(sought), (0, 0))
        if repr(self._constants.get((keys[1], keys[2].top + first, keys[2].left))) == repr(sought):
            last = first
        first = min(first, min(heights) - 1)  # One row alone could be taken for a row of keys.
        cut = (
            f"{prefix}{Area(top + first, left, top + max(last, first + 1), right)}"
            for prefix, _, (top, left, _, right) in ranges
        )
        inside = ",".join([arguments[0], *cut, *arguments[count + 1 :]])
        text = f"{'_xlfn.' * (name == 'XLOOKUP')}{name}({inside})"
        return f"({text}+{first})" if name == "MATCH" else text

    def _reference(self, sheet: int, text: str) -> tuple[str, int, Area] | None:
        token = next(tokens(text), None)
        if not (token and token["area"] and token[0] == text):
            return None
        number = self._book.sheet_number(token["sheet"], sheet)
        prefix = text.removesuffix(token["area"])
        return None if number is None else (prefix, number, area_of(token["area"]))

    def _index(self, sheet: int, area: Area) -> dict[object, tuple[int, int]] | None:
        """Each key's first and last row, from the top of the area."""
        which = sheet, area.left, area.top, area.bottom
        if which not in self._indexes:
            index: dict[object, tuple[int, int]] = {}
            self._indexes[which] = None
            for row in self._book.in_time(self._rows[sheet, area.left]):
                if area.top <= row <= area.bottom:
                    if (place := (sheet, row, area.left)) in self._calculated:
                        return None
                    key, at = _loosely(self._constants[place]), row - area.top
                    index[key] = index.get(key, (at, at))[0], at
            self._indexes[which] = index
        return self._indexes[which]


def _loosely(key: Value | None) -> object:
    """The same for any two keys that Excel might take to be equal. None for a pattern."""
    if isinstance(key, str):
        if re.search(r"[*?~]", key):
            return None
        return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", key).casefold()))
    return None if key is None or isinstance(key, Error) else (f"{key + 0:.12g}",)
