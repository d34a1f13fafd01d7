"""Reads an Excel workbook from before 2007 with xlrd, where anydoc would misread it.

It is saved again in today's format, so that both get the same care.
"""

from __future__ import annotations

import io
from collections.abc import Iterator
from functools import cache
from itertools import pairwise
from struct import unpack_from
from typing import Any

from olefile import OleFileIO

from ..symbol_fonts import is_symbol_font
from .number_formats import BUILT_IN, corrected, has_white, is_date

_END, _FONT, _FORMAT, _STYLE = 0x0A, 0x31, 0x41E, 0xE0  # kinds of record, from [MS-XLS]
_WHITE, _STRUCK = (1, 9), 8
_LINK = bytes.fromhex("e0c9ea79f9bace118c8200aa004ba90b")  # the class of a link to a URL


def needs_care(body: bytes) -> bool:
    """Whether it has a link, or a font or a number format that changes what a cell says."""
    with OleFileIO(io.BytesIO(body)) as file:
        stream = file.openstream("Workbook").read() if file.exists("Workbook") else b""
    colours: list[int] = []
    codes: dict[int, str] = {}
    for kind, record in _first_records(stream):
        if kind == _FONT:
            _, flags, colour, _, script = unpack_from("<5H", record)
            if flags & _STRUCK or script or is_symbol_font(_string(record[15:])):
                return True
            colours += [colour] * (2 if len(colours) == 3 else 1)  # There is no font 4.
        elif kind == _FORMAT:
            codes[unpack_from("<H", record)[0]] = _string(record[4:])
        elif kind == _STYLE:
            font, key = unpack_from("<HH", record)
            code = codes.get(key, "")
            is_white = has_white(code) or (font < len(colours) and colours[font] in _WHITE)
            is_bare_cell = not record[4] & 4 and not record[17] >> 2
            is_misread = corrected(code) != code if code else is_date(BUILT_IN.get(key, ""))
            if is_misread or (is_white and is_bare_cell):
                return True
    return _LINK in stream


def _first_records(stream: bytes) -> Iterator[tuple[int, bytes]]:
    """Those that apply to all sheets."""
    at = 0
    while at + 4 <= len(stream):
        kind, length = unpack_from("<HH", stream, at)
        if kind == _END:
            return
        yield kind, stream[at + 4 : at + 4 + length]
        at += 4 + length


def _string(stored: bytes) -> str:
    return stored[1:].decode("utf-16-le" if stored[0] & 1 else "latin-1", "replace")


def as_xlsx(body: bytes) -> bytes:
    import xlrd
    import xlsxwriter

    old = xlrd.open_workbook(
        file_contents=body, formatting_info=True, ragged_rows=True, logfile=io.StringIO()
    )
    new = xlsxwriter.Workbook(saved := io.BytesIO(), {"in_memory": True, "date_1904": old.datemode})

    def colour(index: int) -> str | None:
        return "#" + bytes(rgb).hex() if (rgb := old.colour_map.get(index)) else None

    @cache
    def style(font_index: int, style_index: int | None = None) -> Any:
        font = old.font_list[font_index]
        settings = {
            "font_name": font.name,
            "font_size": font.height / 20,
            "font_color": colour(font.colour_index),
            "font_strikeout": font.struck_out,
            "font_script": font.escapement,
        }
        if style_index is not None:
            own = old.xf_list[style_index]
            stated = old.format_map.get(own.format_key)
            settings["num_format"] = (stated and stated.format_str) or own.format_key
            if own.background.fill_pattern:
                settings["bg_color"] = colour(own.background.pattern_colour_index)
        return new.add_format({name: value for name, value in settings.items() if value})

    for sheet in old.sheets():
        copy = new.add_worksheet(sheet.name)
        copy.hidden = sheet.visibility
        for column, about in sheet.colinfo_map.items():
            if about.hidden:
                copy.set_column(column, column, options={"hidden": True})
        for row in range(sheet.nrows):
            if row in sheet.rowinfo_map and sheet.rowinfo_map[row].hidden:
                copy.set_row(row, options={"hidden": True})
            for column, cell in enumerate(sheet.row(row)):
                if cell.value == "":
                    continue
                place, font = (row, column), old.xf_list[cell.xf_index].font_index
                look = style(font, cell.xf_index)
                if (link := sheet.hyperlink_map.get(place)) and link.type == "url":
                    copy.write_url(*place, link.url_or_path)
                if cell.ctype == xlrd.XL_CELL_TEXT:
                    copy.write_string(*place, cell.value, look)
                    runs = [(0, font), *sheet.rich_text_runlist_map.get(place, ()), (None, 0)]
                    texts = [(f, cell.value[a:b]) for (a, f), (b, _) in pairwise(runs)]
                    if len(parts := [x for f, text in texts if text for x in (style(f), text)]) > 2:
                        copy.write_rich_string(*place, *parts, look)
                elif cell.ctype == xlrd.XL_CELL_ERROR:
                    copy.write_string(*place, xlrd.error_text_from_code[cell.value], look)
                elif cell.ctype == xlrd.XL_CELL_BOOLEAN:
                    copy.write_boolean(*place, cell.value, look)
                else:
                    copy.write_number(*place, cell.value, look)
    new.close()
    return saved.getvalue()
