"""Pictures of a PDF's pages."""

from __future__ import annotations

from contextlib import closing
from functools import lru_cache
from typing import Any

import pypdfium2

from ...refusal import RefusalError, refusing
from .held import held
from .pictures import Pixels, check_size, pack

_UNREADABLE = "The PDF cannot be read"
_RENDER_OPTIONS = {
    *("rotation", "crop", "fill_color", "grayscale", "draw_annots", "may_draw_forms"),
    *("optimize_mode", "no_smoothtext", "no_smoothimage", "no_smoothpath", "force_halftone"),
}


@lru_cache(maxsize=1)
def _open(key: str, password: str | None) -> pypdfium2.PdfDocument:
    try:
        document = pypdfium2.PdfDocument(held[key], password=password)
    except pypdfium2.PdfiumError as error:
        if error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD:
            raise RefusalError("The PDF is locked, and its password is missing or wrong.") from None
        raise
    document.init_forms()  # Otherwise what is filled in is left out.
    return document


def pdf_info(key: str, password: str | None) -> dict[str, Any] | None:
    """The pages' sizes are in points."""
    if key not in held:
        return None
    with refusing(_UNREADABLE):
        document = _open(key, password)
        return {
            "sizes": [document.get_page_size(index) for index in range(len(document))],
            "metadata": document.get_metadata_dict(),
            "version": document.get_version(),
        }


def pdf_render(
    key: str, password: str | None, index: int, scale: float, options: dict[str, Any]
) -> Pixels | None:
    """`options` are those of pypdfium2's `render`."""
    if key not in held:
        return None
    if unknown := options.keys() - _RENDER_OPTIONS:
        raise RefusalError(
            f"render has no option {min(unknown)} here. Leave it out, and change the picture that "
            "to_pil() gives."
        )
    with refusing(_UNREADABLE), closing(_open(key, password)[index]) as page:
        check_size(*(side * scale for side in page.get_size()))
        with closing(page.render(scale, **options)) as bitmap:
            return pack(bitmap.to_pil())
