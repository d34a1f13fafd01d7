"""The words in one picture, with their places."""

from __future__ import annotations

import cmath
import io
import itertools
import math
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from statistics import median_low

from liteparse import LiteParse, ParseError
from PIL import Image

from mcp_search_exec.errors import FetchError

from ...page import Models
from ..readers.pdf.geometry import RIGHT_TO_LEFT, Box, Word, lines_of, spell_line
from ..readers.pdf.layout import Block, Layout, write_page
from .cleaning import in_grey, skew, turned

DPI = 200
SURE = 0.8

_PIXELS_PER_POINT = DPI / 72
_UPRIGHT_SHARE = 0.6  # of the letters, in words that are sure and lie level
_MIN_WORDS_TO_TURN = 4
_WORD_GAP = 2  # in heights of a word; a wider gap parts columns


@dataclass
class Recognised:
    """Words are placed in points, on the picture as it was scaled and turned to be read."""

    size: tuple[int, int]
    degrees: float
    scale: float = 1  # back to the picture that was given
    confidence: dict[Word, float] = field(default_factory=dict)  # from 0 to 1
    blocks: list[Block] = field(default_factory=list)

    @property
    def sure_letters(self) -> int:
        sure = (word for word, level in self.confidence.items() if level >= SURE)
        return sum(sum(map(str.isalnum, word.text)) for word in sure if not _is_tall(word))

    @property
    def sure_share(self) -> float:
        letters = sum(sum(map(str.isalnum, word.text)) for word in self.confidence)
        return self.sure_letters / max(letters, 1)

    def plain_text(self) -> str:
        return "\n".join(map(spell_line, lines_of(_on_baselines([*self.confidence]))))

    def markdown(self) -> str:
        """With columns and tables, as for a PDF's own text."""
        words = list(_on_baselines([*self.confidence]))
        return (words and write_page(words, Layout(self.blocks, ()))) or self.plain_text()

    def in_pixels(self, size: tuple[int, int]) -> Iterator[dict[str, object]]:
        """Each word with its box on the picture that was given, which has this size."""
        originals = _on_baselines([*self.confidence])
        turn = cmath.rect(self.scale, math.radians(self.degrees))
        middle, given_middle = complex(*self.size) / 2, complex(*size) / 2
        for number, line in enumerate(lines_of(originals), 1):
            for word in (originals[copy] for copy in line):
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
                    "confidence": round(100 * self.confidence[word], 1),
                    "line": number,
                }


def recognise(picture: Image.Image, models: Models) -> Recognised:
    """A page that reads badly is tried again on its side, or upside down."""
    grey = in_grey(picture)
    best = _read_turned(grey, 0, models)
    words = list(best.confidence)
    is_sideways = 2 * sum(map(_is_tall, words)) > sum(len(word.text) > 2 for word in words)
    for degrees in (90, 270) if is_sideways else (180,):
        if len(words) >= _MIN_WORDS_TO_TURN and best.sure_share < _UPRIGHT_SHARE:
            best = max(best, _read_turned(grey, degrees, models), key=lambda it: it.sure_letters)
    best.scale = picture.width / grey.width
    return best


def _read_turned(grey: Image.Image, degrees: float, models: Models) -> Recognised:
    degrees += skew(turned(grey, degrees))
    level = turned(grey, degrees)
    # liteparse takes only PDFs from memory.
    level.save(pdf := io.BytesIO(), "PDF", resolution=DPI, quality=95)
    parser = LiteParse(
        ocr_enabled=True,
        ocr_language=models.languages,
        tessdata_path=models.folder,  # Without one it would download the data itself.
        dpi=DPI,
        quiet=True,
        num_workers=1,
        output_format="markdown",
        keep_headers_footers=True,
        preserve_very_small_text=True,
        emit_word_boxes=True,
        extract_blocks=True,
    )
    try:
        [page] = parser.parse(pdf.getvalue()).pages
    except ParseError as error:
        raise FetchError(
            f"Text recognition failed. Check the files for {models.languages} in {models.folder}."
        ) from error
    found = Recognised(level.size, degrees)
    for item in page.text_items:
        for at in item.words or [item]:
            if at.text.strip("|_ "):  # Those are the rules of a table.
                edges = at.x, at.y, at.x + at.width, at.y + at.height
                found.confidence[Word(*edges, at.text, edges[3], 0)] = item.confidence or 0
    for block in page.blocks or ():
        if (box := block.bbox) and block.kind not in ("rule", "figure"):
            edges = box.x, box.y, box.x + box.width, box.y + box.height
            found.blocks.append(Block(Box(*edges), block.kind, block.level or 1))
    return found


def _is_tall(word: Word) -> bool:
    return len(word.text) > 2 and word.height > 1.2 * word.width


def _on_baselines(words: Sequence[Word]) -> dict[Word, Word]:
    """Copies as tall as their line, each with its original, whose box follows its own ink."""
    runs: list[list[Word]] = []
    for word in sorted(words, key=lambda word: word.left):
        fitting = (run for run in runs if _continues(run, word))
        if run := min(fitting, key=lambda run: abs(run[-1].y - word.y), default=None):
            run.append(word)
        else:
            runs.append([word])
    copies: dict[Word, Word] = {}
    for run in runs:
        baseline = median_low(word.bottom for word in run)
        top = median_low(sorted(word.top for word in run)[:3])
        bottom = baseline + (baseline - top) / 4
        is_reversed = any(RIGHT_TO_LEFT.search(word.text) for word in run)
        for word in reversed(run) if is_reversed else run:
            copy = Word(word.left, top, word.right, bottom, word.text, baseline, len(copies))
            copies[copy] = word
    return copies


def _continues(run: Sequence[Word], word: Word) -> bool:
    last = max(run[-2:], key=lambda each: each.height)  # Punctuation says little about its line.
    is_near = word.left - run[-1].right < _WORD_GAP * max(last.height, word.height)
    shared = min(last.bottom, word.bottom) - max(last.top, word.top)
    return is_near and shared > 0.4 * min(last.height, word.height)
