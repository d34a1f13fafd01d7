"""Characters that PDFium gives otherwise than they are seen."""

from __future__ import annotations

import ctypes
import re
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby

import pypdfium2
from pypdfium2 import raw as pdfium

from ..symbol_fonts import PRIVATE_CODES, in_font, is_symbol_font
from .drawing import Drawing
from .fields import read_string
from .geometry import Word, lines_of
from .words import Corrections, character_box

_ARABIC_WORD = re.compile("[\u0621-\u064a\u0671-\u06d3]{2,}")
# A ligature that the file gives as one character is already in order.
_IN_ORDER = re.compile("ل[اأإآ]|الله")
_LETTER = re.compile("[A-Za-zø-þ]")  # The last are Wingdings's ticks and crosses.
_SIGN_OR_UNIT = re.compile(r"[A-Za-zø-þ](?:(?<!\w.)(?!\w)|(?<=\d.)|(?<=\d\s.))")
# LibreOffice draws every symbol font with this one, so what a letter stood for is not known.
_STAND_IN_FONT = "OpenSymbol"
_MAX_SHIFT = 0.12  # as a share of a character's height
_MAX_FONT_NAME_BYTES = 128


def misread_characters(characters: pypdfium2.PdfTextPage, text: str) -> Corrections:
    """`text` is the page's, with one character for each UTF-16 unit."""
    corrections: Corrections = {}
    if text.isascii():
        return corrections

    def index_of(at: int) -> int:
        return int(pdfium.FPDFText_GetCharIndexFromTextIndex(characters, at))

    for found in PRIVATE_CODES.finditer(text):
        index = index_of(found.start())
        if (drawn := in_font(found[0], _font_at(characters, index))) != "\ufffd":
            corrections[index] = drawn
    # PDFium turns right-to-left text round letter by letter, even within a ligature.
    for found in _ARABIC_WORD.finditer(text):
        letters = [(index_of(at), text[at]) for at in range(*found.span())]
        for _, group in groupby(
            letters, key=lambda letter: character_box(characters, letter[0]).left
        ):
            places, shared = zip(*group, strict=True)
            if len(places) > 1 and not _IN_ORDER.fullmatch("".join(shared)):
                corrections.update(zip(places, reversed(shared), strict=True))
    return corrections


def _font_at(characters: pypdfium2.PdfTextPage, index: int) -> str:
    name = ctypes.create_string_buffer(_MAX_FONT_NAME_BYTES)
    pdfium.FPDFText_GetFontInfo(characters, index, name, len(name), None)
    return name.value.decode("latin-1")


def _draws_symbols(font: str) -> bool:
    return is_symbol_font(font) or font.endswith(_STAND_IN_FONT)


def may_have_symbols(characters: pypdfium2.PdfTextPage, text: str) -> bool:
    """A quick look at the likeliest letters: those that stand alone or follow a number."""
    for found in _SIGN_OR_UNIT.finditer(text):
        index = pdfium.FPDFText_GetCharIndexFromTextIndex(characters, found.start())
        if _draws_symbols(_font_at(characters, index)):
            return True
    return False


def letters_drawn_as_symbols(characters: pypdfium2.PdfTextPage, drawing: Drawing) -> Corrections:
    """A file may call a symbol by the letter that was typed for it, so that μg reads as mg."""
    fonts: dict[bytes, str] = {}
    for texts in drawing.texts_by_font():
        name = ctypes.create_string_buffer(_MAX_FONT_NAME_BYTES)
        pdfium.FPDFFont_GetBaseFontName(pdfium.FPDFTextObj_GetFont(texts[0]), name, len(name))
        font = name.value.decode("latin-1")
        if _draws_symbols(font):
            for text in texts:
                if _LETTER.search(read_string(pdfium.FPDFTextObj_GetText, text, characters)):
                    fonts[bytes(text)] = font
    corrections: Corrections = {}
    for index in range(characters.count_chars() if fonts else 0):
        if font := fonts.get(bytes(pdfium.FPDFText_GetTextObject(characters, index)), ""):
            letter = chr(pdfium.FPDFText_GetUnicode(characters, index) & 0xFFFF)
            if _LETTER.match(letter):
                corrections[index] = in_font(letter, font) if is_symbol_font(font) else "\ufffd"
    return corrections


def overlapping_words(words: Sequence[Word]) -> list[Word]:
    """Those that stand on another word, or whose letters stand on each other."""
    places = {word.index: word for word in words}
    found = {word.index for word in words if word.is_crowded}
    for line in lines_of(words):
        furthest = line[0]
        for word in line[1:]:
            if furthest.right - word.left > 0.2 * min(word.height, 2 * word.width):
                found |= {furthest.index, word.index}
            if word.right > furthest.right:
                furthest = word
    return [places[index] for index in sorted(found)]


def repeated_characters(characters: pypdfium2.PdfTextPage, words: Iterable[Word]) -> Iterator[int]:
    """Some programs make text bold, or give it a shadow, by printing it two or more times."""
    seen: dict[tuple[int, int], list[tuple[int, pdfium.FS_RECTF]]] = defaultdict(list)

    def text_object(index: int) -> bytes:
        return bytes(pdfium.FPDFText_GetTextObject(characters, index))

    for index in (index for word in words for index in range(word.index, word.end)):
        code, box = pdfium.FPDFText_GetUnicode(characters, index), character_box(characters, index)
        if code <= 0x20:
            continue
        width, height = box.right - box.left, box.top - box.bottom
        reach = min(_MAX_SHIFT * max(width, height), 0.6 * min(width, height))
        cell = round((box.left + box.top) / 8)
        for earlier, twin in (
            t for at in (cell - 1, cell, cell + 1) for t in seen.get((code, at), ())
        ):
            shift = max(abs(twin.left - box.left), abs(twin.top - box.top))
            # The letters of a ligature such as ff share one box.
            if shift <= reach and (shift or text_object(earlier) != text_object(index)):
                yield index
                break
        else:
            seen[code, cell].append((index, box))
