"""Gives charts a copy of their cells' values, from which previews draw them."""

from __future__ import annotations

import re
from collections.abc import Iterator
from functools import cached_property
from typing import Any

from lxml import etree

from .dependants import references, with_names
from .formulas import Area
from .storing import number_text
from .workbook import MAIN_PART, Error, Place, Workbook, escaped, parse

CHART_PART = re.compile(r"xl/charts/chart\d*\.xml")
_MOST_POINTS = 1 << 16
# The number formats that a file names only by number
_FORMATS = {
    **{1: "0", 2: "0.00", 3: "#,##0", 4: "#,##0.00", 9: "0%", 10: "0.00%", 11: "0.00E+00"},
    **{14: "m/d/yyyy", 15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 20: "h:mm", 21: "h:mm:ss"},
    22: "m/d/yyyy h:mm",
}


class Charts:
    def __init__(self, book: Workbook) -> None:
        self._book = book

    def refresh(self) -> None:
        for part in filter(CHART_PART.fullmatch, self._book.parts):
            tree = parse(self._book.parts[part])
            changes = [self._refresh(it) for it in list(tree.iter("{*}numRef", "{*}strRef"))]
            if any(changes):
                self._book.trees[part] = tree

    def _refresh(self, source: Any) -> bool:
        book, namespace = self._book, source.tag[: -len("numRef")]
        role = etree.QName(source.getparent()).localname
        ranges = self._ranges(source.findtext("{*}f") or "")
        # A block of cells gives categories in several levels, which have another form.
        is_block = any(area.top < area.bottom and area.left < area.right for _, area in ranges)
        if not ranges or is_block or sum(area.size for _, area in ranges) > _MOST_POINTS:
            return False
        places = [(sheet, *cell) for sheet, area in book.in_time(ranges) for cell in area.cells()]
        if source.getroottree().find("{*}chart/{*}plotVisOnly[@val='0']") is None:
            places = [it for it in places if it[1] not in book.sheets[it[0]].hidden_rows] or places
        has_text = any(isinstance(book.values.get(place), str) for place in places)
        # openpyxl calls all categories numbers.
        kind = (
            "str"
            if source.tag.endswith("strRef") or (has_text and role in ("cat", "xVal"))
            else "num"
        )
        points = dict(self._points(places, as_text=kind == "str"))
        old = (
            source.find("{*}numCache")
            if source.tag.endswith("numRef")
            else source.find("{*}strCache")
        )
        if old is not None and points == {
            int(it.get("idx")): it.findtext("{*}v") for it in old.iter("{*}pt")
        }:
            return False
        source.tag = f"{namespace}{kind}Ref"
        source[:] = [source.find("{*}f")]
        cache = etree.SubElement(source, f"{namespace}{kind}Cache")
        if kind == "num":
            code = self._format(places[min(points, default=0)])
            etree.SubElement(cache, f"{namespace}formatCode").text = code
        etree.SubElement(cache, f"{namespace}ptCount", val=str(len(places)))
        for index, text in points.items():
            point = etree.SubElement(cache, f"{namespace}pt", idx=str(index))
            etree.SubElement(point, f"{namespace}v").text = text
        return True

    def _ranges(self, formula: str) -> list[tuple[int, Area]]:
        """Empty where it takes a calculation to find them."""
        names = {key: name.text for key, name in self._book.names.items()}
        texts = with_names(self._book, names, (0, 1, 1), formula).values()
        if any(re.search(r"\w\(|\]", re.sub(r"'[^']*'", "", text)) for text in texts):
            return []
        return [cells for text in texts for cells in references(self._book, 0, text)]

    def _points(self, places: list[Place], *, as_text: bool) -> Iterator[tuple[int, str]]:
        for index, place in enumerate(places):
            value = self._book.values.get(place)
            if isinstance(value, float):
                yield index, number_text(value)
            elif as_text and isinstance(value, str | Error):
                yield index, escaped(value) if isinstance(value, str) else value.code
            elif as_text and value is not None:
                yield index, str(value).upper()

    def _format(self, place: Place) -> str:
        cell = self._book.cells.get(place)
        return self._formats.get(int(0 if cell is None else cell.get("s", 0)), "General")

    @cached_property
    def _formats(self) -> dict[int, str]:
        """By the number of a cell's style."""
        formats = {}
        for part in self._book.linked(MAIN_PART, "styles").values():
            styles = parse(self._book.parts[part])
            own = styles.iterfind("{*}numFmts/{*}numFmt")
            codes = _FORMATS | {int(it.get("numFmtId")): it.get("formatCode") for it in own}
            for number, style in enumerate(styles.iterfind("{*}cellXfs/{*}xf")):
                formats[number] = codes.get(int(style.get("numFmtId", 0)), "General")
        return formats
