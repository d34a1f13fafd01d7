"""Defined names and table columns in formulas, which the engine follows only in part."""

from __future__ import annotations

import re
from collections.abc import Mapping, Sequence
from typing import NamedTuple

# Text in quotes is matched only to be passed over. In a column's name, `'` escapes a bracket.
_CHARACTER = r"'.|[^][']"
_REFERENCE = (
    r"""(["'])(?s:.*?)\1|(?<![\w.])(?P<table>[\w.]*)"""
    rf"\[(?P<inside>(?:{_CHARACTER}|\[(?:{_CHARACTER})*\])*)\](?![\w!])"
)
# A word that may be a name: not a function, a sheet or a column as in `A:B`.
_NAME = r"(?<![\w.\\$:#])(?P<word>[\w.\\]+)(?![\w.\\$!:(\[])"
_TABLE = re.compile(f"{_REFERENCE}|{_NAME}")
_BARE_COLUMN = re.compile(r"(?<=^\[#This Row\],)[^][]+$")
_ITEM = re.compile(rf"\[((?:{_CHARACTER})*)\]")
_WORD = re.compile(r"[\w.\\]+")


class Table(NamedTuple):
    name: str
    sheet: str
    rows: range
    body: range  # its rows without the headings and the totals
    columns: range
    letters: dict[str, str]  # by each column's heading, in upper case


def spelled_out(
    formula: str, sheet: str, row: int, own_table: str, tables: Mapping[str, Table]
) -> str:
    """With addresses for tables and their parts, since the engine that runs probes loads none.

    `own_table` holds the formula's cell, or is empty.
    XlsxWriter writes `[Price]` in a total row, and `[[#This Row],Price]` for `[@Price]`.
    """

    def spell(found: re.Match[str]) -> str:
        table = tables.get((found["word"] or found["table"] or own_table).upper())
        if found[1] or not table:
            return found[0]
        inside = _BARE_COLUMN.sub(r"[\g<0>]", found["inside"] or "")
        address = _address(table, inside.upper(), row)
        if not address or formula.endswith("!", 0, found.start()):
            return f"{table.name}[{inside}]"  # which is doubted
        if table.sheet == sheet:
            return address
        # The brackets keep the sheet's name from applying to the other end of a `:`.
        return "('{}'!{})".format(table.sheet.replace("'", "''"), address)

    return _TABLE.sub(spell, formula)


def _address(table: Table, inside: str, row: int) -> str | None:
    """None for what the table lacks."""
    items = _ITEM.findall(inside) or [inside]
    part = ",".join(item for item in items if item.startswith("#")) or "#DATA"
    headings = [re.sub("'(.)", r"\1", item) for item in items if item and item[0] != "#"]
    letters = [
        table.letters.get(heading) or table.letters.get(heading.strip())
        for heading in headings or table.letters
    ]
    rows = {
        "#ALL": table.rows,
        "#DATA": table.body,
        "#HEADERS": range(table.rows.start, table.body.start),
        "#HEADERS,#DATA": range(table.rows.start, table.body.stop),
        "#TOTALS": range(table.body.stop, table.rows.stop),
        "#DATA,#TOTALS": range(table.body.start, table.rows.stop),
        "#THIS ROW": range(row, row + (row in table.body)),
    }.get(part)
    if not rows or None in letters:
        return None
    lock = "$" * (part != "#THIS ROW")
    first, last = f"${letters[0]}{lock}{rows[0]}", f"${letters[-1]}{lock}{rows[-1]}"
    return first if first == last else f"{first}:{last}"


def behind_names(formula: str, names: Mapping[str, Sequence[str]]) -> list[str]:
    """What the names in a formula stand for, at any depth. It may give too much.

    The keys of `names` are in upper case. A name has a definition for each of its scopes.
    """
    texts, seen = [formula], set[str]()
    for text in texts:  # which grows
        for word in set(_WORD.findall(re.sub(_REFERENCE, " ", text).upper())) - seen:
            seen.add(word)
            texts.extend(names.get(word, ()))
    return texts[1:]
