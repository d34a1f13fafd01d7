"""What has been added to a page's words: lines through them, links, comments and stamps."""

from __future__ import annotations

import ctypes
import re
from bisect import bisect
from collections.abc import Iterable, Iterator, Sequence
from itertools import groupby
from statistics import median

import pypdfium2
from pypdfium2 import raw as pdfium

from mcp_search_exec.text import shorten

from ..writing import write_link_target
from .drawing import THIN_LINE
from .fields import read_string, shown_annotations
from .geometry import Box, Word, around
from .words import Frame, character_box

_NO_COMMENT = (
    pdfium.FPDF_ANNOT_LINK,
    pdfium.FPDF_ANNOT_WIDGET,
    pdfium.FPDF_ANNOT_POPUP,
    pdfium.FPDF_ANNOT_FREETEXT,
)
_SCHEME = re.compile(r"^(https?://(www\.)?|mailto:|tel:)|/$")
_MAX_QUOTED_CHARS = 80
_MARGIN_SHARE = 0.08
_WATERMARK_SIZE = 3  # in heights of the page's usual word


def mark_struck(
    characters: pypdfium2.PdfTextPage, words: Sequence[Word], lines: Iterable[Box], frame: Frame
) -> None:
    """A line strikes words if it runs through their small letters, and ends where they do."""
    level = sorted((word for word in words if not word.upright), key=lambda word: word.baseline)
    baselines = [word.baseline for word in level]
    tallest = max((word.height for word in level), default=0)
    for line in lines:
        y = line.y
        crossed = [
            word
            for word in level[bisect(baselines, y) : bisect(baselines, y + 0.45 * tallest)]
            if word.shares_x(line) and 0.12 < (word.baseline - y) / (word.height or 1) < 0.45
        ]
        if not crossed or line.height > max(THIN_LINE, 0.15 * crossed[0].height):
            continue
        extent, slack = around(crossed), 0.7 * crossed[0].height
        is_fitted = extent.left - slack < line.left and line.right < extent.right + slack
        if is_fitted and sum(word.width for word in crossed) > 0.5 * line.width:
            for word in crossed:
                _strike(characters, word, line, frame)


def _strike(characters: pypdfium2.PdfTextPage, word: Word, line: Box, frame: Frame) -> None:
    places = range(word.index, word.end)
    struck = [line.left < frame.box(character_box(characters, at)).x < line.right for at in places]
    if word.before or not any(struck):
        return
    if all(struck) or len(struck) != len(word.text):  # Marks such as ^ have no place of their own.
        word.before = word.after = "~~" * (2 * sum(struck) > len(struck))
        return
    pieces = groupby(zip(word.text, struck, strict=True), key=lambda letter: letter[1])
    word.text = "".join(
        "{0}{1}{0}".format("~~" * is_struck, "".join(char for char, _ in letters))
        for is_struck, letters in pieces
    )


def struck_by_annotations(page: pypdfium2.PdfPage, frame: Frame) -> Iterator[Box]:
    """The lines that a reviewer's strike-outs draw."""
    for annotation in shown_annotations(page):
        if pdfium.FPDFAnnot_GetSubtype(annotation) == pdfium.FPDF_ANNOT_STRIKEOUT:
            for box in _areas(annotation, frame):
                yield Box(box.left, box.y, box.right, box.y)


def links_and_comments(
    page: pypdfium2.PdfPage, words: Sequence[Word], frame: Frame, text: str
) -> list[str]:
    """Marks the words that are links. Gives a line for each other link, and for each comment."""
    lines = []
    for annotation in shown_annotations(page):
        kind = pdfium.FPDFAnnot_GetSubtype(annotation)
        if kind == pdfium.FPDF_ANNOT_LINK and (address := _address(page, annotation)):
            under = [word for word in _under(annotation, words, frame) if not word.upright]
            label = "".join(word.text for word in under).strip("<>()[].,;")
            target = write_link_target(address)
            if not under:
                lines += [f"Link: {target}"] * (_SCHEME.sub("", address) not in text)
            elif _SCHEME.sub("", address) not in label:
                for first, last in _phrases(under):
                    first.before, last.after = f"[{first.before}", f"{last.after}]({target})"
        elif kind not in _NO_COMMENT:
            lines += _comment(annotation, words, frame)
    return list(dict.fromkeys(lines))


def _comment(annotation: object, words: Sequence[Word], frame: Frame) -> Iterator[str]:
    text, author = (
        " ".join(read_string(pdfium.FPDFAnnot_GetStringValue, annotation, key).split())
        for key in (b"Contents", b"T")
    )
    kind = pdfium.FPDFAnnot_GetSubtype(annotation)
    if kind == pdfium.FPDF_ANNOT_FILEATTACHMENT:
        attached = pdfium.FPDFAnnot_GetFileAttachment(annotation)
        yield f"Attached file: {read_string(pdfium.FPDFAttachment_GetName, attached)}"
    if kind == pdfium.FPDF_ANNOT_STAMP and not text:
        yield f"Stamp: {read_string(pdfium.FPDFAnnot_GetStringValue, annotation, b'Name')}".strip(
            ": "
        )
    if text:
        is_on_text = pdfium.FPDFAnnot_HasAttachmentPoints(annotation)
        quoted = " ".join(w.text for w in _under(annotation, words, frame)) if is_on_text else ""
        about = f' on "{shorten(quoted, _MAX_QUOTED_CHARS)}"' * bool(quoted)
        yield f"> Comment{f' by {author}' * bool(author)}{about}: {text}"


def _address(page: pypdfium2.PdfPage, annotation: object) -> str:
    action = pdfium.FPDFLink_GetAction(pdfium.FPDFAnnot_GetLink(annotation))
    if not action or pdfium.FPDFAction_GetType(action) != pdfium.PDFACTION_URI:
        return ""
    address = ctypes.create_string_buffer(pdfium.FPDFAction_GetURIPath(page.pdf, action, None, 0))
    pdfium.FPDFAction_GetURIPath(page.pdf, action, address, len(address))
    written = address.value.decode(errors="replace").strip()
    return "" if written.lower().startswith(("javascript:", "data:")) else written


def _areas(annotation: object, frame: Frame) -> list[Box]:
    """One for each line of text that it is on, or else its rectangle."""
    areas = []
    for at in range(pdfium.FPDFAnnot_CountAttachmentPoints(annotation)):
        pdfium.FPDFAnnot_GetAttachmentPoints(annotation, at, quad := pdfium.FS_QUADPOINTSF())
        xs, ys = (quad.x1, quad.x2, quad.x3, quad.x4), (quad.y1, quad.y2, quad.y3, quad.y4)
        areas.append(frame.between(min(xs), min(ys), max(xs), max(ys)))
    pdfium.FPDFAnnot_GetRect(annotation, rect := pdfium.FS_RECTF())
    return areas or [frame.box(rect)]


def _under(annotation: object, words: Sequence[Word], frame: Frame) -> list[Word]:
    return [
        word
        for area in _areas(annotation, frame)
        for word in words
        if word.top < area.bottom and area.top < word.bottom and area.holds(word)
    ]


def _phrases(words: list[Word]) -> Iterator[tuple[Word, Word]]:
    """The first and last word of each line, since lines may end up in different cells."""
    for _, group in groupby(words, key=lambda word: round(word.baseline / 4)):
        line = list(group)
        yield line[0], line[-1]


def stamped_words(words: Sequence[Word], frame: Frame) -> set[Word]:
    """Watermarks, and lines printed along the margin. They belong to no sentence or cell."""
    body = [word for word in words if not word.upright and not word.is_slanted]
    if 2 * len(body) <= len(words):
        return set()
    found = {word for word in words if word.is_slanted}
    if turned := [word for word in words if word.upright]:
        text, page = around(body), frame.between(*frame.edges)
        margin = _MARGIN_SHARE * page.width
        first, last = min(text.left, margin), max(text.right, page.width - margin)
        found.update(word for word in turned if not first < word.x < last)
    usual = median(word.bottom - word.top for word in body)
    for large in (word for word in body if word.bottom - word.top > _WATERMARK_SIZE * usual):
        # Only the inner part of its box surely has ink. One large letter is not a watermark.
        inner = Box(large.left, large.top + 0.25 * large.height, large.right, large.baseline)
        if len(large.text) > 1 and any(
            inner.holds(w) and 2 * w.height < large.height for w in body
        ):
            found.update(w for w in body if (w.top, w.bottom) == (large.top, large.bottom))
    return found
