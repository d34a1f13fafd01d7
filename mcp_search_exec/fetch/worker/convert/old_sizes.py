"""Tells cheaply whether a file in an old or OpenDocument format is too long to lay out."""

from __future__ import annotations

import io
import struct
from collections.abc import Iterator, Mapping

import olefile
from lxml import etree

from mcp_search_exec.errors import FetchError

_CHARS_PER_PIECE = 20
_WORD_CHARS_AT = 0x4C  # where Word's header has the length of the main text
_SLIDE_BYTES_PER_PIECE = 100
# Excel's records of one cell with a value, of several in a row, and of a sheet's start.
_CELL_RECORDS, _CELLS_RECORD, _SHEET_RECORD = (0x06, 0xFD, 0x203, 0x204, 0x205, 0x27E), 0xBD, 0x809
_TABLE = "{urn:oasis:names:tc:opendocument:xmlns:table:1.0}"


def require_small(source: str, body: bytes, parts: Mapping[str, bytes], max_pieces: int) -> None:
    """Raises FetchError if it spans over `max_pieces` paragraphs and cells, or as much text."""
    if any(pieces > max_pieces for pieces in _running_count(source, body, parts)):
        raise FetchError(
            f"The file spans over {max_pieces:,} paragraphs or cells, or as much text, which is "
            "too much to convert. Save the part that matters as a file of its own."
        )


def _running_count(source: str, body: bytes, parts: Mapping[str, bytes]) -> Iterator[int]:
    content = parts.get("content.xml", b"")
    match source:
        case "rtf":
            yield sum(body.count(rb"\par" + end) for end in (b" ", b"\\", b"}", b"\r", b"\n"))
            yield body.count(rb"\cell") - body.count(rb"\cellx")
        case "odt" | "odp":
            yield content.count(b"<text:p") + content.count(b"<text:h")
        case "ods":
            yield from _spans(_open_document_cells(content))
        case "xls":
            yield from _spans(_excel_cells(_stream(body, "Workbook") or _stream(body, "Book")))
        case "doc":
            length = _stream(body, "WordDocument")[_WORD_CHARS_AT : _WORD_CHARS_AT + 4]
            yield int.from_bytes(length, "little") // _CHARS_PER_PIECE
        case "ppt":
            yield len(_stream(body, "PowerPoint Document")) // _SLIDE_BYTES_PER_PIECE


def _spans(cells: Iterator[tuple[int, int] | None]) -> Iterator[int]:
    """Of columns and rows, with None between sheets. Empty cells before the last are printed."""
    earlier = width = height = 0
    for cell in cells:
        if cell is None:
            earlier, width, height = earlier + width * height, 0, 0
        else:
            width, height = max(width, cell[0]), max(height, cell[1])
            yield earlier + width * height


def _stream(body: bytes, name: str) -> bytes:
    try:
        with olefile.OleFileIO(io.BytesIO(body)) as file:
            return bytes(file.openstream(name).read()) if file.exists(name) else b""
    except (OSError, ValueError, IndexError, struct.error) as error:
        raise FetchError("The file is damaged, so it cannot be converted.") from error


def _excel_cells(records: bytes) -> Iterator[tuple[int, int] | None]:
    at = 0
    while at + 8 <= len(records):
        kind, size, row, column = struct.unpack_from("<4H", records, at)
        at += 4 + size
        if kind == _SHEET_RECORD:
            yield None
        elif kind in _CELL_RECORDS:
            yield column + 1, row + 1
        elif kind == _CELLS_RECORD:
            yield int.from_bytes(records[at - 2 : at], "little") + 1, row + 1


def _open_document_cells(content: bytes) -> Iterator[tuple[int, int] | None]:
    tags, y = (f"{_TABLE}table", f"{_TABLE}table-row"), 0
    if not content:
        return
    for _, item in etree.iterparse(io.BytesIO(content), tag=tags, recover=True):
        if item.tag == tags[0]:
            y = 0
            yield None
        else:
            x, y = 0, y + _repeats(item, "rows")
            for cell in item:
                x += _repeats(cell, "columns")
                if len(cell) or any(key.endswith("}value-type") for key in cell.keys()):  # noqa: SIM118
                    yield x, y
        item.clear()


def _repeats(item: etree._Element, what: str) -> int:
    count = item.get(f"{_TABLE}number-{what}-repeated", "")
    return int(count[:12]) if count.isdecimal() else 1
