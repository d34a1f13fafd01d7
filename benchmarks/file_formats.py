"""The CPU time of reading an ordinary document, beside the bare library that parses it."""

from __future__ import annotations

import time
from collections.abc import Callable

import anydoc
import docx
import pptx
import pypdfium2

from mcp_search_exec.fetch.worker.main import extract
from tests.fetch.documents import drawn_pdf, text
from tests.fetch.office_samples import add_text, saved, workbook_of
from tests.fetch.samples import prose

from .bench import Bench, compare, comparisons

_CALLS = 40
_FIRST_WORDS = "Harbour report"


def _report() -> bytes:
    made = docx.Document()
    made.add_heading(_FIRST_WORDS)
    for number in range(150):
        made.add_paragraph(prose(number, 60)).add_run(" In bold.").bold = True
    return saved(made)


def _deck() -> bytes:
    made = pptx.Presentation()
    for number in range(20):
        slide = made.slides.add_slide(made.slide_layouts[1])
        slide.shapes.title.text = _FIRST_WORDS
        slide.placeholders[1].text = "\n".join(prose(number + line, 8) for line in range(5))
        add_text(slide, prose(number, 5), 1, 7)
    return saved(made)


def _workbook() -> bytes:
    def fill(book, sheet):
        amount = book.add_format({"num_format": "#,##0.00"})
        for number in range(1000):
            sheet.write_row(number, 0, [_FIRST_WORDS, prose(number, 2), number])
            sheet.write_row(number, 3, [number * 1.37, number * -2.9], amount)

    return workbook_of(fill)


def _pdf() -> bytes:
    lines = (text(72, 100 + 13 * number, prose(number, 11)) for number in range(45))
    return drawn_pdf(*[text(72, 72, _FIRST_WORDS) + "".join(lines)] * 5)


def _pdf_text(body: bytes) -> str:
    return "".join(page.get_textpage().get_text_range() for page in pypdfium2.PdfDocument(body))


def _ours(body: bytes) -> str:
    return extract(body, "", "").text


def _cpu_s(read: Callable[[bytes], str], body: bytes) -> float:
    start = time.process_time()
    if _FIRST_WORDS not in read(body):
        raise RuntimeError(f"{read.__name__} lost the document's first words")
    return time.process_time() - start


def reading(bench: Bench) -> None:
    comparisons("Reading a document")
    for name, body, peer, bare in (
        ("A Word report of 150 paragraphs", _report(), "anydoc alone", anydoc.to_markdown_bytes),
        ("A deck of 20 slides", _deck(), "anydoc alone", anydoc.to_markdown_bytes),
        ("A workbook of 5,000 cells", _workbook(), "anydoc alone", anydoc.to_markdown_bytes),
        ("A PDF of 5 pages", _pdf(), "PDFium's plain text", _pdf_text),
    ):
        # In turns, so that noise falls on both alike. The first turn is dropped.
        turns = [(_cpu_s(_ours, body), _cpu_s(bare, body)) for _ in range(_CALLS + 1)]
        ours, theirs = zip(*turns[1:], strict=True)
        compare(name, ours, peer, theirs)
