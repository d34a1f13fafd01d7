"""Puts calculated values and array marks into a workbook's XML, and packs the file."""

from __future__ import annotations

import io
from collections.abc import Collection
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile

from lxml import etree

from .calculation import Results
from .formulas import address, position
from .plain_copy import CONTENT_TYPE, LINKS, SPILL_METADATA
from .workbook import MAIN_PART, Error, Place, Value, Workbook, escaped, parse

_METADATA = "xl/metadata.xml"


def store(book: Workbook, results: Results, outdated: Collection[str]) -> None:
    """A formula without a result keeps a value that its author gave. XlsxWriter's 0 is none."""
    stale = {
        place
        for place, formula in book.formulas.items()
        if book.has_placeholder(place) or formula.text in outdated
    }
    for place, formula in book.formulas.items():
        book.trees[book.sheets[place[0]].part] = book.sheets[place[0]].tree
        if formula.array and (
            place in results.values or place not in book.values or place in stale
        ):
            is_table = formula.element.get("t") == "dataTable"
            stale.update((place[0], *cell) for cell in formula.array.cells() if not is_table)
        if formula.spills:
            array = results.arrays[place] if place in results.values else formula.array
            formula.element.attrib.update({"t": "array", "ref": str(array)})
            if "cm" not in book.cells[place].attrib and _describes_spills(book):
                book.cells[place].set("cm", "1")
    for place in (stale - results.values.keys()) & book.cells.keys():
        _set(book, place, None)
    _add_cells(book, results.values.keys() - book.cells.keys())
    for place, value in results.values.items():
        _set(book, place, value)


def _set(book: Workbook, place: Place, value: Value | None) -> None:
    cell = book.cells[place]
    cell[:] = [child for child in cell if child.tag.endswith("}f")]
    if value is None:
        cell.attrib.pop("t", None)
        book.values.pop(place, None)
        return
    book.values[place] = value
    stored = etree.SubElement(cell, cell.tag.removesuffix("c") + "v")
    if isinstance(value, Error):
        # Excel itself stores its newer errors so, since older programs refuse them.
        kind, stored.text = "e", "#VALUE!" if value.code in ("#CALC!", "#SPILL!") else value.code
    elif isinstance(value, str):
        kind, stored.text = "str", escaped(value)
        if value != value.strip():
            stored.set("{http://www.w3.org/XML/1998/namespace}space", "preserve")
    elif isinstance(value, bool):
        kind, stored.text = "b", f"{value:d}"
    else:
        kind, stored.text = "n", number_text(value)
    cell.set("t", kind)


def number_text(value: float) -> str:
    return repr(value + 0.0).removesuffix(".0")


def _add_cells(book: Workbook, places: set[Place]) -> None:
    """Those that an array has spilled into."""
    for number in {sheet for sheet, _, _ in places}:
        tree = book.sheets[number].tree
        data = tree.find("{*}sheetData")
        namespace = data.tag.removesuffix("sheetData")
        rows = {int(row.get("r")): row for row in data}
        cells = [place[1:] for place in places if place[0] == number]
        for row, column in cells:
            if row not in rows:
                rows[row] = data.makeelement(f"{namespace}row", r=str(row))
            cell = etree.SubElement(rows[row], f"{namespace}c", r=address(row, column))
            book.cells[number, row, column] = cell
        for row in {row for row, _ in cells}:
            rows[row][:] = sorted(rows[row], key=lambda cell: position(cell.get("r")))
            rows[row].attrib.pop("spans", None)
        data[:] = [rows[row] for row in sorted(rows)]
        for dimension in tree.iterfind("{*}dimension"):  # pandas reads no further than this.
            width = max(column for sheet, _, column in book.cells if sheet == number)
            dimension.set("ref", f"A1:{address(max(rows), width)}")


def _describes_spills(book: Workbook) -> bool:
    """Add the part that `cm` points to. Where another is in its place, an array keeps its size."""
    if _METADATA not in book.parts:
        book.parts[_METADATA] = SPILL_METADATA.encode()
        kind = CONTENT_TYPE.format("sheetMetadata")
        _append(book, "[Content_Types].xml", "Override", PartName=f"/{_METADATA}", ContentType=kind)
        link = {"Id": "rIdSpills", "Type": f"{LINKS}/sheetMetadata", "Target": "metadata.xml"}
        _append(book, MAIN_PART.replace("/", "/_rels/") + ".rels", "Relationship", **link)
    return b'fDynamic="1"' in book.parts[_METADATA]


def _append(book: Workbook, part: str, tag: str, **attributes: Any) -> None:
    tree = book.trees[part] = parse(book.parts[part])
    etree.SubElement(tree, etree.QName(etree.QName(tree).namespace, tag), attributes)


def packed(parts: dict[str, bytes], trees: dict[str, Any]) -> bytes:
    with ZipFile(file := io.BytesIO(), "w", ZIP_DEFLATED) as archive:
        for name, part in parts.items():
            if name in trees:
                part = etree.tostring(trees[name], encoding="UTF-8", standalone=True)
            archive.writestr(name, part)
    return file.getvalue()
