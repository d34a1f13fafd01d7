"""Tells from a formula's text that Excel would refuse it, or that no engine can calculate it."""

from __future__ import annotations

import re

from .formulas import area_of, calls, replace, replace_calls, tokens, unquoted

INVALID = "it is not a valid formula, and Excel may refuse the whole file"
# These depend on more of a workbook than the engines are given.
_BEYOND_CELLS = {"GETPIVOTDATA", "INFO", "PHONETIC"}
_CELL_FACTS = {'"address"', '"col"', '"contents"', '"row"', '"type"'}
# Which arguments must be cells. The engines also take a calculation there.
_NEEDS_CELLS = {
    **dict.fromkeys(("SUMIF", "AVERAGEIF", "COUNTIF", "COUNTIFS"), slice(0, None, 2)),
    **dict.fromkeys(("SUMIFS", "AVERAGEIFS", "MAXIFS", "MINIFS"), slice(1, None, 2)),
    **dict.fromkeys(("RANK", "RANK.EQ", "RANK.AVG"), slice(1, 2)),
    "SUBTOTAL": slice(1, None),
}
_GIVES_CELLS = re.compile(
    r"ANCHORARRAY|CHOOSE|DROP|IFS?|INDEX|INDIRECT|LET|OFFSET|REDUCE|SINGLE|SWITCH|TAKE|TRIMRANGE"
    r"|XLOOKUP"
)
# How many of their first arguments cannot be ranges in Excel, though they can in the engines
_TAKES_ONE_DATE = {
    "EDATE": 2,
    "EOMONTH": 2,
    "NETWORKDAYS": 2,
    "WEEKNUM": 1,
    "WORKDAY": 2,
    "YEARFRAC": 2,
}


def flaw_of_reference(formula: str) -> str | None:
    if any("[" in unquoted(token["sheet"] or "") for token in tokens(formula)):
        return "it refers to another workbook"
    if any(token["inside"] is not None for token in tokens(formula)):
        return "its table, column or row was not found"
    return None


def flaw_of_call(formula: str, functions: dict[str, list[int]], defined: set[str]) -> str | None:
    """IFERROR would hide the engines' complaint about a function that they lack."""
    for name, _, _, arguments in calls(formula):
        if name in defined or name.startswith("_XLPM.") or name in ("SINGLE", "ANCHORARRAY"):
            continue
        is_beyond = name in _BEYOND_CELLS or (
            name == "CELL" and arguments[0].lower() not in _CELL_FACTS
        )
        if is_beyond or name not in functions:
            return f"the function {name} cannot be calculated here"
        fewest, most = functions[name]
        if not fewest <= len(arguments) - (arguments == [""]) <= most:
            return f"{name} has the wrong number of arguments, and Excel may refuse the whole file"
        if any(_is_calculated(it, functions) for it in arguments[_NEEDS_CELLS.get(name, slice(0))]):
            return f"{name} needs a range, not a calculation, and Excel may refuse the whole file"
        if any(map(_is_range, arguments[: _TAKES_ONE_DATE.get(name, 0)])):
            return f"Excel's {name} takes a range only with a + before it"
        if name == "MMULT" and any(set() < _operators(it) <= set("<=>") for it in arguments):
            return "Excel's MMULT takes a comparison only with -- before it"
    return None


def _is_calculated(argument: str, functions: dict[str, list[int]]) -> bool:
    if outermost := [call for call in calls(argument) if call.start == 0]:
        return outermost[0].name in functions and not _GIVES_CELLS.fullmatch(outermost[0].name)
    return bool(_operators(argument))


def _operators(argument: str) -> set[str]:
    """Those outside its calls, texts and sheets' names."""
    bare = replace(replace_calls(argument, lambda _: "_"), lambda token: token["sign"] or "_")
    return set(bare) & set("-+*/^&<=>{")


def _is_range(argument: str) -> bool:
    token = next(tokens(argument), None)
    return bool(
        token and token[0] == argument and token["area"] and area_of(token["area"]).size > 1
    )
