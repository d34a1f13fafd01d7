"""Chooses how a file is previewed, and says why when it cannot be."""

from __future__ import annotations

import base64
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

import anyio

from ...errors import FetchError
from ...fetch.convert.converter import Converter
from ...fetch.convert.formats import OFFICE, format_of
from ...fetch.extractors import Extractors
from ...fetch.preview import Preview, bytes_needed
from ...image import Image
from ...userfiles.media import media_type
from ...userfiles.shown import Shown

_SVG = "image/svg+xml"
_MAX_SVG_BYTES = 2 << 20
_READ_WITHIN_S = 15
_DRAW_WITHIN_S = 30  # With the above, still within a call's time.


class Previews:
    def __init__(self, extractors: Extractors, converter: Converter) -> None:
        self._extractors = extractors
        self._converter = converter

    async def make(self, file: Shown, page: int) -> dict[str, Any]:
        preview = await self._preview(file, page)
        if picture := preview.picture:
            source = f"data:{picture.mime_type};base64,{base64.b64encode(picture.data).decode()}"
            return {**asdict(preview), "picture": source}
        return asdict(preview)

    async def _preview(self, file: Shown, page: int) -> Preview:
        size, is_svg = file.size, media_type(file.name) == _SVG
        needed = bytes_needed(file.name, size)
        if not needed or (is_svg and size > _MAX_SVG_BYTES):
            return Preview(note="Too large to preview" if size else "")
        content = await anyio.to_thread.run_sync(file.content.read, needed)
        if is_svg:  # As a picture, the browser runs none of it and loads nothing for it.
            return Preview(picture=Image(content, _SVG))
        if OFFICE.get(format_of(file.name)) in ("docx", "pptx"):
            return await self._pages(content, file.name, page)
        return await self._read(content, file.name, len(content) == size, page)

    async def _pages(self, content: bytes, name: str, page: int) -> Preview:
        """Of a Word or PowerPoint file, or else its text."""
        pdf = None
        with anyio.move_on_after(_DRAW_WITHIN_S), suppress(FetchError):
            pdf = await self._converter.to_pdf(content)
        if pdf:
            return _with_notes(await self._read(pdf.data, "pages.pdf", True, page), *pdf.notes)
        text = await self._read(content, name, True, page)
        return _with_notes(text, "Its pages could not be drawn") if text.text else text

    async def _read(self, content: bytes, name: str, is_whole: bool, page: int) -> Preview:
        try:
            with anyio.move_on_after(_READ_WITHIN_S):
                return await self._extractors.preview(content, name, is_whole, page)
        except FetchError as error:
            # The first sentence is the cause. The rest is advice for a model.
            return Preview(note=f"No preview. {str(error).partition('. ')[0].removesuffix('.')}")
        return Preview(note="No preview. The file takes too long to read")


def _with_notes(preview: Preview, *notes: str) -> Preview:
    sentences = (note.removesuffix(".") for note in (*notes, preview.note) if note)
    return replace(preview, note=". ".join(sentences))
