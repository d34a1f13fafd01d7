"""Redis as the storage for sessions, so that any replica can continue any of them."""

from __future__ import annotations

import hashlib

from ..sandbox.builds.preparation import Preparation
from ..sandbox.protocol.messages import Build
from .link import Link
from .snapshots import SharedSnapshots
from .stored import StoredSession


class RedisStorage:
    label = "Redis"

    def __init__(self, link: Link) -> None:
        self._link = link
        self._snapshots = SharedSnapshots(link)

    def session(self, user: str, name: str) -> StoredSession:
        return StoredSession(self._link, user, hashlib.sha256(name.encode()).hexdigest()[:32])

    async def align_snapshot(self, preparation: Preparation, build: Build) -> Build:
        return await self._snapshots.align(preparation, build)

    async def expire(self) -> None:
        """Redis removes each key when its time is up."""
