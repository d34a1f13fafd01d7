"""The server's side of `documents`, through which sandboxed code reads and converts files."""

from __future__ import annotations

import logging
import posixpath
from collections.abc import Iterable, Sequence
from typing import Any, Literal
from urllib.parse import unquote

import anyio
from pydantic import BaseModel, Field, ValidationError

from ..errors import FetchError, InputError, ToolError
from ..fetch.browser.devtools import BrowserError
from ..fetch.convert.converter import Converted, Converter
from ..fetch.convert.formats import check_conversion, format_of
from ..fetch.fetcher import Fetcher
from ..fetch.page import File, Reading
from ..fetch.page_ranges import read_ranges
from ..sandbox.request import ReadFile
from ..text import name_some, shorten

logger = logging.getLogger(__name__)

_PAGE_DPI, _SCREEN_DPI = 100, 96
_OCR_SHARE = 0.7  # of the time that the code has left
_MAX_OCR_S = 3600
_MAX_NOTES, _MAX_NOTE_CHARS = 10, 600

Answer = tuple[object, list[bytes]]


class _Request(BaseModel):
    function: Literal["read", "convert", "recognise", "print", "slides"]
    path: str = Field("/work/page.html", max_length=4096)
    target: str = Field("", max_length=4096)
    dpi: float | None = Field(None, ge=10, le=1200)
    pages: str = ""
    languages: str = ""
    remarks: list[str] = []  # from calculating a workbook


class CodeDocuments:
    """One execute_code call's use of the readers and converters. Its requests are untrusted."""

    def __init__(self, fetcher: Fetcher, converter: Converter, *, previews: bool) -> None:
        self._fetcher, self._converter, self._previews = fetcher, converter, previews
        self._notes: dict[str, None] = {}
        self._unheard: dict[str, None] = {}  # the files whose notes found no room

    @property
    def notes(self) -> Sequence[str]:
        more = f"Left out: notes on what may be missing from {name_some(self._unheard)}."
        return [*self._notes, *([more] if self._unheard else [])]

    async def __call__(
        self, fields: dict[str, Any], content: bytes, read: ReadFile
    ) -> tuple[dict[str, Any], list[bytes]]:
        try:
            request = _Request.model_validate(fields)
        except ValidationError as error:
            fault = error.errors()[0]
            return {"error": f"{fault['loc'][0]} is not valid. {fault['msg']}."}, []
        try:
            value, parts = await self._answer(request, content, read)
        except ToolError as error:
            named = f"{posixpath.basename(request.path)}: " if "path" in fields else ""
            return {"error": f"{named}{error}"}, []
        except Exception:
            logger.exception("A documents request from code failed unexpectedly")
            return {"error": "The request hit an internal error; see the server's log."}, []
        return {"value": value}, parts

    async def _answer(self, request: _Request, content: bytes, read: ReadFile) -> Answer:
        if request.remarks:
            self._note(request, [" ".join(request.remarks)])
        match request.function:
            case "read":
                return None, [(await self._read(request, content)).encode()]
            case "convert":
                return await self._convert(request, content, read)
            case "recognise":
                return await self._fetcher.own_files.recognise(content, request.languages), []
            case "print":
                return None, [await self._print(request, content, request.target, read)]
            case "slides" if self._previews:
                overview = await self._converter.slides(content)
                self._note(request, overview.notes)
                return None, [overview.data]
        return None, []

    async def _read(self, request: _Request, content: bytes) -> str:
        left_s = anyio.current_effective_deadline() - anyio.current_time()
        reading = Reading(
            pages=read_ranges(request.pages),
            view="full",
            ocr_s=min(left_s * _OCR_SHARE, _MAX_OCR_S),
            with_pictures=False,
        )
        file = File(posixpath.basename(request.path), content)
        page = await self._fetcher.own_files.read_file(file, reading)
        if not page.text.strip() and page.notes:
            raise FetchError(" ".join(["No text was found.", *page.notes]))
        self._note(request, page.notes)
        return page.text

    async def _convert(self, request: _Request, content: bytes, read: ReadFile) -> Answer:
        """The numbers of the pages, if the parts are pictures of them."""
        source, target = format_of(request.path), format_of(request.target)
        check_conversion(source, target)
        has_pages = target == "png" and source not in ("html", "svg")
        if (ranges := read_ranges(request.pages)) and not has_pages:
            raise InputError("pages applies only to PNG pictures of a PDF or an Office file.")
        if source == "html":
            return None, [await self._print(request, content, target, read)]
        if source == "svg":

            async def read_linked(link: str) -> bytes | None:
                path = unquote(link.removeprefix("file://"))
                return await read(posixpath.join(posixpath.dirname(request.path), path))

            made = await self._converter.svg(content, request.dpi or _SCREEN_DPI, read_linked)
        elif source == "pdf":
            made = Converted(content)
        elif target in ("pdf", "png"):
            made = await self._converter.to_pdf(content)
        else:
            made = await self._converter.office(content, target)
        self._note(request, made.notes)
        if not has_pages:
            return None, [made.data]
        pictures = await self._converter.pages(made.data, ranges, request.dpi or _PAGE_DPI)
        return list(pictures), list(pictures.values())

    async def _print(self, request: _Request, html: bytes, target: str, read: ReadFile) -> bytes:
        dpi = request.dpi or _SCREEN_DPI
        try:
            made = await self._fetcher.browser.print(request.path, html, target, dpi, read)
        except BrowserError as error:
            raise FetchError(f"It is drawn in a browser, and {error}.") from error
        self._note(request, made.notes)
        if made.text.strip():
            self._note(request, await self._converter.losses(made.data, made.text))
        return made.data

    def _note(self, request: _Request, notes: Iterable[str]) -> None:
        name = shorten(posixpath.basename(request.path), 80)
        for note in (shorten(f"{name}: {note}", _MAX_NOTE_CHARS) for note in notes):
            if note in self._notes or len(self._notes) < _MAX_NOTES:
                self._notes[note] = None
            else:
                self._unheard[name] = None
