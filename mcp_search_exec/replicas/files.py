"""Users' outputs and uploads on Redis, so that a link works on every replica.

A user's index is a hash from each file's name to its size, time and source. Beside it are the
names sorted by rank and by time, and their total size, so that no call has to read the whole index.
A file is a hash of numbered pieces. All of it lasts as long as a link.
"""

from __future__ import annotations

import hashlib
import itertools
import secrets
import time
from typing import Any, BinaryIO

import anyio

from ..folders import ENTRY_BYTES
from ..userfiles import retention
from ..userfiles.links import LIFE_S
from ..userfiles.outputs import MirrorError
from ..userfiles.retention import Output, SessionId
from .link import NAMESPACE, Argument, Link, RedisDownError

_PIECE_BYTES = 1 << 20
# Each use renews the key, so that it outlives every link that it has signed.
_KEY = """
redis.call('SET', KEYS[1], ARGV[1], 'NX')
redis.call('EXPIRE', KEYS[1], ARGV[2])
return redis.call('GET', KEYS[1])
"""
_SET = "redis.call('HSET', KEYS[1], ARGV[1], ARGV[2]) redis.call('EXPIRE', KEYS[1], ARGV[3])"
_GET = "return redis.call('HGET', KEYS[1], ARGV[1])"
_ALL = "return redis.call('HGETALL', KEYS[1])"
# The next three take the keys of `_index_keys`.
_ADD = f"""
local index, ranks, times, total, session = unpack(KEYS)
local name, entry, size, rank, time, source = unpack(ARGV)
if redis.call('HSETNX', index, name, entry) == 0 then return end
redis.call('INCRBY', total, size + {ENTRY_BYTES})
redis.call('ZADD', ranks, rank, name)
redis.call('ZADD', times, time, name)
if session then
  local older = redis.call('HGET', session, 'wrote ' .. source)
  local older_entry = older and redis.call('HGET', index, older)
  if older_entry then redis.call('ZADD', ranks, -1 - older_entry:match('%d+'), older) end
  redis.call('HSET', session, 'wrote ' .. source, name)
end
for _, key in ipairs(KEYS) do redis.call('EXPIRE', key, {LIFE_S}) end
"""
_NEXT_TO_GO = """
local index, ranks, times, total = unpack(KEYS)
local expired_before, max_bytes, newest_call = unpack(ARGV)
local name = redis.call('ZRANGEBYSCORE', times, 0, expired_before, 'LIMIT', 0, 1)[1]
if not name and tonumber(redis.call('GET', total) or 0) > tonumber(max_bytes) then
  local at = 0
  repeat
    name, at = redis.call('ZRANGE', ranks, at, at)[1], at + 1
  until not name or name:sub(1, #newest_call) ~= newest_call
end
return name and {name, redis.call('HGET', index, name) or '0 0'}
"""
_REMOVE = f"""
local index, ranks, times, total, pieces = unpack(KEYS)
local name, size = unpack(ARGV)
if redis.call('HDEL', index, name) == 1 then redis.call('DECRBY', total, size + {ENTRY_BYTES}) end
redis.call('ZREM', ranks, name)
redis.call('ZREM', times, name)
redis.call('UNLINK', pieces)
"""
_HOLD = f"""
if redis.call('HGET', KEYS[1], 'origin') ~= ARGV[1] then redis.call('DEL', KEYS[1]) end
redis.call('HSET', KEYS[1], 'origin', unpack(ARGV))
redis.call('EXPIRE', KEYS[1], {LIFE_S})
"""


class RedisFiles:
    def __init__(self, link: Link) -> None:
        self._link = link

    async def _run(self, lua: str, keys: list[str], *arguments: Argument) -> Any:
        try:
            return await self._link.script(lua, keys, *arguments)
        except RedisDownError as error:
            raise MirrorError(f"Files cannot be shared between replicas: {error}") from error

    async def key(self) -> bytes:
        key = f"{NAMESPACE}link-key"
        return bytes(await self._run(_KEY, [key], secrets.token_bytes(32), LIFE_S))

    async def put(
        self, owner: str, output: Output, content: BinaryIO, session: SessionId | None
    ) -> None:
        for number in itertools.count():
            piece = await anyio.to_thread.run_sync(content.read, _PIECE_BYTES)
            if not piece:
                break
            await self._run(_SET, [_pieces(owner, output.name)], number, piece, LIFE_S)
        name, size, modified, source = output
        keys = _index_keys(owner) + ([_session(owner, session.name)] if session else [])
        entry = f"{size} {modified} {source}"
        await self._run(_ADD, keys, name, entry, size, output.rank, modified, source)

    async def hold(self, owner: str, session: SessionId, held: dict[str, str | None]) -> None:
        fields = (part for path, name in held.items() for part in (f"has {path}", name or ""))
        await self._run(_HOLD, [_session(owner, session.name)], session.origin, *fields)

    async def held(self, owner: str, session: str, path: str) -> Output | None:
        name = await self._run(_GET, [_session(owner, session)], f"has {path}")
        entry = name and await self._run(_GET, [_index(owner)], name)
        return _read_entry(name.decode(), entry) if entry else None

    async def get(self, owner: str, name: str, target: BinaryIO) -> bool:
        entry = await self._run(_GET, [_index(owner)], name)
        if entry is None:
            return False
        size = _read_entry(name, entry).size
        for number in range(-(-size // _PIECE_BYTES)):
            piece = await self._run(_GET, [_pieces(owner, name)], number)
            if piece is None:
                return False
            await anyio.to_thread.run_sync(target.write, piece)
        return True

    async def outputs(self, owner: str) -> list[Output]:
        index = await self._run(_ALL, [_index(owner)])
        pairs = zip(index[::2], index[1::2], strict=True)
        outputs = (_read_entry(name.decode(), entry) for name, entry in pairs)
        return [output for output in outputs if output.modified > time.time() - LIFE_S]

    async def prune(self, owner: str, newest_call: str) -> list[Output]:
        removed, keys, expired_before = [], _index_keys(owner), time.time() - LIFE_S
        limits = expired_before, retention.MAX_BYTES, newest_call
        while found := await self._run(_NEXT_TO_GO, keys, *limits):
            output = _read_entry(found[0].decode(), found[1])
            await self._run(_REMOVE, [*keys, _pieces(owner, output.name)], output.name, output.size)
            if output.modified > expired_before:
                removed.append(output)
        return removed


def _index(owner: str) -> str:
    return f"{NAMESPACE}outputs:{owner}"


def _index_keys(owner: str) -> list[str]:
    return [_index(owner) + part for part in ("", ":ranks", ":times", ":total")]


def _session(owner: str, session: str) -> str:
    return f"{_index(owner)}:held:{hashlib.sha256(session.encode()).hexdigest()[:32]}"


def _pieces(owner: str, name: str) -> str:
    return f"{NAMESPACE}output:{owner}:{hashlib.sha256(name.encode()).hexdigest()}"


def _read_entry(name: str, entry: bytes) -> Output:
    size, modified, *source = entry.decode().split(" ", 2)
    return Output(name, int(size), float(modified), *source)
