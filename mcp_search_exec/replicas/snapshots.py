"""Makes replicas use one snapshot.

Two builds of a snapshot differ in most pages, and a checkpoint fits only its own.
A snapshot is guest memory, which only ever runs inside the sandbox. Compiled code is never shared.
"""

from __future__ import annotations

import hashlib
import json
import logging
import secrets
from collections import defaultdict
from pathlib import Path

import anyio
from zlib_ng import zlib_ng

from ..sandbox.builds.preparation import Preparation
from ..sandbox.protocol.messages import Build
from ..sandbox.sessions.session import MAX_IDLE_S
from .link import NAMESPACE, Link
from .packing import LEVEL, DamagedError, unpack

logger = logging.getLogger(__name__)

_LIFE_S = 2 * MAX_IDLE_S  # It outlasts every checkpoint that names it.
_PART_BYTES = 4 << 20
_MAX_SNAPSHOT_BYTES = 1 << 30
_UPLOAD_LIFE_S = 600

_CURRENT = """
redis.call('EXPIRE', KEYS[1], ARGV[1])
return redis.call('HGET', KEYS[1], 'sha256')
"""
_ADD_PART = "redis.call('HSET', KEYS[1], ARGV[2], ARGV[3]); redis.call('EXPIRE', KEYS[1], ARGV[1])"
# KEYS[2] holds the snapshot on offer.
_OFFER = """
if redis.call('EXISTS', KEYS[1]) == 0 then
  redis.call('HSET', KEYS[2], 'sha256', ARGV[2], 'anchors', ARGV[3], 'parts', ARGV[4])
  redis.call('RENAME', KEYS[2], KEYS[1])
end
redis.call('UNLINK', KEYS[2])
"""


class SharedSnapshots:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._changing: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)

    async def align(self, preparation: Preparation, build: Build) -> Build:
        """Adopt the snapshot in Redis, or offer ours if there is none."""
        key = f"{NAMESPACE}snapshot:{preparation.artifacts.snapshot_key}"
        if await self._link.script(_CURRENT, [key], _LIFE_S) == build.snapshot_sha256.encode():
            return build
        async with self._changing[key]:
            try:
                await self._change(preparation, key)
            except (DamagedError, ValueError, TypeError):
                logger.warning("The snapshot in Redis is damaged, and is replaced")
                await self._link.command("UNLINK", key)
                await self._change(preparation, key)
        return await preparation.build()

    async def _change(self, preparation: Preparation, key: str) -> None:
        build = await preparation.build()
        shared = await self._link.script(_CURRENT, [key], _LIFE_S) or await self._offer(build, key)
        if (sha256 := shared.decode()) != build.snapshot_sha256:
            anchors, count = await self._link.command("HMGET", key, "anchors", "parts")
            parts = [await self._link.command("HGET", key, index) for index in range(int(count))]
            memory = await anyio.to_thread.run_sync(_unpack, b"".join(parts), sha256)
            await preparation.adopt_snapshot(memory, json.loads(anchors))

    async def _offer(self, build: Build, key: str) -> bytes:
        """Gives the SHA-256 of the snapshot that got there first."""
        packed = await anyio.to_thread.run_sync(
            lambda: zlib_ng.compress(Path(build.snapshot).read_bytes(), LEVEL),
            abandon_on_cancel=True,
        )
        upload, starts = f"{key}:{secrets.token_hex(8)}", range(0, len(packed), _PART_BYTES)
        for index, start in enumerate(starts):
            part = packed[start : start + _PART_BYTES]
            await self._link.script(_ADD_PART, [upload], _UPLOAD_LIFE_S, index, part)
        details = build.snapshot_sha256, json.dumps(build.anchors), len(starts)
        winner: bytes = await self._link.script(_OFFER + _CURRENT, [key, upload], _LIFE_S, *details)
        return winner


def _unpack(packed: bytes, sha256: str) -> bytes:
    memory = unpack(packed, _MAX_SNAPSHOT_BYTES)
    if hashlib.sha256(memory).hexdigest() != sha256:
        raise DamagedError
    return memory
