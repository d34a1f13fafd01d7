"""The pictures that go back with the reply, made to fit it."""

import io
from dataclasses import dataclass
from typing import Any

from . import call

MAX_SIDE = 2000  # Model APIs shrink a larger picture, or refuse it.
_SHRINK = 0.75


@dataclass(eq=False)
class Picture:
    png: bytes


pictures: list[Picture] = []
shown_files: list[str] = []  # The host attaches any other picture file that was written.


def has_room() -> bool:
    limit = call.program.max_images
    if len(pictures) < limit:
        return True
    call.note(f"Only the first {limit} pictures are shown. Use subplots to show more.")
    return False


def encode(image: Any, compress_level: int = 2) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "png", compress_level=compress_level)
    return buffer.getvalue()


def take() -> tuple[list[bytes], list[str]]:
    """This call's PNGs, and the files that they show."""
    pngs, files = [picture.png for picture in pictures], shown_files.copy()
    pictures.clear()
    shown_files.clear()
    room = call.program.max_image_bytes
    smallest_first = sorted(range(len(pngs)), key=lambda index: len(pngs[index]))
    for done, index in enumerate(smallest_first):
        pngs[index] = _shrink(pngs[index], room // (len(pngs) - done))
        room -= len(pngs[index])
    return pngs, files


def _shrink(png: bytes, max_bytes: int) -> bytes:
    """Fewer colours first, which a chart hardly shows, and then fewer pixels."""
    if len(png) <= max_bytes:
        return png
    from PIL import Image

    image = Image.open(io.BytesIO(png)).convert("RGB")
    while len(png := encode(image.quantize(method=Image.Quantize.FASTOCTREE), 6)) > max_bytes:
        scale = min(_SHRINK, (max_bytes / len(png)) ** 0.5)
        image = image.resize([max(1, int(side * scale)) for side in image.size], Image.BILINEAR)
    return png
