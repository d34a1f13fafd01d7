"""A page's outline: as many of its headings as fit in a few lines."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from typing import Any, NamedTuple

from ..text import shorten

OUTLINE_CHARS = 600

_TITLE_CHARS = 48
_MIN_HEADINGS = 2


class Heading(NamedTuple):
    start: int
    level: int
    title: str


def rank_headings(headings: Sequence[Heading], text_chars: int) -> list[Heading]:
    """Those that fit an outline, best first: by level, and then by how much text is under them."""
    ends: dict[Heading, int] = {}
    unfinished: list[Heading] = []
    for heading in headings:
        while unfinished and unfinished[-1].level >= heading.level:
            ends[unfinished.pop()] = heading.start
        unfinished.append(heading)
    ranked = sorted(headings, key=lambda it: (it.level, it.start - ends.get(it, text_chars)))
    short = (it._replace(title=shorten(it.title, _TITLE_CHARS)) for it in ranked if it.title)
    return _first_that_fit(short, OUTLINE_CHARS)


def choose_outline(ranked: Iterable[Sequence[Any]], max_chars: int) -> tuple[Heading, ...]:
    """The best that fit, in the page's order. Those from the cache are plain lists."""
    chosen = _first_that_fit(map(Heading._make, ranked), max_chars)
    return tuple(sorted(chosen)) if len(chosen) >= _MIN_HEADINGS else ()


def write_outline(headings: Iterable[Heading]) -> str:
    return "; ".join(f"{heading.title} (start={heading.start})" for heading in headings)


def _first_that_fit(headings: Iterable[Heading], room: int) -> list[Heading]:
    chosen = []
    for heading in headings:
        room -= len(write_outline([heading])) + 2
        if room < 0:
            break
        chosen.append(heading)
    return chosen
