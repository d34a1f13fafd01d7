"""The words in one picture, with their places."""

from __future__ import annotations

import cmath
import io
import itertools
import math
from collections.abc import Iterator
from dataclasses import dataclass, replace

from liteparse import LiteParse, ParseError
from PIL import Image

from mcp_search_exec.errors import FetchError

from ...page import Models
from .cleaning import in_grey, skew, turned, without_rules
from .layout import Word, arrange, write
from .skipped import Box, lined_up, unread_spots

DPI = 200
SURE = 0.8

_PIXELS_PER_POINT = DPI / 72
_FAIRLY_SURE = 0.6
_MIN_SURE_LETTERS, _MIN_SURE_SHARE = 3, 0.35


@dataclass(frozen=True)
class Recognised:
    """Words are placed in points, on the picture as it was scaled and turned to be read."""

    words: list[Word]
    size: tuple[int, int]
    degrees: float
    scale: float = 1  # back to the picture that was given

    @property
    def text(self) -> str:
        return write(self.words)

    @property
    def sure_letters(self) -> int:
        sure = (word for word in self.words if word.confidence >= SURE and not _is_tall(word))
        return sum(map(_letters, sure))

    @property
    def is_text(self) -> bool:
        """Leaves, bricks and pages that are upside down give some letters too."""
        least = max(_MIN_SURE_LETTERS, _MIN_SURE_SHARE * sum(map(_letters, self.words)))
        return self.sure_letters >= least

    def in_pixels(self, size: tuple[int, int], enlarged: float) -> Iterator[dict[str, object]]:
        """Each word with its box on a picture of `size`: the one that was given, `enlarged`."""
        turn = cmath.rect(self.scale * enlarged, math.radians(self.degrees))
        middle, given_middle = complex(*self.size) / 2, complex(*size) / 2
        lines = (line for block in arrange(self.words) for line in block.lines)
        for number, line in enumerate(lines, 1):
            for word in line:
                corners = itertools.product((word.left, word.right), (word.top, word.bottom))
                points = [
                    (complex(*corner) * _PIXELS_PER_POINT - middle) * turn + given_middle
                    for corner in corners
                ]
                xs = [max(round(point.real), 0) for point in points]
                ys = [max(round(point.imag), 0) for point in points]
                yield {
                    "text": word.text,
                    "left": min(xs),
                    "top": min(ys),
                    "width": max(xs) - min(xs),
                    "height": max(ys) - min(ys),
                    "confidence": round(100 * word.confidence, 1),
                    "line": number,
                }


def recognise(picture: Image.Image, models: Models) -> Recognised:
    """A page that reads badly is tried again on its side, or upside down."""
    grey = in_grey(picture)
    best = _read_turned(grey, 0, models)
    for degrees in (90, 270, 180):
        if best.words and not best.is_text:
            best = max(best, _read_turned(grey, degrees, models), key=lambda it: it.sure_letters)
    return replace(best, scale=picture.width / grey.width)


def _read_turned(grey: Image.Image, degrees: float, models: Models) -> Recognised:
    degrees += skew(turned(grey, degrees))
    level = without_rules(turned(grey, degrees))
    found = Recognised(_read(level, models), level.size, degrees)
    if not found.is_text:
        return found
    return replace(found, words=[*found.words, *_read_skipped(level, found.words, models)])


def _read_skipped(level: Image.Image, read: list[Word], models: Models) -> Iterator[Word]:
    if not (spots := unread_spots(level, list(map(_pixels, read)))):
        return
    page, places = lined_up(level, spots)
    for word in _read(page, models):
        left, top, right, bottom = _pixels(word)
        x, y = (left + right) / 2, (top + bottom) / 2
        for spot, place in zip(spots, places, strict=True):
            is_there = place[0] <= x <= place[2] and place[1] <= y <= place[3]
            if is_there and word.confidence >= _FAIRLY_SURE and _letters(word):
                shift = spot[0] - place[0]
                box = left + shift, spot[1], right + shift, spot[3]
                left_pt, top_pt, right_pt, bottom_pt = (at / _PIXELS_PER_POINT for at in box)
                yield Word(word.text, left_pt, top_pt, right_pt, bottom_pt, word.confidence)


def _pixels(word: Word) -> Box:
    sides = word.left, word.top, word.right, word.bottom
    left, top, right, bottom = (round(side * _PIXELS_PER_POINT) for side in sides)
    return left, top, right, bottom


def _read(level: Image.Image, models: Models) -> list[Word]:
    # liteparse takes only PDFs from memory.
    level.save(pdf := io.BytesIO(), "PDF", resolution=DPI, quality=95)
    parser = LiteParse(
        ocr_enabled=True,
        ocr_language=models.languages,
        tessdata_path=models.folder,  # Without one it would download the data itself.
        dpi=DPI,
        quiet=True,
        num_workers=1,
        preserve_very_small_text=True,
        emit_word_boxes=True,
    )
    try:
        [page] = parser.parse(pdf.getvalue()).pages
    except ParseError as error:
        raise FetchError(
            f"Text recognition failed. Check the files for {models.languages} in {models.folder}."
        ) from error
    return [
        Word(at.text, at.x, at.y, at.x + at.width, at.y + at.height, item.confidence or 0)
        for item in page.text_items
        for at in item.words or [item]
        if at.text.strip("|_ ")  # Those are the rules of a table.
    ]


def _letters(word: Word) -> int:
    return sum(map(str.isalnum, word.text))


def _is_tall(word: Word) -> bool:
    return len(word.text) > 2 and word.height > 1.2 * (word.right - word.left)
