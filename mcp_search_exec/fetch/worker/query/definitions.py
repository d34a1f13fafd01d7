"""Finds where a text defines the names in a query, such as a manual's settings and functions."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from enum import IntEnum
from itertools import islice
from typing import NamedTuple

from .structure import Structure, plain

_NAME = re.compile(r"-{0,2}[^\W\d][\w$]*(?:(?:[.-]|::)[\w$]+)*", re.ASCII)
_LOOKS_LIKE_CODE = re.compile(r"[_.:]|^-|[a-z][A-Z]|^[A-Z]{2,}$|\d")
_HEADING_NUMBER = re.compile(r"^#+ (?:[\dA-Z]?[\d.]*\d\.? )?")
# What follows a name where it is defined: its parameters, type, value or meaning.
_AFTER_NAME = re.compile(r"\s*(?:[(\[=;{<→|]|:\s|\s[-–—]\s|$)")
_WORDS_BEFORE = 4  # such as "async static def"
_MAX_NAMES = 12
_MAX_MENTIONS = 2_000
_MAX_DEFINITIONS = 8  # of one name, as when several classes have such a method
_MAX_FORMS = 3  # A word that opens more terms than this is a keyword that they share.
_SHORT_QUERY_WORDS = 3
_LEAD_CHARS = 80


class _Form(IntEnum):
    """How a line presents a name. A higher form is surer to be its definition."""

    NONE = 0
    OPENS_LINE = 1
    DECLARED_IN_CODE = 2
    OPENS_ROW = 3
    OPENS_TERM = 4  # as "PRAGMA" does, or "-v" in "-v, --verbose"
    TERM = 5


class Definition(NamedTuple):
    name: str
    span: range
    is_sure: bool  # not if the name may be an ordinary word of a longer question


def find_definitions(
    page: Structure, words: Sequence[str], anchors: Mapping[str, int]
) -> list[Definition]:
    """The first definition of each name among `words`, and then its others."""
    names = dict.fromkeys(name for word in words for name in _NAME.findall(word))
    found = []
    for name in islice(names, _MAX_NAMES):
        is_code = bool(_LOOKS_LIKE_CODE.search(name)) or any(f"{name}(" in word for word in words)
        is_sure = is_code or len(words) <= _SHORT_QUERY_WORDS
        least = _Form.OPENS_LINE if is_code else _Form.OPENS_ROW
        starts = _find_lines(page, name, anchors, least, is_code or len(words) == 1)
        spans = dict.fromkeys(_extent(page, start) for start in starts[:_MAX_DEFINITIONS])
        found += [(rank, Definition(name, span, is_sure)) for rank, span in enumerate(spans)]
    return [definition for _, definition in sorted(found, key=lambda pair: pair[0])]


def _find_lines(
    page: Structure, name: str, anchors: Mapping[str, int], least: _Form, in_any_style: bool
) -> list[int]:
    """Where the lines of the highest form start. `a.b.c` may be defined as `b.c` or as `c`."""
    # A manual's anchors have full names, where its text gives a method without its class.
    targets = sorted(at for full, at in anchors.items() if f".{full}".endswith(f".{name}"))
    if "." in name and targets:
        return [anchors[name]] if name in anchors else targets
    parts = name.split(".")
    for ending in (".".join(parts[first:]) for first in range(len(parts))):
        lines = dict(_rate_mentions(page, ending, in_any_style))
        best = max(lines.values(), default=(_Form.NONE, False))
        if best[0] >= (least if ending == name else _Form.TERM):
            starts = [start for start, rating in lines.items() if rating == best]
            is_keyword = best[0] == _Form.OPENS_TERM and len(starts) > _MAX_FORMS
            return [] if is_keyword else starts
    return []


def _rate_mentions(
    page: Structure, name: str, in_any_style: bool
) -> Iterator[tuple[int, tuple[_Form, bool]]]:
    """Each line that opens with the name: its start, its form and whether the case is the same."""
    text = page.text
    mention = re.compile(rf"(?<![\w-]){re.escape(name)}(?![\w-]|\.\w)", re.IGNORECASE)
    for found in islice(mention.finditer(text), _MAX_MENTIONS):
        window = max(0, found.start() - 4 * _LEAD_CHARS)
        start = text.rfind("\n", window, found.start()) + 1
        if start < window:
            continue
        line = page.line_at(start)
        if not (in_any_style or re.search(r"`|\*\*", line[:_LEAD_CHARS])):
            continue
        # In a table, each line of the first cell may be another function or another form of it.
        heads = line.lstrip(" >|").partition(" | ")[0].split("<br>") if _is_row(line) else [line]
        for head in (plain(_HEADING_NUMBER.sub("", each)) for each in heads):
            if (named := mention.search(head)) and (form := _rate(page, start, line, head, named)):
                yield start, (form, named[0] == name)
                break


def _rate(page: Structure, start: int, line: str, head: str, named: re.Match[str]) -> _Form:
    before, after = head[: named.start()], head[named.end() :]
    if len(before.split()) > _WORDS_BEFORE or re.search(r"[(=\"'#/]|>>>", before):
        return _Form.NONE
    is_bare = not before.strip("-+ ") or before.endswith(".")
    is_followed = bool(_AFTER_NAME.match(after))
    if page.code_at(start):
        is_declared = (is_followed and not is_bare) or line.lstrip("> ").startswith("#define")
        return _Form.DECLARED_IN_CODE if is_declared else _Form.NONE
    if page.begins_part(start):
        if line.startswith("#") and "`" not in line and not (is_bare and is_followed):
            return _Form.OPENS_LINE if "_" in named[0] else _Form.NONE  # a title that mentions it
        if is_followed:
            return _Form.TERM
        return _Form.OPENS_TERM if is_bare or after.startswith(",") else _Form.OPENS_LINE
    if line.lstrip(" >|-").startswith("["):  # a link to where it is defined
        return _Form.NONE
    if is_bare and _is_row(line):
        return _Form.OPENS_ROW if is_followed else _Form.NONE
    return _Form.OPENS_LINE if is_bare and is_followed else _Form.NONE


def _is_row(line: str) -> bool:
    return line.lstrip(" >").startswith("| ")


def _extent(page: Structure, start: int) -> range:
    """A definition runs to the next heading or term, unless it is a row or an item."""
    line, part = page.line_at(start), page.part_at(start)
    for series in page.series_at(start):
        if series.unit == "rows" or not page.begins_part(start):
            return range(start, next((at for at in series.starts if at > start), series.stop))
    if code := page.code_at(start):
        start = code.start if start - code.start < 10 * _LEAD_CHARS else start
    elif page.begins_part(start):
        start = part.start
    # A heading with nothing under it, or a line that ends in a colon, introduces what follows.
    stop = part.stop
    while stop < len(page.text):
        body = page.text[max(start, stop - 10 * _LEAD_CHARS) : stop].strip()
        if not (body.endswith(":") or body == line):
            break
        stop = page.part_at(stop).stop
    return range(start, stop)
