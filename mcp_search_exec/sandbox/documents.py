"""Carries one job's `documents` requests from its worker to the server, and the answers back."""

from __future__ import annotations

import asyncio
from collections import deque
from contextlib import suppress
from typing import Any

import anyio

from ..background import Background
from ..processes.channel import join_parts
from ..processes.worker import Worker, WorkerGoneError
from .request import Documents


class DocumentRequests:
    """A request is answered in a task of its own, since it may ask the worker for linked files."""

    def __init__(self, worker: Worker, documents: Documents | None) -> None:
        self._worker, self._documents = worker, documents
        self._tasks = Background()
        self._is_busy = False
        self._awaited: deque[asyncio.Future[bytes | None]] = deque()

    async def aclose(self) -> None:
        await self._tasks.aclose()

    def begin(self, request: dict[str, Any], content: bytes, within_s: float) -> None:
        if self._is_busy:
            raise WorkerGoneError("it sent a malformed message")
        self._is_busy = True
        self._tasks.start(self._answer, request, content, within_s)

    def on_file(self, content: bytes | None) -> None:
        """The worker answers in the order of the questions."""
        if self._awaited and not (awaited := self._awaited.popleft()).done():
            awaited.set_result(content)

    async def _answer(self, request: dict[str, Any], content: bytes, within_s: float) -> None:
        answer: dict[str, Any] | None = None
        parts: list[bytes] = []
        with anyio.move_on_after(within_s):
            answer, parts = await (self._documents or _unavailable)(request, content, self._read)
        self._is_busy = False
        with suppress(WorkerGoneError):  # Whoever is reading from the worker reports that.
            await self._worker.send({"answers": answer}, join_parts(parts))

    async def _read(self, path: str) -> bytes | None:
        awaited: asyncio.Future[bytes | None] = asyncio.get_running_loop().create_future()
        self._awaited.append(awaited)
        with suppress(WorkerGoneError):
            await self._worker.send({"file": path})
        return await awaited


async def _unavailable(*_: object) -> tuple[dict[str, Any], list[bytes]]:
    return {"error": "No document can be read or converted here."}, []
