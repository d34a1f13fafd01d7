"""A limit on how much runs at once, shared fairly between users."""

from __future__ import annotations

from collections import Counter
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

import anyio


class FairLimiter:
    """Like a semaphore, but a freed place goes to the waiting user who holds the fewest."""

    def __init__(self, size: int) -> None:
        self._size = size
        self._held: Counter[str] = Counter()
        self._waiting: list[tuple[str, anyio.Event]] = []

    @asynccontextmanager
    async def place(self, user: str) -> AsyncIterator[None]:
        await self._take(user)
        try:
            yield
        finally:
            self._free(user)

    def _may_take(self, user: str) -> bool:
        # A user who holds nothing may go over the size, so others' long calls cannot starve them.
        return self._held.total() < self._size * (1 if self._held[user] else 2)

    async def _take(self, user: str) -> None:
        if self._may_take(user):
            self._held[user] += 1
            return
        place = (user, anyio.Event())
        self._waiting.append(place)
        try:
            await place[1].wait()
        except BaseException:
            if place[1].is_set():
                self._free(user)
            else:
                self._waiting.remove(place)
            raise

    def _free(self, user: str) -> None:
        self._held[user] -= 1
        if not self._held[user]:
            del self._held[user]
        while self._waiting:
            place = min(self._waiting, key=lambda place: self._held[place[0]])
            if not self._may_take(place[0]):
                break
            self._waiting.remove(place)
            self._held[place[0]] += 1
            place[1].set()
