"""One picture's text and words, for `documents.recognise`."""

from __future__ import annotations

from ...page import Models
from ..readers.pictures import open_picture, upright
from .tesseract import recognise


def find_words(body: bytes, models: Models) -> dict[str, object]:
    with open_picture(body, for_text=True) as (opened, size):
        picture = upright(opened)
    found = recognise(picture, models)
    found.scale *= size[0] / picture.width
    words = list(found.in_pixels(size))
    return {"text": found.plain_text(), "width": size[0], "height": size[1], "words": words}
