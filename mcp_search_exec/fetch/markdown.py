"""Writes a tidy HTML tree as Markdown for a model: compact, unescaped, true to the source."""

from __future__ import annotations

import copy
import re
from typing import Any

from bs4 import BeautifulSoup, Tag
from lxml import etree
from lxml.html import HtmlElement, tostring
from markdownify import MarkdownConverter

from .dom import BLOCKS, HEADINGS, count_text

_CONVERTED_BLOCKS = {
    *HEADINGS,
    *("blockquote", "caption", "hr", "li", "ol", "p", "pre", "table", "td", "th", "tr", "ul"),
    *("tbody", "tfoot", "thead"),
}
_MAX_SPAN = 100
_MAX_CELLS = 100_000
_MAX_REPEATED_CHARS = 200


def to_markdown(element: HtmlElement) -> str:
    element = copy.deepcopy(element)
    etree.strip_tags(element, "span", "font")
    for table in list(element.iter("table")):
        if is_data_table(table):
            _square_up(table)
        else:
            for part in (*_own(table, "td", "th", "tr", "caption", "tbody", "thead"), table):
                part.tag = "div"
    for block in element.iter(*BLOCKS - _CONVERTED_BLOCKS):
        block.tag = "div"
    for heading in element.iter(*HEADINGS):
        if not count_text(heading):
            heading.tag = "div"
    for numbered in element.iter("ol"):
        _number_items(numbered)
    soup = BeautifulSoup(tostring(element, encoding="unicode", with_tail=False), "html.parser")
    converter = _Converter(
        heading_style="atx",
        bullets="-",
        escape_asterisks=False,
        escape_underscores=False,
        # With no width this only joins the lines of a paragraph.
        wrap=True,
        wrap_width=None,
    )
    return converter.convert_soup(soup).strip()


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


def _own(table: HtmlElement, *tags: str) -> list[HtmlElement]:
    return [part for part in table.iter(*tags) if next(part.iterancestors("table"), None) is table]


def _integer(element: HtmlElement, attribute: str, default: int) -> int:
    value = element.get(attribute, "").strip()
    return int(value) if re.fullmatch(r"-?[0-9]{1,9}", value) else default


def _span(cell: HtmlElement, rows: int) -> tuple[int, int]:
    height = min(_integer(cell, "rowspan", 1) or rows, rows)
    return max(1, height), max(1, min(_integer(cell, "colspan", 1), _MAX_SPAN))


def _square_up(table: HtmlElement) -> None:
    """Give every row a cell in each column, so that no value slides under the wrong heading."""
    rows = list(table.iter("tr"))
    grid: list[dict[int, HtmlElement]] = [{} for _ in rows]
    for top, row in enumerate(rows):
        left = 0
        for cell in list(row.iter("td", "th")):
            while left in grid[top]:
                left += 1
            height, width = _span(cell, len(rows))
            is_brief = count_text(cell) <= _MAX_REPEATED_CHARS
            for cells in grid[top : top + height]:
                for column in range(left, left + width):
                    # A cell that spans a whole row is a title, which is said once.
                    repeats = is_brief and (len(row) > 1 or column == left)
                    if cells is not grid[top] or column != left:
                        cells[column] = copy.deepcopy(cell) if repeats else cell.makeelement("td")
            grid[top][left] = cell
    columns = max(max(cells, default=-1) for cells in grid) + 1
    for row, cells in zip(rows, grid, strict=True):
        # Only the first row needs its full width: Markdown drops cells beyond that.
        width = columns if row is rows[0] else max(cells, default=-1) + 1
        row[:] = [cells.get(column, table.makeelement("td")) for column in range(width)]
    rows[0].set("data-columns", str(columns))


def _number_items(numbered: HtmlElement) -> None:
    items = numbered.findall("li")
    step = -1 if "reversed" in numbered.attrib else 1
    number = _integer(numbered, "start", 1 if step == 1 else len(items))
    for item in items:
        number = _integer(item, "value", number)
        item.set("data-marker", f"{number}.")
        number += step


class _Converter(MarkdownConverter):
    def convert_a(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        label, url = text.strip(), str(el.get("href", ""))
        if not label or not url or "_noformat" in parent_tags:
            return text
        url = re.sub(r"\s", "%20", url)
        if url.count("(") != url.count(")"):
            url = url.replace("(", "%28").replace(")", "%29")
        if "\n\n" in text:  # a link around whole blocks, such as a teaser
            return f"{text.rstrip()}\n<{url}>\n\n"
        return text.replace(label, f"<{url}>" if label == url else f"[{label}]({url})", 1)

    def convert_img(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # Where an image is the only content of a cell, such as a tick, its description is the data.
        is_data = "td" in parent_tags and el.parent and not el.parent.get_text().strip()
        is_formula = bool(re.search("math|latex", str(el.get("class", ""))))
        return str(el.get("alt", "")) if is_data or is_formula else ""

    def convert_sup(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # Unmarked, 10 to the 6th would read 106.
        if not text.strip() or re.fullmatch(r"\[.*|st|nd|rd|th|[®™*†]", text.strip()):
            return text
        return f"^{text}" if text.isalnum() else f"^({text.strip()})"

    def convert_sub(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        before = el.previous_sibling
        return f"_{text}" if before and before.get_text()[-1:].isdigit() else text

    def convert_em(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        # Marks around "*args" would read as part of it.
        words = text.strip()
        if not words or "*" in el.get_text() or "_noformat" in parent_tags:
            return text
        return text.replace(words, f"*{words}*", 1)

    convert_i: Any = convert_em

    def convert_br(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return " " if "_inline" in parent_tags else "\n"

    def convert_strike(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return f"~~{text.strip()}~~" if text.strip() else text

    def convert_pre(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        code = el.get_text().strip("\n").rstrip()
        if not code:
            return ""
        longest = max(map(len, re.findall("`+", code)), default=0)
        if "_inline" in parent_tags:
            return f" {'`' * (longest + 1)} {code} {'`' * (longest + 1)} "
        fence = "`" * max(3, longest + 1)
        return f"\n\n{fence}{el.get('data-language', '')}\n{code}\n{fence}\n\n"

    def convert_li(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if not text.strip():
            return ""
        marker = f"{el.get('data-marker', '-')} "
        return marker + re.sub(r"\n(?=[^\n])", "\n" + " " * len(marker), text.strip()) + "\n"

    def convert_td(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        return " " + " ".join(text.split()).replace("|", r"\|") + " |"

    convert_th: Any = convert_td

    def convert_tr(self, el: Tag, text: str, parent_tags: set[str]) -> str:
        if columns := el.get("data-columns"):
            return f"|{text}\n|{' --- |' * int(str(columns))}\n"
        return f"|{text}\n" if text.strip(" |") else ""
