"""Pictures of a PDF's pages."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import closing, contextmanager

import pypdfium2

from ...refusal import RefusalError, refusing
from .pictures import Pixels, check_size, pack


@contextmanager
def _open(data: bytes, password: str | None) -> Iterator[pypdfium2.PdfDocument]:
    with refusing("The PDF cannot be read"):
        try:
            document = pypdfium2.PdfDocument(data, password=password)
        except pypdfium2.PdfiumError as error:
            if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
                raise RefusalError(
                    "The PDF is locked, and its password is missing or wrong."
                ) from None
            raise
        with closing(document):
            yield document


def pdf_page_sizes(data: bytes, password: str | None) -> list[tuple[float, float]]:
    """In points."""
    with _open(data, password) as document:
        return [document.get_page_size(index) for index in range(len(document))]


def pdf_render(
    data: bytes, password: str | None, index: int, scale: float, transparent: bool
) -> Pixels:
    with _open(data, password) as document:
        document.init_forms()  # Otherwise what is filled in is left out.
        page = document[index]
        check_size(*(side * scale for side in page.get_size()))
        bitmap = page.render(scale, fill_color=(255, 255, 255, 0 if transparent else 255))
        with closing(bitmap):
            return pack(bitmap.to_pil())
