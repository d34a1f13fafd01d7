"""Writes out SUMIF's short sum range: `SUMIF(A1:A9,"x",B1)` adds B1:B9.

The engine reads those cells, but neither calculates them first nor lists them as precedents.
What cannot be written out here, such as a name, is left to a probe.
"""

from __future__ import annotations

import re
from string import ascii_uppercase
from typing import Any, NamedTuple

_SHEET_SIZE = 1 << 20, 1 << 14  # rows and columns
_CALL = re.compile(r"(SUM|AVERAGE)IF\(", re.IGNORECASE)
_CELLS = re.compile(r"(.*!)?(\$?)([A-Z]{1,3})(\$?)(\d+)(:\$?[A-Z]+\$?\d+)?", re.IGNORECASE)
_AREA = re.compile(r"([A-Z]{0,3})(\d*):([A-Z]{0,3})(\d*)")


class Area(NamedTuple):
    sheet: str  # in upper case and without quotes; empty for the formula's own
    rows: range
    columns: range


def column_letters(column: int) -> str:
    letters = ""
    while column:
        column, digit = divmod(column - 1, 26)
        letters = ascii_uppercase[digit] + letters
    return letters


def column_number(letters: str) -> int:
    return sum((ord(letter) - 64) * 26**power for power, letter in enumerate(letters.upper()[::-1]))


def area_of(reference: str) -> Area | None:
    """The cells of a plain address. None for anything else, such as a name."""
    sheet, _, cells = reference.upper().rpartition("!")
    if ":" not in cells and _CELLS.fullmatch(cells):
        cells = f"{cells}:{cells}"
    if not (area := _AREA.fullmatch(cells.replace("$", ""))):
        return None
    left, top, right, bottom = area.groups()
    rows = range(int(top or 1), int(bottom or _SHEET_SIZE[0]) + 1)
    columns = range(column_number(left or "A"), column_number(right or "XFD") + 1)
    return Area(sheet.strip("'"), rows, columns)


def with_full_sum_ranges(formula: str) -> str:
    import formualizer

    if not _CALL.search(formula):
        return formula
    try:
        nodes: list[Any] = [formualizer.parse(f"={formula}")]
    except formualizer.ParserError:
        return formula
    edits = []
    for node in nodes:  # which grows
        nodes += (parts := node.children())
        is_call = _CALL.fullmatch(f"{node.get_function_name()}(") and len(parts) == 3
        if is_call and (full := _grown(parts[2], _size(parts[0]))):
            token = parts[2].get_source_token()
            edits.append((token.start, token.end, full))
    text = bytearray(f"={formula}".encode())  # A token's place is in bytes.
    for start, end, full in sorted(edits, reverse=True):
        text[start:end] = full.encode()
    return text[1:].decode()


def _size(node: Any) -> tuple[int, int]:
    """The rows and columns of a plain range. Anything else counts as one cell."""
    area = area_of(node.get_reference_string() or "")
    return (len(area.rows), len(area.columns)) if area else (1, 1)


def _grown(node: Any, size: tuple[int, int]) -> str | None:
    """The range of this size from the same first cell, if it has cells that `node` lacks."""
    cells = _CELLS.fullmatch(node.get_reference_string() or "")
    if not cells or all(has >= needs for has, needs in zip(_size(node), size, strict=True)):
        return None
    _, column_lock, left, row_lock, top, _ = cells.groups()
    bottom = min(int(top) + size[0] - 1, _SHEET_SIZE[0])
    right = min(column_number(left) + size[1] - 1, _SHEET_SIZE[1])
    return f"{cells[0][: cells.end(5)]}:{column_lock}{column_letters(right)}{row_lock}{bottom}"
