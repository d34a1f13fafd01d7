"""Pictures, in a format and size that every client can show a model."""

from __future__ import annotations

import io
from collections.abc import Iterator
from contextlib import contextmanager
from typing import TYPE_CHECKING

from ....image import Image
from ...page import Extracted, Models
from ...page_ranges import select_pages
from .failures import damaged, too_large
from .source import Source

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_SIDE = 1568  # models scale larger pictures down
MAX_BYTES = 700_000  # for all of a reply's pictures; some clients refuse a reply over 1 MB
MAX_PIXELS = 64_000_000

_TEXT_SIDE = 2000  # the least to which a photo is scaled down before its text is read
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF", "HEIF")


def accepts(source: Source) -> bool:
    return source.kind == "picture"


def read(source: Source) -> Extracted:
    with _open(source.body, for_text=bool(source.models)) as (opened, size):
        name, frames = opened.format, getattr(opened, "n_frames", 1)
        picture = _upright(opened)
        text, on_text, is_all_read = _recognise(opened, source)
    if not source.with_pictures:
        notes = on_text or ["This is a picture."]
        return Extracted(text, notes=notes, has_unread_scans=not is_all_read)
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    note = f"This is a {name} picture of {size[0]} x {size[1]} pixels"
    note += ", shown smaller." if max(size) > MAX_SIDE else "."
    if frames > 1:
        note += f" Only the first of its {frames} frames or pages is shown."
    image = encode(picture, MAX_BYTES, is_photo=name in ("JPEG", "MPO", "HEIF"))
    return Extracted(text, notes=[note, *on_text], images=[image], has_unread_scans=not is_all_read)


def find_words(body: bytes, models: Models) -> dict[str, object]:
    """One picture's text, size and words, for `documents.recognise`."""
    from ..ocr.tesseract import recognise

    with _open(body, for_text=True) as (opened, size):
        picture = _upright(opened)
    found = recognise(picture, models)
    words = list(found.in_pixels(size, size[0] / picture.width))
    return {"text": found.text, "width": size[0], "height": size[1], "words": words}


@contextmanager
def _open(body: bytes, *, for_text: bool) -> Iterator[tuple[Picture, tuple[int, int]]]:
    """The picture, and its full size when upright. A JPEG is decoded no larger than is needed."""
    import PIL.Image
    import pillow_heif

    pillow_heif.register_heif_opener(decode_threads=1)
    PIL.Image.MAX_IMAGE_PIXELS = None  # Ours is checked after a JPEG has been scaled down.
    try:
        with PIL.Image.open(io.BytesIO(body), formats=_FORMATS) as opened:
            width, height = opened.size
            opened.draft(None, (_TEXT_SIDE if for_text else MAX_SIDE,) * 2)
            if opened.width * opened.height > MAX_PIXELS:  # Reading a PNG's EXIF may decode it.
                raise too_large("picture")
            is_turned = opened.getexif().get(PIL.ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
            yield opened, (height, width) if is_turned else (width, height)
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise damaged("picture") from error


def _upright(opened: Picture) -> Picture:
    from PIL import ImageOps

    return _in_eight_bits(ImageOps.exif_transpose(opened))


def _recognise(opened: Picture, source: Source) -> tuple[str, list[str], bool]:
    """The frames of a TIFF are pages, as from a scanner or a fax."""
    if not source.models:
        return "", [], False
    from ..ocr.scans import read_scans

    count = getattr(opened, "n_frames", 1) if opened.format == "TIFF" else 1
    numbers = select_pages(source.pages if count > 1 else (), count)

    def page(number: int) -> Picture:
        opened.seek(number - 1)
        if opened.width * opened.height > MAX_PIXELS:
            raise too_large("picture")
        return _upright(opened)

    texts, notes, is_all_read = read_scans(map(page, numbers), numbers, source, is_paged=count > 1)
    if count > 1:
        texts = {at: f"## Page {at} (recognised)\n\n{text}" for at, text in texts.items()}
    return "\n\n".join(texts.values()), notes, is_all_read


def encode(picture: Picture, max_bytes: int, *, is_photo: bool = False) -> Image:
    """A PNG if it fits, since that keeps small print sharp, or else a JPEG that does."""
    import PIL.Image

    if not is_photo:
        picture.save(packed := io.BytesIO(), "PNG", compress_level=3)
        if packed.tell() <= max_bytes:
            return Image(packed.getvalue(), "image/png")
    flat = PIL.Image.new("RGB", picture.size, "white")
    flat.paste(picture, mask=picture if picture.mode == "RGBA" else None)
    quality = 85
    while True:
        flat.save(packed := io.BytesIO(), "JPEG", quality=quality, optimize=True)
        if packed.tell() <= max_bytes:
            return Image(packed.getvalue(), "image/jpeg")
        if quality > 45:
            quality -= 20
        else:
            flat.thumbnail((max(flat.size) * 0.85,) * 2)


def _in_eight_bits(picture: Picture) -> Picture:
    if picture.mode.startswith(("I", "F")):
        # Converting would cut every value above 255 to white.
        picture = picture.convert("F")
        low, high = picture.getextrema()
        assert isinstance(low, float) and isinstance(high, float)
        scale = 255 / (high - low or 1)
        picture = picture.point(lambda value: (value - low) * scale).convert("L")
    return picture.convert("RGBA" if picture.has_transparency_data else "RGB")
