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

_TAKE = """
local holder = redis.call('GET', KEYS[1])
if holder and holder ~= ARGV[1] then return 0 end
redis.call('SET', KEYS[1], ARGV[1], 'PX', ARGV[2])
return 1
"""
# A life of 0 frees the lock. One that has lapsed is never taken back.
_SET_LIFE = """
if redis.call('GET', KEYS[1]) == ARGV[1] then redis.call('PEXPIRE', KEYS[1], ARGV[2]) end
"""


@asynccontextmanager
async def hold(link: Link, key: str) -> AsyncIterator[str]:
    """Gives a token. A write must check, in the same step, that the key still holds it."""
    token, life_ms = secrets.token_hex(16), round(LIFE_S * 1000)

    async def renew() -> None:
        while True:
            await asyncio.sleep(LIFE_S / 4)
            with suppress(RedisDownError):
                await link.script(_SET_LIFE, [key], token, life_ms)

    # A bare task, since a task group could not span the caller's own cancel scopes.
    renewal = asyncio.create_task(renew())
    try:
        while not await link.script(_TAKE, [key], token, life_ms):
            await anyio.sleep(_RETRY_S)
        yield token
    finally:
        renewal.cancel()
        with anyio.CancelScope(shield=True), suppress(RedisDownError):
            await link.script(_SET_LIFE, [key], token, 0)
