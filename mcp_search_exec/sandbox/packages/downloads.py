"""Gets packages into the store, once each, for Python and JavaScript alike."""

from __future__ import annotations

import time
from collections.abc import Awaitable, Callable, Hashable
from dataclasses import dataclass, field
from pathlib import Path

import anyio

from ...background import Background
from ...caller import Caller
from ...processes.fair_limiter import FairLimiter
from ...settings import PREFIX
from .failures import InstallError
from .orders import Order
from .store import Resolution, Store

_AT_ONCE = 4
_MAX_WAITING = 100
_PROGRESS_EVERY_S = 2
_FRESH_S = 30 * 86_400

# Makes bundles in the staging folder that it is given.
Install = Callable[[Path], Awaitable[Resolution]]


@dataclass
class _Attempt:
    outcome: Resolution | InstallError = field(
        default_factory=lambda: InstallError("installing failed; see the server's log.")
    )
    finished: anyio.Event = field(default_factory=anyio.Event)


class Downloads:
    def __init__(self, store: Store, tasks: Background) -> None:
        self.store = store
        self._tasks = tasks
        self._places = FairLimiter(_AT_ONCE)
        self._attempts: dict[Hashable, _Attempt] = {}

    async def obtain(self, key: Hashable, install: Install, label: str, order: Order) -> Resolution:
        """The same key always gets the same packages from the cache."""
        cached = await anyio.to_thread.run_sync(self.store.find, key)
        if cached and time.time() - cached.made_at < _FRESH_S:
            return cached
        if key not in self._attempts:
            if len(self._attempts) >= _MAX_WAITING:
                raise InstallError("too many other installs are waiting. Try again shortly.")
            self._attempts[key] = _Attempt()
            self._tasks.start(self._attempt, key, install, order.caller.user)
        if cached:  # A later call gets the newer versions, if the index can be reached.
            return cached
        attempt = self._attempts[key]
        with anyio.CancelScope(deadline=order.deadline):
            await wait(attempt.finished, f"Installing {label}: downloading", order.caller)
        if not attempt.finished.is_set():
            raise InstallError("it is still being downloaded. Run the code again shortly.")
        if isinstance(attempt.outcome, InstallError):
            raise attempt.outcome
        return attempt.outcome

    async def _attempt(self, key: Hashable, install: Install, user: str) -> None:
        """Goes on after the call that began it has given up."""
        attempt = self._attempts[key]
        try:
            async with self._places.place(user), self.store.staging() as staging:
                resolution = await install(staging)
                await anyio.to_thread.run_sync(self.store.publish, key, resolution, staging)
                attempt.outcome = resolution
        except InstallError as error:
            attempt.outcome = error
        except OSError as error:
            attempt.outcome = InstallError(f"{error.strerror}. Check {PREFIX}CACHE_DIR.")
        finally:
            del self._attempts[key]
            attempt.finished.set()


async def wait(done: anyio.Event, status: str, caller: Caller) -> None:
    """Meanwhile the client hears the status."""
    started = anyio.current_time()
    while not done.is_set():
        if caller.progress:
            await caller.progress(f"{status}, {anyio.current_time() - started:.0f} s")
        with anyio.move_on_after(_PROGRESS_EVERY_S):
            await done.wait()
