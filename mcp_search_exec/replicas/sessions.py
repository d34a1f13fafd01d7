"""Sessions on Redis, which any replica can continue.

A session is one hash: its history and the listing of its folder under `record`, and each file's
compressed contents under their SHA-256. Checkpoints are files like any other. A replica keeps a
copy of the folder, and moves only what differs.
"""

from __future__ import annotations

import hashlib
import json
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from anyio.to_thread import run_sync
from cachetools import LRUCache

from ..errors import SandboxError
from ..sandbox.preparation import Preparation
from ..sandbox.sessions.session import (
    IDLE_REASON,
    MAX_IDLE_S,
    Session,
    SessionStore,
    expiry_note,
    reason_to_expire,
)
from . import lock
from .copies import Copy, DamagedError, Listing, digests, missing
from .images import SharedImages
from .link import NAMESPACE, Link, RedisDownError

MAX_STORED_BYTES = 256 << 20  # for what one call changes, compressed
_REMEMBER_S = 30 * 86_400
_COPIES_TRACKED = 10_000

# All three scripts take the keys of `_Place.keys`.
_OPEN = "return {redis.call('HGET', KEYS[2], 'record') or '', redis.call('GET', KEYS[3]) or ''}"
_STORE = """
local lock, session, epitaph, index = unpack(KEYS)
local token, life_s, remember_s, reason, id, usage, record, kept = unpack(ARGV, 1, 8)
if redis.call('GET', lock) ~= token then return 0 end
for i = 9, #ARGV, 2 do redis.call('HSET', session, ARGV[i], ARGV[i + 1]) end
redis.call('HSET', session, 'record', record)
kept = cjson.decode(kept)
for _, name in ipairs(redis.call('HKEYS', session)) do
  if name ~= 'record' and not kept[name] then redis.call('HDEL', session, name) end
end
redis.call('EXPIRE', session, life_s)
redis.call('SET', epitaph, reason, 'EX', remember_s)
redis.call('HSET', index, id, usage)
redis.call('EXPIRE', index, life_s)
return redis.call('HVALS', index)
"""
_EXPIRE = """
local lock, session, epitaph, index = unpack(KEYS)
if redis.call('EXISTS', lock) == 0 and redis.call('HGET', index, ARGV[1]) == ARGV[2] then
  redis.call('UNLINK', session)
  redis.call('HDEL', index, ARGV[1])
  redis.call('SET', epitaph, ARGV[3], 'EX', ARGV[4])
end
"""


@dataclass
class _Place:
    user: str
    id: str
    listing: Listing = field(default_factory=dict)  # as stored

    @property
    def keys(self) -> list[str]:
        """The lock, the session, why it is gone if it is, and the user's index of sessions."""
        own = [
            f"{NAMESPACE}{kind}:{self.user}:{self.id}" for kind in ("lock", "session", "epitaph")
        ]
        return [*own, f"{NAMESPACE}sessions:{self.user}"]


class RedisSessions:
    saves_before_reply = True

    def __init__(self, link: Link, local: SessionStore) -> None:
        self._link = link
        self._local = local  # keeps this replica's calls in order, and its copies bounded
        self._images = SharedImages(link)
        self._copies: LRUCache[Path, Copy] = LRUCache(_COPIES_TRACKED)

    async def align_image(self, preparation: Preparation) -> None:
        try:
            await self._images.align(preparation)
        except (RedisDownError, OSError) as error:
            raise _unavailable(error) from error

    @asynccontextmanager
    async def open(self, user: str, name: str, *, reset: bool) -> AsyncIterator[Session]:
        place = _Place(user, hashlib.sha256(name.encode()).hexdigest()[:32])
        try:
            async with (
                self._local.open(user, name, reset=False) as session,
                lock.hold(self._link, place.keys[0]) as token,
            ):
                copy = self._copies.setdefault(session.folder, Copy(session.folder))
                await self._load(place, session, copy, reset)
                calls, copy.version = session.calls, None
                try:
                    yield session
                except BaseException:
                    if session.calls != calls:  # A cancelled call's files stay.
                        with anyio.CancelScope(shield=True), suppress(SandboxError):
                            await self._store(place, session, copy, token)
                    raise
                await self._store(place, session, copy, token)
        except (RedisDownError, OSError) as error:
            raise _unavailable(error) from error

    async def _load(self, place: _Place, session: Session, copy: Copy, reset: bool) -> None:
        stored, epitaph = await self._link.script(_OPEN, place.keys)
        reason = epitaph.decode(errors="replace")
        if stored and not reset:
            try:
                await self._resume(place, session, copy, stored)
                return
            except (DamagedError, ValueError, TypeError, KeyError, AttributeError):
                reason = "its copy in Redis was damaged"
        place.listing, copy.version = {}, None
        await run_sync(copy.erase)
        session.calls, session.states = 0, {}
        session.untold = [expiry_note(reason)] if reason and not reset else []

    async def _resume(self, place: _Place, session: Session, copy: Copy, stored: bytes) -> None:
        record = json.loads(stored)
        place.listing = {
            name: entry and (entry[0], entry[1]) for name, entry in record["listing"].items()
        }
        if copy.version != record["version"] or not session.folder.is_dir():
            copy.version = None
            current = await run_sync(copy.scan)
            needed = list(missing(current, place.listing))
            packed = await self._link.command("HMGET", place.keys[1], *needed) if needed else []
            await run_sync(
                copy.update, current, place.listing, dict(zip(needed, packed, strict=True))
            )
            copy.version = session.files_version = record["version"]
        session.calls, session.last_used = record["calls"], record["last_used"]
        session.states = {guest: (state, call) for guest, (state, call) in record["states"].items()}
        session.untold = record["untold"]

    async def _store(self, place: _Place, session: Session, copy: Copy, token: str) -> None:
        version = secrets.token_hex(8)
        try:
            listing = await run_sync(copy.scan)
            packed = await run_sync(copy.pack, listing, digests(listing) - digests(place.listing))
            if sum(map(len, packed.values())) > MAX_STORED_BYTES:
                raise SandboxError(
                    f"The session grew by over {MAX_STORED_BYTES >> 20} MB, too much to store, so "
                    "this call's variables and files were not kept. Keep less, with `del`."
                )
            history = ("calls", "last_used", "states", "untold")
            record = {name: getattr(session, name) for name in history}
            usages = await self._link.script(
                _STORE,
                place.keys,
                token,
                MAX_IDLE_S,
                _REMEMBER_S,
                IDLE_REASON,
                place.id,
                json.dumps([session.last_used, session.size, place.id]),
                json.dumps({**record, "version": version, "listing": listing}),
                json.dumps(dict.fromkeys(digests(listing), True)),
                *(part for digest in packed for part in (digest, packed[digest])),
            )
        except (RedisDownError, OSError) as error:
            raise SandboxError(
                f"The code ran, but the session could not be stored: {error}. Its variables and "
                "files may be as before this call; check them before you go on."
            ) from error
        if not usages:
            raise SandboxError(
                "The code ran, but this server lost its hold on the session, so its variables "
                "and files were not kept. Send the call again."
            )
        copy.version = version
        with suppress(RedisDownError, ValueError, TypeError):
            await self._evict(place.user, usages)

    async def _evict(self, user: str, usages: list[bytes]) -> None:
        sessions = sorted((json.loads(usage), usage) for usage in usages)
        count, total_bytes = len(sessions), sum(size for (_, size, _), _ in sessions)
        for (last_used, size, session_id), usage in sessions:
            reason = reason_to_expire(last_used, count, total_bytes)
            if reason is None:
                return
            keys = _Place(user, session_id).keys
            await self._link.script(_EXPIRE, keys, session_id, usage, reason, _REMEMBER_S)
            count, total_bytes = count - 1, total_bytes - size


def _unavailable(error: Exception) -> SandboxError:
    return SandboxError(
        f"Sessions are unavailable: {error}. The code did not run. Try again shortly, or call "
        "without a session."
    )
