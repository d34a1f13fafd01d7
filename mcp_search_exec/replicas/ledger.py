"""The policy's ledger, on Redis. While that is down, everyone's files count as in play."""

from __future__ import annotations

import secrets
from collections.abc import Collection
from contextlib import suppress

from ..policy.ledger import HOUR_S, LIFE_S, Fact, Ledger, digest
from .link import NAMESPACE, Link, RedisDownError

_MAX_KEPT = 20_000  # of one kind of fact, for each user

# Each is a sorted set of digests by the time when they lapse, on Redis's clock.
_REMEMBER = """
local lapses = redis.call('TIME')[1] + ARGV[1]
for index = 3, #ARGV do redis.call('ZADD', KEYS[1], lapses, ARGV[index]) end
redis.call('ZREMRANGEBYRANK', KEYS[1], 0, -ARGV[2] - 1)
redis.call('EXPIRE', KEYS[1], ARGV[1])
"""
_KNOWS = """
local lapses = redis.call('ZSCORE', KEYS[1], ARGV[1])
return lapses and tonumber(lapses) > tonumber(redis.call('TIME')[1]) and 1 or 0
"""
# A member is "<amount>:<id>". The id keeps a repeated command from spending twice.
_SPEND = """
local now, left = redis.call('TIME')[1], tonumber(ARGV[3])
local member = ARGV[1] .. ':' .. ARGV[2]
redis.call('ZREMRANGEBYSCORE', KEYS[1], '-inf', now)
for _, spent in ipairs(redis.call('ZRANGE', KEYS[1], 0, -1)) do
  if spent ~= member then left = left - tonumber(string.match(spent, '%d+')) end
end
if tonumber(ARGV[1]) <= left then
  redis.call('ZADD', KEYS[1], now + ARGV[4], member)
  redis.call('EXPIRE', KEYS[1], ARGV[4])
end
return left
"""


class RedisLedger(Ledger):
    """Each replica also remembers what it saw itself, which is all that it has in an outage."""

    def __init__(self, link: Link) -> None:
        super().__init__()
        self._link = link

    async def remember(self, user: str, fact: Fact, items: Collection[str] = ("",)) -> None:
        await super().remember(user, fact, items)
        with suppress(RedisDownError):
            await self._link.if_healthy().script(
                _REMEMBER, _keys(user, fact), LIFE_S[fact], _MAX_KEPT, *map(digest, items)
            )

    async def knows(self, user: str, fact: Fact, item: str = "") -> bool:
        if await super().knows(user, fact, item):
            return True
        try:
            link = self._link.if_healthy()
            return bool(await link.script(_KNOWS, _keys(user, fact), digest(item)))
        except RedisDownError:
            return fact == "files"

    async def spend(self, user: str, chars: int, budget: int) -> int:
        try:
            left: int = await self._link.if_healthy().script(
                _SPEND, _keys(user, "spent"), chars, secrets.token_hex(8), budget, HOUR_S
            )
        except RedisDownError:
            return await super().spend(user, chars, budget)
        if chars <= left:
            await super().spend(user, chars, budget)
        return left


def _keys(user: str, kind: str) -> list[str]:
    return [f"{NAMESPACE}policy:{kind}:{digest(user)}"]
