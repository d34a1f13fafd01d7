"""Boxes, words and lines on a page. Distances are in points, from the top left corner."""

from __future__ import annotations

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from functools import lru_cache
from itertools import groupby, pairwise
from operator import attrgetter

BREAK = "\x02"  # PDFium's mark for a hyphen at the end of a line
RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]")

_NUMBER = re.compile(r"[^\w]{0,3}\d[\d\s.,:/%'’()*†^+\-–−]*[^\W\d]?\W?|[-–—−.:…]{1,3}")
_UNSPACED = re.compile("[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]{2}")


@dataclass(eq=False, slots=True)
class Box:
    left: float
    top: float
    right: float
    bottom: float

    @property
    def edges(self) -> tuple[float, float, float, float]:
        return self.left, self.top, self.right, self.bottom

    @property
    def width(self) -> float:
        return self.right - self.left

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def x(self) -> float:
        return (self.left + self.right) / 2

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2

    def holds(self, other: Box, margin: float = 0) -> bool:
        """Whether the middle of the other box is in this one."""
        return (
            self.top - margin <= other.y <= self.bottom + margin
            and self.left - margin <= other.x <= self.right + margin
        )

    def shares_x(self, other: Box) -> bool:
        return self.left < other.right and other.left < self.right

    def shares_y(self, other: Box) -> bool:
        return self.top < other.bottom and other.top < self.bottom


@dataclass(eq=False, slots=True)
class Word(Box):
    """From `index` to `end` is its place in PDFium's text.

    `upright` is a turned word in its own frame. `before` and `after` are Markdown that is written
    around it, and plays no part in the layout.
    """

    text: str
    baseline: float
    index: int
    turns: int = 0
    upright: Word | None = None
    end: int = 0
    is_slanted: bool = False
    is_crowded: bool = False  # whether a letter stands on an earlier one
    before: str = ""
    after: str = ""

    @property
    def marked(self) -> str:
        return f"{self.before}{self.text}{self.after}"


Line = list[Word]


def around(boxes: Iterable[Box]) -> Box:
    lefts, tops, rights, bottoms = zip(*(box.edges for box in boxes), strict=True)
    return Box(min(lefts), min(tops), max(rights), max(bottoms))


def lines_of(words: Iterable[Word]) -> list[Line]:
    """From top to bottom, each from left to right. Turned words come last, in their own lines."""
    words = list(words)
    turned = sorted((word.upright for word in words if word.upright), key=lambda word: word.turns)
    lines = _level_lines([word for word in words if not word.upright])
    for _, group in groupby(turned, key=lambda word: word.turns):
        lines += _level_lines(list(group))
    return lines


def _level_lines(words: list[Word]) -> list[Line]:
    lines: list[Line] = []
    anchor = None  # the longest word of the last line, which is unlikely to be raised or lowered
    for word in sorted(words, key=attrgetter("baseline")):
        drop = word.baseline - anchor.baseline if anchor else 0
        if anchor and (not drop or drop <= 0.55 * min(anchor.height, word.height)):
            lines[-1].append(word)
            if word.right - word.left > anchor.right - anchor.left:
                anchor = word
        else:
            lines.append([word])
            anchor = word
    return [sorted(line, key=attrgetter("left")) for line in lines]


def spell_line(line: Sequence[Word]) -> str:
    if any(RIGHT_TO_LEFT.search(word.text) for word in line):
        return " ".join(word.marked for word in sorted(line, key=lambda word: word.index))
    text = line[0].marked
    for before, word in pairwise(line):
        is_tight = word.left - before.right < 0.2 * word.height
        is_joined = is_tight and _UNSPACED.match(before.text[-1] + word.text)
        text += word.marked if is_joined else f" {word.marked}"
    return text.replace("~~ ~~", " ")


def join_wrapped(lines: Iterable[str]) -> str:
    """Lines that were broken only for lack of room, as one."""
    text = ""
    for line in lines:
        is_split_word = text.endswith(BREAK) or (text[-1:] == "-" and text[-2:-1].isalpha())
        is_close = not text or is_split_word or _UNSPACED.match(text[-1] + line[:1])
        text += line if is_close else f" {line}"
    return text


@lru_cache(maxsize=4096)
def is_number(text: str) -> bool:
    """Also true of a date, an amount with its sign, and a dash that stands for no number."""
    return bool(_NUMBER.fullmatch(text))
