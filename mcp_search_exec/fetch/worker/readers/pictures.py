"""Pictures, in a format and size that every client can show a model."""

from __future__ import annotations

import io
from typing import TYPE_CHECKING

from ....image import Image
from ...page import Extracted
from .failures import damaged, too_large
from .source import Source

if TYPE_CHECKING:
    from PIL.Image import Image as Picture

MAX_SIDE = 1568  # models scale larger pictures down
MAX_BYTES = 700_000  # for all of a reply's pictures; some clients refuse a reply over 1 MB
MAX_PIXELS = 64_000_000

_FORMATS = ("PNG", "JPEG", "GIF", "WEBP", "TIFF", "BMP", "AVIF", "HEIF")


def accepts(source: Source) -> bool:
    return source.kind == "picture"


def read(source: Source) -> Extracted:
    import PIL.Image
    import pillow_heif
    from PIL import ImageOps

    pillow_heif.register_heif_opener(decode_threads=1)
    PIL.Image.MAX_IMAGE_PIXELS = None  # Ours is checked after a JPEG has been scaled down.
    try:
        with PIL.Image.open(io.BytesIO(source.body), formats=_FORMATS) as opened:
            name, size, frames = opened.format, opened.size, getattr(opened, "n_frames", 1)
            opened.draft(None, (MAX_SIDE, MAX_SIDE))
            if opened.width * opened.height > MAX_PIXELS:
                raise too_large("picture")
            is_turned = opened.getexif().get(PIL.ExifTags.Base.Orientation, 1) in (5, 6, 7, 8)
            picture = _in_eight_bits(ImageOps.exif_transpose(opened))
    except (OSError, ValueError, SyntaxError, EOFError, RuntimeError) as error:
        raise damaged("picture") from error
    picture.thumbnail((MAX_SIDE, MAX_SIDE))
    width, height = size[::-1] if is_turned else size
    note = f"This is a {name} picture of {width} x {height} pixels"
    note += ", shown smaller." if max(size) > MAX_SIDE else "."
    if frames > 1:
        note += f" Only the first of its {frames} frames or pages is shown."
    image = encode(picture, MAX_BYTES, is_photo=name in ("JPEG", "MPO", "HEIF"))
    return Extracted("", notes=[note], images=[image])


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
