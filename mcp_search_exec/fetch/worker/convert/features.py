"""Parts of an Office file that an engine drops with no warning, and with no trace in the text."""

from __future__ import annotations

import re
from collections.abc import Iterator

from lxml import etree

Element = etree._Element

EMPTY_CONTENTS = "the entries of the table of contents, which the file does not store"
_SPARKLINES = "sparklines"
CELL_PICTURES = "pictures and linked data in cells, which show as #VALUE!"
_HEADER_PICTURES = "pictures in a sheet's header or footer"
_CATEGORY_FORMATS = "the format of dates or numbers that label a chart's categories"
_WORD_SHAPES = "the true form and place of shapes"
_AXIS_UNITS = "the display units of axes"
# Each feature, and where the XML of any part has it.
_PATHS = {
    "trend lines": "{*}trendline",
    "error bars": "{*}errBars",
    "the logarithmic scale of axes": "{*}logBase",
    "the reversed order of axes": "{*}orientation[@val='maxMin']",
    "the stacking of line charts": "{*}lineChart/{*}grouping[@val='stacked']",
    "the percentages of line charts": "{*}lineChart/{*}grouping[@val='percentStacked']",
    "the dates and spacing of time axes": "{*}dateAx",
    "the grouping of charts' categories": "{*}multiLvlStrCache/{*}lvl[2]",
    "data tables under charts": "{*}dTable",
    _AXIS_UNITS: "{*}dispUnits",
    _SPARKLINES: "{*}sparkline",
    _HEADER_PICTURES: "{*}legacyDrawingHF",
    "watermarks and WordArt": "{*}textpath[@string]",
    "symbols from fonts such as Wingdings": "{*}r/{*}sym",
    "content inserted from another file": "{*}altChunk",
}
_DATE = re.compile(r"[2-5]\d{4}(\.\d+)?")  # Excel's numbers for the days of 1954 to 2064
_TOC_ENTRY = etree.XPath(
    "//*[local-name()='pStyle']/@*[starts-with(translate(.,'toc','TOC'),'TOC')]"
)

LOST_BY_BUILTIN = {*_PATHS, _CATEGORY_FORMATS, _WORD_SHAPES, CELL_PICTURES}
# It draws sparklines, and warns of pictures in headers by itself.
LOST_BY_BUILTIN -= {_SPARKLINES, _HEADER_PICTURES}
LOST_BY_LIBREOFFICE = {_SPARKLINES, _AXIS_UNITS, _HEADER_PICTURES, CELL_PICTURES}


def features_of(root: Element) -> Iterator[str]:
    for feature, path in _PATHS.items():
        if root.find(f".//{path}") is not None:
            yield feature
    if any(it.get("prst") != "rect" for it in root.iterfind(".//{*}wsp/{*}spPr/{*}prstGeom")):
        yield _WORD_SHAPES
    if any(map(_is_formatted, root.iterfind(".//{*}cat//{*}numCache"))):
        yield _CATEGORY_FORMATS
    if _has_empty_contents(root):
        yield EMPTY_CONTENTS


def _is_formatted(numbers: Element) -> bool:
    """Libraries store General for any cells, and Office then takes the format from the sheet."""
    has_format = numbers.findtext("{*}formatCode", "General") != "General"
    return has_format or bool(_DATE.fullmatch(numbers.findtext(".//{*}v", "")))


def _has_empty_contents(root: Element) -> bool:
    """Code writes only the field. Once Word has filled it in, its entries refer to their pages."""
    fields = [it.text or "" for it in root.iter("{*}instrText")]
    fields += (value for it in root.iter("{*}fldSimple") for value in it.values())
    names = {name for field in fields for name in field.split()[:1]}
    return "TOC" in names and "PAGEREF" not in names and not _TOC_ENTRY(root)
