"""Where the shapes of a slide stand, and the order in which a person reads them."""

from __future__ import annotations

from collections.abc import Mapping
from itertools import combinations

from ..pdf.geometry import Box
from .package import Element

UNTITLED = "Untitled slide"  # Without a title, anydoc writes a slide as part of the one before.
_MAX_SHAPES = 200


def put_in_reading_order(boxes: Mapping[Element, Box]) -> None:
    """Reorder these siblings. The file has them in the order in which they were made.

    A shape comes after those above it and those to its left. Where that leaves a choice, as
    between rows and columns, the file's order stands.
    """
    if not 1 < len(boxes) <= _MAX_SHAPES:
        return
    if not any(_precedes(later, box) for box, later in combinations(boxes.values(), 2)):
        return
    waiting = {
        shape: {other for other in boxes if _precedes(boxes[other], box)}
        for shape, box in boxes.items()
    }
    last = None
    while waiting:
        shape = min(waiting, key=lambda each: len(waiting[each]))
        del waiting[shape]
        for earlier in waiting.values():
            earlier.discard(shape)
        if last is not None:
            last.addnext(shape)
        last = shape


def overlap(one: Box, other: Box) -> bool:
    return one.shares_x(other) and one.shares_y(other)


def _precedes(one: Box, other: Box) -> bool:
    is_above, is_left = one.y < other.top, one.x < other.left
    is_below, is_right = other.y < one.top, other.x < one.left
    return (is_above and not is_right) or (is_left and not is_below)
