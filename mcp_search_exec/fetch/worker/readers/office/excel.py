"""Prepares an Excel workbook, and reads what anydoc does not: links, text boxes and charts.

Sheets can be huge, so they get no tree. Patterns find the few cells that need a change.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import suppress
from functools import cached_property
from html import escape, unescape
from typing import NamedTuple

import anydoc
from lxml import etree

from ..writing import write_link_target
from .cell_styles import CellStyles, Style
from .charts import paragraphs_of, sheets_of, write_chart
from .marks import Edits, Look, as_shown
from .number_formats import format_colour, has_white, is_blank, is_date, write_date
from .package import Element, Package, attribute, child, descendants, link_id, parse, text_of

_PREFIX = re.compile(rb"<(\w+:)(?:worksheet|sst)\b")
_CELL = re.compile(rb"<c( [^<>]*)?(?<!/)>(.*?)</c>", re.DOTALL)
_ATTRIBUTE = re.compile(rb'([\w:]+)="([^"]*)"')
_STRING = re.compile(rb"<si>.*?</si>|<si ?/>", re.DOTALL)
_VALUE = re.compile(rb"<v>([^<]+)")
_NUMBER = re.compile(rb"-?\d+(\.\d+)?([Ee][-+]?\d+)?")
_UNUSUAL_RUN = re.compile(
    rb'<(vertAlign val="su|strike|sz val="[01][".]|rFont val="(Symbol|W\w+dings|Marlett)'
    rb'|color (rgb="..F.F.F."|theme="0"/|indexed="9"))'
)
_LINK_FORMULA = re.compile(rb'HYPERLINK\((?:"|&quot;)(\w+:[^"<]*?)(?:"|&quot;) ?[,)]')
_NO_EXTENT = re.compile(rb'<(?:row|col)(?![^<>]* hidden=)[^<>]* (?:ht|width)="0"')
_RANGE = re.compile(r"([A-Z]{1,3})(\d{1,7})(?::([A-Z]{1,3})(\d{1,7}))?")
_SHEET_HEADING = re.compile(r"^(?=## )", re.MULTILINE)
_MAX_RANGES = 100
_WHOLE_SHEET = ["A1:XFD1048576"]
# What is left out, and the pattern that finds it among a sheet's cells or after them.
_AMONG_CELLS = (
    ("hidden rows or columns", re.compile(rb' hidden="(1|true)"')),
    ("formulas with no saved value", re.compile(rb"</f>(<v ?/>|<v></v>)?</c>")),
)
_AFTER_CELLS = (
    ("page headers and footers", re.compile(rb"<(odd|even|first)(Header|Footer)[^<>/]*>[^<]")),
    ("form controls", re.compile(rb"<control ")),
)


class Sheet(NamedTuple):
    name: str
    part: str
    is_visible: bool


def sheets_in(package: Package) -> list[Sheet]:
    workbook = package.first_linked("", "officeDocument")
    links = package.links(workbook)
    return [
        Sheet(sheet.get("name", ""), link.target, sheet.get("state", "visible") == "visible")
        for sheet in descendants(package.tree(workbook), "sheet")
        if (link := links.get(link_id(sheet)))
    ]


class Workbook:
    """`for_people` gives dates as they are displayed, and no link's address."""

    def __init__(self, package: Package, edits: Edits, *, for_people: bool = False) -> None:
        self._package, self._edits, self._for_people = package, edits, for_people
        self._name = package.first_linked("", "officeDocument")
        self._styles = CellStyles(package, self._name)
        self._strings_part = package.first_linked(self._name, "sharedStrings")
        settings = child(package.tree(self._name), "workbookPr")
        self._is_1904 = attribute(settings, "date1904") in ("1", "true")
        self.sheets = sheets_in(package)

    def prepare(self) -> None:
        self._package.check(self._strings_part)
        for sheet in self.sheets:
            if not sheet.is_visible:
                self._edits.left_out.append("hidden sheets")
                continue
            self._package.check(sheet.part)
            xml = self._unprefixed(sheet.part)
            if b'ht="0"' in xml or b'width="0"' in xml[: xml.find(b"<sheetData")]:
                self._package[sheet.part] = xml = _NO_EXTENT.sub(rb'\g<0> hidden="1"', xml)
            tail = xml[max(xml.rfind(b"</sheetData>"), 0) :]
            self._edits.left_out += [what for what, sign in _AMONG_CELLS if sign.search(xml)]
            self._edits.left_out += [what for what, sign in _AFTER_CELLS if sign.search(tail)]
            self._mark_cells(sheet, xml, tail)

    def with_drawings(self, markdown: str) -> str:
        """Put each sheet's text boxes and charts after its table."""
        drawn = {sheet.name: "\n\n".join(self.drawings(sheet)) for sheet in self.sheets}
        if not any(drawn.values()):
            return markdown
        visible = [sheet.name for sheet in self.sheets if sheet.is_visible]
        if len(visible) == 1:
            return f"{markdown.strip()}\n\n{drawn[visible[0]]}"
        sections = [
            section.strip() for section in _SHEET_HEADING.split(markdown) if section.strip()
        ]
        parts = []
        for name in visible:
            heading = sections[0].partition("\n")[0] if sections else ""
            if heading.replace("\\", "").split() == ["##", *name.split()]:
                parts += [sections.pop(0), drawn[name]]
            elif drawn[name]:  # anydoc leaves out a sheet that has no cells.
                parts += [f"## {name}", drawn[name]]
        return "\n\n".join(filter(None, [*parts, *sections]))

    def drawings(self, sheet: Sheet) -> Iterator[str]:
        package = self._package
        visible = {each.name for each in self.sheets if each.is_visible}
        for name in package.linked(sheet.part, "drawing") if sheet.is_visible else ():
            for shape in descendants(package.tree(name), "sp"):
                is_fallback = next(shape.iterancestors("{*}Fallback"), None) is not None
                is_hidden = attribute(child(shape, "nvSpPr", "cNvPr"), "hidden") in ("1", "true")
                if not is_fallback and (text := " ".join(paragraphs_of(shape))):
                    yield f"Text box: {as_shown(text, Look(is_hidden=is_hidden))}"
            for diagram in package.linked(name, "diagramData"):
                yield f"Diagram: {'; '.join(paragraphs_of(package.tree(diagram)))}"
            for chart in map(package.tree, package.linked(name, "chart", "chartEx")):
                # Values that a visible sheet already gives are not repeated.
                sources = sheets_of(chart)
                yield write_chart(chart, with_values=not (sources and sources <= visible))

    def _unprefixed(self, name: str) -> bytes:
        """Some programs write <x:c> for <c>, which the patterns would miss."""
        xml = self._package[name]
        if found := _PREFIX.search(xml, 0, 500):
            prefix = found[1]
            xml = xml.replace(b"<" + prefix, b"<").replace(b"</" + prefix, b"</")
            self._package[name] = xml = xml.replace(b"xmlns:" + prefix[:-1] + b"=", b"xmlns=", 1)
        return xml

    @cached_property
    def _strings(self) -> list[bytes]:
        return _STRING.findall(self._unprefixed(self._strings_part))

    @cached_property
    def _unusual_strings(self) -> set[bytes]:
        """The numbers of the shared strings in which a part is raised, struck or the like."""
        xml = self._unprefixed(self._strings_part)
        if b"<rPr" not in xml or not _UNUSUAL_RUN.search(xml):
            return set()
        return {b"%d" % at for at, each in enumerate(self._strings) if _UNUSUAL_RUN.search(each)}

    def _mark_cells(self, sheet: Sheet, xml: bytes, tail: bytes) -> None:
        links = {} if self._for_people else dict(self._links(sheet, tail))
        starts = sorted(self._unusual_cells(xml, links))
        cells = [cell for start in starts if (cell := _CELL.match(xml, start))]
        if not cells:
            return
        repainted = self._repainted_ranges(sheet, tail)
        values = self._displayed(sheet, xml, cells)
        pieces, end = [], 0
        for cell in cells:
            about = dict(_ATTRIBUTE.findall(cell[1] or b""))
            place, style = about.get(b"r", b""), self._style(about)
            string = self._string_of(cell, about)
            look = style.look._replace(is_hidden=style.hides(is_text=bool(string)))
            stored = _VALUE.search(cell[2])
            value = float(stored[1]) if stored and _NUMBER.fullmatch(stored[1]) else None
            if colour := format_colour(style.code, None if string else value):
                look = look._replace(colour=colour)
            if not style.is_filled and any(_is_within(place.decode(), area) for area in repainted):
                look = look._replace(backdrop="")
            text = self._marked(string, look) if string else as_shown(values[cell], look)
            formula = None if self._for_people else _LINK_FORMULA.search(cell[2])
            address = links.get(place) or (formula and unescape(formula[1].decode()))
            if address and text.strip() not in ("", address, address.removeprefix("mailto:")):
                insert = self._edits.insert
                text = f"{insert('[')}{text}{insert(f']({write_link_target(address)})')}"
            if text:
                written = f'<is><t xml:space="preserve">{escape(text)}</t></is></c>'.encode()
                opening = b'<c r="%b" t="inlineStr">' % place if place else b'<c t="inlineStr">'
                pieces += [xml[end : cell.start()], opening, written]
                end = cell.end()
        self._package[sheet.part] = b"".join([*pieces, xml[end:]])

    def _unusual_cells(self, xml: bytes, links: dict[bytes, str]) -> set[int]:
        """Where the cells begin that anydoc would not give as they are seen."""
        styles = {
            b"%d" % at
            for at, style in enumerate(self._styles.all)
            if not style.look.is_plain
            or is_blank(style.code)
            or has_white(style.code)
            or (self._for_people and is_date(style.code))
        }
        strings = self._unusual_strings
        places = [found.start() for found in _UNUSUAL_RUN.finditer(xml)] if b"<rPr" in xml else []
        if b"HYPERLINK(" in xml:
            places += (found.start() for found in _LINK_FORMULA.finditer(xml))
        for before, wanted in ((b' s="', styles), (b"<v>", strings), (b' r="', links)):
            if wanted:
                # For speed, the pattern lists the wanted values if they are few.
                values = b"|".join(map(re.escape, wanted)) if len(wanted) < 50 else rb"\w+"
                found_all = re.finditer(b'%b(%b)["<]' % (before, values), xml)
                places += (found.start() for found in found_all if found[1] in wanted)
        return {xml.rfind(b"<c ", max(at - 100_000, 0), at + 1) for at in places} - {-1}

    def _style(self, about: dict[bytes, bytes]) -> Style:
        with suppress(ValueError, IndexError):
            return self._styles.all[int(about.get(b"s", b"0"))]
        return Style(Look(), "", False)

    def _string_of(self, cell: re.Match[bytes], about: dict[bytes, bytes]) -> bytes:
        """The XML of the cell's text, or nothing if its value is of another kind."""
        if about.get(b"t") == b"inlineStr":
            return b"<c>%b</c>" % cell[2]
        stored = _VALUE.search(cell[2])
        if stored and about.get(b"t") == b"s":
            with suppress(ValueError, IndexError):
                return self._strings[int(stored[1])]
        return b"<t>%b</t>" % stored[1] if stored and about.get(b"t") == b"str" else b""

    def _marked(self, string: bytes, cell: Look) -> str:
        def pieces(root: Element) -> Iterator[str]:
            for text in descendants(root, "t"):
                holder = text.getparent()
                if holder is None or holder.tag != "rPh":  # which says how to pronounce the text
                    font = child(holder, "rPr")
                    look = cell if font is None else self._styles.look_of(font, cell)
                    yield as_shown(text_of(text), look)

        try:
            return "".join(pieces(parse(string)))
        except etree.XMLSyntaxError:
            return ""  # The cell stays as it is.

    def _displayed(
        self, sheet: Sheet, xml: bytes, cells: list[re.Match[bytes]]
    ) -> dict[re.Match[bytes], str]:
        """The values that are not text, as anydoc formats them in a workbook of their own."""
        values, rows = dict.fromkeys(cells, ""), []
        for at, cell in enumerate(cells):
            about, stored = dict(_ATTRIBUTE.findall(cell[1] or b"")), _VALUE.search(cell[2])
            if not stored or about.get(b"t") in (b"s", b"str", b"inlineStr"):
                continue
            code = self._style(about).code
            if self._for_people and is_date(code):
                values[cell] = write_date(stored[1].decode(), code, self._is_1904) or ""
            if not values[cell]:
                kind = b's="%b" t="%b"' % (about.get(b"s", b"0"), about.get(b"t", b"n"))
                rows.append(b"<row><c><v>%d</v></c><c %b>%b</v></c></row>" % (at, kind, stored[0]))
        if rows and (root := re.search(rb"<worksheet[^>]*>", xml)):
            parts = {each.part: root[0] + b"</worksheet>" for each in self.sheets}
            parts[sheet.part] = root[0] + b"<sheetData>%b</sheetData></worksheet>" % b"".join(rows)
            parts[self._strings_part] = b"<sst/>"
            for _, table in tables_in(self._package.pack(parts)):
                for index, *value in table:
                    values[cells[int(index)]] = "".join(value)
        return values

    def _links(self, sheet: Sheet, tail: bytes) -> Iterator[tuple[bytes, str]]:
        targets = self._package.links(sheet.part)
        for tag in re.findall(rb"<hyperlink [^<>]*>", tail):
            about = {key.rpartition(b":")[2]: value for key, value in _ATTRIBUTE.findall(tag)}
            if link := targets.get(about.get(b"id", b"").decode()):
                fragment = unescape(about.get(b"location", b"").decode())
                first_cell = about.get(b"ref", b"").partition(b":")[0]
                yield first_cell, f"{link.target}#{fragment}" if fragment else link.target

    def _repainted_ranges(self, sheet: Sheet, tail: bytes) -> list[str]:
        """Where a table's style, a rule or a picture may give a cell a background."""
        if b"<picture " in tail:
            return _WHOLE_SHEET
        rules = re.findall(rb'<conditionalFormatting [^<>]*sqref="([^"]*)"', tail)
        tables = map(self._package.tree, self._package.linked(sheet.part, "table", "pivotTable"))
        areas = [attribute(t, "ref") or attribute(child(t, "location"), "ref") for t in tables]
        areas += b" ".join(rules).decode().split()
        return areas if len(areas) <= _MAX_RANGES else _WHOLE_SHEET


def _is_within(place: str, area: str) -> bool:
    cell, corners = _RANGE.match(place), _RANGE.match(area)
    if not cell or not corners:
        return False
    left, top = corners[1], corners[2]
    right, bottom = corners[3] or left, corners[4] or top
    is_level = int(top) <= int(cell[2]) <= int(bottom)
    return is_level and left.rjust(3) <= cell[1].rjust(3) <= right.rjust(3)


def tables_in(workbook: bytes) -> Iterator[tuple[str, Iterator[list[str]]]]:
    """Each sheet's name, which is empty for a lone sheet, and its rows."""

    def words(inlines: list[anydoc.Inline] | None) -> str:
        return "".join(
            " " if each.kind == "line_break" else each.text or words(each.content)
            for each in inlines or ()
        )

    def cells(row: list[anydoc.CellSlot]) -> list[str]:
        held = (slot.cell.blocks if slot.cell else () for slot in row)
        return [" ".join(words(block.content) for block in blocks) for blocks in held]

    name = ""
    for block in anydoc.to_document(workbook).blocks:
        if block.table is None:
            name = words(block.content)
        else:
            yield name, map(cells, block.table.grid)
