"""Finds how a file must spell each formula for Excel to read it as it was typed.

A file needs `_xlfn.` before newer functions, and a mark on each formula that works on whole
ranges. Formulon knows where, so the formulas are typed into it and read back from what it saves.
"""

from __future__ import annotations

import io
import re
from collections.abc import Iterable
from functools import lru_cache
from typing import NamedTuple
from zipfile import ZipFile

from .engines.requests import Ask, pack, unpack
from .flaws import INVALID, flaw_of_call, flaw_of_reference
from .formulas import LAST_COLUMN, Call, calls, replace, replace_calls, tokens
from .plain_copy import Names, Plain, plain_copy
from .workbook import Workbook

_DIGITS = re.compile(r"([0-9]+)")
# Inside SUMPRODUCT, these still take one value from a range unless the formula is marked.
_NEEDS_MARK = re.compile(r"\b(IF|IFERROR|IFNA|TRANSPOSE)\(", re.IGNORECASE)
_MANY_CELLS = re.compile(r"[^(\"]*[:{]|\w*(FILTER|SEQUENCE|SORT|SPLIT|STACK|TRANSPOSE|UNIQUE)")


class Spelling(NamedTuple):
    text: str
    flaw: str | None  # why it cannot be calculated
    is_array: bool = False  # whether it was typed to work on whole ranges
    needs_no_mark: bool = False  # for that in Excel, though it does in Formulon


@lru_cache(maxsize=4096)
def _row_places(between_numbers: tuple[str, ...]) -> list[int]:
    """Which pieces of such a formula are rows, once it is split at its numbers."""
    text = "1".join(between_numbers)
    areas = [range(*token.span("area")) for token in tokens(text) if token["area"]]
    numbers = enumerate(_DIGITS.finditer(text))
    return [2 * at + 1 for at, number in numbers if any(number.start() in area for area in areas)]


def _shape(formula: str) -> tuple[str, list[str]]:
    """The formula with 1, 2, 3 for its rows, as its copies down a column have it; and its rows."""
    pieces = _DIGITS.split(formula)
    places = _row_places(tuple(pieces[::2]))
    rows = sorted({pieces[at] for at in places}, key=int)
    for at in places:
        pieces[at] = str(rows.index(pieces[at]) + 1)
    return "".join(pieces), rows


def _with_rows(shape: str, rows: list[str]) -> str:
    pieces = _DIGITS.split(shape)
    for at in _row_places(tuple(pieces[::2])):
        pieces[at] = rows[int(pieces[at]) - 1]
    return "".join(pieces)


def spell(
    book: Workbook, names: Names, formulas: Iterable[tuple[int, str]], ask: Ask
) -> dict[tuple[int, str], Spelling]:
    """Each of `formulas` is a sheet's number and a text."""
    shapes = {formula: _shape(formula[1]) for formula in book.in_time(set(formulas))}
    distinct = {(sheet, shape) for (sheet, _), (shape, _) in shapes.items()}
    typed = {(sheet, row, LAST_COLUMN): shape for row, (sheet, shape) in enumerate(distinct, 1)}
    copy = plain_copy(book, {place: Plain(shape) for place, shape in typed.items()}, names)
    request = {"engine": "formulon", "formulas": list(typed.items())}
    answer, data = unpack(ask(pack(request, copy), book.deadline))
    with ZipFile(io.BytesIO(data)) as archive:
        saved = Workbook({name: archive.read(name) for name in archive.namelist()}, book.deadline)
    defined = {name for _, name in book.names}
    by_shape = {}
    for (place, shape), shown in book.in_time(zip(typed.items(), answer["shown"], strict=True)):
        if shown is None or place not in saved.formulas:
            by_shape[place[0], shape] = Spelling(shape, flaw_of_reference(shape) or INVALID)
            continue
        spelled = saved.formulas[place]
        flaw = flaw_of_reference(shape) or flaw_of_call(spelled.text, answer["functions"], defined)
        is_array = spelled.spills and not flaw and _takes_ranges_whole(shape, shown)
        # Where only its layout changed, such as the quotes round a sheet's name, it stays as typed.
        is_new = spelled.text.lower().count("_xl") > shape.lower().count("_xl")
        text = spelled.text if is_new or shape.count("@") > spelled.text.count("@") else shape
        if text != shape:
            text = replace(text, lambda token: token["call"] and _in_upper_case(token[0]))
        by_shape[place[0], shape] = Spelling(
            text, flaw, is_array, is_array and _needs_no_mark(shown)
        )
    spellings = {}
    for (sheet, formula), (shape, rows) in book.in_time(shapes.items()):
        text, flaw, is_array, needs_no_mark = by_shape[sheet, shape]
        text = formula if text == shape else _with_rows(text, rows)
        spellings[sheet, formula] = Spelling(text, flaw, is_array, needs_no_mark)
    return spellings


def _takes_ranges_whole(typed: str, shown: str) -> bool:
    """Whether an array mark changes its meaning. Excel shows `@` wherever one might."""
    signs = shown.count("@") - typed.count("@")
    for call in calls(shown):
        if call.name == "SUMPRODUCT" and _NEEDS_MARK.search(",".join(call.arguments)):
            return True
        signs -= shown[call.start - 1] == "@" and _gives_one_cell(call)
    return signs > 0


def _gives_one_cell(call: Call) -> bool:
    match call.name, call.arguments:
        case "INDEX", [_, *places]:
            return not {"", "0"}.intersection(places)
        case "OFFSET", [start, _, _]:
            return ":" not in start
        case "INDIRECT", [text, *_]:
            return ":" not in text
        case "CHOOSE" | "IF" | "IFERROR" | "IFNA" | "IFS" | "SWITCH", choices:
            return not any(map(_MANY_CELLS.match, choices))
    return False


def _needs_no_mark(shown: str) -> bool:
    """Excel gives whole ranges to LOOKUP and to INDEX's first argument, and takes `{1,2}` whole."""

    def cleared(call: Call) -> str | None:
        whole = {"LOOKUP": slice(1, None), "INDEX": slice(1)}.get(call.name, slice(0))
        if "@" not in "".join(call.arguments[whole]) or _NEEDS_MARK.search(
            shown[call.start : call.end]
        ):
            return None
        del call.arguments[whole]
        return f"({','.join(call.arguments)})"

    rest = replace_calls(shown, cleared).replace("@{", "{").replace("@(", "(")
    return rest != shown and not _takes_ranges_whole("", rest)


def _in_upper_case(call: str) -> str:
    """Excel finds `_xlfn.XLOOKUP` in a file, but may not find `_xlfn.xlookup`."""
    return re.sub(r"^((?:_xl(?:fn|ws)\.)+)(.+)", lambda found: found[1] + found[2].upper(), call)
