"""Cuts the ranges of lookups, and of SUMIF and its kin, down to the rows that can match.

Every engine goes through the whole range each time, so one in each row of a table takes quadratic
time. The engines still compare the keys. Where formulas give the keys, the cut goes by their last
values, and holds only once a calculation with it has given the same ones again.
"""

from __future__ import annotations

import re
import unicodedata
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Mapping
from functools import cached_property, partial
from itertools import count

from .empty_keys import SEARCHES_WITH_ZERO, without_empty_keys
from .formulas import Area, Call, area_of, replace_calls, tokens
from .plain_copy import Names, Plain
from .workbook import Error, Place, Value, Workbook

_SEARCH = re.compile(r"(LOOKUP|MATCH|(SUM|COUNT|AVERAGE)IFS?)\(", re.IGNORECASE)
_NUMBER = re.compile(r" *[-+]?(\d+\.?\d*|\.\d+)(E[-+]?\d+)? *", re.IGNORECASE)
# Text such as `5%`, `$1,000` or `Jan 2026`, which SUMIF takes for the number that it shows
_FORMATTED = re.compile(
    r"(?=.*\d)([\W\d]|[ap]m|(jan|feb|mar|apr|may|ju[nl]|aug|sep|oct|nov|dec)[a-z]*+)*+", re.I
)
_TAKES_ARRAYS = re.compile(r"SUMPRODUCT|AGGREGATE|MMULT", re.IGNORECASE)
_FEWEST_ROWS = _FEWEST_SEARCHES = 100
_NOT_YET_KNOWN = Error("")

Span = tuple[int, int]  # the first and the last row, from the top of a range
Question = tuple[Place, str]  # a formula to calculate as if it were in that cell


class Keys:
    """The column in which a key is sought. Its methods give None where any row might match."""

    def __init__(self, by_row: dict[int, Value]) -> None:
        self._by_row = by_row
        self._spans: dict[object, Span] = {}
        for row, key in by_row.items():
            loose = _loosely(key)
            self._spans[loose] = self._spans.get(loose, (row, row))[0], row
        self._kinds = {type(key) for key in list(by_row.values())[1:]}  # without a heading
        self.are_known = _NOT_YET_KNOWN not in self._spans

    def first_equal(self, key: Value) -> Span | None:
        if key == 0:  # which may stand for an empty cell, and XLOOKUP finds those
            rows = self._first_empty, *self._spans.get(_loosely(key), ())
            return min(rows), max(rows)
        first, last = self._spans.get(_loosely(key), (0, 0))
        return first, first if repr(self._by_row.get(first)) == repr(key) else last

    def all_equal(self, key: Value) -> Span | None:
        """A criterion may be a comparison, and a number matches any text that shows it."""
        is_text = isinstance(loose := _loosely(key), str)
        if key == 0 or (
            is_text and (str(key).lstrip()[:1] in "<>=#" or _FORMATTED.fullmatch(str(key)))
        ):
            return None
        if self._kinds - {Error} != {type(key)} or (not is_text and self._has_formatted_text):
            return None
        return self._spans.get(loose, (0, 0))

    def nearest(self, key: Value) -> Span | None:
        rows, numbers = self._ascending
        if not (rows and key and isinstance(key, float)):
            return None
        below, above = (bisect_right(numbers, key + abs(key) * it) for it in (-1e-12, 1e-12))
        return rows[max(below - 1, 0)], rows[max(above - 1, 0)]

    @cached_property
    def _first_empty(self) -> int:
        return next(row for row in count() if row not in self._by_row)

    @cached_property
    def _has_formatted_text(self) -> bool:
        texts = (key for key in self._by_row.values() if isinstance(key, str))
        return any(_FORMATTED.fullmatch(text) and not _NUMBER.fullmatch(text) for text in texts)

    @cached_property
    def _ascending(self) -> tuple[list[int], list[float]]:
        """Empty unless the keys are sorted numbers without a gap: only then do all agree."""
        numbers = {row: key for row, key in self._by_row.items() if isinstance(key, float)}
        rows, keys = list(numbers), list(numbers.values())
        is_sorted = self._kinds == {float} and keys == sorted(keys)
        return (rows, keys) if is_sorted and rows[-1] - rows[0] < len(rows) else ([], [])


class Lookups:
    def __init__(
        self,
        book: Workbook,
        names: Names,
        constants: Mapping[Place, Value],
        formulas: Mapping[Place, Plain],
    ) -> None:
        self._book, self._names, self._formulas = book, names, formulas
        self._constants = constants
        self._results: Mapping[Place, Value] = dict.fromkeys(formulas, _NOT_YET_KNOWN)
        self._answers: Mapping[Question, Value | None] = {}
        self._searches = [place for place, it in formulas.items() if _SEARCH.search(it.text)]
        self._columns: dict[tuple[int, int], list[int]] = defaultdict(list)
        self._keys: dict[tuple[int, int, int, int], Keys] = {}
        self._columns_read: set[tuple[int, int]] = set()
        self.questions: list[Question] = []  # the keys that are expressions

    def shortened(self) -> dict[Place, Plain]:
        """The formulas that search. Give `holds` what they come to."""
        self._columns.clear()
        self._keys, self._columns_read, self.questions = {}, set(), []
        if is_worthwhile := len(self._searches) >= _FEWEST_SEARCHES:
            for sheet, row, column in sorted([*self._constants, *self._results]):
                self._columns[sheet, column].append(row)

        def change(place: Place, call: Call) -> str | None:
            return (is_worthwhile and self._shorten(place, call)) or self._guard_zero(place, call)

        return {
            place: (formula := self._formulas[place])._replace(
                text=replace_calls(formula.text, partial(change, place))
            )
            for place in self._book.in_time(self._searches)
        }

    def holds(
        self, results: Mapping[Place, Value], answers: Mapping[Question, Value | None]
    ) -> bool:
        """Whether the keys are those that the ranges were cut for. The next cut goes by these."""
        is_same = all(
            repr(results.get(place)) == repr(self._results.get(place))
            for place in {*results, *self._results}
            if place[::2] in self._columns_read
        ) and all(repr(answers[it]) == repr(self._answers.get(it, ())) for it in self.questions)
        self._results, self._answers = results, answers
        return is_same

    def _shorten(self, place: Place, call: Call) -> str | None:
        name, arguments = call.name, list(call.arguments)
        # Which arguments are the key and the ranges, of which the first is searched
        match name, [argument.upper() for argument in arguments[2:]]:
            case ("VLOOKUP", [_, "0" | "FALSE"]) | ("MATCH", ["0" | "FALSE"]):
                find, key_at, ranges_at = Keys.first_equal, 0, [1]
            case ("VLOOKUP", [_] | [_, "1" | "TRUE"]) | ("MATCH", [] | ["1"]):
                find, key_at, ranges_at = Keys.nearest, 0, [1]
            case "XLOOKUP", [_] | [_, _] | [_, _, "0"]:
                find, key_at, ranges_at = Keys.first_equal, 0, [1, 2]
            case "SUMIF" | "AVERAGEIF" | "COUNTIF" | "COUNTIFS", _:
                find, key_at, ranges_at = Keys.all_equal, 1, [*range(0, len(arguments), 2)]
            case "SUMIFS" | "AVERAGEIFS", _:
                find, key_at, ranges_at = Keys.all_equal, 2, [*range(1, len(arguments), 2), 0]
            case _:
                return None
        if len(arguments) <= max(key_at, *ranges_at):
            return None
        ranges = [it for at in ranges_at if (it := self._reference(place[0], arguments[at]))]
        heights = {area.bottom - area.top for _, _, area in ranges}
        if len(ranges) < len(ranges_at) or len(heights) > 1 or min(heights) < _FEWEST_ROWS:
            return None
        _, sheet, searched = ranges[0]
        if name != "VLOOKUP" and searched.left < searched.right:
            return None
        if any(number == place[0] and area.holds(*place[1:]) for _, number, area in ranges):
            return None  # The cut would hide a circular reference.
        key = self._key(place, arguments[key_at])
        if key is None or (isinstance(key, str) and re.search(r"[*?~]", key)):
            return None
        keys = self._keys_in(sheet, searched)
        # Until the keys are known any rows will do, and few are quick.
        span = (0, 0) if key == _NOT_YET_KNOWN or not keys.are_known else find(keys, key)
        if not span:
            return None
        first = min(span[0], min(heights) - 1)  # One row alone could be taken for a row of keys.
        last = min(max(span[1], first + 1), *heights)
        for at, (prefix, _, (top, left, _, right)) in zip(ranges_at, ranges, strict=True):
            arguments[at] = f"{prefix}{Area(top + first, left, top + last, right)}"
        text = f"{'_xlfn.' * (name == 'XLOOKUP')}{name}({','.join(arguments)})"
        if key == 0:
            text = self._guard_zero(place, call._replace(arguments=arguments)) or text
        return f"({text}+{first})" if name == "MATCH" else text

    def _guard_zero(self, place: Place, call: Call) -> str | None:
        if call.name not in SEARCHES_WITH_ZERO or self._searches_a_full_list(place[0], call):
            return None
        if cell := self._reference(place[0], key := call.arguments[0]):
            _, sheet, area = cell
            value = self._constants.get((sheet, area.top, area.left))
            return without_empty_keys(call, value) if area.size == 1 else None
        formula = self._formulas[place]
        if (formula.array or _TAKES_ARRAYS.search(formula.text)) and _may_be_many(key):
            return None
        return without_empty_keys(call, float(key) if _NUMBER.fullmatch(key) else None)

    def _searches_a_full_list(self, own_sheet: int, call: Call) -> bool:
        """Whether its keys are few, and none is an empty cell."""
        if not (reference := self._reference(own_sheet, "".join(call.arguments[1:2]))):
            return False
        _, sheet, keys = reference
        keys = keys._replace(right=keys.left) if call.name == "VLOOKUP" else keys
        places = ((sheet, *cell) for cell in keys.cells())
        return keys.size <= _FEWEST_ROWS and all(place in self._constants for place in places)

    def _reference(self, sheet: int, text: str) -> tuple[str, int, Area] | None:
        """What stands before the cells' address, their sheet, and the cells."""
        name = text.upper()
        if meaning := self._names.get((sheet, name)) or self._names.get((-1, name)):
            text = meaning if re.search(r"!(\$[A-Z]+(\$\d+)?:?)+$", meaning) else text
        token = next(tokens(text), None)
        if not (token and token["area"] and token[0] == text):
            return None
        number = self._book.sheet_number(token["sheet"], sheet)
        prefix = text.removesuffix(token["area"])
        return None if number is None else (prefix, number, area_of(token["area"]))

    def _key(self, place: Place, text: str) -> Value | None:
        if reference := self._reference(place[0], text):
            _, sheet, area = reference
            value = self._value((sheet, area.top, area.left))
            return None if area.size > 1 else 0.0 if value is None else value
        # Alone, a search would be slow, and a variable of LET would be unknown.
        if not text or ":" in text or _SEARCH.search(text) or "_xlpm." in text:
            return None
        # In an array, RAND is drawn anew each time, and ROW() may be another key in each cell.
        formula = self._formulas[place]
        if formula.array and (not formula.spills or "RAND" in text.upper()):
            return None
        self.questions.append((place, text))
        return self._answers.get((place, text), _NOT_YET_KNOWN)

    def _keys_in(self, sheet: int, area: Area) -> Keys:
        top, column, bottom, _ = area
        if (which := (sheet, column, top, bottom)) not in self._keys:
            self._columns_read.add((sheet, column))
            rows = (row for row in self._columns[sheet, column] if top <= row <= bottom)
            keys = ((row - top, self._value((sheet, row, column))) for row in rows)
            self._keys[which] = Keys({at: key for at, key in keys if key is not None})
        return self._keys[which]

    def _value(self, place: Place) -> Value | None:
        self._columns_read.add(place[::2])
        return self._constants.get(place, self._results.get(place))


def _may_be_many(key: str) -> bool:
    words = (token["word"] for token in tokens(key) if token["word"] and not token["call"])
    return bool(re.search(r"[:{]|ANCHORARRAY", key)) or not all(map(_NUMBER.fullmatch, words))


def _loosely(key: Value) -> object:
    """The same for any two keys that Excel might take to be equal."""
    if isinstance(key, str) and not _NUMBER.fullmatch(key):
        return "".join(filter(str.isalnum, unicodedata.normalize("NFKD", key).casefold()))
    return key if isinstance(key, Error) else (f"{float(key) + 0:.12g}",)
