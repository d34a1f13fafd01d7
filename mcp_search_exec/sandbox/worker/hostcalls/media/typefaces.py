"""TrueType text for the guest's Pillow, which has no FreeType."""

from __future__ import annotations

import io
from functools import lru_cache
from typing import Any, Literal

from PIL import Image, ImageFont

from ...refusal import refusing
from .held import held
from .pictures import check_size, pack


@lru_cache(maxsize=4)  # Each holds a copy of its file.
def _face(key: str, size: float, index: int, is_basic: bool) -> ImageFont.FreeTypeFont:
    engine = ImageFont.Layout.BASIC if is_basic else None
    return ImageFont.FreeTypeFont(io.BytesIO(held[key]), size, index, layout_engine=engine)


def font_use(
    key: str,
    size: float,
    index: int,
    is_basic: bool,
    action: Literal["describe", "length", "box", "draw"],
    options: dict[str, Any],
) -> Any:
    """`options` are those of Pillow's method."""
    if key not in held:
        return None
    with refusing("The font cannot be used"):
        face = _face(key, size, index, is_basic)
        if action == "describe":
            return [*face.getname(), *face.getmetrics(), face.font.height]
        if action == "length":
            return face.getlength(**options)
        if action == "box":
            return face.getbbox(**options)
        left, top, right, bottom = face.getbbox(
            options["text"], stroke_width=options["stroke_width"]
        )
        check_size(right - left, bottom - top)
        mask, offset = face.getmask2(**options)
        return pack(Image.Image()._new(mask)), offset
