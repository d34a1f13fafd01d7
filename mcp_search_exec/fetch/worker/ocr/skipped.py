"""Finds the words that Tesseract passes over, such as the short cells of a photographed table."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from statistics import median

from PIL import Image, ImageDraw, ImageFilter

Box = tuple[int, int, int, int]  # left, top, right and bottom, in pixels

_INK = 150
_STEP = 3  # pixels to one cell of the grid on which ink is traced
_MARGIN = 3
_MAX_INK_SHARE = 0.1  # With more unread ink than this, the page is mostly a picture.
_MAX_SPOTS = 150
_LINE_WIDTH = 1400


def unread_spots(level: Image.Image, read: Sequence[Box]) -> list[Box]:
    """Ink outside the words that were read, in spots that are about as tall as those."""
    height = median(bottom - top for _, top, _, bottom in read)
    ink = level.point(lambda at: 255 * (at < _INK))
    pen = ImageDraw.Draw(ink)
    for box in read:
        pen.rectangle(_padded(box), 0)
    if ink.histogram()[255] > _MAX_INK_SHARE * ink.width * ink.height:
        return []
    joined = ink.filter(ImageFilter.BoxBlur((height // 3, 1))).reduce(_STEP)
    spots = []
    for rough in _patches(joined):
        if inner := ink.crop(rough).getbbox():
            left, top, right, bottom = (at + rough[side % 2] for side, at in enumerate(inner))
            if 0.5 < (bottom - top) / height < 1.7 and 0.25 < (right - left) / height < 20:
                spots.append((left, top, right, bottom))
    return spots[:_MAX_SPOTS]


def lined_up(level: Image.Image, spots: Sequence[Box]) -> tuple[Image.Image, list[Box]]:
    """The spots set like the words of a paragraph, which Tesseract reads, and each one's place."""
    gap = max(bottom - top for _, top, _, bottom in spots)
    places, x, y = [], gap, gap
    for left, top, right, bottom in spots:
        if x + right - left > _LINE_WIDTH:
            x, y = gap, y + 2 * gap
        places.append((x, y + gap - (bottom - top), x + right - left, y + gap))
        x += right - left + gap
    page = Image.new("L", (max(place[2] for place in places) + gap, y + 2 * gap), 255)
    for spot, place in zip(spots, places, strict=True):
        page.paste(level.crop(_padded(spot)), _padded(place))
    return page, places


def _padded(box: Box) -> Box:
    return box[0] - _MARGIN, box[1] - _MARGIN, box[2] + _MARGIN, box[3] + _MARGIN


def _patches(grid: Image.Image) -> Iterator[Box]:
    """The box of each group of touching cells that are not black."""
    inked = re.finditer(rb"[^\0]", grid.tobytes())
    cells = dict.fromkeys(divmod(found.start(), grid.width) for found in inked)
    for first in list(cells):
        if first not in cells:
            continue
        del cells[first]
        patch = [first]
        for y, x in patch:  # It grows as it is walked.
            for near in ((y - 1, x), (y + 1, x), (y, x - 1), (y, x + 1)):
                if near in cells:
                    del cells[near]
                    patch.append(near)
        ys, xs = zip(*patch, strict=True)
        yield min(xs) * _STEP, min(ys) * _STEP, (max(xs) + 1) * _STEP, (max(ys) + 1) * _STEP
