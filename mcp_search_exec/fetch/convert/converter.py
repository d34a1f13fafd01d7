"""The server's side of conversion: chooses the engine, and runs it in a confined worker."""

from __future__ import annotations

import hashlib
import logging
from collections.abc import Awaitable, Callable, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from weakref import WeakValueDictionary

import anyio
from cachetools import TTLCache

from ...caller import current_user
from ...errors import FetchError
from ...fonts import font_folders
from ...processes.channel import Message, join_parts, split_parts
from ...processes.confinement.rights import Rights
from ...processes.pool import Kind, Pool
from ...processes.worker import WorkerGoneError, checked
from ...settings import PREFIX, Settings
from ..page_ranges import Range
from .libreoffice import Installation, find_libreoffice

logger = logging.getLogger(__name__)

WORKERS = Kind(
    "mcp_search_exec.fetch.worker.convert.main", 2, idle_s=120, retire_after_bytes=32 << 20
)
MEMORY_BYTES = 2 << 30
JOB_S = 120.0  # Most callers have less time, and stop the job themselves.

_FONT_CACHE = "/var/cache/fontconfig"
_RECENT_BYTES, _RECENT_S = 64 << 20, 600
_MAX_NOTES = 10

# Gives a file that a document links to, by its path as written there, or None.
ReadLinked = Callable[[str], Awaitable[bytes | None]]


@dataclass(frozen=True)
class Converted:
    data: bytes
    notes: Sequence[str] = ()  # on what the result lacks


class NotOfficeError(FetchError):
    """The content is not a Word, PowerPoint, Excel, OpenDocument or RTF file."""


class Converter:
    """`folder_of` gives a temporary folder that is one user's alone, for LibreOffice's profile."""

    def __init__(
        self, settings: Settings, pool: Pool, folder_of: Callable[[str], Awaitable[str]]
    ) -> None:
        self._setting = settings.office
        self._pool = pool
        self._folder_of = folder_of
        self._is_tried = False
        self._fault: str | None = None  # why an installed LibreOffice is not used
        self._turns: WeakValueDictionary[str, anyio.Lock] = WeakValueDictionary()
        self._recent: TTLCache[tuple[str, bytes], Converted] = TTLCache(
            _RECENT_BYTES, _RECENT_S, getsizeof=lambda converted: len(converted.data)
        )

    async def engine(self) -> tuple[Installation | None, str | None]:
        """The LibreOffice in use, or None for the built-in engine, and why one was passed over.

        Raises FetchError if OFFICE names one that does not work.
        """
        is_chosen = self._setting not in ("auto", "builtin")
        if self._installed and not self._is_tried:
            try:
                # Only a user's own choice may run without confinement.
                await self._ask({"task": "start", "must_be_confined": not is_chosen})
            except FetchError as error:
                self._fault = str(error)
                logger.warning("LibreOffice is not used: %s", error)
            self._is_tried = True
        if is_chosen and (self._fault or not self._installed):
            raise FetchError(
                f"{PREFIX}OFFICE names no LibreOffice that works. "
                f"{self._fault or 'Give the path of its folder or of soffice.'}"
            )
        return self._in_use, self._fault

    async def to_pdf(self, body: bytes) -> Converted:
        """Of an Office file. The result is kept for a while, so that turning pages is quick."""
        key = current_user.get(), await anyio.to_thread.run_sync(_digest, body)
        if not (converted := self._recent.get(key)):
            converted = await self.office(body, "pdf")
            with suppress(ValueError):  # too large
                self._recent[key] = converted
        return converted

    async def office(self, body: bytes, target: str) -> Converted:
        await self.engine()
        answer, [data] = await self._ask({"task": "office", "target": target}, body)
        return Converted(data, answer["notes"])

    async def pages(self, pdf: bytes, ranges: Sequence[Range], dpi: float) -> dict[int, bytes]:
        """PNG pictures, by the numbers of their pages."""
        answer, pictures = await self._ask({"task": "pages", "ranges": ranges, "dpi": dpi}, pdf)
        return dict(zip(answer["numbers"], pictures, strict=False))

    async def slides(self, deck: bytes) -> Converted:
        """One picture of a deck's first slides."""
        pdf = await self.to_pdf(deck)
        answer, [picture] = await self._ask({"task": "slides"}, pdf.data)
        return Converted(picture, [*answer["notes"], *pdf.notes])

    async def losses(self, pdf: bytes, text: str) -> list[str]:
        """Notes on what a PDF that was made elsewhere lacks of its text."""
        answer, _ = await self._ask({"task": "losses"}, pdf, text.encode(errors="replace"))
        return list(answer["notes"])

    async def svg(self, body: bytes, dpi: float, read: ReadLinked | None = None) -> Converted:
        """A PNG picture."""
        job = {"task": "svg", "dpi": dpi}
        answer, [picture] = await self._ask({**job, "links": []}, body)
        if read and answer["unread_links"]:
            found = {link: data for link in answer["unread_links"] if (data := await read(link))}
            answer, [picture] = await self._ask({**job, "links": [*found]}, body, *found.values())
        return Converted(picture, answer["notes"])

    @cached_property
    def _installed(self) -> Installation | None:
        return find_libreoffice(self._setting)

    @property
    def _in_use(self) -> Installation | None:
        return None if self._fault else self._installed

    async def _ask(self, job: Message, *parts: bytes) -> tuple[Message, list[bytes]]:
        user = current_user.get()
        # One at a time, since two processes cannot share the user's LibreOffice profile.
        async with self._turns.setdefault(user, anyio.Lock()):
            job = {**job, "fonts": font_folders()}
            rights = Rights(MEMORY_BYTES, (*job["fonts"], _FONT_CACHE))
            if office := self._in_use:
                folder = await self._folder_of(user)
                rights = Rights(MEMORY_BYTES, (*rights.readable, *office.readable), (folder,))
                job = {**job, "libreoffice": [str(office.library), folder]}
            try:
                answer, content = await self._pool.ask(
                    WORKERS, user, rights, job, join_parts(parts), JOB_S, private=True
                )
                if "error" in answer:
                    failure = NotOfficeError if answer.get("not_office") else FetchError
                    raise failure(checked(str, answer["error"]))
                return _checked_answer(answer), split_parts(content) or [b""]
            except (TimeoutError, WorkerGoneError) as error:
                raise FetchError(
                    "The converter stopped: the file is damaged, or too complex for the limits "
                    "on time and memory."
                ) from error
            except OSError as error:
                raise FetchError(f"The converter could not start: {error}.") from error


def _checked_answer(answer: Message) -> Message:
    return {
        "notes": checked(list[str], answer.get("notes", []))[:_MAX_NOTES],
        "numbers": checked(list[int], answer.get("numbers", [])),
        "unread_links": checked(list[str], answer.get("unread_links", [])),
    }


def _digest(body: bytes) -> bytes:
    return hashlib.sha256(body).digest()
