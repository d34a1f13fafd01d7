"""Parts a line where its gaps are wider than spaces, and tells running text from other lines."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import pairwise
from statistics import median

from .geometry import Line, Word, around, is_number

# A bullet, an item's number or a currency sign belongs to what follows it, however far that is.
_PREFIX = re.compile(r"[•◦▪■●○‣·\ue000-\uf8ff$€£¥]|\(?(\d{1,2}|[a-z]|[ivx]{2,4})[.)]|\[\d+\]")
_DASHES = ("-", "–", "—", "*", "o")
# In line heights: between two words, between a word and a number, and between two numbers.
_MIN_GAPS = (1.4, 0.8, 0.45)
_MIN_PROSE_CHARS = 22


def runs_of(line: Line) -> list[Line]:
    runs = [[line[0]]]
    for before, word in pairwise(line):
        numbers = sum(text != "." and is_number(text) for text in (before.text, word.text))
        least = _MIN_GAPS[numbers]
        is_prefix = len(runs[-1]) == 1 and (
            _PREFIX.fullmatch(before.text) or (before is line[0] and before.text in _DASHES)
        )
        if word.left - before.right > least * min(before.height, word.height) and not is_prefix:
            runs.append([word])
        else:
            runs[-1].append(word)
    return runs


def wraps(line: Line, following: Line, right: float) -> bool:
    """Whether a line ends only because the next word would not fit before the margin at `right`."""
    return right - line[-1].right < following[0].width + line[-1].height


def is_prose(lines: Sequence[Line]) -> bool:
    """Whether these are long lines of words that run on into each other."""
    if len(lines) < 3:
        return False
    right = around(line[-1] for line in lines).right
    running = sum(
        wraps(line, following, right)
        and sum(len(word.text) for word in line if not is_number(word.text)) >= _MIN_PROSE_CHARS
        and len(runs_of(line)) == 1
        for line, following in pairwise(lines)
    )
    return running >= 0.6 * (len(lines) - 1)


def is_typewritten(words: Sequence[Word]) -> bool:
    """Whether all letters are equally wide, as in code. Digits and Chinese are so in any font."""
    # A word that is repeated has the same pitch in any font.
    sample = {word.text: word for word in words if word.text.isascii() and len(word.text) > 1}
    pitches = [word.width / len(text) for text, word in sample.items()]
    letters = {char for word in words for char in word.text if char.isalpha()}
    if len(pitches) < 3 or len(letters) < 5:
        return False
    usual = median(pitches)
    return sum(abs(pitch - usual) < 0.01 * usual for pitch in pitches) > 0.9 * len(pitches)
