"""Ranges that are joined from two ends, such as `Jan!B2:Jan!B9` and `B2:INDEX(C:C,9)`.

The engine calculates and traces the ends, but not the cells between them, which it may read as
empty. So a join is made a plain address, or else is trusted only if its ends hold all its cells.
"""

from __future__ import annotations

import re
from math import prod

import formualizer

from .formula_ranges import Area, area_of, column_number
from .formulas import Node, function_name, walk

_CORNER = r"(\$?[A-Z]{1,3})(\$?\d+)"
# Text in quotes is matched only to be passed over.
_TWO_CORNERS = re.compile(
    rf"""(?<![\w.$!:])((?:'(?:[^']|'')+'|[\w.]+)!)?{_CORNER} *: *\1?{_CORNER}(?![\w.(!\[])"""
    r"""|(["']).*?\6""",
    re.IGNORECASE | re.DOTALL,
)
_FOUND_WHILE_CALCULATING = {"OFFSET", "INDIRECT"}


def with_plain_ranges(formula: str) -> str:
    """With each sheet named once, and the top left corner first, which the engine insists on."""

    def plain(found: re.Match[str]) -> str:
        if found[6]:
            return found[0]
        left, right = sorted(found.group(2, 4), key=lambda it: column_number(it.lstrip("$")))
        top, bottom = sorted(found.group(3, 5), key=lambda it: int(it.lstrip("$")))
        return f"{found[1] or ''}{left}{top}:{right}{bottom}"

    return _TWO_CORNERS.sub(plain, formula) if ":" in formula else formula


def hides_cells(formula: str) -> bool:
    """Whether a valid formula joins two ends that may have other cells between them."""
    if ":" not in _TWO_CORNERS.sub("", formula):
        return False
    nodes = walk(formualizer.parse(f"={formula}"))
    return not all(_is_whole(*node.children()) for node in nodes if node.get_operator() == ":")


def _is_whole(*ends: Node) -> bool:
    if _FOUND_WHILE_CALCULATING & set(map(function_name, ends)):
        return True
    first, last = map(_reference, ends)
    if first and first == last:
        return True
    one, other = area_of(first), area_of(last)
    if not (one and other) or one.sheet != other.sheet:
        return False
    spans = (one.rows, other.rows), (one.columns, other.columns)
    around = prod(max(a.stop, b.stop) - min(a.start, b.start) for a, b in spans)
    shared = prod(len(range(max(a.start, b.start), min(a.stop, b.stop))) for a, b in spans)
    return around == _cell_count(one) + _cell_count(other) - shared


def _reference(end: Node) -> str:
    """The reference that an end lies in, or nothing if that is not known."""
    while function_name(end) == "INDEX" and end.children():
        end = end.children()[0]
    return str(end.get_reference_string() or "")


def _cell_count(area: Area) -> int:
    return len(area.rows) * len(area.columns)
