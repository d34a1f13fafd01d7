"""How many background runs there may be, and whose."""

from __future__ import annotations

from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager

import anyio

from ...errors import BusyError, SettingsError
from ...settings import PREFIX

_WAIT_S = 1.5
_LOOK_S = 0.1


class Places:
    def __init__(self, workers: int) -> None:
        self.capacity = workers - 1  # One worker is always left for other calls.
        self.other_calls = 0  # the workers that are running calls of other kinds
        self._share = workers // 2
        self._taken: Counter[str] = Counter()

    @contextmanager
    def take(self, user: str) -> Iterator[None]:
        """Refuses at once, since a place could take many minutes to come free."""
        if not self.capacity:
            raise SettingsError(
                f"A background run needs {PREFIX}WORKERS to be at least 2, so that one is left for "
                "other calls. The code did not run; call without background."
            )
        if self._taken[user] >= self._share:
            raise BusyError(
                f"You already have as many background runs as you may ({self._share}). The code "
                "did not run. Wait for one with empty code in its session, or stop it with reset."
            )
        self._taken[user] += 1
        try:
            yield
        finally:
            self._taken[user] -= 1

    async def leave_a_worker_free(self) -> None:
        with anyio.move_on_after(_WAIT_S) as waiting:
            while self._taken.total() + self.other_calls > self.capacity:
                await anyio.sleep(_LOOK_S)
        if waiting.cancelled_caught:
            raise BusyError(
                "The sandbox is busy, and a background run may not take its last free worker. The "
                "code did not run; try again shortly, or call without background."
            )
