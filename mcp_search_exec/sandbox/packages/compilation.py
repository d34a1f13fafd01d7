"""Has bytecode made for installed packages, in the background.

A package works without it, but each call then compiles the modules that it imports.
"""

from __future__ import annotations

import logging

import anyio

from ...background import Background
from ...processes.confinement.rights import Rights
from ...processes.pool import Kind, Pool
from ...processes.worker import WorkerGoneError
from ..protocol.messages import Build
from .places import bytecode_name
from .store import Package, Store

logger = logging.getLogger(__name__)

_BUNDLER = Kind("mcp_search_exec.sandbox.worker.bundler", at_once=2)
_MEMORY_BYTES = 3 << 30
_MAX_S = 600


class Compilation:
    def __init__(self, store: Store, pool: Pool, tasks: Background) -> None:
        self._store = store
        self._pool = pool
        self._tasks = tasks
        # One that failed stays here, so that it is not tried again at every use.
        self._begun: dict[Package, anyio.Event] = {}

    def begin(self, packages: list[Package], build: Build, user: str) -> set[anyio.Event]:
        """Gives what to wait for, until all have their bytecode."""
        lacking = [each for each in packages if not self._store.has(bytecode_name(each.bundle))]
        if new := [package for package in lacking if package not in self._begun]:
            finished = anyio.Event()
            self._begun.update(dict.fromkeys(new, finished))
            self._tasks.start(self._compile, new, build, user, finished)
        return {self._begun[package] for package in lacking}

    async def _compile(
        self, packages: list[Package], build: Build, user: str, finished: anyio.Event
    ) -> None:
        names = [bytecode_name(package.bundle) for package in packages]
        try:
            async with self._store.staging() as staging:
                bundles = {
                    str(self._store.folder / package.file): str(staging / name)
                    for package, name in zip(packages, names, strict=True)
                }
                readable = [*build.modules.values(), *build.files.values()]
                rights = Rights(_MEMORY_BYTES, readable, [str(staging)])
                async with self._pool.lease(_BUNDLER, user, rights) as worker:
                    with anyio.fail_after(_MAX_S):
                        await worker.process.send({"build": build, "bundles": bundles})
                        await worker.process.receive()
                await anyio.to_thread.run_sync(self._store.take, names, staging)
            for package in packages:
                del self._begun[package]
        except (WorkerGoneError, OSError) as error:
            logger.warning("No bytecode could be made for %s: %r", packages[0].name, error)
        finally:
            finished.set()
