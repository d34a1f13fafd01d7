"""Pictures of a PDF's pages."""

from __future__ import annotations

import io
import math
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager

import pypdfium2
from PIL import Image, ImageDraw, ImageFont

from mcp_search_exec.errors import FetchError

from ...page_ranges import Range, select_pages
from ..readers.failures import damaged, locked
from ..readers.pictures import MAX_PIXELS, MAX_SIDE

MAX_PAGES = 300
MAX_SLIDES = 12

_MAX_BYTES = 200 << 20
_GAP, _LABEL_HEIGHT = 12, 24


@contextmanager
def _open(body: bytes) -> Iterator[pypdfium2.PdfDocument]:
    try:
        with closing(pypdfium2.PdfDocument(body)) as pdf:
            pdf.init_forms()
            yield pdf
    except pypdfium2.PdfiumError as error:
        is_locked = error.err_code == pypdfium2.raw.FPDF_ERR_PASSWORD
        raise (locked if is_locked else damaged)("PDF") from error


def draw_pages(body: bytes, ranges: Sequence[Range], dpi: float) -> dict[int, bytes]:
    pictures, size = {}, 0
    with _open(body) as pdf:
        numbers = select_pages(ranges, len(pdf))
        if len(numbers) > MAX_PAGES:
            raise FetchError(
                f"That would be {len(numbers):,} pictures, and the limit is {MAX_PAGES}. Choose "
                'some with pages="1-20".'
            )
        for number in numbers:
            with closing(pdf[number - 1]) as page:
                if math.prod(page.get_size()) * (dpi / 72) ** 2 > MAX_PIXELS:
                    raise FetchError(f"Page {number} is too large at {dpi:g} dpi. Lower dpi.")
                pictures[number] = _png(page.render(dpi / 72).to_pil(), dpi)
            if (size := size + len(pictures[number])) > _MAX_BYTES:
                raise FetchError("The pictures are too large together. Lower dpi, or use pages.")
    return pictures


def draw_overview(body: bytes) -> tuple[bytes, str]:
    """The first pages side by side, each under its number, and a note that says which they are."""
    with _open(body) as pdf:
        total, count = len(pdf), min(len(pdf), MAX_SLIDES)
        columns = 1 if count == 1 else 2 if count <= 6 else 3
        rows = math.ceil(count / columns)
        width, height = (max(side, 1) for side in pdf.get_page_size(0))
        scale = (
            min(
                (MAX_SIDE - _GAP) / max(columns, 1.6) - _GAP,
                ((MAX_SIDE - _GAP) / rows - _LABEL_HEIGHT) * width / height,
            )
            / width
        )
        across, down = math.ceil(width * scale) + _GAP, math.ceil(height * scale) + _LABEL_HEIGHT
        sheet = Image.new("RGB", (columns * across + _GAP, rows * down + _GAP), "#555555")
        pen, font = ImageDraw.Draw(sheet), ImageFont.load_default(16)
        for index in range(count):
            x, y = _GAP + index % columns * across, index // columns * down
            pen.text((x, y + 3), str(index + 1), "white", font)
            with closing(pdf[index]) as page:
                sheet.paste(page.render(scale).to_pil(), (x, y + _LABEL_HEIGHT))
    shown = f"the first {count} of its {total} slides" if total > count else "its slides"
    return _png(sheet, 96), f"The last picture shows {shown}. Check it for overflow and overlap."


def _png(picture: Image.Image, dpi: float) -> bytes:
    picture.save(packed := io.BytesIO(), "PNG", compress_level=3, dpi=(dpi, dpi))
    return packed.getvalue()
