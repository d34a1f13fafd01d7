"""What the policy remembers of each user."""

from __future__ import annotations

import hashlib
import math
import time
from collections.abc import Collection
from contextlib import suppress
from pathlib import Path
from typing import Literal

import anyio
from cachetools import TTLCache

# "files": the model has read one of the user's files. "site": the user allowed a site.
# "address": an address was shown or contacted, so sending it again leaks nothing.
Fact = Literal["files", "site", "address"]

HOUR_S = 3600
LIFE_S: dict[Fact, int] = {"files": HOUR_S, "site": 24 * HOUR_S, "address": 24 * HOUR_S}
MAX_ADDRESSES = 100_000


def digest(*parts: str) -> str:
    """Stored in place of the text, which may hold a key or be long."""
    data = "\0".join(parts).encode("utf-8", "surrogatepass")
    return hashlib.blake2b(data, digest_size=16).hexdigest()


def _now() -> float:
    return time.time()  # A monotonic clock stands still while a laptop sleeps.


class Ledger:
    """Kept in memory. `replicas/ledger.py` has the version that replicas share."""

    def __init__(self) -> None:
        # Forgetting an address costs a question. Forgetting the others would lift the policy.
        self._facts: dict[Fact, TTLCache[str, None]] = {
            fact: TTLCache(MAX_ADDRESSES if fact == "address" else math.inf, life_s, _now)
            for fact, life_s in LIFE_S.items()
        }
        # For each user, when each amount was spent.
        self._spent: TTLCache[str, list[tuple[float, int]]] = TTLCache(math.inf, HOUR_S, _now)

    async def remember(self, user: str, fact: Fact, items: Collection[str] = ("",)) -> None:
        self._facts[fact].update((digest(user, item), None) for item in items)

    async def knows(self, user: str, fact: Fact, item: str = "") -> bool:
        return digest(user, item) in self._facts[fact]

    async def spend(self, user: str, chars: int, budget: int) -> int:
        """Gives what was left of the last hour's budget. Spends nothing if that is too little."""
        recent = [entry for entry in self._spent.get(user, ()) if entry[0] > _now() - HOUR_S]
        left = budget - sum(amount for _, amount in recent)
        if chars <= left:
            self._spent[user] = [*recent, (_now(), chars)]
        return left


class PersistentLedger(Ledger):
    """Also notes in a folder when files were read, since a chat outlives its server."""

    def __init__(self, folder: Path) -> None:
        super().__init__()
        self._folder = folder

    async def remember(self, user: str, fact: Fact, items: Collection[str] = ("",)) -> None:
        await super().remember(user, fact, items)
        if fact == "files":
            with suppress(OSError):  # This server still knows.
                await anyio.to_thread.run_sync(self._touch, user)

    async def knows(self, user: str, fact: Fact, item: str = "") -> bool:
        if (known := await super().knows(user, fact, item)) or fact != "files":
            return known
        with suppress(OSError):  # Every fetch asks, and a thread would cost far more than this.
            return self._marker(user).stat().st_mtime > _now() - HOUR_S
        return False

    def _marker(self, user: str) -> Path:
        return self._folder / f"files-read-{digest(user)}"

    def _touch(self, user: str) -> None:
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        self._marker(user).touch(mode=0o600)
