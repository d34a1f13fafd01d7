"""The connection to Redis, and the one place where its errors are converted."""

from __future__ import annotations

import logging
import time
from typing import Any, Self

from ..errors import SettingsError
from ..settings import PREFIX

logger = logging.getLogger(__name__)

# Raise the number when what is stored changes shape; older keys then expire unread.
NAMESPACE = "mcp-search-exec:1:"
_CONNECT_S = 1
_REPLY_S = 3
_REST_S = 2

Argument = str | bytes | float


class RedisDownError(OSError):
    """Redis cannot be reached, or refused the command. The message holds no password."""


class RedisRefusedError(RedisDownError):
    """Redis answered with an error, so trying again is of no use."""


class Link:
    def __init__(self, url: str) -> None:
        try:
            from redis.asyncio import BlockingConnectionPool, Redis
            from redis.asyncio.retry import Retry
            from redis.backoff import NoBackoff
            from redis.exceptions import ConnectionError as RedisConnectionError
        except ImportError:
            raise SettingsError(
                f'{PREFIX}REDIS_URL needs the redis extra: in a clone, run pip install ".[redis]".'
            ) from None
        try:
            pool = BlockingConnectionPool.from_url(
                url,
                timeout=_REPLY_S,
                socket_connect_timeout=_CONNECT_S,
                socket_timeout=_REPLY_S,
                # One more try replaces a pooled connection that Redis has closed meanwhile.
                retry=Retry(NoBackoff(), 1, (RedisConnectionError,)),
            )
            pool.connection_class(**pool.connection_kwargs)  # opens nothing, but meets bad options
        except (ValueError, TypeError):
            raise SettingsError(
                f"{PREFIX}REDIS_URL is not valid. Write it as redis://[:password@]host:6379/0, "
                "or with rediss:// for TLS."
            ) from None
        self._redis = Redis.from_pool(pool)
        self._resting_until = 0.0
        self._fault = ""

    def if_healthy(self) -> Self:
        """For work that can do without Redis: raises at once for a while after a failure."""
        if time.monotonic() < self._resting_until:
            raise RedisDownError(self._fault)
        return self

    async def command(self, *words: Argument) -> Any:
        from redis.exceptions import RedisError, ResponseError

        try:
            reply = await self._redis.execute_command(*words)  # type: ignore[no-untyped-call]
        except ResponseError as error:
            logger.warning("Redis refused a command: %s", error)
            raise RedisRefusedError("Redis refused a command; see the server's log") from error
        except (RedisError, OSError) as error:
            if not self._fault:
                logger.warning("Redis cannot be reached: %s", error)
            self._fault = f"Redis cannot be reached ({type(error).__name__})"
            self._resting_until = time.monotonic() + _REST_S
            raise RedisDownError(self._fault) from error
        self._fault, self._resting_until = "", 0
        return reply

    async def script(self, lua: str, keys: list[str], *arguments: Argument) -> Any:
        """Run Lua, which Redis does in one step. It must be safe to run twice."""
        return await self.command("EVAL", lua, len(keys), *keys, *arguments)

    async def aclose(self) -> None:
        await self._redis.aclose()
