"""Settles beforehand what the engines would each settle differently, or cannot know."""

from __future__ import annotations

import random
import re
from datetime import datetime
from functools import partial

from .dependants import references
from .formulas import Call, calls, replace_calls, tokens
from .plain_copy import Plain
from .repair import Repaired
from .workbook import Place, Value, Workbook

_UNSETTLED = re.compile(
    r"(NOW|TODAY|RAND|RANDBETWEEN|INT|SUBTOTAL|FORMULATEXT|ISFORMULA)\(|DATE\( *1900",
    re.IGNORECASE,
)
_TAKES_DATES = re.compile(
    r"((DATE)?VALUE|DATEDIF|EDATE|(EO)?MONTH|(WEEK|WORK)?DAY|(NETWORK)?DAYS|WEEKNUM|YEARFRAC|TEXT)\(",
    re.IGNORECASE,
)
_DAY_AND_MONTH = re.compile(r" *(\d\d?)[-/.](0?[1-9]|1[0-2])[-/.]\d")
_COMPARISON = re.compile(r'"[<>]=?([^"]*)"')  # as a criterion of SUMIF has it
_LONGEST_REPEATED = 2000  # An argument that is written twice doubles with each level.
_AMBIGUOUS = "it reads text as a date whose day and month depend on the region's settings"


def engine_input(
    book: Workbook, repaired: Repaired, now: datetime
) -> tuple[dict[Place, Value], dict[Place, Plain]]:
    """The constants and the formulas. This also changes the names and flaws in `repaired`."""
    calculated = set(book.formulas)
    arrays = {place: formula.array for place, formula in book.formulas.items() if formula.array}
    for (sheet, _, _), array in arrays.items():
        calculated.update((sheet, *cell) for cell in book.in_time(array.cells()))
    constants = {place: value for place, value in book.values.items() if place not in calculated}
    formulas = {}
    for key, text in repaired.names.items():
        repaired.names[key] = replace_calls(text, partial(_clock, book.serial(now)))
    for place, formula in book.in_time(repaired.formulas.items()):
        if _reads_ambiguous_date(book, place[0], formula.text, constants):
            repaired.flaws.setdefault(place, _AMBIGUOUS)
        if place in repaired.flaws:
            formula = Plain("NA()", formula.array)
        elif _UNSETTLED.search(formula.text):
            settle = partial(_settle, book, book.serial(now), place)
            formula = formula._replace(text=replace_calls(formula.text, settle))
        formulas[place] = formula
    return constants, formulas


def _reads_ambiguous_date(
    book: Workbook, sheet: int, formula: str, constants: dict[Place, Value]
) -> bool:
    """Whether 3/2/2026 is in March or February depends on the settings of the user's computer."""
    texts = _COMPARISON.findall(formula)
    for call in calls(formula) if _TAKES_DATES.search(formula) else ():
        for argument in call.arguments if _TAKES_DATES.match(f"{call.name}(") else ():
            texts.append(argument.strip('"'))
            for number, area in references(book, sheet, argument) if "(" not in argument else ():
                texts.append(str(constants.get((number, area.top, area.left))))
    dates = filter(None, map(_DAY_AND_MONTH.match, texts))
    return any(int(date[1]) != int(date[2]) for date in dates)


def _clock(now: float, call: Call) -> str | None:
    return {"NOW": repr(now), "TODAY": str(int(now))}.get(call.name)


def _settle(book: Workbook, now: float, place: Place, call: Call) -> str | None:
    # An array needs a draw for each of its cells, so the engines will differ and none is stored.
    is_single = not book.formulas[place].array
    match call.name, call.arguments:
        case "RAND", _ if is_single:
            return f"{random.random():.15f}"
        case "RANDBETWEEN", [least, most] if is_single:
            count = f"INT({most})+INT(-({least}))+1"
            return f"(INT({random.random():.15f}*({count}))-INT(-({least})))"
        case "INT", [number] if len(number) < _LONGEST_REPEATED:
            # Excel goes by 15 digits, so that INT(4.35*100) is 435.
            return f"INT(({number})+ABS({number})*5E-16)"
        case "DATE", ["1900", month, day]:  # Excel counts a 29 February in that year.
            return f"(DATE(1900,{month},1)+INT({day})-1)"
        case "SUBTOTAL", [kind, *ranges] if kind.isdecimal() and int(kind) < 100:
            # Under a filter, Excel leaves hidden rows out whatever the kind.
            read = references(book, place[0], ",".join(ranges))
            if any(book.sheets[sheet].is_filtered for sheet, _ in read):
                return f"SUBTOTAL({int(kind) + 100},{','.join(ranges)})"
        case "ISFORMULA", [cell] if (
            is_single and (token := next(tokens(cell), None)) and token[0] == cell
        ):
            # A checker may get a value in the place of a formula.
            for sheet, area in references(book, place[0], cell):
                return str((sheet, area.top, area.left) in book.formulas).upper()
        case "FORMULATEXT", [cell]:  # The engines do not see the text as it was written.
            for sheet, area in references(book, place[0], cell):
                if formula := book.formulas.get((sheet, area.top, area.left)):
                    text = "=" + re.sub(r"_xl(fn|ws|pm)\.", "", formula.text).replace('"', '""')
                    return f'"{{{text}}}"' if formula.array and not formula.spills else f'"{text}"'
    return _clock(now, call)
