"""The first rows of each sheet of a workbook, as a person sees them, without reading the rest."""

from __future__ import annotations

import re
from itertools import islice
from typing import NamedTuple

import anydoc

from .document import explained, note_losses, prepare
from .excel import Workbook, sheets_in, tables_in
from .marks import Edits
from .package import MAX_BYTES, ZIP_ERRORS, Package

_PIECE_BYTES = 1 << 18
_MAX_SHEET_BYTES = 4 << 20
_STRING_NUMBER = re.compile(rb't="s"[^<>]*><(?:\w+:)?v>(\d{1,9})<')
_HAS_VALUE = re.compile(rb"[/:][vt]>")
_HIDDEN_ROW = re.compile(rb'row [^<>]*hidden="(?:1|true)"')


class Sheet(NamedTuple):
    name: str
    rows: list[list[str]]
    row_count: int | None  # None if the sheet was not read to its end


def first_rows(body: bytes, most: int) -> tuple[list[Sheet], Edits]:
    """The sheets that have cells, and what was left out of them."""
    edits = Edits()
    with explained(body):
        try:
            prepared, cut = _shortened(body, most, edits)
        except ZIP_ERRORS:  # It is of another format, or anydoc can say what is wrong with it.
            prepared, cut = prepare(body, edits := Edits())[0], set()
            edits.left_out += ["charts and text boxes"] * bool(edits.appendix or edits.texts)
        sheets = []
        for name, all_rows in tables_in(prepared):
            table = filter(any, all_rows)
            rows = [[edits.finish(cell) for cell in row] for row in islice(table, most)]
            is_cut = name in cut or (cut and not name)
            sheets.append(Sheet(name, rows, None if is_cut else len(rows) + sum(1 for _ in table)))
    return sheets, edits


def is_workbook(body: bytes) -> bool:
    return anydoc.format_from_bytes(body) in ("xlsx", "ods")


def _shortened(body: bytes, most: int, edits: Edits) -> tuple[bytes, set[str]]:
    """A copy of an .xlsx file with only the start of each sheet, and the sheets that were cut."""
    package = Package(body)
    main = package.first_linked("", "officeDocument")
    if not main.endswith(".xml"):
        raise ValueError("This is not an .xlsx file.")
    cut, last_string = set(), 0
    for sheet in sheets_in(package):
        # Twice as many, since rows may be empty.
        wanted = 2 * most if sheet.is_visible else 1
        if _cut(package, sheet.part, b"row", wanted, _MAX_SHEET_BYTES):
            cut.add(sheet.name)
        last_string = max([last_string, *map(int, _STRING_NUMBER.findall(package[sheet.part]))])
    _cut(package, package.first_linked(main, "sharedStrings"), b"si", last_string + 1, MAX_BYTES)
    for unused in package.named(r"xl/(calcChain\.xml|pivotCache/.*|externalLinks/.*|model/.*)"):
        package[unused] = b""
    workbook = Workbook(package, edits, for_people=True)
    workbook.prepare()
    note_losses(package, edits)
    if drawn := [sheet.name for sheet in workbook.sheets if any(workbook.drawings(sheet))]:
        edits.left_out.append(f"the charts or text boxes on {', '.join(drawn)}")
    return package.pack(), cut


def _cut(package: Package, name: str, tag: bytes, count: int, max_bytes: int) -> bool:
    """Keep a long part up to this many visible rows or strings. Says whether it was cut."""
    end_tag = re.compile(rb"</(\w+:)?%b>" % tag)
    pieces: list[bytes] = []
    size = 0
    for piece in package.stream(name, _PIECE_BYTES):
        pieces.append(piece)
        size += len(piece)
        if _HAS_VALUE.search(piece):  # Empty rows may be stored too, for their formatting.
            count -= len(end_tag.findall(piece)) - len(_HIDDEN_ROW.findall(piece))
        if (count <= 0 or size > max_bytes) and size < package.sizes[name]:
            xml = b"".join(pieces)
            if ends := list(end_tag.finditer(xml, max(size - 2 * _PIECE_BYTES, 0))):
                outer = (b"sheetData", b"worksheet") if tag == b"row" else (b"sst",)
                closing = b"".join(b"</%b%b>" % (ends[-1][1] or b"", each) for each in outer)
                package[name] = xml[: ends[-1].end()] + closing
                return True
            if size > MAX_BYTES:
                raise ValueError("The part has no end.")
    return False
