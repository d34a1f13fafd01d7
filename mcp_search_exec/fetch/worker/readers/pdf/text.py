"""The text of a page in PDFium's own order, and the tidying that all of a PDF's text gets."""

from __future__ import annotations

import re
from functools import partial
from itertools import pairwise

import pypdfium2
from pypdfium2.raw import (
    FS_RECTF,
    FPDFText_GetCharIndexFromTextIndex,
    FPDFText_GetLooseCharBox,
    FPDFText_GetTextIndexFromCharIndex,
)

from mcp_search_exec.text import scrub

from .geometry import BREAK
from .words import Corrections

# PDFium often starts a new line at a raised character.
_NUMBERS = re.compile(r"[\w)](?:(?:\r\n| )?[-\u2212\u2013]?[0-9])+")
_WORD = re.compile(rf"(?:[^\W\d]|[-{BREAK}])+")
# The dots that lead to a page number fill a tenth of some manuals.
_LEADER = re.compile(r"(?: ?\.){10,}+(\s*+(?=[\divx][\divx, ]*+$))?", re.MULTILINE)
_HEADING_MARK = re.compile(r"^(?=#+ )", re.MULTILINE)
# As shares of the height of a line.
_MIN_RISE = 0.25
_MAX_POWER_GAP = 0.25
_MIN_COLUMN_GAP = 0.8


def units_of(characters: pypdfium2.PdfTextPage) -> str:
    """The page's text with its surrogate pairs split, since PDFium counts places in UTF-16."""
    text: str = characters.get_text_range()
    encoded = text.encode("utf-16-le")
    return (
        text if len(encoded) == 2 * len(text) else "".join(map(chr, memoryview(encoded).cast("H")))
    )


def plain_text(characters: pypdfium2.PdfTextPage, units: str, corrections: Corrections) -> str:
    if corrections:
        letters = list(units)
        for index, char in corrections.items():
            if 0 <= (at := FPDFText_GetTextIndexFromCharIndex(characters, index)) < len(letters):
                letters[at] = char if len(char.encode("utf-16-le")) == 2 else "\0"
        units = "".join(letters)
    # PDFium gives 10 to the 6th as 106, and two cells as if they were 1 200.
    text = scrub(_NUMBERS.sub(partial(_part_number, characters), units)).replace("\0", "")
    return tidy(text.replace("\r\n", "\n").replace("\ufffe", BREAK))


def tidy(text: str) -> str:
    text = _LEADER.sub(lambda dots: dots[0] if dots[1] is None else " … ", text).strip()
    return _HEADING_MARK.sub(" ", text)  # or a comment in code would head later pages


def vocabulary(text: str) -> set[str]:
    return set(_WORD.findall(text.lower()))


def with_words_rejoined(text: str, words: set[str]) -> str:
    """A hyphen at a line's end may be real, as in "non-zero". It goes if the word is seen whole."""

    def rejoin(found: re.Match[str]) -> str:
        if BREAK not in found[0]:
            return found[0]
        joined, hyphenated = found[0].replace(BREAK, ""), found[0].replace(BREAK, "-")
        is_one_word = joined.lower() in words and hyphenated.lower() not in words
        return joined if is_one_word and not hyphenated.endswith("-") else hyphenated

    return _WORD.sub(rejoin, text) if BREAK in text else text


def _part_number(characters: pypdfium2.PdfTextPage, found: re.Match[str]) -> str:
    text = found[0]

    def box(at: int) -> FS_RECTF:
        index = FPDFText_GetCharIndexFromTextIndex(characters, found.start() + at)
        edges = FS_RECTF()
        FPDFText_GetLooseCharBox(characters, index, edges)
        return edges

    if text.isalnum() and box(0).bottom == box(len(text) - 1).bottom:
        return text
    places = [(at, box(at)) for at, char in enumerate(text) if not char.isspace()]
    parted = text[0]
    for (before, left), (at, right) in pairwise(places):
        between, height = text[before + 1 : at], left.top - left.bottom
        gap, rise = right.left - left.right, right.bottom - left.bottom
        is_smaller = right.top - right.bottom < 0.9 * height
        if is_smaller and abs(gap) < _MAX_POWER_GAP * height and _MIN_RISE * height < rise < height:
            between = "^"
        elif between == " " and gap > _MIN_COLUMN_GAP * height > 0:
            between = "\t"
        parted += between + text[at]
    return parted
