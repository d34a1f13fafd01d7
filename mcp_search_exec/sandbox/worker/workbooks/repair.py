"""Rewrites the formulas that the code wrote, so that Excel reads them as they were meant."""

from __future__ import annotations

import re
from collections.abc import Collection
from dataclasses import dataclass, field
from typing import NamedTuple

from .dependants import references, with_names
from .engines.requests import Ask
from .flaws import INVALID
from .formulas import Area, Token, quoted, replace
from .plain_copy import Plain
from .spelling import Spelling, spell
from .tables import with_addresses, without_at_signs
from .workbook import MAIN_PART, Place, Workbook

_MISSPELLED = "it is not spelled as Excel needs in a file (_xlfn. before newer functions, no @)"
# With one of these, the same text in many cells is meant to work on whole ranges all the same.
_GATHERS = re.compile(
    r"(ROW|COLUMN|SUM|PRODUCT|MAX|MIN|AVERAGE|MEDIAN|MATCH|JOIN)\(", re.IGNORECASE
)


class Origins(NamedTuple):
    """What is known of formulas, by their text."""

    authored: Collection[str] = ()  # The code wrote them. Any other is the user's, and stays.
    spilling: Collection[str] = ()  # They were marked so, until openpyxl saved them.
    outdated: Collection[str] = ()  # They were loaded, and saved again with their old values.


@dataclass
class Repaired:
    """What there is to calculate."""

    formulas: dict[Place, Plain] = field(default_factory=dict)
    names: dict[tuple[int, str], str] = field(default_factory=dict)
    flaws: dict[Place, str] = field(default_factory=dict)  # why a formula cannot be calculated
    changed: list[Place] = field(default_factory=list)


def repair(book: Workbook, origins: Origins, ask: Ask) -> Repaired:
    authored, typed, plain = origins.authored, {}, {}
    unshared = _unshare(book, authored)
    for place, formula in book.in_time(book.formulas.items()):
        formula.spills |= bool(formula.array) and formula.text in origins.spilling
        table, sheet = book.table_at(place), book.sheets[place[0]].name
        typed[place] = without_at_signs(formula.text.removeprefix("="), table)
        text = with_addresses(typed[place], sheet, place[1], table, book.tables)
        plain[place] = _with_plain_sheets(book, text)
    names = {
        key: _with_plain_sheets(book, with_addresses(name.text, "", 0, "", book.tables))
        for key, name in book.names.items()
        if not key[1].startswith("_XL")  # Excel's own, such as the print area
    }
    texts = [(place[0], text) for each in (typed, plain) for place, text in each.items()]
    texts += [(0, text) for key in names for text in (names[key], book.names[key].text)]
    spellings = spell(book, names, texts, ask)

    repaired, flawed_names = Repaired(), {}
    for key, text in names.items():
        name, spelling = book.names[key], spellings[0, text]
        if name.text in authored and spelling.text != text:
            name.text = spellings[0, name.text].text
            book.trees[MAIN_PART] = book.root
        elif flaw := spelling.flaw or (_MISSPELLED if spelling.text != text else None):
            flawed_names[key] = f"it uses the name {name.get('name')}, and {flaw}"
            continue
        repaired.names[key] = spelling.text
    for place, formula in book.in_time(book.formulas.items()):
        spelling = spellings[place[0], plain[place]]
        flaw = spelling.flaw
        if formula.element.get("t") == "dataTable":
            flaw = "a what-if data table cannot be calculated here"
        elif place in unshared or (formula.text in authored and "si" not in formula.element.attrib):
            text = spellings[place[0], typed[place]].text
            if flaw != INVALID and _rewrite(book, place, text, _is_array(place, spelling, plain)):
                repaired.changed.append(place)
        elif spelling.text != plain[place] or typed[place].count("@") < formula.text.count("@"):
            flaw = flaw or _MISSPELLED
        used = with_names(book, names, place, spelling.text) if flawed_names else ()
        if flaw := flaw or next((flawed_names[key] for key in flawed_names if key in used), None):
            repaired.flaws[place] = flaw
        alone = Area(*place[1:], *place[1:]) if spelling.needs_no_mark else None
        repaired.formulas[place] = Plain(spelling.text, formula.array or alone, formula.spills)
    return repaired


def _unshare(book: Workbook, authored: Collection[str]) -> set[Place]:
    """Give each cell of a formula that the code filled down a text of its own, to be repaired."""
    shared = {place: it for place, it in book.formulas.items() if "si" in it.element.attrib}
    groups = {place: (place[0], it.element.get("si")) for place, it in shared.items()}
    own = {groups[place] for place, it in shared.items() if (it.element.text or "") in authored}
    places = {place for place, group in groups.items() if group in own}
    for place in places:
        shared[place].element.attrib.clear()
        shared[place].element.text = shared[place].text
    return places


def _with_plain_sheets(book: Workbook, formula: str) -> str:
    """Without the forms that only one engine reads: `Jan:Mar!A1`, `Gone!#REF!` and `[0]!Name`."""

    def plain(token: Token) -> str | None:
        if token["sheet"] == "[0]" or (token["sheet"] and token["error"]):
            return token[0].removeprefix(token["sheet"] + "!")
        if token["area"] and ":" in (token["sheet"] or "") and "[" not in token["sheet"]:
            sheets = (book.sheets[number].name for number, _ in references(book, 0, token[0]))
            return ",".join(f"{quoted(sheet)}!{token['area']}" for sheet in sheets)
        return None

    formula = formula.removeprefix("=")  # of a name
    return replace(formula, plain) if re.search(r"!#|\]!|:[^!(),]*!", formula) else formula


def _is_array(place: Place, spelling: Spelling, plain: dict[Place, str]) -> bool:
    """`=Price*Qty` in every row of a column means that row's price and quantity, as it is."""
    if not spelling.is_array:
        return False
    (sheet, row, column), text = place, plain[place]
    steps = (0, 1), (0, -1), (1, 0), (-1, 0)
    is_repeated = any(plain.get((sheet, row + dy, column + dx)) == text for dy, dx in steps)
    return not is_repeated or bool(_GATHERS.search(text))


def _rewrite(book: Workbook, place: Place, text: str, is_array: bool) -> bool:
    """Tells whether anything changed."""
    formula, sheet = book.formulas[place], book.sheets[place[0]]
    needs_mark = is_array and not formula.array
    if text == formula.text and not needs_mark:
        return False
    if book.table_at(place):  # New rows get the column's formula, which must be valid too.
        for part, tree in sheet.tables.items():
            for own in tree.iter("{*}calculatedColumnFormula", "{*}totalsRowFormula"):
                if (own.text or "").removeprefix("=") == formula.text:
                    own.text, book.trees[part] = text, tree
                    own.attrib.update({"array": "1"} if needs_mark else {})
    formula.text = formula.element.text = text
    if needs_mark:
        formula.array, formula.spills = Area(*place[1:], *place[1:]), True
    return True
