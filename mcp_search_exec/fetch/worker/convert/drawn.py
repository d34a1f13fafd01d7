"""What a PDF's pages really show."""

from __future__ import annotations

import ctypes
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import dataclass, field
from typing import Any

import pypdfium2
from pypdfium2 import raw as pdfium

from mcp_search_exec.errors import FetchError

Point = tuple[float, float]
Box = tuple[float, float, float, float]  # left, bottom, right, top

LAST_LATIN = "\u024f"  # Any font has the letters up to this one.
_EDGE_POINTS = 2
_SAME_SIZE = 0.015  # of the font's size, by which PDFium pads a letter's box


@dataclass
class Drawn:
    text: str = ""
    pictures: int = 0
    boxes: set[str] = field(default_factory=set)  # characters that show as a font's empty box
    cut_text: list[str] = field(default_factory=list)  # by the side of its cell or frame
    # The numbers of pages.
    text_over_edge: list[int] = field(default_factory=list)
    pictures_over_edge: list[int] = field(default_factory=list)


def look_at(pdf: bytes) -> Drawn:
    drawn, texts, seen = Drawn(), [], set[str]()
    try:
        with closing(pypdfium2.PdfDocument(pdf)) as document:
            for number, page in enumerate(document, 1):
                with closing(page), closing(page.get_textpage()) as characters:
                    texts.append(characters.get_text_range())
                    unseen = {it for it in set(texts[-1]) - seen if it > LAST_LATIN}
                    seen |= unseen
                    drawn.boxes.update(_boxes(characters, unseen))
                    _look_at_page(drawn, number, page, characters)
    except pypdfium2.PdfiumError as error:
        raise FetchError("The file has nothing to print.") from error
    drawn.text = "\n".join(texts)
    return drawn


def _look_at_page(
    drawn: Drawn, number: int, page: pypdfium2.PdfPage, characters: pypdfium2.PdfTextPage
) -> None:
    paper = page.get_bbox()
    lines = (characters.get_rect(index) for index in range(characters.count_rects()))
    if any(_sticks_out(line, paper) for line in lines):
        drawn.text_over_edge.append(number)
    pictures = list(page.get_objects([pdfium.FPDF_PAGEOBJ_IMAGE]))
    drawn.pictures += len(pictures)
    # Objects in a group have coordinates of their own.
    if any(it.level == 0 and _sticks_out(it.get_bounds(), paper) for it in pictures):
        drawn.pictures_over_edge.append(number)
    for text in page.get_objects([pdfium.FPDF_PAGEOBJ_TEXT], textpage=characters):
        if _is_cut(text, paper):
            # Reading a text searches its whole page, and one example is enough.
            drawn.cut_text.append(text.extract())
            break


def _sticks_out(box: Box, frame: Box) -> bool:
    left, bottom, right, top = frame
    return max(left - box[0], bottom - box[1], box[2] - right, box[3] - top) > _EDGE_POINTS


def _is_cut(text: pypdfium2.PdfObject, paper: Box) -> bool:
    left, _, right, _ = text.get_bounds()
    cells = (it for it in _clips(text) if _sticks_out(paper, it))
    return any(max(cell[0] - left, right - cell[2]) > _EDGE_POINTS for cell in cells)


def _clips(item: pypdfium2.PdfObject) -> Iterator[Box]:
    clip = pdfium.FPDFPageObj_GetClipPath(item)
    for path in range(pdfium.FPDFClipPath_CountPaths(clip)):
        count = pdfium.FPDFClipPath_CountPathSegments(clip, path)
        segments = (pdfium.FPDFClipPath_GetPathSegment(clip, path, at) for at in range(count))
        if points := list(map(_point, segments)):
            yield _bounds(points)


def _boxes(characters: pypdfium2.PdfTextPage, wanted: set[str]) -> Iterator[str]:
    """The PDF's text has these characters, but the glyph that is drawn is the font's glyph 0."""
    left_to_find = set(wanted)
    for index in range(characters.count_chars()):
        if not left_to_find:
            return
        character = chr(pdfium.FPDFText_GetUnicode(characters, index))
        if character not in left_to_find or not (text := characters.get_textobj(index)):
            continue
        left_to_find.remove(character)
        empty_box = _outline(text, "\0")
        # A letter that is part of a ligature has no outline of its own either, so compare sizes.
        if empty_box and _outline(text, character) in ([], empty_box):
            sizes = zip(
                _size(characters.get_charbox(index)), _size(_bounds(empty_box)), strict=True
            )
            em = text.get_font_size() * abs(text.get_matrix().a)
            if all(abs(drawn - empty * em) < _SAME_SIZE * em for drawn, empty in sizes):
                yield character


def _outline(text: pypdfium2.PdfTextObj, character: str) -> list[Point]:
    glyph = pdfium.FPDFFont_GetGlyphPath(text.get_font(), ord(character), 1)
    count = pdfium.FPDFGlyphPath_CountGlyphSegments(glyph)
    return [_point(pdfium.FPDFGlyphPath_GetGlyphPathSegment(glyph, at)) for at in range(count)]


def _point(segment: Any) -> Point:
    x, y = ctypes.c_float(), ctypes.c_float()
    pdfium.FPDFPathSegment_GetPoint(segment, x, y)
    return x.value, y.value


def _bounds(points: Sequence[Point]) -> Box:
    xs, ys = zip(*points, strict=True)
    return min(xs), min(ys), max(xs), max(ys)


def _size(box: Box) -> Point:
    return box[2] - box[0], box[3] - box[1]
