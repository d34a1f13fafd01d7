"""One session, as Redis holds it.

It is a hash: its history and the listing of its folder under `record`, and its files' compressed
pieces under their SHA-256. Checkpoints are files like any other.
"""

from __future__ import annotations

import json
from collections.abc import AsyncIterator, Iterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio import from_thread
from anyio.to_thread import run_sync

from ..sandbox.sessions.copies import MAX_PIECE_BYTES, Copy, digests
from ..sandbox.sessions.record import Record
from ..sandbox.sessions.session import (
    MAX_IDLE_S,
    REMEMBER_ENDS_S,
    Usage,
    choose_expired,
    idle_reason,
)
from . import lock
from .link import NAMESPACE, Argument, Link, RedisDownError, RedisRefusedError
from .packing import pack, unpack

_PIECES_AT_ONCE = 8
_OUTLAST_S, _RETRY_S = 20, 0.2

# Each script takes the keys of `StoredSession.keys`. `_write` puts the lock's check first.
_READ = "return {redis.call('HGET', KEYS[3], 'record') or '', redis.call('GET', KEYS[4]) or ''}"
_ADD_PIECES = """
redis.call('HSET', KEYS[3], unpack(ARGV, 3))
return redis.call('EXPIRE', KEYS[3], ARGV[2])
"""
_DISCARD = "redis.call('UNLINK', KEYS[3], KEYS[4]) return 1"
_COMMIT = """
local lock, holder, session, end_reason, index = unpack(KEYS)
local token, life_s, remember_s, reason, id, usage, record, kept = unpack(ARGV)
redis.call('HSET', session, 'record', record)
kept = cjson.decode(kept)
for _, name in ipairs(redis.call('HKEYS', session)) do
  if name ~= 'record' and not kept[name] then redis.call('HDEL', session, name) end
end
redis.call('EXPIRE', session, life_s)
redis.call('SET', end_reason, reason, 'EX', remember_s)
redis.call('HSET', index, id, usage)
redis.call('EXPIRE', index, life_s)
return redis.call('HVALS', index)
"""
_EXPIRE = """
local lock, holder, session, end_reason, index = unpack(KEYS)
if redis.call('EXISTS', lock) == 0 and redis.call('HGET', index, ARGV[1]) == ARGV[2] then
  redis.call('UNLINK', session, holder)
  redis.call('HDEL', index, ARGV[1])
  redis.call('SET', end_reason, ARGV[3], 'EX', ARGV[4])
end
"""


class StoredSession:
    def __init__(self, link: Link, user: str, session_id: str) -> None:
        self._link = link
        self._user = user
        self._id = session_id
        self._token = ""
        lock_key, holder, self._key, end_reason, self._notices_key = (
            f"{NAMESPACE}{kind}:{user}:{session_id}"
            for kind in ("lock", "holder", "session", "epitaph", "notice")
        )
        index = f"{NAMESPACE}sessions:{user}"
        self.keys = [lock_key, holder, self._key, end_reason, index]

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        async with lock.hold(self._link, self.keys[:2]) as self._token:
            yield

    async def read(self) -> tuple[Record | None, str]:
        record, end_reason = await self._link.script(_READ, self.keys)
        return Record.decode(record) if record else None, end_reason.decode(errors="replace")

    async def read_notice(self, key: str) -> bytes:
        return await self._link.command("GET", f"{self._notices_key}:{key}") or b""

    async def write_notice(self, key: str, content: bytes) -> None:
        await self._link.command("SET", f"{self._notices_key}:{key}", content, "EX", MAX_IDLE_S)

    def fetch(self, digests: list[str]) -> Iterator[bytes]:
        """Called in a worker thread."""
        for batch in _batches(digests):
            for packed in from_thread.run(self._link.command, "HMGET", self._key, *batch):
                yield unpack(packed, MAX_PIECE_BYTES)

    async def write(self, record: Record, new_digests: set[str], copy: Copy) -> None:
        await self.upload(new_digests, copy)
        await self._commit(record)

    async def discard(self) -> None:
        await self._write(_DISCARD)

    async def upload(self, digests: set[str], copy: Copy) -> None:
        def packed(batch: list[str]) -> list[Argument]:
            return [part for digest in batch for part in (digest, pack(copy.read(digest)))]

        for batch in _batches(list(digests)):
            await self._write(_ADD_PIECES, MAX_IDLE_S, *await run_sync(packed, batch))

    async def _commit(self, record: Record) -> None:
        usage = json.dumps([record.last_used, record.size, self._id])
        contents = record.encode(), json.dumps(dict.fromkeys(digests(record.listing), True))
        lives = MAX_IDLE_S, REMEMBER_ENDS_S
        usages = await self._write(
            _COMMIT, *lives, idle_reason(MAX_IDLE_S), self._id, usage, *contents
        )
        with suppress(RedisDownError, ValueError, TypeError):
            await self._evict(usages)

    async def _write(self, lua: str, *arguments: Argument) -> Any:
        """Outlasts a short pause of Redis, since the call's work is at stake."""
        lua, give_up_at = lock.UNLESS_HELD_RETURN_0 + lua, anyio.current_time() + _OUTLAST_S
        while True:
            try:
                if reply := await self._link.script(lua, self.keys, self._token, *arguments):
                    return reply
                raise OSError("this server lost its hold on it")
            except RedisDownError as error:
                if isinstance(error, RedisRefusedError) or anyio.current_time() > give_up_at:
                    raise
            await anyio.sleep(_RETRY_S)

    async def _evict(self, entries: list[bytes]) -> None:
        usages = {entry: Usage(*json.loads(entry)[:2]) for entry in entries}
        for entry, reason in choose_expired(usages).items():
            session_id = json.loads(entry)[2]
            keys = StoredSession(self._link, self._user, session_id).keys
            await self._link.script(_EXPIRE, keys, session_id, entry, reason, REMEMBER_ENDS_S)


def _batches(digests: list[str]) -> Iterator[list[str]]:
    for start in range(0, len(digests), _PIECES_AT_ONCE):
        yield digests[start : start + _PIECES_AT_ONCE]
