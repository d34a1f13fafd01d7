"""Work that goes on behind the calls."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import Awaitable, Callable
from typing import TypeVarTuple

import anyio

logger = logging.getLogger(__name__)
_Arguments = TypeVarTuple("_Arguments")


class Background:
    """Unlike in a task group, one task's failure does not end the others, or the server."""

    def __init__(self) -> None:
        self._scopes: dict[asyncio.Task[None], anyio.CancelScope] = {}

    def start(
        self, work: Callable[[*_Arguments], Awaitable[object]], *arguments: *_Arguments
    ) -> anyio.CancelScope:
        scope = anyio.CancelScope()

        async def run() -> None:
            try:
                with scope:
                    await work(*arguments)
            except Exception:
                logger.exception("A background task failed")

        task = asyncio.create_task(run())
        self._scopes[task] = scope
        task.add_done_callback(self._scopes.pop)
        return scope

    async def aclose(self) -> None:
        with anyio.CancelScope(shield=True):
            while self._scopes:
                for scope in self._scopes.values():
                    scope.cancel()
                await asyncio.wait(self._scopes)
