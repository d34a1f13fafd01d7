"""Makes replicas use one image.

Two builds of an image differ in most pages, and a checkpoint fits only its own.
An image is guest memory, which only ever runs inside the sandbox. Compiled code is never shared.
"""

from __future__ import annotations

import json
import logging
from collections import defaultdict
from pathlib import Path

import anyio

from ..sandbox.preparation import Preparation
from ..sandbox.sessions.session import MAX_IDLE_S
from .copies import DamagedError, pack, unpack
from .link import NAMESPACE, Link

logger = logging.getLogger(__name__)

_LIFE_S = 2 * MAX_IDLE_S  # It outlasts every checkpoint that names it.
_CURRENT = """
redis.call('EXPIRE', KEYS[1], ARGV[1])
return redis.call('HGET', KEYS[1], 'sha256')
"""
_OFFER = """
if redis.call('HSETNX', KEYS[1], 'sha256', ARGV[2]) == 1 then
  redis.call('HSET', KEYS[1], 'anchors', ARGV[3], 'memory', ARGV[4])
end
"""


class SharedImages:
    def __init__(self, link: Link) -> None:
        self._link = link
        self._changing: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)

    async def align(self, preparation: Preparation) -> None:
        """Adopt the image in Redis, or offer ours if there is none."""
        build = await preparation.build()
        key = f"{NAMESPACE}image:{preparation.artifacts.image_key}"
        if await self._link.script(_CURRENT, [key], _LIFE_S) == build.image_sha256.encode():
            return
        async with self._changing[key]:
            try:
                await self._change(preparation, key)
            except (DamagedError, ValueError, TypeError):
                logger.warning("The image in Redis is damaged, and is replaced")
                await self._link.command("UNLINK", key)
                await self._change(preparation, key)

    async def _change(self, preparation: Preparation, key: str) -> None:
        build = await preparation.build()
        shared = await self._link.script(_CURRENT, [key], _LIFE_S)
        if shared is None:
            packed = await anyio.to_thread.run_sync(pack, Path(build.image))
            offer = (build.image_sha256, json.dumps(build.anchors), packed)
            shared = await self._link.script(_OFFER + _CURRENT, [key], _LIFE_S, *offer)
        if (sha256 := shared.decode()) != build.image_sha256:
            anchors, packed = await self._link.command("HMGET", key, "anchors", "memory")
            memory = await anyio.to_thread.run_sync(unpack, packed, sha256)
            await preparation.adopt_image(memory, json.loads(anchors))
