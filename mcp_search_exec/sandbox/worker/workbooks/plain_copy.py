"""Writes the workbook that the engines get: cells and names, and nothing else to trip over."""

from __future__ import annotations

import io
from collections.abc import Mapping
from itertools import groupby
from typing import NamedTuple
from xml.sax.saxutils import escape, quoteattr
from zipfile import ZipFile

from .formulas import Area, column_letters
from .workbook import MAIN_PART, Error, Place, Value, Workbook, escaped, is_true

_MAIN = 'xmlns="http://schemas.openxmlformats.org/spreadsheetml/2006/main"'
LINKS = "http://schemas.openxmlformats.org/officeDocument/2006/relationships"
CONTENT_TYPE = "application/vnd.openxmlformats-officedocument.spreadsheetml.{}+xml"
# The part that a cell's `cm="1"` points to, which says that its array spills.
SPILL_METADATA = (
    f'<metadata {_MAIN} xmlns:xda="http://schemas.microsoft.com/office/spreadsheetml/2017/'
    'dynamicarray"><metadataTypes count="1"><metadataType name="XLDAPR" '
    'minSupportedVersion="120000" copy="1" pasteAll="1" pasteValues="1" merge="1" splitFirst="1" '
    'rowColShift="1" clearFormats="1" clearComments="1" assign="1" coerce="1" cellMeta="1"/>'
    '</metadataTypes><futureMetadata name="XLDAPR" count="1"><bk><extLst>'
    '<ext uri="{bdbb8cdc-fa1e-496e-a857-3c3f30c029c3}">'
    '<xda:dynamicArrayProperties fDynamic="1" fCollapsed="0"/></ext></extLst></bk></futureMetadata>'
    '<cellMetadata count="1"><bk><rc t="1" v="0"/></bk></cellMetadata></metadata>'
)
_STYLES = (
    f'<styleSheet {_MAIN}><fonts><font/></fonts><fills><fill><patternFill patternType="none"/>'
    "</fill></fills><borders><border/></borders><cellStyleXfs><xf/></cellStyleXfs>"
    '<cellXfs><xf xfId="0"/></cellXfs>'
    '<cellStyles><cellStyle name="Normal" xfId="0" builtinId="0"/></cellStyles></styleSheet>'
)
# Far tighter than Excel's default, so that another engine can confirm the result.
_ITERATION = 'iterate="1" iterateCount="2000" iterateDelta="1e-12"'


class Plain(NamedTuple):
    """A formula that names no table."""

    text: str
    array: Area | None = None
    spills: bool = False


Names = Mapping[tuple[int, str], str]


def plain_copy(book: Workbook, cells: Mapping[Place, Value | Plain], names: Names) -> bytes:
    strings: dict[str, int] = {}

    def write(place: Place) -> str:
        content, start = cells[place], f'<c r="{column_letters(place[2])}{place[1]}"'
        if isinstance(content, Plain):
            kind = f' t="array" ref="{content.array}"' if content.array else ""
            start += ' cm="1"' * content.spills
            return f"{start}><f{kind}>{escape(content.text)}</f></c>"
        if isinstance(content, str):
            return f'{start} t="s"><v>{strings.setdefault(content, len(strings))}</v></c>'
        if isinstance(content, Error):
            return f'{start} t="e"><v>{escape(content.code)}</v></c>'
        if isinstance(content, bool):
            return f'{start} t="b"><v>{content:d}</v></c>'
        return f"{start}><v>{content!r}</v></c>"

    rows: list[list[str]] = [[] for _ in book.sheets]
    for (sheet, row), places in book.in_time(groupby(sorted(cells), lambda place: place[:2])):
        hidden = ' hidden="1"' * (row in book.sheets[sheet].hidden_rows)
        rows[sheet].append(f'<row r="{row}"{hidden}>{"".join(map(write, places))}</row>')
    parts = {
        f"worksheets/sheet{number}": (
            "worksheet",
            f"<worksheet {_MAIN}><sheetData>{''.join(lines)}</sheetData></worksheet>",
        )
        for number, lines in enumerate(rows)
    }
    items = (f'<si><t xml:space="preserve">{escape(escaped(text))}</t></si>' for text in strings)
    parts["sharedStrings"] = "sharedStrings", f"<sst {_MAIN}>{''.join(items)}</sst>"
    parts["styles"] = "styles", _STYLES
    parts["metadata"] = "sheetMetadata", SPILL_METADATA
    return _zip(_main_part(book, names), parts)


def _main_part(book: Workbook, names: Names) -> str:
    sheets = (
        f'<sheet name={quoteattr(sheet.name)} sheetId="{number + 1}" r:id="rId{number}"/>'
        for number, sheet in enumerate(book.sheets)
    )
    defined = (
        f"<definedName name={quoteattr(book.names[sheet, name].get('name'))}"
        + f' localSheetId="{sheet}"' * (sheet >= 0)
        + f">{escape(text)}</definedName>"
        for (sheet, name), text in names.items()
    )
    return (
        f'<workbook {_MAIN} xmlns:r="{LINKS}"><workbookPr date1904="{book.is_1904:d}"/>'
        f"<sheets>{''.join(sheets)}</sheets><definedNames>{''.join(defined)}</definedNames>"
        f"<calcPr {_ITERATION * is_true(book.calculation.get('iterate'))}/></workbook>"
    )


def _zip(main: str, parts: dict[str, tuple[str, str]]) -> bytes:
    """`parts` has the kind and the text of each, by name."""
    package = "http://schemas.openxmlformats.org/package/2006"

    def links(targets: list[tuple[str, str]]) -> str:
        lines = (
            f'<Relationship Id="rId{number}" Type="{LINKS}/{kind}" Target="{name}.xml"/>'
            for number, (name, kind) in enumerate(targets)
        )
        return f'<Relationships xmlns="{package}/relationships">{"".join(lines)}</Relationships>'

    kinds = [(name, kind) for name, (kind, _) in parts.items()]
    types = "".join(
        f'<Override PartName="/xl/{name}.xml" ContentType="{CONTENT_TYPE.format(kind)}"/>'
        for name, kind in [("workbook", "sheet.main"), *kinds]
    )
    with ZipFile(file := io.BytesIO(), "w") as archive:
        write = archive.writestr
        write("[Content_Types].xml", f'<Types xmlns="{package}/content-types">{types}</Types>')
        write("_rels/.rels", links([("xl/workbook", "officeDocument")]))
        write("xl/_rels/workbook.xml.rels", links(kinds))
        write(MAIN_PART, main)
        for name, (_, text) in parts.items():
            write(f"xl/{name}.xml", text)
    return file.getvalue()
