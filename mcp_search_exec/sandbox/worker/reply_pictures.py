"""Makes a call's pictures fit its reply. The files themselves are left as they are."""

from __future__ import annotations

import io
import struct
import time
from collections.abc import Sequence
from contextlib import suppress
from typing import TYPE_CHECKING

from ...image import Image
from .machine.driver import MAX_IMAGE_BYTES
from .refusal import RefusalError, refusing

if TYPE_CHECKING:
    from PIL.Image import Image as Pixels

_MAX_SIDE = 2000  # Model APIs shrink a larger picture, or refuse the whole request.
_FORMATS = ("PNG", "JPEG", "GIF", "WEBP")
_MAX_CHART_COLORS = 1 << 13
_SHRINK = 0.8


def fit(pictures: Sequence[bytes], deadline: float) -> list[Image]:
    """Leaves out those that are broken, and those that there is no time left to shrink."""
    fitted: dict[int, Image] = {}
    room = MAX_IMAGE_BYTES
    smallest_first = sorted(range(len(pictures)), key=lambda index: len(pictures[index]))
    for done, index in enumerate(smallest_first):
        data, share = pictures[index], room // (len(pictures) - done)
        if len(data) <= share and _is_modest_png(data):
            fitted[index] = Image(data, "image/png")
        elif time.monotonic() < deadline:
            with suppress(RefusalError, MemoryError), refusing("A picture is broken"):
                fitted[index] = _checked_or_shrunk(data, share)
        room -= len(fitted[index].data) if index in fitted else 0
    return [fitted[index] for index in sorted(fitted)]


def _is_modest_png(data: bytes) -> bool:
    """Most pictures are charts, which this passes without loading Pillow."""
    return (
        data.startswith(b"\x89PNG\r\n\x1a\n\0\0\0\rIHDR")
        and data[24:].endswith(b"IEND\xaeB`\x82")
        and all(0 < side <= _MAX_SIDE for side in struct.unpack_from(">II", data, 16))
    )


def _checked_or_shrunk(data: bytes, max_bytes: int) -> Image:
    from PIL import Image as Pillow
    from PIL import ImageOps

    from .hostcalls.media.pictures import check_size

    with Pillow.open(io.BytesIO(data), formats=_FORMATS) as source:
        if len(data) <= max_bytes and max(source.size) <= _MAX_SIDE and source.format != "MPO":
            source.load()
            return Image(data, Pillow.MIME[source.format or ""])
        scale = min(1, _MAX_SIDE / max(source.size))
        source.draft("RGB", _scaled(source, scale))
        check_size(*source.size)
        image: Pixels = source
        if image.mode.startswith("I"):  # A plain conversion would clip 16 bits, not scale them.
            image = image.point(lambda value: value / 256)
        if image.mode != "RGB":
            image = image.convert("RGBA")
        image.thumbnail((_MAX_SIDE, _MAX_SIDE))
        image = ImageOps.exif_transpose(image)
    if image.mode == "RGBA":
        image = Pillow.alpha_composite(Pillow.new("RGBA", image.size, "white"), image).convert(
            "RGB"
        )
    # A chart hardly shows a loss of colours, and a photo hardly shows JPEG's.
    is_chart = image.getcolors(_MAX_CHART_COLORS) is not None
    while True:
        file = io.BytesIO()
        if is_chart:
            image.quantize(method=Pillow.Quantize.FASTOCTREE).save(file, "PNG")
        else:
            image.save(file, "JPEG", quality=80, comment=b"")
        if file.tell() <= max_bytes:
            return Image(file.getvalue(), "image/png" if is_chart else "image/jpeg")
        image = image.resize(_scaled(image, min(_SHRINK, (max_bytes / file.tell()) ** 0.5)))
        image.info.clear()


def _scaled(image: Pixels, scale: float) -> tuple[int, int]:
    return max(1, int(image.width * scale)), max(1, int(image.height * scale))
