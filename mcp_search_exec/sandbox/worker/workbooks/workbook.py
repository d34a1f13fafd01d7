"""Reads the cells, names and tables of an .xlsx file."""

from __future__ import annotations

import posixpath
import re
import time
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from datetime import datetime, timedelta
from typing import Any, NamedTuple, TypeVar

from lxml import etree

from ..refusal import RefusalError
from .formulas import Area, address, area_of, column_letters, moved, position, unquoted
from .tables import Table

NO_TIME = "there was not enough time to calculate them (timeout_s)"
MAIN_PART = "xl/workbook.xml"
_MOST_ARRAY_CELLS = 2_000_000
_ESCAPE = re.compile(r"_x([0-9A-Fa-f]{4})_")
_NEEDS_ESCAPE = re.compile(r"[\0-\x08\x0b-\x1f\ud800-\udfff\ufffe\uffff]|_(?=x[0-9A-Fa-f]{4}_)")

T = TypeVar("T")


class Error(NamedTuple):
    code: str


Value = float | bool | str | Error
Place = tuple[int, int, int]  # the sheet from 0, and the row and column from 1


@dataclass(slots=True)
class Formula:
    element: Any  # its <f>
    text: str
    array: Area | None  # the cells that it fills, if it is an array formula
    spills: bool  # whether that area follows the size of its result


@dataclass
class Sheet:
    name: str
    part: str
    tree: Any
    hidden_rows: set[int] = field(default_factory=set)
    is_filtered: bool = False
    tables: dict[str, Any] = field(default_factory=dict)  # each one's tree, by its part


def parse(xml: bytes) -> Any:
    return etree.fromstring(xml, etree.XMLParser(resolve_entities=False))


def escaped(text: str) -> str:
    """With the characters that XML cannot hold written as Excel writes them."""
    return _NEEDS_ESCAPE.sub(lambda found: f"_x{ord(found[0]):04X}_", text)


def _unescaped(text: str) -> str:
    return _ESCAPE.sub(lambda found: chr(int(found[1], 16)), text)


def _text(string: Any) -> str:
    pieces = (piece for piece in string.iter("{*}t") if not piece.getparent().tag.endswith("rPh"))
    return _unescaped("".join(piece.text or "" for piece in pieces))


def is_true(attribute: str | None) -> bool:
    return attribute in ("1", "true")


class Workbook:
    """`deadline` is on `time.monotonic()`."""

    def __init__(self, parts: dict[str, bytes], deadline: float) -> None:
        self.parts, self.deadline = parts, deadline
        self.trees: dict[str, Any] = {}  # the parts that have been changed
        self.root = root = parse(parts[MAIN_PART])
        self.calculation = dict(pair for it in root.iter("{*}calcPr") for pair in it.items())
        self.is_1904 = any(is_true(it.get("date1904")) for it in root.iter("{*}workbookPr"))
        self.cells: dict[Place, Any] = {}  # each <c>
        self.values: dict[Place, Value] = {}  # those that the file stores
        self.formulas: dict[Place, Formula] = {}
        self.tables: dict[str, Table] = {}  # by name in upper case
        self.sheets: list[Sheet] = []
        self._strings = [
            _text(string)
            for part in self.linked(MAIN_PART, "sharedStrings").values()
            for string in parse(parts[part])
        ]
        worksheets = self.linked(MAIN_PART, "worksheet")
        for sheet in root.iterfind("{*}sheets/{*}sheet"):
            part = worksheets.get(sheet.xpath("string(@*[local-name()='id'])"), "")
            self.sheets.append(Sheet(sheet.get("name"), part, parse(parts.get(part, b"<none/>"))))
            self._read_cells(len(self.sheets) - 1)
            self._read_tables(self.sheets[-1])
        if sum(it.array.size for it in self.formulas.values() if it.array) > _MOST_ARRAY_CELLS:
            raise RefusalError(f"its array formulas fill over {_MOST_ARRAY_CELLS:,} cells")
        self._numbers = {sheet.name.upper(): number for number, sheet in enumerate(self.sheets)}
        # Each <definedName>, by its sheet's number (-1 for the workbook) and its name in upper case
        self.names: dict[tuple[int, str], Any] = {
            (int(name.get("localSheetId", -1)), name.get("name").upper()): name
            for name in root.iter("{*}definedName")
            if name.text
        }

    def in_time(self, items: Iterable[T]) -> Iterator[T]:
        for item in items:
            if time.monotonic() > self.deadline:
                raise RefusalError(NO_TIME)
            yield item

    def linked(self, part: str, kind: str) -> dict[str, str]:
        """The parts of one kind that a part links to, by the link's ID."""
        folder, file = posixpath.split(part)
        targets = {
            link.get("Id"): posixpath.normpath(posixpath.join("/", folder, link.get("Target")))[1:]
            for link in parse(self.parts.get(f"{folder}/_rels/{file}.rels", b"<none/>"))
            if link.get("Type", "").endswith(f"/{kind}")
        }
        return {link: target for link, target in targets.items() if target in self.parts}

    def sheet_number(self, written: str | None, default: int) -> int | None:
        """Of a sheet as a formula names it."""
        return self._numbers.get(unquoted(written).upper()) if written else default

    def name_of(self, place: Place) -> str:
        return f"{self.sheets[place[0]].name}!{address(*place[1:])}"

    def table_at(self, place: Place) -> str:
        number, row, column = place
        for table in self.tables.values():
            if table.area.holds(row, column) and table.sheet == self.sheets[number].name:
                return table.name
        return ""

    def has_placeholder(self, place: Place) -> bool:
        """XlsxWriter stores 0 for each formula. A 0 that was calculated here has a type."""
        return self.values.get(place) == 0 and "t" not in self.cells[place].attrib

    def serial(self, moment: datetime) -> float:
        """A time as Excel counts it."""
        first_day = datetime(1904, 1, 1) if self.is_1904 else datetime(1899, 12, 30)
        return (moment.replace(tzinfo=None) - first_day) / timedelta(days=1)

    def _read_cells(self, number: int) -> None:
        sheet, row = self.sheets[number], 0
        shared: dict[str, tuple[str, int, int]] = {}
        for line in self.in_time(sheet.tree.iterfind("{*}sheetData/{*}row")):
            row, column = int(line.get("r", row + 1)), 0
            line.set("r", str(row))
            if is_true(line.get("hidden")):
                sheet.hidden_rows.add(row)
            for cell in line.iterchildren("{*}c"):
                column = position(cell.get("r", ""))[1] or column + 1
                self.cells[number, row, column] = cell
                if "r" not in cell.attrib:
                    cell.set("r", address(row, column))
                for child in cell:
                    if child.tag.endswith("}f"):
                        text, kind = child.text or "", child.get("t")
                        if kind == "shared":
                            text, top, left = shared.setdefault(
                                child.get("si"), (text, row, column)
                            )
                            text = moved(text, row - top, column - left)
                        is_array = kind in ("array", "dataTable")
                        array = (
                            area_of(child.get("ref") or address(row, column)) if is_array else None
                        )
                        spills = kind == "array" and "cm" in cell.attrib
                        if text or array:
                            self.formulas[number, row, column] = Formula(child, text, array, spills)
                    elif (value := self._value(cell.get("t", "n"), child)) is not None:
                        self.values[number, row, column] = value

    def _value(self, kind: str, stored: Any) -> Value | None:
        if stored.tag.endswith("}is"):
            return _text(stored)
        if kind == "str":
            return _unescaped(stored.text or "")
        if not (text := stored.text):
            return None
        if kind == "n":
            return float(text)
        if kind == "s":
            return self._strings[int(text)]
        if kind == "d":  # as openpyxl writes with `iso_dates`, where a time may have no date
            is_time = text[2] == ":"
            serial = self.serial(datetime.fromisoformat("2000-01-01T" * is_time + text))
            return serial % 1 if is_time else serial
        return is_true(text) if kind == "b" else Error(text)

    def _read_tables(self, sheet: Sheet) -> None:
        parts = self.linked(sheet.part, "table").values()
        sheet.tables = {part: parse(self.parts[part]) for part in parts}
        trees = sheet.tables.values()
        filters = (tree.find("{*}autoFilter/{*}filterColumn/*") for tree in (sheet.tree, *trees))
        sheet.is_filtered = any(found is not None for found in filters)
        for tree in trees:
            name, area = tree.get("displayName"), area_of(tree.get("ref"))
            columns = enumerate(tree.iter("{*}tableColumn"), area.left)
            letters = {_unescaped(it.get("name")).upper(): column_letters(at) for at, it in columns}
            head, foot = int(tree.get("headerRowCount", 1)), int(tree.get("totalsRowCount", 0))
            body = range(area.top + head, area.bottom + 1 - foot)
            self.tables[name.upper()] = Table(name, sheet.name, area, body, letters)
