"""The server's side of the workers that read pages."""

from __future__ import annotations

import io
import os
from collections.abc import Callable, Iterable
from contextlib import suppress
from dataclasses import asdict, replace
from pathlib import Path
from typing import Any, Literal, TypeVar

from ..caller import current_user
from ..errors import FetchError
from ..image import Image
from ..processes.channel import Message
from ..processes.confinement.rights import Rights
from ..processes.pool import Kind, Pool
from ..processes.worker import WorkerGoneError, checked
from .kinds import sniff
from .page import Document, Extracted, Matches, Models, Reading
from .preview import Preview

T = TypeVar("T")

WORKERS = Kind(f"{__package__}.worker.main", max(2, min(4, os.cpu_count() or 2)), idle_s=60)
RIGHTS = Rights(memory_bytes=1 << 30)
JOB_S = 20.0
FORMATTING_S = 12.0


class _TooComplexError(FetchError):
    pass


class Extractors:
    """`private` is for a user's own files, whose workers see no web page and no other user."""

    def __init__(self, pool: Pool, readable: Iterable[Path] = (), *, private: bool = False) -> None:
        self._pool = pool
        self._rights = RIGHTS._replace(readable=tuple(map(str, readable)))
        self._private = private

    async def extract(
        self, body: bytes, content_type: str, url: str, reading: Reading
    ) -> Extracted:
        job = {"task": "extract", "content_type": content_type, "url": url, **asdict(reading)}
        kind, limit_s = sniff(body, content_type), JOB_S + (reading.ocr_s if reading.models else 0)
        if (kind == "text" and not reading.raw) or (kind == "pdf" and reading.view != "image"):
            with suppress(_TooComplexError):
                # A PDF's reader bounds its own layout, and is tried again only if that fails.
                return await self._run(
                    _unpack, job, body, limit_s if kind == "pdf" else FORMATTING_S
                )
        return await self._run(_unpack, {**job, "plain": True}, body, limit_s)

    async def words(self, picture: bytes, models: Models) -> dict[str, Any]:
        """See `readers.pictures.find_words`."""
        return await self._run(_words, {"task": "words", "models": models}, picture, 2 * JOB_S)

    async def find(self, document: Document, query: str, max_chars: int, **options: Any) -> Matches:
        """See `query.answer.answer`."""
        job = {"task": "query", "query": query, "max_chars": max_chars, **options}
        job |= {"anchors": document.anchors, "left_out": document.left_out}
        return await self._run(_matches, job, document.text.encode(), JOB_S)

    async def preview(self, body: bytes, name: str, is_whole: bool, page: int) -> Preview:
        job = {"task": "preview", "name": name, "is_whole": is_whole, "page": page}
        return await self._run(_preview, job, body, JOB_S)

    async def _run(
        self, read: Callable[[Message, bytes], T], job: Message, payload: bytes, limit_s: float
    ) -> T:
        user = current_user.get()
        try:
            answer, content = await self._pool.ask(
                WORKERS, user, self._rights, job, payload, limit_s, private=self._private
            )
            if "error" in answer:
                raise FetchError(checked(str, answer["error"]))
            return read(answer, content)
        except (TimeoutError, WorkerGoneError) as error:
            raise _TooComplexError(
                "The page is too complex to read within the limits on time and memory, or unpacks "
                "to too much. Try another source."
            ) from error
        except OSError as error:
            raise FetchError(f"The process that reads pages could not start: {error}.") from error


def _unpack(answer: Message, content: bytes) -> Extracted:
    parts = io.BytesIO(content)
    listed = checked(list[tuple[Literal["image/png", "image/jpeg"], int]], answer.get("images"))
    images = tuple(Image(parts.read(size), mime_type) for mime_type, size in listed)
    text = parts.read().decode(errors="replace")
    return replace(checked(Extracted, answer.get("result")), text=text, images=images)


def _preview(answer: Message, content: bytes) -> Preview:
    picture = None
    if content:
        [mime_type] = checked(list[Literal["image/png", "image/jpeg"]], [answer.get("picture")])
        picture = Image(content, mime_type)
    return replace(checked(Preview, answer.get("result")), picture=picture)


def _matches(answer: Message, _: bytes) -> Matches:
    return checked(Matches, answer.get("result"))


def _words(answer: Message, _: bytes) -> dict[str, Any]:
    return checked(dict[str, Any], answer.get("result"))
