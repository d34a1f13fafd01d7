"""The result cache's store, on Redis."""

from __future__ import annotations

import struct
import time
from collections import defaultdict
from collections.abc import Mapping
from typing import Any

from ..cache.store import KEEP_EXPIRED_S, Record, Stats, StoreError
from .link import NAMESPACE, Argument, Link, RedisDownError

# Bounded here, because an eviction policy in Redis would take sessions too.
MAX_BYTES = 256 << 20
_MEMORY_LIFE_S = 10
_TIMES = struct.Struct("<dd")
_KEYS = [f"{NAMESPACE}cache:{part}" for part in ("entries", "order", "totals")]

_WRITE = """
local entries, order, totals = unpack(KEYS)
local name, value, now, keep_s, max_bytes = unpack(ARGV)
local function tally(entry, sign)
  local size = redis.call('HSTRLEN', entries, entry)
  if size > 0 then
    local namespace = string.match(entry, '^[^ ]*')
    redis.call('HINCRBY', totals, namespace .. ' entries', sign)
    redis.call('HINCRBY', totals, namespace .. ' size_bytes', sign * size)
    redis.call('HINCRBY', totals, 'bytes', sign * size)
  end
end
tally(name, -1)
redis.call('HSET', entries, name, value)
redis.call('ZADD', order, now + keep_s, name)
tally(name, 1)
while true do
  local oldest = redis.call('ZRANGE', order, 0, 0, 'WITHSCORES')
  local full = tonumber(redis.call('HGET', totals, 'bytes')) > tonumber(max_bytes)
  if not oldest[1] or not (full or tonumber(oldest[2]) < tonumber(now)) then break end
  tally(oldest[1], -1)
  redis.call('HDEL', entries, oldest[1])
  redis.call('ZREM', order, oldest[1])
end
for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, math.ceil(keep_s)) end
"""
_COUNT = "for i = 1, #ARGV, 2 do redis.call('HINCRBY', KEYS[3], ARGV[i], ARGV[i + 1]) end"
_TOTALS = "return redis.call('HGETALL', KEYS[3])"
_READ = "return redis.call('HGET', KEYS[1], ARGV[1])"
_CLEAR = "redis.call('UNLINK', unpack(KEYS))"


class RedisStore:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def _run(self, lua: str, *arguments: Argument) -> Any:
        try:
            return await self._link.if_healthy().script(lua, _KEYS, *arguments)
        except RedisDownError as error:
            raise StoreError(str(error)) from error

    def generation(self) -> object:
        # Asking Redis whether it was cleared would slow every hit, so copies in memory just expire.
        return time.monotonic() // _MEMORY_LIFE_S

    async def read(self, namespace: str, key: str) -> Record | None:
        value = await self._run(_READ, f"{namespace} {key}")
        if not value or len(value) < _TIMES.size:
            return None
        return Record(value[_TIMES.size :], *_TIMES.unpack_from(value))

    async def write(self, namespace: str, key: str, record: Record) -> None:
        value = _TIMES.pack(record.stored_at, record.expires_at) + record.data
        keep_s = record.expires_at - record.stored_at + KEEP_EXPIRED_S
        await self._run(_WRITE, f"{namespace} {key}", value, record.stored_at, keep_s, MAX_BYTES)

    async def count(self, lookups: Mapping[str, Stats]) -> None:
        steps: list[Argument] = []
        for namespace, stats in lookups.items():
            steps += [f"{namespace} hits", stats.hits, f"{namespace} misses", stats.misses]
        await self._run(_COUNT, *steps)

    async def stats(self) -> dict[str, Stats]:
        totals = await self._run(_TOTALS)
        stats: defaultdict[str, Stats] = defaultdict(Stats)
        for name, value in zip(totals[::2], totals[1::2], strict=True):
            namespace, _, figure = name.decode().partition(" ")
            if figure:
                setattr(stats[namespace], figure, int(value))
        return dict(stats)

    async def clear(self) -> None:
        await self._run(_CLEAR)

    async def aclose(self) -> None:
        """The link is its owner's to close."""
