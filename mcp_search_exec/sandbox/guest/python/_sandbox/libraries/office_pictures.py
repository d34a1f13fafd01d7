"""Phone and web pictures in Word and PowerPoint files, whose libraries cannot show them."""

import io
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .. import call
from ..hooks import after_import, wrap

# MPO is the JPEG of many phones, with a second picture inside.
_REFUSED_BY_PPTX = ("MPO", "HEIF", "WEBP", "AVIF", "JPEG2000")
_ORIENTATION = 274
_MAX_TAG_OFFSET = 1 << 17


def _is_turned(data: bytes) -> bool:
    """A phone stores a portrait on its side, with a tag that these libraries ignore."""
    if b"Exif" not in data[:_MAX_TAG_OFFSET]:
        return False
    from PIL import Image

    return Image.open(io.BytesIO(data)).getexif().get(_ORIENTATION, 1) in range(2, 9)


def _converted(data: bytes) -> io.BytesIO:
    from PIL import Image, ImageOps

    source = Image.open(io.BytesIO(data))
    kind, mode = ("PNG", "RGBA") if source.has_transparency_data else ("JPEG", "RGB")
    kept = {"dpi": source.info["dpi"]} if "dpi" in source.info else {}
    if source.mode == mode:
        kept["icc_profile"] = source.info.get("icc_profile")
    upright = ImageOps.exif_transpose(source).convert(mode)
    upright.save(file := io.BytesIO(), kind, quality=92, **kept)
    if source.format != kind:
        call.note(f"A picture in {source.format} format was put in the document as {kind}.")
    file.seek(0)
    return file


@after_import("docx.image.image")
def _convert_for_docx(module: ModuleType) -> None:
    @wrap(module.Image, "_from_stream")
    def read(original: Callable[..., Any], stream: Any, blob: bytes, name: Any = None) -> Any:
        from PIL import UnidentifiedImageError

        try:
            image = original(stream, blob, name)
        except module.UnrecognizedImageError:
            try:
                file = _converted(blob)
            except UnidentifiedImageError:  # python-docx's own error has no message.
                raise module.UnrecognizedImageError(
                    f"{name or 'This'} is not a picture that Pillow can read. Use PNG or JPEG."
                ) from None
        else:
            if not _is_turned(blob):
                return image
            file = _converted(blob)
        return original(file, file.getvalue())


@after_import("pptx.parts.image")
def _convert_for_pptx(module: ModuleType) -> None:
    @wrap(module.Image, "from_blob")
    def read(original: Callable[..., Any], blob: bytes, filename: str | None = None) -> Any:
        from PIL import Image

        if Image.open(io.BytesIO(blob)).format in _REFUSED_BY_PPTX or _is_turned(blob):
            blob = _converted(blob).getvalue()
        return original(blob, filename)
