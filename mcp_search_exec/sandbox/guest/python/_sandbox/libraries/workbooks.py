"""Tells the host about the workbooks that code reads and saves, so that it can finish them."""

import io
import os
import time
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import call, door
from ..hooks import after_import, wrap
from . import workbook_losses  # noqa: F401 (it registers its patches)

_FIRST_INEXACT = 10**15

# Formulas by their text, without the `=`. The host repairs only those that the code wrote.
_authored: set[str] = set()
_loaded: set[str] = set()
_spilling: set[str] = set()  # those that were loaded with a mark that openpyxl drops
_being_saved: set[str] = set()


def _report_saved() -> None:
    _authored.update(_being_saved - _loaded)
    groups = ("\0".join(_being_saved & group) for group in (_authored, _spilling))
    if _being_saved:
        door.ask("workbook_saved", *(group.encode(errors="replace") for group in groups), b"")
    _being_saved.clear()


def _note_rounding(number: Any) -> None:
    if hasattr(number, "__index__") and str(abs(number)).rstrip("0")[15:]:
        call.note(
            "Excel keeps only 15 digits of a number, so longer integers were rounded in the saved "
            "workbook. Write IDs as text, as with astype(str)."
        )


def _defined_names(book: Any) -> set[str]:
    scopes = (book, *book.worksheets)
    return {name.attr_text or "" for scope in scopes for name in scope.defined_names.values()}


@after_import("openpyxl.reader.excel")
def _calculate_on_reading(module: ModuleType) -> None:
    @wrap(module.ExcelReader, "read")
    def read(original: Callable[[Any], None], reader: Any) -> None:
        if reader.data_only:
            file = reader.archive.fp
            file.seek(0)
            offset_s = time.localtime().tm_gmtoff or 0
            data, remarks = door.ask("workbook_for_reading", file.read(), offset_s)
            path = reader.archive.filename
            name = Path(path).name if isinstance(path, str | os.PathLike) else "The workbook"
            if remarks:
                call.note(f"{name}: {' '.join(remarks)}")
            if data:
                reader.archive.close()
                reader.archive = module.ZipFile(io.BytesIO(data))
                reader.valid_files = reader.archive.namelist()
        original(reader)
        _loaded.update(_defined_names(reader.wb))


@after_import("openpyxl.worksheet._reader")
def _remember_loaded_formulas(module: ModuleType) -> None:
    @wrap(module.WorkSheetParser, "parse_formula")
    def parse_formula(original: Callable[..., Any], parser: Any, element: Any) -> Any:
        formula = original(parser, element)
        if isinstance(text := getattr(formula, "text", formula), str):
            _loaded.add(text[1:])
            if element.get("cm"):
                _spilling.add(text[1:])
        return formula


@after_import("openpyxl.cell._writer")
def _watch_openpyxl_cells(module: Any) -> None:
    original = module._set_attributes

    def set_attributes(cell: Any, styled: object = None) -> tuple[Any, dict[str, str]]:
        value, kind = cell._value, cell.data_type
        if kind == "f" and isinstance(text := getattr(value, "text", value), str):
            _being_saved.add(text[1:])
        elif kind == "n" and value and not -_FIRST_INEXACT < value < _FIRST_INEXACT:
            _note_rounding(value)
        return original(cell, styled)

    module._set_attributes = set_attributes  # not through `wrap`, as it runs for every cell


@after_import("openpyxl.writer.excel")
def _report_openpyxl_saves(module: ModuleType) -> None:
    @wrap(module.ExcelWriter, "save")
    def save(original: Callable[[Any], None], writer: Any) -> None:
        original(writer)
        _being_saved.update(_defined_names(writer.workbook))
        _report_saved()


@after_import("xlsxwriter.workbook")
def _report_xlsxwriter_saves(module: ModuleType) -> None:
    sheet = module.Worksheet

    @wrap(sheet, "_xml_formula_element")
    def write_formula(original: Callable[..., None], self: Any, formula: str, *rest: Any) -> None:
        _being_saved.add(formula)
        original(self, formula, *rest)

    @wrap(sheet, "_write_cell_array_formula")
    def write_array(original: Callable[..., None], self: Any, formula: str, cells: str) -> None:
        _being_saved.add(formula)
        original(self, formula, cells)

    write_number = sheet._xml_number_element

    def write_checked_number(self: Any, number: float, attributes: Any = ()) -> None:
        if not -_FIRST_INEXACT < number < _FIRST_INEXACT:
            _note_rounding(number)
        write_number(self, number, attributes)

    sheet._xml_number_element = write_checked_number

    @wrap(module.Workbook, "_store_workbook")
    def store(original: Callable[[Any], None], book: Any) -> None:
        original(book)
        _being_saved.update(formula for _, _, formula, _ in book.defined_names)
        _report_saved()
