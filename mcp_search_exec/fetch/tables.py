"""Tells tables of data from tables of layout, and sets the former out as a grid."""

from __future__ import annotations

from lxml.html import HtmlElement

from .dom import integer

_MAX_SPAN = 100
_MAX_CELLS = 100_000


def is_data_table(table: HtmlElement) -> bool:
    """False for a table that lays out a page, or whose cells would not survive on one line."""
    if table.get("role") == "presentation" or table.find(".//table") is not None:
        return False
    if any("\n" in (block.text or "").strip() for block in table.iter("pre")):
        return False
    rows = list(table.iter("tr"))
    spans = (_span(cell, len(rows)) for cell in table.iter("td", "th"))
    if sum(height * width for height, width in spans) > _MAX_CELLS:
        return False
    if table.find(".//th") is not None:
        return bool(rows)
    has_headings = next(table.iter("h1", "h2", "h3"), None) is not None
    has_prose = any(len(cell.findall(".//p")) > 3 for cell in table.iter("td"))
    return any(len(row) > 1 for row in rows) and not has_headings and not has_prose


def grid(table: HtmlElement) -> list[list[HtmlElement | None]]:
    """The rows as a browser orders them, with a cell in each place that it spans."""
    order = {"thead": -1, "tfoot": 1}
    rows = sorted(table.iter("tr"), key=lambda row: order.get(row.xpath("name(..)"), 0))
    places: list[dict[int, HtmlElement]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        left = 0
        for cell in row.iter("td", "th"):
            while left in places[top]:
                left += 1
            height, width = _span(cell, len(rows))
            # A cell that spans a whole row is a title, which is said once.
            columns = range(left, left + (width if len(row) > 1 else 1))
            for cells in places[top : top + height]:
                cells.update(dict.fromkeys(columns, cell))
    return [[cells.get(at) for at in range(max(cells) + 1)] for cells in places if cells]


def _span(cell: HtmlElement, rows: int) -> tuple[int, int]:
    height = min(integer(cell, "rowspan", 1) or rows, rows)
    return max(1, height), max(1, min(integer(cell, "colspan", 1), _MAX_SPAN))
