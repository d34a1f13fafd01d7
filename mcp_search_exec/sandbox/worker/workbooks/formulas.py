"""The text of a formula: its references, names and calls. Nothing here calculates."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from functools import cache
from itertools import pairwise
from typing import NamedTuple

LAST_ROW, LAST_COLUMN = 1 << 20, 1 << 14

_CELL = r"\$?[A-Za-z]{1,3}\$?\d{1,7}"
_AREA = rf"{_CELL}(?::{_CELL})?|\$?[A-Za-z]{{1,3}}:\$?[A-Za-z]{{1,3}}|\$?\d+:\$?\d+"
_SHEET = r"'(?:[^']|'')+'|(?:\[[^][]+\])?[\w.]+(?::[\w.]+)?|\[[^][]+\]"
COLUMN_CHARACTER = r"'.|[^][']"  # In a table column's name, `'` escapes a bracket.
_BRACKETS = rf"\[(?P<inside>(?:{COLUMN_CHARACTER}|\[(?:{COLUMN_CHARACTER})*\])*)\]"
# Text and error values are matched only so that nothing is found inside them.
_TOKEN = re.compile(
    rf""""(?:[^"]|"")*"|(?:(?P<sheet>{_SHEET})!)?(?:(?P<error>\#[A-Z][A-Z/0_]*[!?]?)"""
    rf"|(?P<area>{_AREA})(?![\w.(\[])|(?P<table>[\w.\\]*){_BRACKETS}"
    r"|(?P<word>[\w.\\]+)(?P<call>\()?)|(?P<sign>[(){},:])"
)
_CORNER = re.compile(r"(\$?(?=[A-Z]))?([A-Z]*)(\$?)(\d*)")
_PREFIXES = re.compile(r"^(_XL(FN|WS)\.)+")

Token = re.Match[str]
tokens = _TOKEN.finditer


class Area(NamedTuple):
    top: int
    left: int
    bottom: int
    right: int

    def __str__(self) -> str:
        first, last = address(self.top, self.left), address(self.bottom, self.right)
        return first if first == last else f"{first}:{last}"

    @property
    def size(self) -> int:
        return (self.bottom - self.top + 1) * (self.right - self.left + 1)

    def holds(self, row: int, column: int) -> bool:
        return self.top <= row <= self.bottom and self.left <= column <= self.right

    def cells(self) -> Iterator[tuple[int, int]]:
        columns = range(self.left, self.right + 1)
        return ((row, column) for row in range(self.top, self.bottom + 1) for column in columns)


class Call(NamedTuple):
    name: str
    start: int
    end: int
    arguments: list[str]


@cache
def column_letters(number: int) -> str:
    rest, last = divmod(number - 1, 26)
    return (column_letters(rest) if rest else "") + chr(ord("A") + last)


@cache
def column_number(letters: str) -> int:
    return column_number(letters[:-1]) * 26 + ord(letters[-1]) - ord("A") + 1 if letters else 0


def address(row: int, column: int) -> str:
    return f"{column_letters(column)}{row}"


def position(cell: str) -> tuple[int, int]:
    """The row and column. Either is 0 where the address leaves it out, as in `A:A`."""
    letters = cell.rstrip("0123456789")
    return int(cell[len(letters) :] or 0), column_number(letters)


def area_of(text: str) -> Area:
    first, _, last = text.replace("$", "").upper().partition(":")
    (top, left), (bottom, right) = position(first), position(last or first)
    rows = (min(top, bottom), max(top, bottom)) if top else (1, LAST_ROW)
    columns = (min(left, right), max(left, right)) if left else (1, LAST_COLUMN)
    return Area(rows[0], columns[0], rows[1], columns[1])


def quoted(sheet: str) -> str:
    return "'{}'".format(sheet.replace("'", "''"))


def unquoted(sheet: str) -> str:
    return sheet[1:-1].replace("''", "'") if sheet.startswith("'") else sheet


def function_name(token: Token) -> str:
    """In upper case and without its prefixes."""
    return _PREFIXES.sub("", token["word"].upper())


def replace(formula: str, change: Callable[[Token], str | None]) -> str:
    """Each token for which `change` gives None stays."""
    return _TOKEN.sub(lambda token: change(token) or token[0], formula)


def replace_areas(formula: str, change: Callable[[str], str]) -> str:
    def one(token: Token) -> str | None:
        return token["area"] and token[0].removesuffix(token["area"]) + change(token["area"])

    return replace(formula, one)


def moved(formula: str, down: int, across: int) -> str:
    """As it reads when it is copied to another cell. References wrap round a sheet's edges."""

    def move(corner: str) -> str:
        found = _CORNER.fullmatch(corner.upper())
        assert found
        column_lock, letters, row_lock, row = found.groups("")
        if letters and not column_lock:
            letters = column_letters((column_number(letters) + across - 1) % LAST_COLUMN + 1)
        if row and not row_lock:
            row = str((int(row) + down - 1) % LAST_ROW + 1)
        return column_lock + letters + row_lock + row

    return replace_areas(formula, lambda area: ":".join(map(move, area.split(":"))))


def calls(formula: str) -> Iterator[Call]:
    """Inner calls come before those that hold them."""
    unclosed: list[tuple[Token, list[int]]] = []  # with the place where each argument starts
    for token in tokens(formula):
        if token["call"] or token["sign"] in ("(", "{"):
            unclosed.append((token, [token.end()]))
        elif unclosed and token["sign"] in (",", ")", "}"):
            opening, starts = unclosed[-1]
            starts.append(token.end())
            if token["sign"] != "," and unclosed.pop()[0]["call"]:
                spans = pairwise(starts)
                arguments = [formula[start : end - 1].strip() for start, end in spans]
                yield Call(function_name(opening), opening.start(), token.end(), arguments)


def replace_calls(formula: str, change: Callable[[Call], str | None]) -> str:
    """Inner calls come first, and `change` gets the arguments with those replaced."""
    edits: list[tuple[int, int, str]] = []  # the start, the end and the new text

    def edited(start: int, end: int) -> str:
        pieces = []
        while edits and edits[-1][0] >= start:
            first, last, text = edits.pop()
            pieces += [formula[last:end], text]
            end = first
        return formula[start:end] + "".join(reversed(pieces))

    for call in calls(formula):
        text, arguments = None, call.arguments
        if edits and edits[-1][0] >= call.start:
            text = edited(call.start, call.end)
            arguments = [*calls(text)][-1].arguments
        if text := change(call._replace(arguments=arguments)) or text:
            edits.append((call.start, call.end, text))
    return edited(0, len(formula))
