"""Reads a body of any format, with the two things that a reader cannot do alone.

Those are drawing an Office file's pages, and getting the language data for a scan.
"""

from __future__ import annotations

from dataclasses import replace
from functools import partial
from pathlib import PurePath
from typing import Any
from urllib.parse import quote

import anyio

from ..errors import FetchError
from .convert.converter import Converter, NotOfficeError
from .extractors import Extractors
from .kinds import is_svg, sniff
from .ocr.data import LanguageData
from .ocr.languages import read_languages
from .page import Extracted, File, Reading
from .urls import for_message

_SVG_DPI = 192
# Not `mimetypes`, whose answers differ from one machine to the next.
_TYPES = {
    **dict.fromkeys((".html", ".htm", ".xhtml"), "text/html"),
    **dict.fromkeys((".md", ".markdown"), "text/markdown"),
    ".txt": "text/plain",
    ".csv": "text/csv",
    ".tsv": "text/tab-separated-values",
    ".json": "application/json",
    ".eml": "message/rfc822",
    ".pdf": "application/pdf",
}
_SCRIPTS_NOT_RUN = (
    "A file's scripts are not run, so content may be missing. documents.convert in execute_code "
    "runs them, and makes a PDF."
)


class Documents:
    def __init__(
        self, extractors: Extractors, language_data: LanguageData, converter: Converter | None
    ) -> None:
        self.extractors = extractors
        self._language_data = language_data
        self._converter = converter

    async def extract(
        self, body: bytes, content_type: str, url: str, reading: Reading
    ) -> Extracted:
        kind = sniff(body, content_type)
        if reading.view != "image":
            if kind in ("pdf", "picture"):
                return await self._with_scans(body, content_type, url, reading)
        elif self._converter and (kind in ("zip", "ole", "rtf") or is_svg(body)):
            return await self._drawn(self._converter, body, content_type, url, reading)
        return await self.extractors.extract(body, content_type, url, reading)

    async def read_file(self, file: File, reading: Reading) -> Extracted:
        """A file has no browser to run its scripts, and sends nobody on to the web."""
        content_type = _TYPES.get(PurePath(file.name).suffix.lower(), "")
        url, plain = f"file:///{quote(file.name)}", replace(reading, render=False)
        page = await self.extract(file.content, content_type, url, plain)
        if page.redirect:
            return Extracted(
                "", notes=[f"The file only redirects, to {for_message(page.redirect)}"]
            )
        if page.unfinished or reading.render:
            return replace(page, notes=[*page.notes, _SCRIPTS_NOT_RUN])
        return page

    async def recognise(self, picture: bytes, languages: str) -> dict[str, Any]:
        """A picture's text and words. With no `languages`, in those that scans are read in."""
        models = await self._language_data.get(read_languages(languages) if languages else ())
        return await self.extractors.words(picture, models)

    async def _with_scans(
        self, body: bytes, content_type: str, url: str, reading: Reading
    ) -> Extracted:
        """Nothing is downloaded until a scan is met."""
        extract = partial(self.extractors.extract, body, content_type, url)
        at_hand = self._language_data.at_hand()
        page = await extract(replace(reading, models=at_hand))
        if not self._language_data.folders:  # Recognition is off, so no later try gives more.
            return replace(page, has_unread_scans=False)
        if at_hand or not page.has_unread_scans:
            return page
        began = anyio.current_time()
        try:
            models = await self._language_data.get()
        except FetchError as error:
            return replace(page, notes=[*page.notes, f"No text was recognised. {error}"])
        left_s = reading.ocr_s - (anyio.current_time() - began)
        return await extract(replace(reading, models=models, ocr_s=left_s))

    async def _drawn(
        self, converter: Converter, body: bytes, content_type: str, url: str, reading: Reading
    ) -> Extracted:
        try:
            drawn = await (
                converter.svg(body, _SVG_DPI) if is_svg(body) else converter.to_pdf(body)
            )
        except NotOfficeError:  # An archive, a book or a mail, which has only text to give.
            return await self.extractors.extract(body, content_type, url, reading)
        page = await self.extractors.extract(drawn.data, "", url, reading)
        return replace(page, notes=[*page.notes, *drawn.notes])
