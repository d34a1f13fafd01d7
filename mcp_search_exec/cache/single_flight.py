"""Lets identical concurrent calls share one piece of work."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

T = TypeVar("T")


@dataclass
class _Flight(Generic[T]):
    task: asyncio.Task[T]
    waiting: int = 0


class Flights:
    """The work belongs to no one caller: it is cancelled only when the last of them leaves."""

    def __init__(self) -> None:
        self._joinable: dict[Hashable, _Flight[Any]] = {}
        self._tasks: set[asyncio.Task[Any]] = set()

    async def share(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        flight: _Flight[T] | None = self._joinable.get(key)
        if flight is None or flight.task.done():
            flight = self._joinable[key] = _Flight(asyncio.create_task(work()))
            self._tasks.add(flight.task)
            flight.task.add_done_callback(self._forget)
        flight.waiting += 1
        try:
            # Unlike awaiting the task, waiting for it does not pass our cancellation on.
            await asyncio.wait([flight.task])
            return flight.task.result()
        finally:
            flight.waiting -= 1
            if not flight.waiting:
                flight.task.cancel()
                if self._joinable.get(key) is flight:
                    del self._joinable[key]

    async def aclose(self) -> None:
        for task in self._tasks:
            task.cancel()
        await asyncio.gather(*self._tasks, return_exceptions=True)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        self._tasks.discard(task)
        if not task.cancelled():
            task.exception()  # Or asyncio logs a failure that nobody stayed to hear of.
