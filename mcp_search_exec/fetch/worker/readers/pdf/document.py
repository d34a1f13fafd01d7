"""A whole PDF: which pages are read, as text or as pictures, and what the caller should know."""

from __future__ import annotations

import logging
import re
from collections.abc import Iterator, Sequence
from contextlib import closing
from dataclasses import replace
from itertools import pairwise

import pypdfium2
from pypdfium2.raw import (
    FORMTYPE_XFA_FOREGROUND,
    FORMTYPE_XFA_FULL,
    FPDF_ERR_PASSWORD,
    FPDF_ERR_SECURITY,
)

from mcp_search_exec.errors import FetchError
from mcp_search_exec.image import Image
from mcp_search_exec.text import name_some, scrub

from ....page import Extracted
from ....page_ranges import describe_pages, select_pages
from ..failures import MAX_CHARS, damaged, locked, too_large
from ..pictures import MAX_BYTES, MAX_SIDE, encode
from ..source import Source
from ..unseen import HIDDEN_NOTE
from .geometry import is_number
from .pages import PageText, read_pages
from .streams import has_huge_stream
from .text import vocabulary, with_words_rejoined

MAX_PICTURES = 5
# Layout takes about ten times as long as plain text, so a long file gets it only at its start.
MAX_LAID_OUT_PAGES = 100
MAX_LAID_OUT_CHARS = 400_000
# In a file this long, the plain text alone takes much of a call's time.
LONG_FILE_PAGES, LONG_FILE_LAID_OUT_PAGES = 400, 30

# A page's text depends on no page after its batch, so offsets hold however far a file is read.
_BATCH_PAGES = 10
_MIN_PAGES_DEFERRED = 30  # fewer are read at once, so that the count of characters is the whole
_MAX_NAMED_FILES = 30
_TABLE_HEAD = re.compile(r"^\| (.*) \|\n\| --- ", re.MULTILINE)
_TABLE_ROW = re.compile(r"\t.*\t")

logging.getLogger("pypdfium2").setLevel(logging.ERROR)  # or each XFA form gets advice on builds


def read_pdf(source: Source) -> Extracted:
    if has_huge_stream(source.body):
        raise too_large("PDF")
    try:
        with closing(pypdfium2.PdfDocument(source.body)) as pdf:
            pdf.init_forms()
            numbers = select_pages(source.pages, len(pdf))
            if source.view == "image":
                images, note = _draw(pdf, numbers)
                return Extracted("", pdf.get_metadata_value("Title"), [note], images=images)
            return _read_text(pdf, numbers, source)
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code in (FPDF_ERR_PASSWORD, FPDF_ERR_SECURITY)
        raise (locked if is_locked else damaged)("PDF") from error


def _read_text(pdf: pypdfium2.PdfDocument, numbers: list[int], source: Source) -> Extracted:
    pages = _read_enough(pdf, numbers, source)
    written = [page for page in pages if page.text]
    scans = [page.number for page in pages if page.is_scan]
    if not written and not scans:
        if any(page.is_damaged for page in pages):
            raise damaged("PDF")
        raise FetchError(f"The PDF holds no text or picture on {describe_pages(numbers)}.")
    notes = []
    if source.pages:
        notes.append(f"This is {describe_pages(numbers)} of {len(pdf)}.")
    if is_opening := len(pages) < len(numbers):
        notes.append(
            f"The PDF has {len(pdf)} pages, and the count of characters covers only "
            f"{describe_pages(numbers[: len(pages)])}. start, query and pages reach the rest."
        )
    texts = {page.number: page.text for page in written}
    is_mostly_scans = 2 * len(scans) >= len({*scans, *texts})
    recognised: dict[int, str] = {}
    is_all_read = not scans
    if scans and source.models:
        from ...ocr.scans import pdf_pages, read_scans

        recognised, on_scans, is_all_read = read_scans(pdf_pages(pdf, scans), scans, source)
        notes += on_scans
    images: Sequence[Image] = ()
    if not source.with_pictures:
        notes += [f"Scans, not read: {describe_pages(scans)}."] * bool(scans and not source.models)
    elif is_mostly_scans:
        images, note = _draw(pdf, scans + numbers[len(pages) :])
        notes.append(note if source.models else f"A scan has no text to read or search. {note}")
    elif scans:
        state = "Scans" if source.models else "Scans, not read"
        notes.append(f'{state}: {describe_pages(scans)}. See them with view="image".')
    notes += [*_notes(pages, len(pdf)), *_unread_parts(pdf, pages)]
    text = "\n\n".join(
        f"## Page {number}{' (recognised)' * (number in recognised)}\n\n{text}"
        if len(pdf) > 1
        else text
        for number, text in sorted((texts | recognised).items())
    )
    title = pdf.get_metadata_value("Title")
    page = Extracted(scrub(text), title, notes, images=images, is_opening=is_opening)
    return replace(page, has_unread_scans=not is_all_read)


def _read_enough(pdf: pypdfium2.PdfDocument, numbers: list[int], source: Source) -> list[PageText]:
    pages: list[PageText] = []
    words: set[str] = set()
    chars = 0
    most = LONG_FILE_LAID_OUT_PAGES if len(numbers) > LONG_FILE_PAGES else MAX_LAID_OUT_PAGES
    for at in range(0, len(numbers), _BATCH_PAGES):
        is_early = at < most and chars < MAX_LAID_OUT_CHARS
        batch = read_pages(
            pdf, source.body, numbers[at : at + _BATCH_PAGES], lay_out=is_early and not source.plain
        )
        words.update(*(vocabulary(page.text) for page in batch))
        for page in batch:
            page.text = with_words_rejoined(page.text, words)
            chars += len(page.text)
        pages += batch
        if chars > MAX_CHARS:
            raise FetchError(
                f"The PDF holds more than {MAX_CHARS:,} characters, the limit. Read it in parts, "
                "with pages."
            )
        has_enough = source.enough_chars is not None and chars > source.enough_chars
        if has_enough and len(numbers) - len(pages) > _MIN_PAGES_DEFERRED:
            break
    return pages


def _notes(pages: list[PageText], count: int) -> Iterator[str]:
    if blank := sum(not (page.text or page.is_scan or page.is_damaged) for page in pages):
        yield f"{blank} of the PDF's {count} pages {'is' if blank == 1 else 'are'} blank."
    if broken := [page.number for page in pages if page.is_damaged]:
        yield f"Damaged, and left out: {describe_pages(broken)}."
    if garbled := [page.number for page in pages if page.is_garbled]:
        yield (
            f"The fonts on {describe_pages(garbled)} do not name their letters, so the text may be "
            'garbled. Check with view="image".'
        )
    if plain := [page.number for page in pages if page.text and not page.is_laid_out]:
        advice = 'Check with view="image"'
        if len(plain) >= _BATCH_PAGES:
            advice = "Ask for a few with pages to get their layout"
        yield (
            f"Plain text only on {describe_pages(plain)}: columns may be mixed, tables lose "
            f"their empty cells, and struck or hidden text may be unmarked. {advice}."
        )
    if ragged := [p.number for p in pages if p.is_laid_out and _TABLE_ROW.search(p.text)]:
        yield f"Rows with tabs, on {describe_pages(ragged)}, do not show their empty cells."
    if shifted := [page.number for last, page in pairwise(pages) if _loses_columns(last, page)]:
        yield (
            f"If a table runs on to {describe_pages(shifted)}, its columns do not match the page "
            'before: those that are empty on a page are left out. Check with view="image".'
        )
    if figures := [page.number for page in pages if page.has_figure]:
        yield f'Pictures on {describe_pages(figures)} are left out. See them with view="image".'
    if any(page.has_hidden_text for page in pages):
        yield HIDDEN_NOTE


def _unread_parts(pdf: pypdfium2.PdfDocument, pages: list[PageText]) -> Iterator[str]:
    if names := [pdf.get_attachment(at).get_name() for at in range(pdf.count_attachments())]:
        yield (
            f"Attached to the PDF, and not read: {scrub(name_some(names, _MAX_NAMED_FILES))}. "
            "execute_code can open the file, from input_files."
        )
    # Many XFA forms also have ordinary fields, which are read.
    kind = pdf.get_formtype()
    has_fields = any(page.has_fields for page in pages)
    if kind == FORMTYPE_XFA_FULL or (kind == FORMTYPE_XFA_FOREGROUND and not has_fields):
        yield (
            "This is an XFA form, which only Adobe's programs show. Its real content and answers "
            "are left out, and these pages may only stand in for it."
        )


def _loses_columns(last: PageText, page: PageText) -> bool:
    """Whether a table opens with numbers for headings, and differs in width from the one before."""
    before, after = (_TABLE_HEAD.findall(each.text) for each in (last, page))
    if not before or not after or page.number != last.number + 1:
        return False
    headings = after[0].split(" | ")
    return any(map(is_number, headings[1:])) and len(headings) != len(before[-1].split(" | "))


def _draw(pdf: pypdfium2.PdfDocument, numbers: list[int]) -> tuple[list[Image], str]:
    """Pictures of the first of these pages, and a note that says which they are."""
    shown, rest = numbers[:MAX_PICTURES], numbers[MAX_PICTURES:]
    images = []
    for number in shown:
        with closing(pdf[number - 1]) as page:
            bitmap = page.render(scale=(MAX_SIDE - 1) / max(*page.get_size(), 1))
            images.append(encode(bitmap.to_pil(), MAX_BYTES // len(shown)))
    note = f"Shown as pictures: {describe_pages(shown)} of {len(pdf)}."
    if rest:
        following = describe_pages(rest[:MAX_PICTURES]).partition(" ")[2]
        note += f' For the next, pass pages="{following}" and view="image".'
    return images, note
