"""Where state lives: on this machine by default, or on Redis for replicas."""

from __future__ import annotations

from collections.abc import AsyncIterator, Callable
from contextlib import aclosing, asynccontextmanager
from dataclasses import dataclass
from functools import partial

from .cache.sqlite import SqliteStore
from .cache.store import Store
from .sandbox.sessions.session import SessionStore
from .search.pacing import MemoryPacer, Pacer
from .settings import Settings


@dataclass(frozen=True)
class Backend:
    store: Store  # closed by whoever uses it
    pacer: Pacer
    share_sessions: Callable[[SessionStore], SessionStore] | None = None


@asynccontextmanager
async def open_backend(settings: Settings) -> AsyncIterator[Backend]:
    if settings.redis_url is None:
        yield Backend(SqliteStore(settings.cache_dir), MemoryPacer())
        return

    from .replicas.cache import RedisStore
    from .replicas.link import Link
    from .replicas.pacing import RedisPacer
    from .replicas.sessions import RedisSessions

    async with aclosing(Link(settings.redis_url)) as link:
        yield Backend(RedisStore(link), RedisPacer(link), partial(RedisSessions, link))
