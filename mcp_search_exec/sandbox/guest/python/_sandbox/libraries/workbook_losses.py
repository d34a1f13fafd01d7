"""Keeps what openpyxl would drop from a workbook that it loads and saves, or names it."""

import re
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .. import call
from ..hooks import after_import, wrap

_SHAPE = re.compile(rb"<(?:\w+:)?(?:sp|cxnSp)[ >]")  # A slicer or a button has one too.
_LINK = re.compile(rb' r:(?:id|embed|link)="')  # to a part that openpyxl drops
_LOST_PARTS = {
    "xl/charts/chartEx": "newer charts such as waterfalls",
    "xl/richData/": "pictures in cells and linked data types",
    "xl/threadedComments/": "threads of comments",
    "xl/connections.xml": "connections to data",
}


def _losses(reader: Any) -> list[str]:
    names = reader.valid_files
    losses = [
        loss for start, loss in _LOST_PARTS.items() if any(it.startswith(start) for it in names)
    ]
    drawings = (name for name in names if re.match(r"xl/drawings/\w+\.xml", name))
    if any(_SHAPE.search(reader.archive.read(name)) for name in drawings):
        losses.insert(0, "text boxes, shapes or slicers")
    if "xl/vbaProject.bin" in names and not reader.keep_vba:
        losses.append("macros (without keep_vba=True)")
    return losses


@after_import("openpyxl.reader.excel")
def _remember_what_was_loaded(module: ModuleType) -> None:
    @wrap(module.ExcelReader, "read")
    def read(original: Callable[[Any], None], reader: Any) -> None:
        if reader.read_only:  # It cannot be saved.
            return original(reader)
        from openpyxl.cell.rich_text import CellRichText

        losses, wants_plain_text = _losses(reader), not reader.rich_text
        reader.rich_text = True
        original(reader)
        book = reader.wb
        book._losses, book._rich_texts = losses, {}
        # The code gets the plain text that it asked for. The formats return if it stays the same.
        for sheet in book.worksheets if wants_plain_text else ():
            for cell in sheet._cells.values():
                if type(cell._value) is CellRichText:
                    book._rich_texts[cell], cell._value = cell._value, str(cell._value)
        return None


@after_import("openpyxl.reader.drawings")
def _remember_charts(module: ModuleType) -> None:
    @wrap(module, "get_rel")
    def get_rel(
        original: Callable[..., Any], archive: Any, links: Any, name: str, kind: Any
    ) -> Any:
        space = original(archive, links, name, kind)
        space._xml = archive.read(links.get(name).target)
        return space

    @wrap(module, "read_chart")
    def read_chart(original: Callable[[Any], Any], space: Any) -> Any:
        chart = original(space)
        chart._xml = space._xml
        return chart


def _is_as_loaded(chart: Any) -> bool:
    from openpyxl.chart.chartspace import ChartSpace
    from openpyxl.chart.reader import read_chart
    from openpyxl.xml.functions import fromstring, tostring

    loaded = read_chart(ChartSpace.from_tree(fromstring(chart._xml)))
    return tostring(loaded._write()) == tostring(chart._write())


@after_import("openpyxl.writer.excel")
def _save_what_was_loaded(module: ModuleType) -> None:
    @wrap(module.ExcelWriter, "_write_charts")
    def write_charts(original: Callable[[Any], None], writer: Any) -> None:
        loaded = [chart for chart in writer._charts if hasattr(chart, "_xml")]
        kept = [chart for chart in loaded if not _LINK.search(chart._xml) and _is_as_loaded(chart)]
        if len(kept) < len(loaded):
            call.note(
                "openpyxl has rewritten a chart that the workbook was loaded with, which can "
                "change its labels, axes and styles."
            )
        for chart in kept:
            writer._archive.writestr(chart.path[1:], chart._xml)
            writer.manifest.append(chart)
        writer._charts = [chart for chart in writer._charts if all(chart is not it for it in kept)]
        original(writer)

    @wrap(module.ExcelWriter, "save")
    def save(original: Callable[[Any], None], writer: Any) -> None:
        rich_texts = getattr(writer.workbook, "_rich_texts", {})
        unchanged = {cell: rich for cell, rich in rich_texts.items() if cell._value == str(rich)}
        for cell, rich in unchanged.items():
            cell._value = rich
        try:
            original(writer)
        finally:
            for cell, rich in unchanged.items():
                cell._value = str(rich)
        if losses := getattr(writer.workbook, "_losses", None):
            call.note(
                f"openpyxl cannot keep {'; '.join(losses)}, so the saved workbook lacks those that "
                "it was loaded with."
            )
