"""What the cache needs of the place where its entries outlive the process."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Protocol

# How long an expired entry stays available as a last resort.
KEEP_EXPIRED_S = 7 * 86_400


class StoreError(Exception):
    """The store cannot be used just now. The cache carries on without it."""


@dataclass(frozen=True)
class Record:
    """An encoded value. The times are Unix times."""

    data: bytes
    stored_at: float
    expires_at: float


@dataclass
class Stats:
    """One namespace's figures."""

    entries: int = 0
    size_bytes: int = 0
    hits: int = 0
    misses: int = 0


class Store(Protocol):
    """A bounded store, safe to share. Its coroutines, but for `aclose`, may raise `StoreError`."""

    def generation(self) -> object:
        """A value that changes when any process clears the store. Must return at once."""
        ...

    async def read(self, namespace: str, key: str) -> Record | None: ...

    async def write(self, namespace: str, key: str, record: Record) -> None: ...

    async def count(self, lookups: Mapping[str, Stats]) -> None:
        """Add these hits and misses to each namespace's totals."""
        ...

    async def stats(self) -> dict[str, Stats]: ...

    async def clear(self) -> None: ...

    async def aclose(self) -> None: ...
