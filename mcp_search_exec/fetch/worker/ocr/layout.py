"""Puts recognised words in reading order, by the white space between them.

liteparse's own blocks follow the sizes of fonts, which words from a picture do not have.
"""

from __future__ import annotations

import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from dataclasses import dataclass
from itertools import pairwise
from statistics import fmean, median

# In heights of an ordinary word.
_SAME_LINE, _GUTTER, _CELL_GAP, _PARAGRAPH_GAP = 0.6, 1.3, 2.5, 1.1
_MIN_COLUMN_LINES, _MIN_COLUMN_WIDTH = 4, 12
_MIN_TABLE_ROWS = 3
_UNSPACED = re.compile(
    "(?<=[\u3000-\u30ff\u3400-\u9fff\uff00-\uffef]) (?=[\u3000-\u9fff\uff00-\uffef])"
)
_RIGHT_TO_LEFT = re.compile("[\u0590-\u08ff]")


@dataclass(frozen=True)
class Word:
    text: str
    left: float
    top: float
    right: float
    bottom: float
    confidence: float  # from 0 to 1

    @property
    def height(self) -> float:
        return self.bottom - self.top

    @property
    def y(self) -> float:
        return (self.top + self.bottom) / 2


Line = list[Word]  # from left to right


@dataclass(frozen=True)
class Block:
    """Lines that belong together. A table's `gutters` are the places that part its columns."""

    lines: Sequence[Line]
    gutters: Sequence[float] = ()


def arrange(words: Sequence[Word]) -> Iterator[Block]:
    if not words:
        return
    height = median(word.height for word in words)
    lines = _lines(words, height)
    start = 0
    while start < len(lines):
        end, gutters = _run_with_gutters(lines, start, height)
        run = lines[start:end]
        columns = _split([word for line in run for word in line], gutters)
        if gutters and all(_is_running_text(column, height) for column in columns):
            for column in reversed(columns) if _reads_leftwards(columns[0]) else columns:
                yield from arrange(column)
        else:
            yield Block(run, gutters if len(run) >= _MIN_TABLE_ROWS else ())
        start = end


def write(words: Sequence[Word]) -> str:
    """A line for each of the picture's, with tabs between the cells of a row."""
    height = median(word.height for word in words) if words else 0
    written: list[str] = []
    above: Line = []
    for block in arrange(words):
        for line in block.lines:
            gap = min(it.top for it in line) - max((it.bottom for it in above), default=0)
            if above and not -2 * height < gap < _PARAGRAPH_GAP * height:
                written.append("")
            cells = [_spell(cell, height) for cell in _split(line, block.gutters)]
            written.append("\t".join(cells).rstrip())
            above = line
    return "\n".join(written)


def _lines(words: Iterable[Word], height: float) -> list[Line]:
    lines: list[Line] = []
    for word in sorted(words, key=lambda word: word.y):
        last = lines[-1] if lines else []
        # A heading's words are taller than most, and so lie further from their line's middle.
        reach = _SAME_LINE * max(height, min(word.height, last[0].height)) if last else 0
        if last and word.y - fmean(each.y for each in last) <= reach:
            last.append(word)
        else:
            lines.append([word])
    return [sorted(line, key=lambda word: word.left) for line in lines]


def _run_with_gutters(lines: Sequence[Line], start: int, height: float) -> tuple[int, list[float]]:
    """Where the lines from `start` on stop sharing any strip of white, and the strips' middles."""
    inked: list[tuple[float, float]] = []
    for end in range(start, len(lines)):
        wider = _merged([*inked, *((it.left, it.right) for it in lines[end])], _GUTTER * height)
        if len(wider) < 2:
            break
        inked = wider
    else:
        end = len(lines)
    return max(end, start + 1), [(one[1] + other[0]) / 2 for one, other in pairwise(inked)]


def _merged(spans: Iterable[tuple[float, float]], gap: float) -> list[tuple[float, float]]:
    merged: list[tuple[float, float]] = []
    for left, right in sorted(spans):
        if merged and left - merged[-1][1] < gap:
            merged[-1] = merged[-1][0], max(merged[-1][1], right)
        else:
            merged.append((left, right))
    return merged


def _split(words: Iterable[Word], gutters: Sequence[float]) -> list[list[Word]]:
    columns: list[list[Word]] = [[] for _ in range(len(gutters) + 1)]
    for word in words:
        columns[bisect(gutters, word.left)].append(word)
    return columns


def _is_running_text(column: Sequence[Word], height: float) -> bool:
    """Most of its lines fill it, and are mostly letters. A table's cells are short or ragged."""
    lines = _lines(column, height)
    widths = [line[-1].right - line[0].left for line in lines]
    text = "".join(word.text for word in column)
    return (
        len(lines) >= _MIN_COLUMN_LINES
        and median(widths) >= max(_MIN_COLUMN_WIDTH * height, 0.75 * max(widths))
        and sum(map(str.isalpha, text)) > 0.7 * len(text)
    )


def _reads_leftwards(words: Sequence[Word]) -> bool:
    return 2 * sum(bool(_RIGHT_TO_LEFT.search(word.text)) for word in words) > len(words)


def _spell(words: Line, height: float) -> str:
    pieces = [word.text for word in words[:1]]
    for before, word in pairwise(words):
        is_apart = word.left - before.right > _CELL_GAP * max(height, word.height)
        pieces += ["\t" if is_apart else " ", word.text]
    return _UNSPACED.sub("", "".join(reversed(pieces) if _reads_leftwards(words) else pieces))
