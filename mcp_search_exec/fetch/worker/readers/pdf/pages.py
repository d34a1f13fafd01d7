"""Reads a few of a PDF's pages, with their layout where it can be trusted."""

from __future__ import annotations

from collections.abc import Iterable, Sequence
from contextlib import closing, suppress
from dataclasses import dataclass, field, replace

import pypdfium2
from pypdfium2 import raw as pdfium

from mcp_search_exec.text import shorten

from ..unseen import mark_hidden
from .corrections import (
    letters_drawn_as_symbols,
    may_have_symbols,
    misread_characters,
    overlapping_words,
    repeated_characters,
)
from .drawing import Drawing
from .fields import as_word, filled_in
from .geometry import Word
from .hidden import blank_words, faint_parts, reprinted_words, undrawn_words
from .layout import Layout, find_layouts, write_page
from .markup import links_and_comments, mark_struck, stamped_words, struck_by_annotations
from .text import plain_text, units_of
from .words import Corrections, Frame, read_words

_MAX_STAMP_CHARS = 100  # a scanner or an archive may print a line on each page
_MAX_LAYOUT_CHARS = 50_000
_MAX_HIDDEN_CHARS = 1000  # of one page
_MAX_SPACES = 2  # between words, since PDFium ends a line with two characters
_MIN_FIGURE_SHARE = 0.08
_MIN_SCAN_SHARE = 0.7


@dataclass
class PageText:
    number: int
    text: str = ""
    is_laid_out: bool = False
    is_damaged: bool = False
    is_garbled: bool = False
    is_scan: bool = False
    has_figure: bool = False
    has_hidden_text: bool = False
    has_fields: bool = False
    words: list[Word] = field(default_factory=list)
    apart: list[str] = field(default_factory=list)  # stamps, comments and the like
    tilt: int = 0


def read_pages(
    pdf: pypdfium2.PdfDocument, body: bytes, numbers: Sequence[int], *, lay_out: bool
) -> list[PageText]:
    pages = [_read_page(pdf, number, lay_out) for number in numbers]
    layouts: dict[int, Layout] = {}
    if tilts := {page.number: page.tilt for page in pages if page.words}:
        # The pages keep their plain text, and a note says so. A Rust panic is no `Exception`.
        with suppress(BaseException):
            layouts = find_layouts(body, tilts)
    for page in pages:
        if (layout := layouts.get(page.number)) and (text := write_page(page.words, layout)):
            page.text, page.is_laid_out = text, True
        elif marked := [word.marked for word in page.words if word.marked != word.text]:
            page.apart.append(f"Links and struck words in the text above: {' '.join(marked)}")
        page.is_laid_out |= not page.text  # There is nothing to lay out.
        page.text = "\n\n".join(filter(None, [page.text, *page.apart]))
        page.words = []
    return pages


def _read_page(pdf: pypdfium2.PdfDocument, number: int, lay_out: bool) -> PageText:
    read = PageText(number)
    try:
        with closing(pdf[number - 1]) as page, closing(page.get_textpage()) as characters:
            frame, units = Frame(page.get_bbox(), 0), units_of(characters)
            corrections = misread_characters(characters, units)
            if lay_out and 0 < characters.count_chars() <= _MAX_LAYOUT_CHARS:
                frame = _read_words(read, page, characters, corrections)
                read.tilt = (page.get_rotation() - 90 * frame.turns) % 360
            elif may_have_symbols(characters, units):
                corrections.update(letters_drawn_as_symbols(characters, Drawing.of(page, frame)))
            if _is_scattered(read.words):
                read.words = []
            read.apart += links_and_comments(page, read.words, frame, units)
            values = list(filled_in(page, frame.box))
            read.has_fields = bool(values)
            plain = plain_text(characters, units, corrections)
            read.text = "\n".join([plain, *(text for text, _ in values)]).strip()
            if read.words:
                read.words += [as_word(text, box, read.words) for text, box in values]
            read.is_garbled = _is_garbled(characters)
            if lay_out or len(read.text) <= _MAX_STAMP_CHARS:
                share = _picture_share(page)
                is_stamped = share > _MIN_SCAN_SHARE and len(read.text) <= _MAX_STAMP_CHARS
                read.is_scan = is_stamped or (not read.text and _has_drawing(page))
                read.has_figure = share > _MIN_FIGURE_SHARE and not read.is_scan
    except pypdfium2.PdfiumError:
        read.is_damaged = True
    return read


def _read_words(
    read: PageText,
    page: pypdfium2.PdfPage,
    characters: pypdfium2.PdfTextPage,
    corrections: Corrections,
) -> Frame:
    """Sort the words into the page's text and what stands apart, which joins `corrections`."""

    def places(words: Iterable[Word]) -> list[int]:
        return [at for word in words for at in range(word.index, word.end)]

    words, frame = read_words(page, characters, corrections)
    drawing = Drawing.of(page, frame)
    if symbols := letters_drawn_as_symbols(characters, drawing):
        corrections.update(symbols)
        words, frame = read_words(page, characters, corrections)
    parts = list(faint_parts(characters, words, frame))
    if parts := parts and list(blank_words(page, characters, parts, frame, drawing)):
        corrections.update(dict.fromkeys(places(parts), ""))
        starts = {word.index for word in words}  # The space before these must stay.
        corrections.update({part.end - 1: " " for part in parts if part.index in starts})
        words, frame = read_words(page, characters, corrections)
    hidden = blank_words(page, characters, words, frame, drawing)
    seen = [word for word in words if word not in hidden]
    reprinted = reprinted_words(page, drawing.covering(seen, characters), frame)
    hidden.update(reprinted)
    if overlapping := overlapping_words([word for word in seen if word not in reprinted]):
        hidden |= undrawn_words(characters, overlapping, drawing)
        seen = [word for word in overlapping if word not in hidden]
        if repeated := list(repeated_characters(characters, seen)):
            corrections.update(dict.fromkeys(repeated, ""))
            words, frame = read_words(page, characters, corrections)
    unseen = set(places(hidden))
    parts += (word for word in words if word.index in unseen)
    hidden_text = _spelled(sorted(parts, key=lambda word: word.index))
    words = [word for word in words if word.index not in unseen]
    for new, old in {new: old for old, each in reprinted.items() for new in each}.items():
        words = [word for word in words if not new.holds(word)]
        words.append(replace(new, index=old.index, end=old.index))
    stamps = stamped_words(words, frame)
    read.apart += _spelled([word for word in words if word in stamps])
    read.words = [word for word in words if word not in stamps]
    # An invisible copy of what is seen, as from recognising a page that had text, adds nothing.
    shown = "".join(word.text for word in read.words) if hidden_text else ""
    if unknown := [
        text for text in hidden_text if len(text) < 20 or text.replace(" ", "") not in shown
    ]:
        read.apart.append(mark_hidden(shorten(" ".join(unknown), _MAX_HIDDEN_CHARS)))
        read.has_hidden_text = True
    corrections.update(dict.fromkeys([*unseen, *places(stamps)], ""))
    strokes = [*drawing.lines, *struck_by_annotations(page, frame)]
    mark_struck(characters, read.words, strokes, frame)
    return frame


def _spelled(words: Sequence[Word]) -> list[str]:
    """Each run of words that are drawn one after the other. Slanted words come in pieces."""
    runs: list[str] = []
    end = -_MAX_SPACES - 1
    for word in words:
        if word.index - end > _MAX_SPACES:
            runs.append(word.text)
        else:
            runs[-1] += " " * (word.index > end) + word.text
        end = word.end
    return runs


def _is_scattered(words: list[Word]) -> bool:
    """Vertical writing, for one, falls apart into single letters."""
    letters = sum(len(word.text) == 1 and word.text.isalpha() for word in words)
    return letters > max(5, 0.8 * len(words))


def _is_garbled(characters: pypdfium2.PdfTextPage) -> bool:
    """Whether many characters are in fonts that do not say which letters they draw."""
    sample = range(0, characters.count_chars(), 1 + characters.count_chars() // 40)
    unknown = sum(pdfium.FPDFText_HasUnicodeMapError(characters, at) == 1 for at in sample)
    return unknown > 0.3 * len(sample)


def _picture_share(page: pypdfium2.PdfPage) -> float:
    area = 0.0
    for index in range(pdfium.FPDFPage_CountObjects(page)):
        part = pdfium.FPDFPage_GetObject(page, index)
        if pdfium.FPDFPageObj_GetType(part) == pdfium.FPDF_PAGEOBJ_IMAGE:
            pdfium.FPDFPageObj_GetMatrix(part, scale := pdfium.FS_MATRIX())
            area += abs(scale.a * scale.d - scale.b * scale.c)
    return area / max(float(page.get_width() * page.get_height()), 1)


def _has_drawing(page: pypdfium2.PdfPage) -> bool:
    return any(part.type != pdfium.FPDF_PAGEOBJ_TEXT for part in page.get_objects(max_depth=1))
