"""A lock in Redis that frees itself when its holder dies."""

from __future__ import annotations

import asyncio
import secrets
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress

import anyio

from .link import Link, RedisDownError

LIFE_S = 6.0
_RETRY_S = 0.02
_REMEMBER_HOLDER_S = 2 * 86_400  # longer than any call

# Each script takes the lock's key, and then a key that names its last holder.
_TAKE = f"""
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
redis.call('SET', KEYS[2], ARGV[1], 'EX', {_REMEMBER_HOLDER_S})
return 1
"""
# A lock lapses while Redis is paused. It is still ours if nobody has taken it since.
UNLESS_HELD_RETURN_0 = """
if (redis.call('GET', KEYS[1]) or redis.call('GET', KEYS[2])) ~= ARGV[1] then return 0 end
"""
_RENEW = UNLESS_HELD_RETURN_0 + "redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])"
_RELEASE = UNLESS_HELD_RETURN_0 + "redis.call('DEL', KEYS[1], KEYS[2])"


@asynccontextmanager
async def hold(link: Link, keys: list[str]) -> AsyncIterator[str]:
    """Gives a token. A script that writes takes it first, and begins with the check above."""
    token, life_ms = secrets.token_hex(16), round(LIFE_S * 1000)

    async def renew() -> None:
        while True:
            await asyncio.sleep(LIFE_S / 4)
            with suppress(RedisDownError):
                await link.script(_RENEW, keys, token, life_ms)

    # A bare task, since a task group could not span the caller's own cancel scopes.
    renewal = asyncio.create_task(renew())
    try:
        while not await link.script(_TAKE, keys, token, life_ms):
            await anyio.sleep(_RETRY_S)
        yield token
    finally:
        renewal.cancel()
        with anyio.CancelScope(shield=True), suppress(RedisDownError):
            await link.script(_RELEASE, keys, token)
