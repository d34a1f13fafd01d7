"""Ranges of a PDF's pages, as callers type them and as replies name them."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from itertools import groupby

from ..errors import FetchError, InputError
from ..text import shorten

Range = tuple[int, int | None]  # the first and last page; None is the end of the file

_DASH = re.compile(r"\s*(?:[-–—~:]|\.\.+|\bto\b)\s*")
_RANGE = re.compile(r"(\d{1,7})(-(\d{1,7}|end|last)?)?")
_MAX_TYPED_CHARS = 1000


def read_ranges(typed: str) -> tuple[Range, ...]:
    """No ranges means every page."""
    bare = re.sub(r"\b(pages?|pp?|and)(?![a-z])\.?", " ", typed[: _MAX_TYPED_CHARS + 1].lower())
    words = re.findall(r"""[^\s,;，、\[\]()"']+""", _DASH.sub("-", bare))
    if words in (["all"], ["0"], ["*"]):
        return ()
    ranges = []
    for word in words:
        found = _RANGE.fullmatch(word)
        first = int(found[1]) if found else 0
        last = None
        if found and (not found[2] or (found[3] or "").isdecimal()):
            last = int(found[3] or first)
        if not first or (last is not None and last < first) or len(typed) > _MAX_TYPED_CHARS:
            raise InputError(
                f"pages must be like 3, 2-5 or 1,4-6, counting from 1, not {shorten(typed, 40)!r}."
            )
        ranges.append((first, last))
    return tuple(ranges)


def select_pages(ranges: Sequence[Range], count: int) -> list[int]:
    spans = (range(first, min(last or count, count) + 1) for first, last in ranges or [(1, None)])
    if numbers := sorted(set().union(*spans)):
        return numbers
    raise FetchError(
        f"pages is past the end: the PDF has only {describe_pages(range(1, count + 1))}."
    )


def describe_pages(numbers: Iterable[int]) -> str:
    """Such as "page 3" or "pages 1-4, 9". The numbers are in rising order."""
    numbers = list(numbers)
    runs = [
        [number for _, number in run]
        for _, run in groupby(enumerate(numbers), key=lambda pair: pair[1] - pair[0])
    ]
    listed = ", ".join(f"{run[0]}-{run[-1]}" if run[1:] else str(run[0]) for run in runs[:12])
    return f"page{'s' if numbers[1:] else ''} {listed}{' and more' if runs[12:] else ''}"
