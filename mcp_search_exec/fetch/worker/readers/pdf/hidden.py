"""Finds the words that a person does not see, by drawing the page and looking for their ink."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import closing, contextmanager
from ctypes import c_uint
from dataclasses import replace
from itertools import groupby
from typing import Any

import pypdfium2
from pypdfium2 import raw as pdfium

from .drawing import Drawing
from .geometry import Box, Word, around
from .words import Frame, character_box, read_words

_MIN_HEIGHT = 1.5  # in points
_MAX_SIDE = 2000  # in pixels
_MIN_PIXELS = 3  # Smaller letters may leave no trace in our picture.
_MIN_CONTRAST = 8  # of 255
_CHANNELS = 4
_UNDRAWN = (pdfium.FPDF_TEXTRENDERMODE_INVISIBLE, pdfium.FPDF_TEXTRENDERMODE_CLIP)


class _Picture:
    def __init__(self, page: pypdfium2.PdfPage, frame: Frame) -> None:
        self._scale = min(1, _MAX_SIDE / max(*page.get_size(), 1))
        bitmap = page.render(
            scale=self._scale,
            rotation=(90 * frame.turns - page.get_rotation()) % 360,
            draw_annots=False,
            may_draw_forms=False,
            force_bitmap_format=pdfium.FPDFBitmap_BGRx,
        )
        self._pixels = memoryview(bitmap.buffer).cast("B")
        self._bitmap = bitmap  # which owns the pixels
        self._width, self._height, self._stride = bitmap.width, bitmap.height, bitmap.stride

    def is_blank_at(self, word: Word) -> bool:
        scale, height = self._scale, word.bottom - word.top
        left = max(int(word.left * scale + 0.5), 0)
        right = min(int(word.right * scale + 0.5), self._width)
        middle = int((word.top + 0.55 * height) * scale)
        if right <= 0 or left >= self._width or not 0 <= middle < self._height:
            return True
        if height * scale < _MIN_PIXELS or right - left < 2:
            return False
        # For speed: one row through the middle of nearly any word meets ink.
        if _has_contrast(self._row(middle, left, right, 1)):
            return False
        top = max(int((word.top + 0.25 * height) * scale), 0)
        rows = range(top, min(int((word.top + 0.8 * height) * scale) + 1, self._height))
        return not any(
            _has_contrast(b"".join(self._row(row, left, right, channel) for row in rows))
            for channel in range(3)
        )

    def _row(self, row: int, left: int, right: int, channel: int) -> bytes:
        start = row * self._stride + channel
        return bytes(self._pixels[start + left * _CHANNELS : start + right * _CHANNELS : _CHANNELS])


def _has_contrast(values: bytes) -> bool:
    return bool(values) and max(values) - min(values) >= _MIN_CONTRAST


def blank_words(
    page: pypdfium2.PdfPage,
    characters: pypdfium2.PdfTextPage,
    words: Sequence[Word],
    frame: Frame,
    drawing: Drawing,
) -> set[Word]:
    """Words that are tiny, off the page, clipped, covered, or of their background's colour."""
    tiny = {word for word in words if 0 < _upright(word).height < _MIN_HEIGHT}
    # Pictures are slow to draw, so they are left out at first.
    with _without([picture for picture, _ in drawing.pictures]):
        blank = set(filter(_Picture(page, frame).is_blank_at, words))
    if pictured := [word for word in blank if _is_on_picture(word, drawing)]:
        blank -= set(pictured)
        if 2 * len(pictured) <= len(words):  # or else it is a scan, and this its recognised text
            blank.update(filter(_Picture(page, frame).is_blank_at, pictured))
    found = tiny | {word for word in blank if _would_show(characters, word)}
    # Punctuation has too little ink to judge, and a line that crosses a word looks like ink.
    for at, word in enumerate(words if found else ()):
        beside = [each for each in words[max(at - 1, 0) : at + 2] if each is not word]
        beside = [each for each in beside if each.shares_y(word)]
        if beside and found.issuperset(beside) and (word in blank or _is_faint(characters, word)):
            found.add(word)
    return found


def faint_parts(
    characters: pypdfium2.PdfTextPage, words: Sequence[Word], frame: Frame
) -> Iterator[Word]:
    """The tiny or white parts of words whose other letters are ordinary, and so leave ink."""
    handle, text_at = characters.raw, pdfium.FPDFText_GetTextObject

    def box_at(index: int) -> Box:
        return frame.box(character_box(characters, index))

    def is_faint(index: int) -> bool:
        text = text_at(handle, index)
        return bool(text) and (box_at(index).height < _MIN_HEIGHT or _is_pale(text))

    for word in words:
        first, last = word.index, word.end - 1
        if word.upright or bytes(text_at(handle, first)) == bytes(text_at(handle, last)):
            continue  # It was drawn in one go.
        if len(set(map(is_faint, {first, (first + last) // 2, last - 1, last}))) == 1:
            continue
        for is_part, group in groupby(range(first, word.end), is_faint):
            places = list(group)
            text = "".join(chr(pdfium.FPDFText_GetUnicode(handle, at) & 0xFFFF) for at in places)
            if is_part and any(map(str.isalnum, text)):
                part = replace(word, text=text, index=places[0], end=places[-1] + 1)
                left, part.top, right, part.bottom = around(map(box_at, places)).edges
                part.left, part.right = left + 1, right - 1  # clear of its neighbours' ink
                yield part


def undrawn_words(
    characters: pypdfium2.PdfTextPage, overlapping: Sequence[Word], drawing: Drawing
) -> set[Word]:
    """Of words that stand on each other, those whose ink is really the others'."""
    texts = {word: pdfium.FPDFText_GetTextObject(characters, word.index) for word in overlapping}
    undrawn = (word for word, text in texts.items() if text and _is_undrawn(text))
    return {word for word in undrawn if not _is_on_picture(word, drawing)}


def reprinted_words(
    page: pypdfium2.PdfPage, covered: Mapping[Word, Any], frame: Frame
) -> dict[Word, list[Word]]:
    """Each word that was painted over and replaced, with the words that are now in its place.

    PDFium drops a character that stands on an equal one, so 450 over 400 would read 5. The page is
    therefore read again without the covered text.
    """
    if not covered:
        return {}
    with _without(covered.values()), closing(page.get_textpage()) as characters:
        words, new_frame = read_words(page, characters, {})
    found = {old: [new for new in words if old.holds(new) or new.holds(old)] for old in covered}
    return {old: new for old, new in found.items() if new and new_frame == frame}


@contextmanager
def _without(objects: Collection[Any]) -> Iterator[None]:
    for each in objects:
        pdfium.FPDFPageObj_SetIsActive(each, False)
    try:
        yield
    finally:
        for each in objects:
            pdfium.FPDFPageObj_SetIsActive(each, True)


def _upright(word: Word) -> Box:
    return word.upright or word


def _is_on_picture(word: Word, drawing: Drawing) -> bool:
    return any(box.holds(word) for _, box in drawing.pictures)


def _fill(text: Any) -> list[int]:
    """Red, green, blue and opacity."""
    pdfium.FPDFPageObj_GetFillColor(text, *(parts := [c_uint(255) for _ in range(4)]))
    return [part.value for part in parts]


def _is_undrawn(text: Any) -> bool:
    mode = pdfium.FPDFTextObj_GetTextRenderMode(text)
    return mode in _UNDRAWN or (mode == pdfium.FPDF_TEXTRENDERMODE_FILL and not _fill(text)[3])


def _is_faint(characters: pypdfium2.PdfTextPage, word: Word) -> bool:
    text = pdfium.FPDFText_GetTextObject(characters, word.index)
    return bool(text) and _is_pale(text)


def _is_pale(text: Any) -> bool:
    return _is_undrawn(text) or min(_fill(text)[:3]) > 255 - _MIN_CONTRAST


def _would_show(characters: pypdfium2.PdfTextPage, word: Word) -> bool:
    """Whether a lack of ink means anything. A font that this computer lacks draws nothing."""
    if not any(map(str.isalnum, word.text)):
        return False
    if len(word.text) == 1 and word.text.isalpha():  # TeX's large signs hang below their boxes.
        return _is_faint(characters, word)
    text = pdfium.FPDFText_GetTextObject(characters, word.index)
    is_embedded = text and pdfium.FPDFFont_GetIsEmbedded(pdfium.FPDFTextObj_GetFont(text)) == 1
    return bool(is_embedded or word.text.isascii() or _is_faint(characters, word))
