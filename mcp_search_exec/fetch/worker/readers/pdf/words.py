"""A page's words and where they stand, from PDFium. All the text that we give comes from here."""

from __future__ import annotations

import math
import re
from collections import Counter
from collections.abc import Iterator
from ctypes import c_double
from dataclasses import dataclass, replace
from functools import cache

import pypdfium2
from pypdfium2 import raw as pdfium

from .geometry import BREAK, RIGHT_TO_LEFT, Box, Word

_POWER_START = re.compile(r"[-\u2212\u2013\w]")
_ORDINAL = re.compile(r"(?<=\d)\^(?=(st|nd|rd|th|er|e|ème)\b)")
# As shares of the height of a line.
_MIN_RISE = 0.25
_MAX_POWER_GAP = 0.25
_MAX_LETTER_GAP = 0.5
_MAX_SLANT = 0.1  # of a quarter turn

Corrections = dict[int, str]  # by a character's index. An empty one leaves it out.


@dataclass(frozen=True)
class Frame:
    """Measures a page from its top left corner, once it has had some quarter turns clockwise."""

    edges: tuple[float, float, float, float]  # left, bottom, right and top, as in a PDF
    turns: int

    def point(self, x: float, y: float) -> tuple[float, float]:
        left, bottom, right, top = self.edges
        if self.turns % 2:
            return (y - bottom, x - left) if self.turns == 1 else (top - y, right - x)
        return (right - x, y - bottom) if self.turns else (x - left, top - y)

    def box(self, rect: pdfium.FS_RECTF) -> Box:
        return self.between(rect.left, rect.bottom, rect.right, rect.top)

    def between(self, left: float, bottom: float, right: float, top: float) -> Box:
        if not self.turns and left <= right and bottom <= top:  # for speed
            x, _, _, y = self.edges
            return Box(left - x, y - top, right - x, y - bottom)
        (x0, y0), (x1, y1) = self.point(left, top), self.point(right, bottom)
        return Box(min(x0, x1), min(y0, y1), max(x0, x1), max(y0, y1))


def read_words(
    page: pypdfium2.PdfPage, text: pypdfium2.PdfTextPage, corrections: Corrections
) -> tuple[list[Word], Frame]:
    """The words, in the frame in which most of them are upright, and that frame."""
    edges = page.get_bbox()
    frames = [Frame(edges, turns) for turns in range(4)]
    spelled = list(_spell(text, frames, corrections))
    letters = Counter[int]()
    for word, turns, _ in spelled:
        letters[turns] += len(word.text) * (not word.is_slanted)
    main = frames[max(letters, key=letters.__getitem__, default=page.get_rotation() // 90)]
    words = []
    for word, turns, index in spelled:
        if "^" in word.text:
            word.text = _ORDINAL.sub("", word.text)
        if turns != main.turns:
            box = main.box(character_box(text, index))
            word = replace(word, baseline=box.bottom, upright=replace(word, turns=turns))
            word.left, word.top, word.right, word.bottom = box.edges
        words.append(word)
    return words, main


def character_box(text: pypdfium2.PdfTextPage, index: int) -> pdfium.FS_RECTF:
    rect = pdfium.FS_RECTF()
    pdfium.FPDFText_GetLooseCharBox(text, index, rect)
    return rect


def _spell(
    text: pypdfium2.PdfTextPage, frames: list[Frame], corrections: Corrections
) -> Iterator[tuple[Word, int, int]]:
    """Each word in the frame in which it is upright, that frame's turns, and its first index."""
    handle, rect, x, y = text.raw, pdfium.FS_RECTF(), c_double(), c_double()
    word, last, frame, gap_mark = None, Box(0, 0, 0, 0), frames[0], ""
    matrix = pdfium.FS_MATRIX()
    page_left, _, _, page_top = frame.edges

    def stand(word: Word, index: int, box: Box) -> None:
        """Fonts differ widely in the heights that they state, so a word's comes from its size."""
        pdfium.FPDFText_GetCharOrigin(handle, index, x, y)
        pdfium.FPDFText_GetMatrix(handle, index, matrix)
        size = abs(pdfium.FPDFText_GetFontSize(handle, index)) * math.hypot(matrix.c, matrix.d)
        if not 0.3 * box.height < size < 3 * box.height:  # as in a font made of drawings
            size = box.height
        word.baseline = frame.point(x.value, y.value)[1]
        word.top, word.bottom = word.baseline - 0.88 * size, word.baseline + 0.22 * size

    for index in range(text.count_chars()):
        char = _character(pdfium.FPDFText_GetUnicode(handle, index))
        if index in corrections and not (char := corrections[index]):
            gap_mark = ""  # Any space before a second printing is PDFium's own.
            continue
        if char.isspace():
            gap_mark = char
            continue
        pdfium.FPDFText_GetLooseCharBox(handle, index, rect)
        if word and not (gap_mark or frame.turns) and page_top - rect.top == last.top:
            # For speed: most letters simply follow the last.
            left = rect.left - page_left
            if abs(left - last.right) < 0.6:
                word.text += char
                word.end = index + 1
                last.left, last.right = left, rect.right - page_left
                word.right = last.right
                continue
        box = frame.box(rect)
        joint = _joint(word.text[-1], last, char, box, gap_mark) if word else None
        if word and joint is not None:
            if len(word.text) == 1 and char.isalnum() and not (joint or word.text.isalnum()):
                stand(word, index, box)  # A tall bracket says little about its word.
            word.is_crowded |= char in word.text and word.left < box.x < word.right
            word.text += joint + char
            word.left, word.right = min(word.left, box.left), max(word.right, box.right)
        else:
            if word:
                yield word, frame.turns, word.index
            turns = pdfium.FPDFText_GetCharAngle(handle, index) * 2 / math.pi
            if frame is not (frame := frames[-round(turns) % 4]):
                box = frame.box(rect)
            word = Word(box.left, 0, box.right, 0, char, 0, index)
            stand(word, index, box)
            # By its baseline, since PDFium's angle also counts the lean of false italics.
            slope = math.atan2(matrix.b, matrix.a) * 2 / math.pi
            word.is_slanted = abs(slope - round(slope)) > _MAX_SLANT
        last, gap_mark, word.end = box, "", index + 1
    if word:
        yield word, frame.turns, word.index


@cache
def _character(code: int) -> str:
    if code in (2, 0xFFFE):
        return BREAK
    return chr(code) if 0x20 <= code < 0x110000 or code in (9, 10, 13) else "\ufffd"


def _joint(before: str, last: Box, char: str, box: Box, gap_mark: str) -> str | None:
    """What joins a character to the one before it, or None if it starts a new word."""
    height, gap, rise = last.height, box.left - last.right, last.bottom - box.bottom
    if (
        _MIN_RISE * height < rise < height
        and box.height < 0.9 * height
        and abs(gap) < _MAX_POWER_GAP * height
        and _POWER_START.match(char)
        and before != "\ufffd"  # often a tall bracket
    ):
        return "^"  # or 10 to the 6th would read 106
    if gap_mark not in ("", "\n") or box.top >= last.bottom or box.bottom <= last.top:
        return None
    if box.left < last.left - 0.5 * last.width - 0.1:  # a step back
        is_leftward = RIGHT_TO_LEFT.search(before + char) and last.left - box.right < height
        return (
            ""
            if is_leftward or (not (char.isalnum() and before.isalnum()) and gap > -height)
            else None
        )
    # PDFium often starts a new line at a raised or lowered character.
    return "" if gap < (0.1 if gap_mark else _MAX_LETTER_GAP) * max(height, box.height) else None
