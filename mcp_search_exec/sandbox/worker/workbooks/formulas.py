"""Tells the formulas for which our engine's value may not be Excel's.

The lists come from comparing the engine with LibreOffice; `tests/sandbox/documents/formulas.txt`
holds the formulas. The engine is weakest where a function of one value is given an array.
"""

from __future__ import annotations

import re
from collections.abc import Collection, Iterator
from functools import lru_cache
from typing import Any

import formualizer

Node = Any  # of formualizer's syntax tree

_PREFIX = re.compile(r"^(_XL(FN|WS)\.)+")
# Scientific notation, fractions, digits in groups such as a telephone number's, conditions,
# currencies and languages in brackets, and padding.
_ODD_FORMAT = re.compile(
    r""", "([^"]|"")*([0#][Ee][+-]|\?|[0#][ ()-]+[0#]|\[[<>=]|\[\$(?!-409\])|[_*])"""
)
_ROW = re.compile(r"(?<=[A-Z$])\d+\b(?![(.])")
_FIRST_STAND_IN = 1_040_000  # near a sheet's last row
_STAND_IN = re.compile(r"(?<=[A-Z$])104\d{4}\b")
_INEXACT = {"CELL", "FLOOR", "FORMULATEXT", "ISFORMULA", "VALUE"}
# In a file, these must be written with `_xlfn.` in front, as must most names with a dot.
_NEWER = """
    ACOT ACOTH ARABIC BASE BITAND BITLSHIFT BITOR BITRSHIFT BITXOR CHOOSECOLS CHOOSEROWS COMBINA
    CONCAT COT COTH CSC CSCH DAYS DECIMAL DROP FILTER FORMULATEXT GAMMA GAUSS HSTACK IFNA IFS
    ISFORMULA ISOWEEKNUM LAMBDA LET MAXIFS MINIFS NUMBERVALUE PDURATION PERMUTATIONA PHI RRI SEC
    SECH SEQUENCE SHEET SHEETS SORT SORTBY SWITCH TAKE TEXTAFTER TEXTBEFORE TEXTJOIN TEXTSPLIT
    TOCOL TOROW UNICHAR UNICODE UNIQUE VSTACK XLOOKUP XMATCH XOR
"""
_OLDER_WITH_A_DOT = {"ERROR.TYPE", "ISO.CEILING", "NETWORKDAYS.INTL", "WORKDAY.INTL"}
_ASCII_CASE_ONLY = {"LOWER", "UPPER", "SEARCH"}
_QUOTED = re.compile(r'"[^"]*"')
_OTHER_WORKBOOK = re.compile(r".*\[.*\].*!")
_ACROSS_SHEETS = re.compile(r"[^!]*:[^!]*!")
_TAKE_RANGES = """
    AND AVEDEV AVERAGE AVERAGEA COLUMNS CONCAT CORREL COUNT COUNTA COUNTBLANK COVAR COVARIANCE.P
    COVARIANCE.S GEOMEAN INTERCEPT KURT MAX MEDIAN MIN MODE MODE.SNGL OR PEARSON PRODUCT ROWS RSQ
    SKEW SLOPE STDEV STDEV.P STDEV.S STDEVP SUM SUMPRODUCT SUMSQ VAR VAR.P VAR.S VARP
"""
_FIRST, _AFTER_FIRST, _ALL = range(1), range(1, 255), range(255)
# For each function, the places at which it takes a range.
_RANGE_PLACES: dict[str, Collection[int]] = {
    **dict.fromkeys(_TAKE_RANGES.split(), _ALL),
    **dict.fromkeys(("INDEX", "IRR", "MIRR", "LARGE", "SMALL", "OFFSET", "TRIMMEAN"), _FIRST),
    **dict.fromkeys(("PERCENTILE", "PERCENTILE.INC", "QUARTILE", "QUARTILE.INC"), _FIRST),
    **dict.fromkeys(("NPV", "XNPV", "SUBTOTAL", "LOOKUP", "FORECAST"), _AFTER_FIRST),
    **dict.fromkeys(("VLOOKUP", "HLOOKUP", "MATCH", "XMATCH", "RANK", "RANK.EQ", "RANK.AVG"), (1,)),
    **dict.fromkeys(("SUMIF", "AVERAGEIF", "COUNTIF", "COUNTIFS"), range(0, 255, 2)),
    **dict.fromkeys(("SUMIFS", "AVERAGEIFS", "MAXIFS", "MINIFS"), (0, *range(1, 255, 2))),
    **{"XLOOKUP": (1, 2), "XIRR": (0, 1), "FILTER": (0, 1), "SORT": _FIRST, "UNIQUE": _FIRST},
    **{"TEXTJOIN": range(2, 255), "NETWORKDAYS": (2,), "WORKDAY": (2,)},
}
_GIVE_ARRAYS = {"FILTER", "SORT", "UNIQUE", "SEQUENCE", "TRANSPOSE", "TEXTSPLIT"}
# Excel calculates on whole ranges inside these. Elsewhere only an array formula does.
_ARRAY_CONTEXTS = {"SUMPRODUCT", "LOOKUP", "FILTER"}
_MOVING = {"INDIRECT", "OFFSET"}

NEEDS_ARRAY = "it works on whole ranges, so Excel needs it written as an array formula"
HIDDEN_CELLS = "a range with such ends cannot be calculated here; use one address, or OFFSET"


class _DoubtError(Exception):
    pass


def find_doubt(
    formula: str, range_names: Collection[str], *, is_array: bool, has_accents: bool
) -> str | None:
    """Why the formula's value should not be stored, if it should not.

    `has_accents` says that the workbook has letters beyond ASCII that have a case.
    """
    if "[@" in _QUOTED.sub("", formula):
        return "Excel may refuse a file with [@Name]; write Table[[#This Row],[Name]]"
    try:
        tree = formualizer.parse(formula)
    except formualizer.ParserError:
        return "it is not a valid formula, and Excel may refuse the whole file"
    try:
        checker = _Checker(range_names, is_array, has_accents)
        if checker.gives_array(tree, is_array) and not is_array:
            return NEEDS_ARRAY
    except _DoubtError as doubt:
        return str(doubt)
    return None


class _Checker:
    def __init__(self, range_names: Collection[str], is_array: bool, has_accents: bool) -> None:
        self._range_names, self._is_array, self._has_accents = range_names, is_array, has_accents

    def gives_array(self, node: Node, arrays_work: bool) -> bool:
        kind = node.node_type()
        if kind == "Reference":
            return self._is_range(node.get_reference_string())
        if kind == "Function":
            return self._function_gives_array(node, arrays_work)
        if kind == "Array":
            return True
        arrays = [self.gives_array(child, arrays_work) for child in node.children()]
        if kind.endswith("Op") and node.get_operator() in (":", "#"):
            return True
        if any(arrays) and not arrays_work:
            raise _DoubtError(NEEDS_ARRAY)
        return any(arrays)

    def _is_range(self, reference: str) -> bool:
        if _OTHER_WORKBOOK.match(reference):
            raise _DoubtError("it refers to another workbook")
        if _ACROSS_SHEETS.match(reference):
            raise _DoubtError("a range across sheets cannot be calculated here")
        if reference.endswith("]"):  # Addresses have replaced those that the workbook has.
            raise _DoubtError("its table, column or row was not found; write Table[Column]")
        return ":" in reference or reference.rpartition("!")[2].upper() in self._range_names

    def _function_gives_array(self, node: Node, arrays_work: bool) -> bool:
        written, name = node.get_function_name().upper(), function_name(node)
        if ":" in name:  # how the parser reads `A1:(B2)`
            raise _DoubtError(HIDDEN_CELLS)
        is_newer = name in _NEWER.split() or ("." in name and name not in _OLDER_WITH_A_DOT)
        if name == written and is_newer:
            full = f"_xlfn.{'_xlws.' * (name in ('FILTER', 'SORT'))}{name}"
            raise _DoubtError(f"Excel shows #NAME? for {name} unless the file spells it {full}")
        if name == "LET" and "_XLPM." not in node.to_formula().upper():
            raise _DoubtError("Excel needs _xlpm. in front of each name that LET defines")
        if name in _ASCII_CASE_ONLY and self._has_accents:
            raise _DoubtError(f"{name} knows only A to Z here, and the workbook has other letters")
        if _is_inexact(name, node) or not _is_known(written):
            raise _DoubtError(f"the function {name} cannot be calculated here")
        arrays_work = arrays_work or name in _ARRAY_CONTEXTS
        places = _RANGE_PLACES.get(name, ())
        strays = [
            place
            for place, argument in enumerate(node.children())
            if self.gives_array(argument, arrays_work) and place not in places
        ]
        if strays and name != "IF":
            raise _DoubtError(f"{name} cannot be calculated here over a whole range")
        if strays and not self._is_array:
            raise _DoubtError(NEEDS_ARRAY)
        return bool(strays) or name in _GIVE_ARRAYS


def _is_inexact(name: str, node: Node) -> bool:
    if name == "TEXT":
        return bool(_ODD_FORMAT.search(node.to_formula()))
    if name in ("IPMT", "PPMT"):  # wrong for payments at the start of a period
        return any(when.to_formula() != "=0" for when in node.children()[5:])
    return name in _INEXACT


@lru_cache(maxsize=1024)
def _is_known(function: str) -> bool:
    """The engine lists no functions, and IFERROR would hide its complaint about one."""
    book = formualizer.Workbook()
    book.add_sheet("Test")
    book.set_formula("Test", 1, 1, f"={function}()")
    value = book.evaluate_cell("Test", 1, 1)
    return not (isinstance(value, dict) and value.get("kind") == "Name")


def function_name(node: Node) -> str:
    """In upper case and without its prefix. Empty if the node is not a call."""
    return _PREFIX.sub("", (node.get_function_name() or "").upper())


def walk(node: Node) -> Iterator[Node]:
    yield node
    for child in node.children():
        yield from walk(child)


def has_moving_references(formula: str) -> bool:
    return any(f"{name}(" in formula.upper() for name in _MOVING)


def shape_of(formula: str) -> tuple[str, list[str]]:
    """The formula with stand-ins for its row numbers, as all of its copies have it; and those."""
    rows: list[str] = []

    def stand_in(row: re.Match[str]) -> str:
        rows.append(row[0])
        return str(_FIRST_STAND_IN + len(rows) - 1)

    return "=" + _ROW.sub(stand_in, formula), rows


def with_rows(shape: str, rows: list[str]) -> str:
    """Put back the row numbers that `shape_of` took out."""
    return _STAND_IN.sub(lambda row: rows[int(row[0]) - _FIRST_STAND_IN], shape)
