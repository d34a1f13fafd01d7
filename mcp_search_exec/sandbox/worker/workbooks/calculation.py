"""Calculates a workbook with several engines, and keeps the values on which two agree.

Formulon, which is right most often, calculates first. Each checker in turn then calculates the
formulas that are not yet confirmed. What depends on an unconfirmed value is withheld too.
"""

from __future__ import annotations

import math
import re
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from datetime import datetime
from importlib.util import find_spec
from typing import Any

from ..refusal import RefusalError
from .dependants import Dependants, Read, questions, reads, with_names
from .engine_input import engine_input
from .engines.requests import Ask, pack, unpack
from .formulas import LAST_COLUMN, LAST_ROW, Area
from .lookups import Lookups, Question
from .plain_copy import Plain, plain_copy
from .repair import Repaired
from .workbook import Error, Place, Value, Workbook, is_true

CHECKERS = ("betteroffice_xlsx", "ironcalc")
_DISAGREEMENT = "no two of the formula engines agree on its value"
_TOO_LARGE = "its array is too large to be stored"
_CIRCULAR = "it is part of a circular reference, or depends on one"
_LONG_NUMBER = re.compile(r"(?=[\d.]{17})\d+\.\d+")
_SUBTOTAL = re.compile("SUBTOTAL|AGGREGATE", re.IGNORECASE)
_MOST_ROUNDS = 6  # for lookups whose keys come from other lookups
_ROUNDING, _REMAINDER = 1e-9, 1e-11  # relative, and what a sum that cancels may leave

# What a formula must give, cell by cell. None is a cell that an array must not reach.
Claim = dict[Place, Value | None]
Claims = dict[Place, Claim]


@dataclass
class Results:
    values: dict[Place, Value] = field(default_factory=dict)  # of formulas and their arrays' cells
    arrays: dict[Place, Area] = field(default_factory=dict)
    doubts: dict[Place, str] = field(default_factory=dict)  # each with its reason
    dependants: set[Place] = field(default_factory=set)  # withheld only because of those
    is_checked: bool = True


def _values(found: Iterable[Any]) -> list[Value | None]:
    return [Error(*value) if isinstance(value, list) else value for value in found]


def _in_15_digits(found: re.Match[str]) -> str:
    """As Excel joins a number to text, unless the last digit could go either way."""
    lower, upper = (f"{float(found[0]) * (1 + error):.15g}" for error in (-5e-16, 5e-16))
    return lower if lower == upper else found[0]


def _agree(ours: Value | None, theirs: Value | None) -> bool:
    if isinstance(ours, float) and isinstance(theirs, float):
        return math.isclose(ours, theirs, rel_tol=_ROUNDING, abs_tol=_REMAINDER)
    if isinstance(ours, str) and isinstance(theirs, str):
        return ours in (theirs, _LONG_NUMBER.sub(_in_15_digits, theirs))
    return type(ours) is type(theirs) and ours == theirs


class Calculation:
    def __init__(self, book: Workbook, repaired: Repaired, now: datetime, ask: Ask) -> None:
        if book.calculation.get("fullPrecision") in ("0", "false"):
            raise RefusalError("it is set to round every value as it is displayed")
        self._book, self._names, self._ask = book, repaired.names, ask
        self._constants, self._formulas = engine_input(book, repaired, now)
        self._named = {*book.tables, *(name for _, name in book.names)}
        self._doubts = dict(repaired.flaws)
        self._claims: Claims = {}
        self._confirmed: dict[Place, Value] = {}
        self._texts: dict[Place, list[str | None]] = {}  # in which its references are found

    def run(self) -> Results:
        self._calculate()
        checkers = [name for name in CHECKERS if find_spec(name)]
        unconfirmed = self._check(checkers, self._claims.keys() - self._doubts.keys())
        if unconfirmed and is_true(self._book.calculation.get("iterate")):
            unconfirmed = self._check_fixed_point(checkers, unconfirmed)
        results = self._withhold(unconfirmed if checkers else {})
        results.is_checked = bool(checkers)
        results.arrays = {place: it.array for place, it in self._formulas.items() if it.array}
        withheld = results.doubts.keys() | results.dependants
        results.values = self._claimed(sorted(self._claims.keys() - withheld))
        return results

    def _request(self, cells: Mapping[Place, Value | Plain], /, **request: object) -> Any:
        copy = plain_copy(self._book, {**self._constants, **cells}, self._names)
        return unpack(self._ask(pack(request, copy), self._book.deadline))[0]

    def _calculate(self) -> None:
        book, whole = self._book, self._formulas
        for place, formula in book.in_time(whole.items()):
            self._texts[place] = [*with_names(book, self._names, place, formula.text).values()]
        asked = [
            (place, question)
            for place, texts in book.in_time(self._texts.items())
            for text in texts
            for question in questions(text or "")
        ]
        lookups = Lookups(book, self._names, self._constants, whole)
        for _ in range(_MOST_ROUNDS):
            self._formulas = whole | lookups.shortened()
            answers = self._claim([*asked, *lookups.questions])
            if lookups.holds(self._claimed(self._claims), answers):
                break
        else:
            self._formulas = whole
            answers = self._claim(asked)
        for place, question in asked:
            self._follow(place, answers[place, question])
        for place, claim in self._claims.items():
            if claim[place] is None:
                reason = _TOO_LARGE if self._formulas[place].spills else _DISAGREEMENT
                self._doubts.setdefault(place, reason)

    def _claim(self, asked: list[Question]) -> dict[Question, Value | None]:
        """Have Formulon calculate everything, and answer the questions."""
        formulas = self._formulas
        filled = {
            place: [(place[0], *cell) for cell in formula.array.cells()]
            if formula.array
            else [place]
            for place, formula in formulas.items()
        }
        cells = [cell for group in filled.values() for cell in group]
        spills = [place for place, formula in formulas.items() if formula.spills]
        found = self._request(
            formulas, engine="formulon", cells=cells, spills=spills, questions=asked
        )
        values = dict(zip(cells, _values(found["values"]), strict=True))
        self._claims = {place: {at: values[at] for at in group} for place, group in filled.items()}
        for place, rows in zip(spills, found["spills"], strict=True):
            if rows is None:
                self._claims[place] = {place: None}
            else:
                self._take_spill(place, list(map(_values, rows)) or [[values[place]]])
        return dict(zip(asked, _values(found["answers"]), strict=True))

    def _claimed(self, places: Iterable[Place]) -> dict[Place, Value]:
        """The values of these formulas, and of their arrays' cells."""
        claims = (self._claims[place].items() for place in places)
        return {at: value for claim in claims for at, value in claim if value is not None}

    def _take_spill(self, place: Place, rows: list[list[Value | None]]) -> None:
        sheet, top, left = place
        area = Area(top, left, top + len(rows) - 1, left + len(rows[0]) - 1)
        self._formulas[place] = self._formulas[place]._replace(array=area)
        claim: Claim = {
            (sheet, row, column): 0.0 if (it := rows[row - top][column - left]) is None else it
            for row, column in area.cells()
        }
        for row, column in (area.bottom + 1, left), (top, area.right + 1):
            is_free = (beside := (sheet, row, column)) not in self._book.values
            if (
                is_free
                and beside not in self._formulas
                and row <= LAST_ROW
                and column <= LAST_COLUMN
            ):
                claim[beside] = None
        self._claims[place] = claim

    def _follow(self, place: Place, answer: object) -> None:
        """Note where an OFFSET or an INDIRECT leads."""
        if not isinstance(answer, str):
            self._texts[place].append(None)
        elif "[" in answer or answer.rpartition("!")[2].upper() in self._named:
            self._doubts[place] = "INDIRECT cannot reach a name, a table or another workbook here"
        else:
            self._texts[place].append(answer)

    def _check(self, checkers: Sequence[str], places: Iterable[Place]) -> dict[Place, str]:
        """Those that no checker confirms, each with the reason."""
        spilled = self._claimed(self._claims)
        claims = {
            place: {
                at: it
                for at, it in self._claims[place].items()
                if it is not None or at not in spilled
            }
            for place in places
        }
        return self._confirm(checkers, self._formulas, claims)

    def _check_fixed_point(
        self, checkers: Sequence[str], open_: Iterable[Place]
    ) -> dict[Place, str]:
        """Only Formulon iterates. A checker gets its results as constants, and does one more step.

        For that, each formula moves to a free column.
        """
        width = max(column for _, _, column in self._book.cells)
        cells: dict[Place, Value | Plain] = dict(self._formulas)
        claims = {}
        for place in open_:
            formula, twin = self._formulas[place], (*place[:2], place[2] + width)
            value = self._claims[place][place]
            claims[place] = {place: value}
            if not formula.array and value is not None and twin[2] <= LAST_COLUMN:
                cells[place], cells[twin], claims[place] = value, formula, {twin: value}
        return self._confirm(checkers, cells, claims)

    def _confirm(
        self, checkers: Sequence[str], cells: Mapping[Place, Value | Plain], claims: Claims
    ) -> dict[Place, str]:
        reasons = dict.fromkeys(claims, _DISAGREEMENT)
        # The first gets a second turn, from values that may differ from its own in the last digit.
        for checker in *checkers, *checkers[:1]:
            if not (asked := [cell for place in reasons for cell in claims[place]]):
                break
            try:
                found = self._request({**cells, **self._confirmed}, engine=checker, cells=asked)
            except RefusalError as failure:
                reasons = dict.fromkeys(reasons, f"no second engine confirmed it, as {failure}")
                continue
            values = dict(zip(asked, _values(found), strict=True))
            for place in list(reasons):
                if all(_agree(it, values[cell]) for cell, it in claims[place].items()):
                    del reasons[place]
                    self._settle(place)
                elif values.get(place) == Error("#CIRC!"):
                    reasons[place] = _CIRCULAR
        return reasons

    def _settle(self, place: Place) -> None:
        """Later checkers get the value for the formula, unless a subtotal can tell them apart."""
        formula, value = self._formulas[place], self._claims[place][place]
        if not (formula.array or value is None or _SUBTOTAL.search(formula.text)):
            self._confirmed[place] = value

    def _withhold(self, unconfirmed: dict[Place, str]) -> Results:
        """Tell the causes from what merely depends on them."""
        if not (doubts := unconfirmed | self._doubts):
            return Results()
        read: dict[Place, list[Read]] = {
            place: reads(self._book, place[0], texts)
            for place, texts in self._book.in_time(self._texts.items())
        }
        dependants = Dependants(self._book, self._formulas, read)
        reached = dependants.of(doubts)
        causes = self._doubts.keys() | (doubts.keys() - reached)
        causes |= doubts.keys() - dependants.of(causes)  # those that depend on each other
        return Results(
            doubts={place: doubts[place] for place in sorted(causes)}, dependants=reached - causes
        )
