"""Recognised text for the readers of PDFs and pictures, with what the caller must know about it."""

from __future__ import annotations

import os
import time
from collections.abc import Iterable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from functools import partial
from itertools import islice

import pypdfium2
from PIL import Image

from mcp_search_exec.errors import FetchError
from mcp_search_exec.text import name_some

from ...page import Models, Reading
from ...page_ranges import describe_pages
from .tesseract import Recognised, recognise

_AT_ONCE = min(os.cpu_count() or 1, 3)  # Each takes about 200 MB.
_PAGE_PIXELS = 2600  # on the longer side: about 220 dpi
_DOUBTFUL = 0.6
_MAX_DOUBTS_NAMED = 6


def pdf_pages(pdf: pypdfium2.PdfDocument, numbers: Sequence[int]) -> Iterator[Image.Image]:
    for number in numbers:
        with closing(pdf[number - 1]) as page:
            yield page.render(_PAGE_PIXELS / max(*page.get_size(), 1), grayscale=True).to_pil()


def read_scans(
    pictures: Iterable[Image.Image],
    numbers: Sequence[int],
    reading: Reading,
    *,
    is_paged: bool = True,
) -> tuple[dict[int, str], list[str], bool]:
    """The text of each page that has any, notes, and whether `reading.ocr_s` sufficed for all."""
    assert reading.models
    models = Models(*reading.models)
    try:
        results = dict(zip(numbers, _in_time(iter(pictures), models, reading.ocr_s), strict=False))
    except FetchError as error:
        return {}, [str(error)], False
    legible = {number: found for number, found in results.items() if found.is_text}
    notes = []
    if legible:
        where = f" of {describe_pages(legible)}" if is_paged else ""
        notes.append(
            f"The text{where} was recognised from a picture, as {models.languages}, so words may "
            f"be wrong or missing.{_doubts(legible.values())}"
        )
    if is_paged and (illegible := [number for number in results if number not in legible]):
        notes.append(
            f"No text was recognised on {describe_pages(illegible)}, read as {models.languages} "
            "(MCP_SEARCH_EXEC_OCR_LANGUAGES)."
        )
    if left := numbers[len(results) :]:
        notes.append(
            f"Not read or searched, for lack of time: the scans on {describe_pages(left)}. Pass "
            f'pages="{left[0]}-{left[-1]}" for them.'
        )
    return {number: found.text for number, found in legible.items()}, notes, not left


def _in_time(
    pictures: Iterator[Image.Image], models: Models, seconds: float
) -> Iterator[Recognised]:
    deadline, longest_s = time.monotonic() + seconds, 0.0
    with ThreadPoolExecutor(_AT_ONCE) as threads:
        while (began := time.monotonic()) + longest_s <= deadline or not longest_s:
            if not (batch := list(islice(pictures, _AT_ONCE))):
                return
            yield from threads.map(partial(recognise, models=models), batch)
            longest_s = max(longest_s, time.monotonic() - began)


def _doubts(pages: Iterable[Recognised]) -> str:
    """Numbers come first, since a reader cannot tell a wrong one from its context."""
    doubtful = [
        word.text
        for page in pages
        for word in page.words
        if word.confidence < _DOUBTFUL and any(map(str.isalnum, word.text))
    ]
    doubtful.sort(key=lambda text: not any(map(str.isdigit, text)))
    return (
        f" Doubtful: {name_some(dict.fromkeys(doubtful), _MAX_DOUBTS_NAMED)}." if doubtful else ""
    )
