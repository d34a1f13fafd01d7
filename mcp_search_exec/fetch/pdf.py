"""The text of a PDF."""

from __future__ import annotations

from contextlib import closing

import pypdfium2
from pypdfium2.raw import FPDF_ERR_PASSWORD

from ..errors import FetchError
from .page import Extracted

MAX_CHARS = 10_000_000


def read_pdf(body: bytes) -> Extracted:
    try:
        with closing(pypdfium2.PdfDocument(body)) as pdf:
            title = pdf.get_metadata_value("Title")
            pages = _page_texts(pdf)
    except pypdfium2.PdfiumError as error:
        if error.err_code == FPDF_ERR_PASSWORD:
            raise FetchError("The PDF needs a password, so it cannot be read.") from error
        raise FetchError("The PDF is damaged, so it cannot be read.") from error
    if not any(pages):
        raise FetchError("The PDF holds no text. It may be a scan, and images cannot be read.")
    if len(pages) == 1:
        return Extracted(pages[0], title)
    notes = []
    if blank := pages.count(""):
        notes.append(f"{blank} of the PDF's {len(pages)} pages hold no text; images are not read.")
    parts = (f"## Page {number}\n\n{text}" for number, text in enumerate(pages, 1) if text)
    return Extracted("\n\n".join(parts), title, notes)


def _page_texts(pdf: pypdfium2.PdfDocument) -> list[str]:
    texts, total_chars = [], 0
    for page in pdf:
        with closing(page), closing(page.get_textpage()) as characters:
            text = characters.get_text_bounded()
        # PDFium joins a word that was hyphenated across lines with a control character. The hyphen
        # may be real, as in "non-zero" or "10-20", so it stays.
        text = text.replace("\r\n", "\n").replace("\x02", "-").replace("\ufffe", "-")
        texts.append(text.strip())
        if (total_chars := total_chars + len(text)) > MAX_CHARS:
            raise FetchError(f"The PDF holds more than {MAX_CHARS:,} characters, the limit.")
    return texts
