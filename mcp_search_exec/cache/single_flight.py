"""Lets identical concurrent calls share one piece of work."""

from __future__ import annotations

import asyncio
from collections.abc import Callable, Coroutine, Hashable
from dataclasses import dataclass
from typing import Any, Generic, TypeVar

import anyio

T = TypeVar("T")


@dataclass
class _Flight(Generic[T]):
    task: asyncio.Task[T]
    # Cancelled in place of the task, which would break into the work's shielded clean-up.
    scope: anyio.CancelScope
    waiting: int = 0


class SingleFlight:
    """The work belongs to no one caller: it is cancelled only when the last of them leaves."""

    def __init__(self) -> None:
        self._joinable: dict[Hashable, _Flight[Any]] = {}
        self._scopes: dict[asyncio.Task[Any], anyio.CancelScope] = {}

    async def share(self, key: Hashable, work: Callable[[], Coroutine[Any, Any, T]]) -> T:
        flight: _Flight[T] | None = self._joinable.get(key)
        if flight is None or flight.task.done():
            scope = anyio.CancelScope()
            flight = self._joinable[key] = _Flight(asyncio.create_task(_run(work, scope)), scope)
            self._scopes[flight.task] = scope
            flight.task.add_done_callback(self._forget)
        flight.waiting += 1
        try:
            # Unlike awaiting the task, waiting for it does not pass our cancellation on.
            await asyncio.wait([flight.task])
            return flight.task.result()
        finally:
            flight.waiting -= 1
            if not flight.waiting:
                flight.scope.cancel()
                if self._joinable.get(key) is flight:
                    del self._joinable[key]

    async def aclose(self) -> None:
        for scope in self._scopes.values():
            scope.cancel()
        with anyio.CancelScope(shield=True):
            await asyncio.gather(*self._scopes, return_exceptions=True)

    def _forget(self, task: asyncio.Task[Any]) -> None:
        del self._scopes[task]
        if not task.cancelled():
            task.exception()  # Or asyncio logs a failure that nobody stayed to hear of.


async def _run(work: Callable[[], Coroutine[Any, Any, T]], scope: anyio.CancelScope) -> T:
    with scope:
        return await work()
    raise asyncio.CancelledError
