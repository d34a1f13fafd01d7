"""The pool of extraction processes: started on demand, reused, and stopped when idle."""

from __future__ import annotations

import asyncio
import os
from typing import Any

import anyio

from ..channel import Message
from ..errors import FetchError
from ..workers import Worker, WorkerGoneError
from .page import Extracted

MAX_WORKERS = max(2, min(4, os.cpu_count() or 2))
IDLE_S = 60.0
JOB_S = 20.0

# Python keeps much of the memory that a large page took.
_RETIRE_AFTER_BYTES = 4 << 20


class Extractors:
    def __init__(self) -> None:
        self._slots = anyio.Semaphore(MAX_WORKERS)
        self._idle: dict[Worker, asyncio.TimerHandle] = {}
        self._stopping: set[asyncio.Task[None]] = set()
        self._closed = False

    async def extract(self, body: bytes, content_type: str, url: str, *, raw: bool) -> Extracted:
        job = {"task": "extract", "content_type": content_type, "url": url, "raw": raw}
        return Extracted(**await self._run(job, body))

    async def best_passages(
        self, text: str, query: str, max_chars: int, *, start: int, labelled: bool
    ) -> tuple[str, int]:
        """See `passages.best_passages`."""
        job = {"query": query, "max_chars": max_chars, "start": start, "labelled": labelled}
        passages, left_out = await self._run({"task": "passages", **job}, text.encode())
        return passages, left_out

    async def aclose(self) -> None:
        self._closed = True
        for worker in list(self._idle):
            self._retire(worker)
        with anyio.CancelScope(shield=True):
            await asyncio.gather(*self._stopping)

    async def _run(self, job: Message, payload: bytes) -> Any:
        async with self._slots:
            worker = await self._take()
            reusable = False
            try:
                with anyio.fail_after(JOB_S):
                    await worker.send(job, payload)
                    answer, _ = await worker.receive()
                reusable = len(payload) < _RETIRE_AFTER_BYTES and not self._closed
            except (TimeoutError, WorkerGoneError) as error:
                raise FetchError(
                    "The page is too complex or too malformed to read within the limits on time "
                    "and memory. For HTML, raw=true gives its source."
                ) from error
            finally:
                if reusable:
                    loop = asyncio.get_running_loop()
                    self._idle[worker] = loop.call_later(IDLE_S, self._retire, worker)
                else:
                    await asyncio.shield(self._retire(worker))
        if "error" in answer:
            raise FetchError(answer["error"])
        return answer["result"]

    async def _take(self) -> Worker:
        while self._idle:
            # The most recently used, so that the others expire.
            worker = next(reversed(self._idle))
            if worker.alive:
                self._idle.pop(worker).cancel()
                return worker
            self._retire(worker)
        try:
            return await Worker.start(f"{__package__}.worker")
        except OSError as error:
            raise FetchError(f"The process that reads pages could not start: {error}.") from error

    def _retire(self, worker: Worker) -> asyncio.Task[None]:
        if timer := self._idle.pop(worker, None):
            timer.cancel()
        task = asyncio.create_task(worker.stop())
        self._stopping.add(task)
        task.add_done_callback(self._stopping.discard)
        return task
