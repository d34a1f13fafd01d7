"""What the printed pages of a Word, PowerPoint or Excel file should show, by its own XML."""

from __future__ import annotations

import posixpath
import re
from collections.abc import Iterator, Mapping
from dataclasses import dataclass, field
from urllib.parse import unquote

from lxml import etree

from mcp_search_exec.errors import FetchError

from .features import CELL_PICTURES, features_of

Element = etree._Element

_ON = ("1", "true", "on")
_OFF = ("0", "false", "off")
_BITMAPS = (".png", ".jpg", ".jpeg", ".gif", ".bmp", ".tif", ".tiff", ".webp")
_RELATIONSHIP_IDS = etree.XPath(".//@*[contains(namespace-uri(), '/relationships')]")
_CELL = re.compile(r"\$?([A-Z]*)\$?(\d*)")
_ESCAPE = re.compile(r"_x[0-9A-F]{4}_")  # Excel's way to store a control character
_FIELD_MARKS: dict[str | None, int] = {"begin": 1, "end": -1}
_EVERYWHERE = 1 << 30


@dataclass
class Contents:
    paragraphs: list[str] = field(default_factory=list)
    unwrapped: list[str] = field(default_factory=list)  # paragraphs that must stay on one line
    numbers: int = 0  # cells that hold one, other than zero
    bitmaps: set[str] = field(default_factory=set)
    other_pictures: set[str] = field(default_factory=set)  # drawings such as EMF and SVG
    linked_pictures: set[str] = field(default_factory=set)
    chart_kinds: set[str] = field(default_factory=set)  # such as bar or scatter
    shape_kinds: set[str] = field(default_factory=set)  # such as rect or cloud
    features: set[str] = field(default_factory=set)
    charts_without_values: int = 0
    has_data_labels: bool = False
    formulas_without_values: int = 0
    has_fixed_pages: bool = False  # What runs off a sheet's page goes on on the next.
    has_cropped_pictures: bool = False
    has_equations: bool = False
    unprinted: list[str] = field(default_factory=list)  # what Office would not print either


def read_contents(parts: Mapping[str, bytes], max_pieces: int) -> Contents:
    """Empty for other formats. Refuses a file with over `max_pieces` paragraphs and cells."""
    reader = _Reader(parts, max_pieces)
    for kind, name in reader.relationships("").values():
        if kind == "officeDocument":
            reader.read(name)
    return reader.contents


class _Reader:
    def __init__(self, parts: Mapping[str, bytes], max_pieces: int) -> None:
        self._max_pieces, self._pieces = max_pieces, 0
        self.contents = Contents()
        self._parts = parts
        self._seen: set[str] = set()
        self._print_area: list[tuple[int, int, int, int]] = []  # of the sheet that is being read

    def relationships(self, name: str) -> dict[str, tuple[str, str]]:
        """By id, the kind and the name of each part that this one refers to."""
        folder, base = posixpath.split(name)
        found = {}
        for link in self._parse(posixpath.join(folder, "_rels", f"{base}.rels")):
            kind, target = link.get("Type", "").rpartition("/")[2], link.get("Target", "")
            if link.get("TargetMode") == "External":
                kind = f"external {kind}"
            else:
                target = posixpath.normpath(posixpath.join("/", folder, unquote(target)))[1:]
            found[link.get("Id", "")] = kind, target
        return found

    def read(self, name: str) -> None:
        if name in self._seen:
            return
        self._seen.add(name)
        root, links = self._parse(name), self.relationships(name)
        # A fallback repeats the content before it, for older programs.
        etree.strip_elements(root, "{*}Fallback", "{*}del", "{*}moveFrom", with_tail=False)
        match _tag(root):
            case "workbook":
                self._read_workbook(root, links)
            case "chartSpace":
                self._read_chart(root)
            case "wsDr":
                self._drop_unprinted_drawings(root)
                self._read_text(root, links)
            case "sld" if root.get("show") in _OFF:
                self._leave_out("hidden slides")
            case _:
                self._read_text(root, links)

    def _read_text(self, root: Element, links: Mapping[str, tuple[str, str]]) -> None:
        self.contents.has_fixed_pages |= _tag(root) in ("document", "sld")
        self._count(sum(1 for _ in root.iter("{*}p")))
        _drop_unused_headers(root)
        for kind, target in links.values():
            if kind in ("footnotes", "endnotes"):
                self.read(target)
        self.contents.paragraphs += _paragraphs(root)
        self.contents.features.update(features_of(root))
        outlines = root.iterfind(".//{*}sp/{*}spPr/{*}prstGeom")
        self.contents.shape_kinds.update(outline.get("prst", "rect") for outline in outlines)
        for box in root.iterfind(".//{*}txBody/{*}bodyPr[@wrap='none']/.."):
            if box.find(".//{*}br") is None:
                self.contents.unwrapped += _paragraphs(box)
        self.contents.has_cropped_pictures |= any(crop.attrib for crop in root.iter("{*}srcRect"))
        self.contents.has_equations |= root.find(".//{*}oMath") is not None
        self._follow(root, links)

    def _follow(self, root: Element, links: Mapping[str, tuple[str, str]]) -> None:
        for kind, target in (links[key] for key in _RELATIONSHIP_IDS(root) if key in links):
            if kind == "image":
                is_bitmap = target.lower().endswith(_BITMAPS)
                (self.contents.bitmaps if is_bitmap else self.contents.other_pictures).add(target)
            elif kind == "external image":
                self.contents.linked_pictures.add(target)
            elif kind == "chartEx":
                self.contents.chart_kinds.add("waterfall, treemap or other recent")
            elif kind in ("slide", "header", "footer", "drawing", "chart", "diagramData"):
                self.read(target)

    def _read_chart(self, root: Element) -> None:
        self.contents.paragraphs += _paragraphs(root)
        self.contents.features.update(features_of(root))
        plots = map(_tag, root.iterfind(".//{*}ser/.."))
        self.contents.chart_kinds.update(plot.removesuffix("Chart") for plot in plots)
        series = [*root.iterfind(".//{*}ser/{*}val"), *root.iterfind(".//{*}ser/{*}yVal")]
        if any(values.find(".//{*}pt") is None for values in series):
            self.contents.charts_without_values += 1
        switches = root.iter("{*}showVal", "{*}showPercent", "{*}showCatName")
        self.contents.has_data_labels |= any(switch.get("val") in _ON for switch in switches)

    def _read_workbook(self, root: Element, links: Mapping[str, tuple[str, str]]) -> None:
        tables = [self._parse(name) for kind, name in links.values() if kind == "sharedStrings"]
        strings = [_cell_text(item) for table in tables for item in table]
        areas = {
            name.get("localSheetId"): name.text or ""
            for name in root.iter("{*}definedName")
            if name.get("name") == "_xlnm.Print_Area"
        }
        for number, sheet in enumerate(root.iter("{*}sheet")):
            if sheet.get("state", "visible") != "visible":
                self._leave_out("hidden sheets")
                continue
            for name in (links[key][1] for key in _RELATIONSHIP_IDS(sheet) if key in links):
                grid = self._parse(name)
                self._print_area = list(_ranges(areas.get(str(number), "")))
                self._read_cells(grid, strings)
                etree.strip_elements(grid, "{*}sheetData")
                self.contents.features.update(features_of(grid))
                self._follow(grid, self.relationships(name))

    def _is_printed(self, x: int, y: int) -> bool:
        area = self._print_area
        return not area or any(a <= x <= c and b <= y <= d for a, b, c, d in area)

    def _drop_unprinted_drawings(self, drawings: Element) -> None:
        for anchor in list(drawings):
            x, y = (_number(anchor.findtext(f"{{*}}from/{{*}}{it}")) + 1 for it in ("col", "row"))
            if not self._is_printed(x, y):
                self._leave_out("charts or pictures outside the print area")
                drawings.remove(anchor)

    def _read_cells(self, grid: Element, strings: list[str]) -> None:
        hidden = [
            (_number(column.get("min")), _number(column.get("max")))
            for column in grid.iter("{*}col")
            if column.get("hidden") in _ON
        ]
        width = height = 0  # The empty cells before the last one are printed too.
        for row in grid.iter("{*}row"):
            for cell in row:
                value = cell.findtext("{*}v")
                if not value and len(cell) == 0:
                    continue
                x, y = _place(cell.get("r", ""), 1)
                if row.get("hidden") in _ON or any(first <= x <= last for first, last in hidden):
                    self._leave_out("hidden rows or columns")
                elif not self._is_printed(x, y):
                    self._leave_out("cells outside the print area")
                else:
                    before, width, height = width * height, max(width, x), max(height, y)
                    self._count(1 if self._print_area else width * height - before)
                    self._read_cell(cell, value, strings)

    def _read_cell(self, cell: Element, value: str | None, strings: list[str]) -> None:
        kind = cell.get("t", "n")
        if kind == "s":
            self.contents.paragraphs += strings[_number(value) : _number(value) + 1]
        elif kind in ("str", "inlineStr"):
            self.contents.paragraphs.append(value or _cell_text(cell))
        elif kind == "e" and cell.get("vm"):
            self.contents.features.add(CELL_PICTURES)
        elif not value and cell.find("{*}f") is not None:
            self.contents.formulas_without_values += 1
        elif kind == "n" and value not in (None, "", "0"):
            self.contents.numbers += 1

    def _count(self, pieces: int) -> None:
        self._pieces += pieces
        if self._pieces > self._max_pieces:
            raise FetchError(
                f"The file spans over {self._max_pieces:,} paragraphs or cells, which is too much "
                "to convert. Set a print area, or save the part that matters as a file of its own."
            )

    def _leave_out(self, what: str) -> None:
        if what not in self.contents.unprinted:
            self.contents.unprinted.append(what)

    def _parse(self, name: str) -> Element:
        parser = etree.XMLParser(resolve_entities=False, remove_comments=True, remove_pis=True)
        try:
            return etree.fromstring(self._parts.get(name, b""), parser)
        except etree.XMLSyntaxError:
            return etree.Element("missing")


def _tag(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def _attribute(element: Element, name: str) -> str | None:
    """Word puts its attributes in a namespace."""
    return next((value for key, value in element.items() if key.endswith(f"}}{name}")), None)


def _drop_unused_headers(document: Element) -> None:
    """Those for first and even pages are often stored though no page has them."""
    for reference in list(document.iter("{*}headerReference", "{*}footerReference")):
        section, kind = reference.getparent(), _attribute(reference, "type")
        assert section is not None
        if kind != ("default" if section.find("{*}titlePg") is None else "first"):
            section.remove(reference)


def _paragraphs(root: Element) -> Iterator[str]:
    """Without fields, such as page numbers, whose stored text is not what gets printed."""
    open_fields = 0
    for paragraph in root.iter("{*}p"):
        pieces = []
        for run in paragraph.iter("{*}r"):
            parent, *ancestors = run.iterancestors()
            # A text box has paragraphs of its own inside a run.
            if next(each for each in (parent, *ancestors) if _tag(each) == "p") is not paragraph:
                continue
            for mark in run.iterfind("{*}fldChar"):
                open_fields += _FIELD_MARKS.get(_attribute(mark, "fldCharType"), 0)
            hiding = run.find("{*}rPr/{*}vanish")
            is_hidden = hiding is not None and _attribute(hiding, "val") not in _OFF
            if is_hidden or open_fields > 0 or _tag(parent) == "fldSimple":
                pieces.append(" ")
            else:
                pieces += [_run_text(item) for item in run if _tag(item) != "rPr"]
            if (following := run.getnext()) is not None and _tag(following) in ("br", "fld"):
                pieces.append(" ")
        yield "".join(pieces)


def _run_text(item: Element) -> str:
    if _tag(item) != "t":
        return " "
    is_equation = "/math}" in str(item.tag)  # Its letters are set one by one.
    return " " if is_equation else item.text or ""


def _cell_text(item: Element) -> str:
    etree.strip_elements(item, "{*}rPh")  # a reading aid, which is not printed
    return _ESCAPE.sub(" ", "".join(text.text or "" for text in item.iter("{*}t")))


def _number(text: str | None) -> int:
    return int(text) if text and text.isdecimal() and len(text) < 10 else 0


def _place(reference: str, default: int) -> tuple[int, int]:
    """The column and row of a reference such as B2. `default` stands for one that is left out."""
    found = _CELL.match(reference[:12])
    assert found
    column = sum((ord(letter) - 64) * 26**at for at, letter in enumerate(reversed(found[1])))
    return column or default, _number(found[2]) or default


def _ranges(area: str) -> Iterator[tuple[int, int, int, int]]:
    for first, last in re.findall(r"!([$A-Z\d]+)(?::([$A-Z\d]+))?", area):
        yield *_place(first, 1), *_place(last or first, _EVERYWHERE)
