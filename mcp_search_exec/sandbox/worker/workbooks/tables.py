"""References to tables, such as `Sales[Qty]`."""

from __future__ import annotations

import re
from collections.abc import Mapping
from typing import NamedTuple

from .formulas import COLUMN_CHARACTER, Area, Token, quoted, replace

_ITEM = re.compile(rf"\[((?:{COLUMN_CHARACTER})*)\]")
_THIS_ROW = re.compile(r"@(.*)|\[#This Row\], *([^][ ][^][]*)")  # The second is XlsxWriter's form.


class Table(NamedTuple):
    name: str
    sheet: str
    area: Area
    body: range  # its rows without the headings and the totals
    letters: dict[str, str]  # by each column's heading, in upper case


def without_at_signs(formula: str, own_table: str) -> str:
    """Excel shows `Sales[[#This Row],[Qty]]` as `[@Qty]`, but refuses a file that says so."""

    def expand(token: Token) -> str | None:
        if not (found := _THIS_ROW.fullmatch(token["inside"] or "")):
            return None
        table, columns = token["table"] or own_table, found[1] or found[2]
        if not columns:
            return f"{table}[#This Row]"
        return f"{table}[[#This Row],{columns if columns[0] == '[' else f'[{columns}]'}]"

    return replace(formula, expand) if "[" in formula else formula


def with_addresses(
    formula: str, sheet: str, row: int, own_table: str, tables: Mapping[str, Table]
) -> str:
    """With addresses for tables and their parts, which the engines follow only in part.

    `own_table` holds the formula's cell, or is empty. What no table has is left as it is.
    """

    def spell(token: Token) -> str | None:
        name = token["word"] or token["table"]
        if name is None or token["call"] or "[" in (token["sheet"] or ""):
            return None
        table = tables.get((name or own_table).upper())
        inside = token["inside"] or ""
        if not (table and (address := _address(table, inside.upper(), row))):
            return None
        return address if table.sheet == sheet else f"{quoted(table.sheet)}!{address}"

    return replace(formula, spell) if tables else formula


def _address(table: Table, inside: str, row: int) -> str | None:
    items = _ITEM.findall(inside) or [inside]
    part = ",".join(item for item in items if item.startswith("#")) or "#DATA"
    headings = [re.sub("'(.)", r"\1", item) for item in items if item and item[0] != "#"]
    letters = [
        table.letters.get(heading) or table.letters.get(heading.strip())
        for heading in headings or table.letters
    ]
    top, end, body = table.area.top, table.area.bottom + 1, table.body
    rows = {
        "#ALL": range(top, end),
        "#DATA": body,
        "#HEADERS": range(top, body.start),
        "#HEADERS,#DATA": range(top, body.stop),
        "#TOTALS": range(body.stop, end),
        "#DATA,#TOTALS": range(body.start, end),
        "#THIS ROW": range(row, row + (row in body)),
    }.get(part)
    if not rows or None in letters:
        return None
    first, last = f"${letters[0]}${rows[0]}", f"${letters[-1]}${rows[-1]}"
    return first if first == last else f"{first}:{last}"
