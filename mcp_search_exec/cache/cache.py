"""The result cache. A store that is broken, locked or read-only never fails a call."""

from __future__ import annotations

import asyncio
import hashlib
import json
import logging
import time
from collections import defaultdict
from collections.abc import Callable, Coroutine, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any, TypeVar

from cachetools import LRUCache

from .single_flight import SingleFlight
from .store import KEEP_EXPIRED_S, Record, Stats, Store, StoreError

logger = logging.getLogger(__name__)
T = TypeVar("T")

MEMORY_BYTES = 32 << 20
_ENTRY_OVERHEAD_BYTES = 512
_COUNT_DELAY_S = 1.0
_BYTES, _JSON, _WITH_TEXTS = b"b", b"j", b"t"
# Longer texts are stored beside the JSON. Escaping a large page takes 100 ms, and since `json`
# keeps the GIL, a thread would stall the event loop just as long.
_LONG_TEXT_CHARS = 1 << 16
_SEPARATOR = b"\xff"  # never part of UTF-8


@dataclass(frozen=True)
class Entry:
    """A cached value, which callers share and so must not change. The times are Unix times."""

    value: Any
    stored_at: float
    expires_at: float
    size_bytes: int

    @property
    def age_s(self) -> float:
        return max(0.0, time.time() - self.stored_at)

    @property
    def expired(self) -> bool:
        return time.time() >= self.expires_at


class Cache:
    """Holds bytes, or anything that JSON can, under a namespace and a key.

    Keys are stored only as hashes. With a `ttl_s` of 0 nothing is kept or written, and only
    `single_flight` has any effect.
    """

    def __init__(self, store: Store, ttl_s: float) -> None:
        self.ttl_s = ttl_s
        self._store = store
        self._memory: LRUCache[tuple[str, str], Entry] = LRUCache(
            MEMORY_BYTES, getsizeof=lambda entry: entry.size_bytes
        )
        self._generation: object = None
        self._single_flight = SingleFlight()
        self._lookups: defaultdict[str, Stats] = defaultdict(Stats)
        self._counting: asyncio.Task[None] | None = None
        self._warned = False

    async def get(
        self, namespace: str, key: str, usable: Callable[[Any], bool] = lambda _: True
    ) -> Entry | None:
        """The entry, unless it has expired or its value is not `usable`. Counts a hit or miss."""
        if not self.ttl_s:
            return None
        entry = await self.get_even_if_expired(namespace, key)
        if self._counting is None:
            self._counting = asyncio.create_task(self._save_counts_soon())
        if entry is None or entry.expired or not usable(entry.value):
            self._lookups[namespace].misses += 1
            return None
        self._lookups[namespace].hits += 1
        return entry

    async def get_even_if_expired(self, namespace: str, key: str) -> Entry | None:
        """The newest entry, for when an old answer is better than none."""
        if not self.ttl_s:
            return None
        address = namespace, _digest(key)
        self._forget_if_cleared()
        entry = self._memory.get(address)
        if entry is None or entry.expired:
            with self._tolerating_faults():
                record = await self._store.read(*address)
                if record and (entry is None or record.stored_at > entry.stored_at):
                    entry = self._remember(address, _decode(record.data), record)
        return entry if entry and time.time() < entry.expires_at + KEEP_EXPIRED_S else None

    async def put(
        self, namespace: str, key: str, value: object, ttl_s: float | None = None
    ) -> None:
        """Keep a value for `ttl_s`, or for the cache's own lifetime if that is shorter."""
        if not self.ttl_s:
            return
        address = namespace, _digest(key)
        now = time.time()
        record = Record(_encode(value), now, now + (self.ttl_s if ttl_s is None else ttl_s))
        with self._tolerating_faults():
            await self._store.write(*address, record)
        self._remember(address, value, record)

    async def single_flight(
        self, namespace: str, key: str, work: Callable[[], Coroutine[Any, Any, T]]
    ) -> T:
        """Run `work`, or join the run that is under way for this key and share its outcome."""
        return await self._single_flight.share((namespace, key), work)

    async def stats(self) -> dict[str, Stats]:
        """The figures of every process that shares the store. May raise `StoreError`."""
        await self._save_counts()
        return await self._store.stats()

    async def aclose(self) -> None:
        try:
            if self._counting:
                self._counting.cancel()
            await self._single_flight.aclose()
            await self._save_counts()
        finally:
            await self._store.aclose()

    def _remember(self, address: tuple[str, str], value: object, record: Record) -> Entry:
        # The entry may come from a process whose lifetime setting was longer than ours.
        expires_at = min(record.expires_at, record.stored_at + self.ttl_s)
        entry = Entry(value, record.stored_at, expires_at, len(record.data) + _ENTRY_OVERHEAD_BYTES)
        self._forget_if_cleared()
        self._memory.pop(address, None)
        if entry.size_bytes <= self._memory.maxsize:
            self._memory[address] = entry
        return entry

    def _forget_if_cleared(self) -> None:
        if (generation := self._store.generation()) != self._generation:
            self._generation = generation
            self._memory.clear()

    async def _save_counts_soon(self) -> None:
        # In batches, so that a hit costs no write.
        await asyncio.sleep(_COUNT_DELAY_S)
        await self._save_counts()
        self._counting = asyncio.create_task(self._save_counts_soon()) if self._lookups else None

    async def _save_counts(self) -> None:
        lookups, self._lookups = self._lookups, defaultdict(Stats)
        if lookups:
            with self._tolerating_faults():
                await self._store.count(lookups)

    @contextmanager
    def _tolerating_faults(self) -> Iterator[None]:
        try:
            yield
        except StoreError as error:
            level = logging.DEBUG if self._warned else logging.WARNING
            logger.log(level, "Caching in memory only, for now: %s", error)
            self._warned = True


def _digest(key: str) -> str:
    return hashlib.sha256(key.encode("utf-8", "surrogatepass")).hexdigest()


def _encode(value: object) -> bytes:
    if isinstance(value, bytes):
        return _BYTES + value
    if isinstance(value, dict) and (long := [name for name in value if _is_long(value[name])]):
        head = _encode([long, value | dict.fromkeys(long)])[1:]
        texts = (value[name].encode("utf-8", "surrogatepass") for name in long)
        return _SEPARATOR.join([_WITH_TEXTS + head, *texts])
    text = json.dumps(value, ensure_ascii=False, separators=(",", ":"))
    return _JSON + text.encode("utf-8", "surrogatepass")


def _is_long(value: object) -> bool:
    return isinstance(value, str) and len(value) > _LONG_TEXT_CHARS


def _decode(data: bytes) -> Any:
    if data.startswith(_BYTES):
        return data[1:]
    try:
        if not data.startswith(_WITH_TEXTS):
            return json.loads(data[1:])
        head, *texts = data.split(_SEPARATOR)
        long, value = json.loads(head[1:])
        for name, text in zip(long, texts, strict=True):
            value[name] = text.decode("utf-8", "surrogatepass")
        return value
    except (ValueError, TypeError) as error:
        raise StoreError("an entry is damaged") from error
