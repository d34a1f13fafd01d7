"""Writes a tidy HTML tree as Markdown for a model: compact, unescaped, true to the source.

Each element becomes a string whose leading and trailing whitespace says how far it stands from its
neighbours. Where two meet, the wider gap wins.
"""

from __future__ import annotations

import re
from collections.abc import Iterator
from itertools import zip_longest
from typing import NamedTuple

from lxml.html import HtmlElement

from ..unseen import mark_hidden
from ..writing import write_link_target
from .anchors import without_marks
from .dom import BLOCKS, HEADINGS, LISTS, integer
from .figures import ADDRESS
from .tables import column_headings, grid, is_data_table
from .unseen import HIDDEN

_MARKS = {"b": "**", "strong": "**", "em": "*", "i": "*", "del": "~~", "s": "~~", "strike": "~~"}
_CODE = ("code", "kbd", "samp")
_SPACES = re.compile(r"[ \t\r\n]+")
_HEADING = re.compile("#{1,6} ")
_WORDS_FIRST = re.compile(r"(?!```|\w+\. )[\w`*\[(]")
_ROMAN_UNITS = ("", "i", "ii", "iii", "iv", "v", "vi", "vii", "viii", "ix")
_MAX_REPEATED_CHARS = 200
_PARAGRAPH = re.compile(r"(`{3,}).*?\n *\1$|\S(?:[^\n]|\n(?!\n))*(?<=\S)", re.DOTALL | re.MULTILINE)


class _Place(NamedTuple):
    in_code: bool = False  # where marks would read as part of the text
    in_line: bool = False  # a heading or a table's cell


def to_markdown(element: HtmlElement) -> str:
    return _write(element, _Place()).strip()


def _write(element: HtmlElement, place: _Place) -> str:
    tag = str(element.tag)
    if tag == "pre":
        return _if_hidden(element, _code_block(element, place))
    if tag == "img" and (address := element.get(ADDRESS)):
        description = " ".join(re.sub(r"[][]", " ", element.get("alt", "")).split())
        return f"\n![{description}]({write_link_target(address)})\n"
    if tag == "table" and is_data_table(element):
        return _if_hidden(element, _table(element, place))
    if tag == "table" and (headings := column_headings(element)):
        return _if_hidden(element, _records(element, headings, place))
    if tag in HEADINGS and not place.in_line:
        title = _one_line(element, place)
        return f"\n\n{'#' * int(tag[1])} {title}\n\n" if title else "\n\n"
    if tag in _CODE and not place.in_code and next(element.iter("pre"), None) is None:
        code = _contents(element, place._replace(in_code=True))
        return _replace_words(code, _code_span(code.strip()))
    if tag == "tr" and _is_plain_row(element):  # of a table that is not written as one
        cells = filter(None, (_one_line(cell, place) for cell in element))
        return _block(element, " | ".join(cells), place)
    if tag == "ol":
        _number_items(element)
    text = _contents(element, place)
    return _block(element, text, place) if tag in BLOCKS else _inline(element, text, place)


def _is_plain_row(row: HtmlElement) -> bool:
    has_stray_text = bool(row.xpath("text()[normalize-space()]"))
    return not has_stray_text and all(
        cell.tag in ("td", "th") and next(cell.iterdescendants("br", *BLOCKS), None) is None
        for cell in row
    )


def _contents(element: HtmlElement, place: _Place) -> str:
    if not len(element):
        return _if_hidden(element, _SPACES.sub(" ", element.text or ""))
    parts, gap = [], ""
    for piece in _pieces(element, place):
        words = piece.strip(" \n")
        before, _, after = piece.partition(words) if words else (piece, "", "")
        gap = max(gap, before, key=_width)
        if words:
            parts += [gap, words]
            gap = after
    return _if_hidden(element, "".join([*parts, gap]))


def _if_hidden(element: HtmlElement, text: str) -> str:
    """Each paragraph gets its own mark, since a reply may hold only some of them."""
    return text if element.get(HIDDEN) is None else _PARAGRAPH.sub(_as_hidden, text)


def _as_hidden(paragraph: re.Match[str]) -> str:
    text = paragraph[0]
    if heading := _HEADING.match(text):
        return heading[0] + mark_hidden(text[heading.end() :], keep_pairs=True)
    if text.startswith(("```", "| ")):
        return f"[hidden:\n{text}\n]"
    return mark_hidden(text, keep_pairs=True)


def _pieces(element: HtmlElement, place: _Place) -> Iterator[str]:
    if element.text:
        yield _SPACES.sub(" ", element.text)
    for child in element:
        yield _write(child, place)
        if child.tail:
            yield _SPACES.sub(" ", child.tail)


def _width(gap: str) -> tuple[int, int]:
    return gap.count("\n"), len(gap)


def _one_line(element: HtmlElement, place: _Place) -> str:
    return " ".join(_contents(element, place._replace(in_line=True)).split())


def _block(element: HtmlElement, text: str, place: _Place) -> str:
    text = text.strip()
    if element.tag == "hr" and not place.in_line:
        return "\n\n---\n\n"
    if element.tag == "li" and _HEADING.match(text) and "data-marker" not in element.attrib:
        return f"\n\n{text}\n\n"  # a section, whose heading a query must be able to find
    if element.tag == "dt" and text and getattr(element.getnext(), "tag", "") == "dd":
        return f"\n\n{text}\n"  # so that a piece does not end between a term and its meaning
    if element.tag == "dd" and _WORDS_FIRST.match(text):
        return f"\n{text}\n\n"
    if element.tag == "li":
        marker = f"{element.get('data-marker', '-')} "
        text = re.sub(r"\n(?=[^\n])", "\n" + " " * len(marker), text)
        return f"\n{marker}{text}\n" if text else "\n"
    if element.tag in LISTS and text and element.xpath("parent::li"):
        return f"\n{text}\n"
    if element.tag == "blockquote" and text and not place.in_line:
        text = "\n".join(f"> {line}" if line else ">" for line in text.split("\n"))
    return f"\n\n{text}\n\n" if text else "\n\n"


def _number_items(numbered: HtmlElement) -> None:
    items = numbered.findall("li")
    step = -1 if "reversed" in numbered.attrib else 1
    number = integer(numbered, "start", 1 if step == 1 else len(items))
    for item in items:
        number = integer(item, "value", number)
        item.set("data-marker", f"{_numeral(number, numbered.get('type', '1'))}.")
        number += step


def _numeral(number: int, kind: str) -> str:
    """As the page shows it, since its text may refer to "point (b)"."""
    if kind in ("a", "A") and 0 < number <= 26:
        return chr(ord(kind) + number - 1)
    if kind in ("i", "I") and 0 < number < 40:
        roman = "x" * (number // 10) + _ROMAN_UNITS[number % 10]
        return roman.upper() if kind == "I" else roman
    return str(number)


def _inline(element: HtmlElement, text: str, place: _Place) -> str:
    tag, words = str(element.tag), text.strip()
    if tag == "br":
        before = element.getprevious()
        is_second = before is not None and before.tag == "br" and not (before.tail or "").strip()
        return "\n\n" if is_second else "\n"
    if not words:
        return text
    if tag == "q":
        return _replace_words(text, f'"{words}"')
    if place.in_code:
        return text
    if tag == "a" and (url := element.get("href")):
        return _link(text, url)
    mark = _MARKS.get(tag)
    # Marks around "*args" would read as part of it, and they cannot span blocks.
    if mark and "\n\n" not in words and not (mark == "*" and "*" in element.text_content()):
        return _replace_words(text, f"{mark}{words}{mark}")
    return text


def _replace_words(text: str, words: str) -> str:
    """Keeps the whitespace at either end."""
    return text.replace(text.strip(), words, 1) if text.strip() else text


def _link(text: str, url: str) -> str:
    label, url = text.strip(), write_link_target(url)
    if "\n\n" in text:  # a link around whole blocks, such as a teaser
        return f"{text.rstrip()}\n<{url}>\n\n"
    is_bare = without_marks(label) == url
    return _replace_words(text, f"<{label}>" if is_bare else f"[{label}]({url})")


def _longest_backticks(code: str) -> int:
    return max(map(len, re.findall("`+", code)), default=0)


def _code_span(code: str) -> str:
    fence = "`" * (_longest_backticks(code) + 1)
    return f"{fence} {code} {fence}" if "`" in code else f"`{code}`"


def _code_block(block: HtmlElement, place: _Place) -> str:
    code = block.text_content().strip("\n").rstrip()
    if not code:
        return "\n\n"
    if place.in_line:
        return f" {_code_span(code)} "
    fence = "`" * max(3, _longest_backticks(code) + 1)
    return f"\n\n{fence}{block.get('data-language', '')}\n{code}\n{fence}\n\n"


def _cell(cell: HtmlElement, place: _Place) -> str:
    """Its lines stay apart, lest 1 above 250 read as one number."""
    lines = _contents(cell, place._replace(in_line=True)).split("\n")
    between = " " if cell.tag == "th" else "<br>"
    return between.join(" ".join(line.split()) for line in lines if line.strip())


def _records(table: HtmlElement, headings: list[HtmlElement | None], place: _Place) -> str:
    """Each cell under its column's name, for a table whose cells need several lines."""
    names = ["" if heading is None else _one_line(heading, place) for heading in headings]
    names = [name.removesuffix(":") for name in names]
    parts = [_text_above(table, place)]
    written: dict[HtmlElement, str] = {}
    for row in grid(table)[1:]:
        for name, cell in zip_longest(names, row):
            if cell is None or len(written.get(cell, "")) > _MAX_REPEATED_CHARS:
                continue
            if cell not in written:
                written[cell] = _contents(cell, place).strip()
            if text := written[cell]:
                parts.append((f"{name}:" + ("\n" if "\n" in text else " ") if name else "") + text)
    return "\n\n" + "\n\n".join(filter(None, parts)) + "\n\n"


def _table(table: HtmlElement, place: _Place) -> str:
    if place.in_line:  # within another table's cell
        inner = (dict.fromkeys(cell for cell in row if cell is not None) for row in grid(table))
        texts = (filter(None, (_cell(cell, place) for cell in row)) for row in inner)
        return "\n".join(["", *_outside_cells(table, place), *map("; ".join, texts), ""])
    written: dict[HtmlElement | None, str] = {None: ""}

    def write_cell(cell: HtmlElement | None) -> str:
        if cell is not None and cell not in written:
            written[cell] = _cell(cell, place).replace("|", r"\|")
            return written[cell]
        return written[cell] if len(written[cell]) <= _MAX_REPEATED_CHARS else ""

    rows = [[write_cell(cell) for cell in row] for row in grid(table)]
    if not any(map(any, rows)):
        return _block(table, _contents(table, place), place)
    used = {at for row in rows for at, text in enumerate(row) if text}
    rows = [[text for at, text in enumerate(row) if at in used] for row in rows]
    # Only the first row needs its full width: Markdown drops cells beyond that.
    columns = max(map(len, rows))
    rows = [rows[0] + [""] * (columns - len(rows[0])), ["---"] * columns, *filter(any, rows[1:])]
    above = _text_above(table, place)
    lines = "\n".join(f"| {' | '.join(row)} |" for row in rows)
    return f"\n\n{above}\n\n{lines}\n\n" if above else f"\n\n{lines}\n\n"


def _text_above(table: HtmlElement, place: _Place) -> str:
    """The caption, and anything astray among the rows, which a browser also shows above them."""
    return " ".join(" ".join(_outside_cells(table, place)).split())


def _outside_cells(part: HtmlElement, place: _Place) -> Iterator[str]:
    if part.tag == "caption":
        yield _one_line(part, place)
    elif part.tag not in ("td", "th") or next(part.iterancestors("tr"), None) is None:
        yield part.text or ""
        for child in part:
            yield from _outside_cells(child, place)
            yield child.tail or ""
