"""The picture formats that the guest's Pillow has no codecs for."""

from __future__ import annotations

import io
from functools import lru_cache
from typing import Any, Literal

import pillow_heif
from PIL import Image, UnidentifiedImageError

from ...refusal import RefusalError, refusing
from .held import held

MAX_PIXELS = 64_000_000
_FORMATS = ("JPEG", "WEBP", "TIFF", "HEIF", "AVIF", "JPEG2000")
_UNREADABLE = "The picture cannot be read"

Pixels = dict[str, Any]  # {mode, size, data, palette}

pillow_heif.register_heif_opener(thumbnails=False, depth_images=False, aux_images=False)
# `check_size` is stricter, and comes after a large JPEG has been asked for at a smaller scale.
Image.MAX_IMAGE_PIXELS = None


def check_size(width: float, height: float) -> None:
    if width * height > MAX_PIXELS:
        raise RefusalError(
            f"{width:,.0f} x {height:,.0f} pixels is over the sandbox's limit of "
            f"{MAX_PIXELS // 10**6} million. Ask for a lower resolution; a JPEG can still be "
            "read with thumbnail()."
        )


def pack(image: Image.Image) -> Pixels:
    data = image.tobytes()
    return {"mode": image.mode, "size": image.size, "data": data, "palette": image.getpalette()}


def _unpack(pixels: Pixels) -> Image.Image:
    check_size(*pixels["size"])
    return Image.frombytes(pixels["mode"], tuple(pixels["size"]), pixels["data"])


def _open(data: bytes) -> Image.Image:
    try:
        return Image.open(io.BytesIO(data), formats=_FORMATS)
    except UnidentifiedImageError:
        raise RefusalError(f"{_UNREADABLE}: it is damaged or cut short.") from None


def _info(image: Image.Image) -> dict[str, Any]:
    return {
        key: value
        for key, value in image.info.items()
        if isinstance(key, str) and isinstance(value, bytes | str | int)
    }


@lru_cache(maxsize=1)
def _open_held(key: str) -> Image.Image:
    """Kept open, since a frame is found by going through those before it."""
    return _open(held[key])


def picture_header(key: str) -> dict[str, Any] | None:
    if key not in held:
        return None
    with refusing(_UNREADABLE), _open(held[key]) as image:
        frames = getattr(image, "n_frames", 1)
        return {"mode": image.mode, "size": image.size, "frames": frames, "info": _info(image)}


def picture_frame(key: str, frame: int) -> dict[str, Any] | None:
    if key not in held:
        return None
    with refusing(_UNREADABLE):
        image = _open_held(key)
        try:
            image.seek(frame)
            check_size(*image.size)
            return {**pack(image), "info": _info(image)}
        finally:
            if not getattr(image, "is_animated", False):  # Its pixels would stay for nothing.
                _open_held.cache_clear()


def heif_in_16_bits(key: str, frame: int, is_bgr: bool) -> tuple[str, bytes] | None:
    """Its mode and pixels. Pillow has no mode for colours of over 8 bits."""
    if key not in held:
        return None
    with refusing(_UNREADABLE):
        picture = pillow_heif.open_heif(held[key], convert_hdr_to_8bit=False, bgr_mode=is_bgr)[
            frame
        ]
        check_size(*picture.size)
        return picture.mode, bytes(picture.data)


def picture_decode(data: bytes, draft: str | None, scale: int) -> Pixels:
    """A JPEG is decoded straight to the mode `draft`, and to one part in `scale` of its size."""
    with refusing(_UNREADABLE), _open(data) as image:
        image.draft(draft, (max(1, image.width // scale), max(1, image.height // scale)))
        check_size(*image.size)
        return pack(image)


def picture_encode(
    frames: list[Pixels],
    kind: Literal["JPEG", "WEBP", "AVIF", "JPEG2000", "PNG"],
    options: dict[str, Any],
) -> bytes:
    """`options` are those of Pillow's `save`."""
    with refusing(f"The picture cannot be saved as {kind}"):
        first, *others = map(_unpack, frames)
        options = {key: _tupled(value) for key, value in options.items()}
        first.save(file := io.BytesIO(), kind, **options, append_images=others)
        return file.getvalue()


def _tupled(value: object) -> object:
    return tuple(value) if isinstance(value, list) else value


def tiff_compress(data: bytes, options: dict[str, str | int]) -> bytes:
    """Compress a plain TIFF of one page, keeping its tags."""
    with refusing("The picture cannot be saved as TIFF"), _open(data) as image:
        check_size(*image.size)
        image.save(file := io.BytesIO(), "TIFF", **options)
        return file.getvalue()
