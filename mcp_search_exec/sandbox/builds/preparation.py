"""Prepares a guest in the background, and notices when that has to be done again."""

from __future__ import annotations

import logging
import time
from collections.abc import Awaitable, Callable
from dataclasses import dataclass, field
from typing import Any

import anyio

from ...background import Background
from ...errors import SandboxError
from ...processes.confinement.rights import Rights
from ...processes.pool import Kind, Pool
from ...processes.worker import WorkerGoneError, checked
from ..protocol.messages import Build
from .artifacts import COMPILERS, Artifacts, Prepared

logger = logging.getLogger(__name__)

Progress = Callable[[str], Awaitable[None]]
_PROGRESS_EVERY_S = 2
_BUILDER = Kind("mcp_search_exec.sandbox.worker.builder", at_once=4)
_BUILDER_MEMORY_BYTES = 8 << 30  # Compiling Python takes 3 GB, and more with many cores.


@dataclass
class _Attempt:
    starter: Prepared | None = None
    usable: anyio.Event = field(default_factory=anyio.Event)  # It has a starter, or has finished.
    finished: anyio.Event = field(default_factory=anyio.Event)


class Preparation:
    def __init__(self, artifacts: Artifacts, pool: Pool, tasks: Background) -> None:
        self._pool = pool
        self.artifacts = artifacts
        self._tasks = tasks
        self._prepared: Prepared | None = None
        self._attempt: _Attempt | None = None
        self._failure = "see the server's log."
        self._has_discarded = False
        self._stage = "starting"
        self._started = time.monotonic()

    @property
    def is_ready(self) -> bool:
        return self._prepared is not None

    @property
    def status(self) -> str:
        elapsed = time.monotonic() - self._started
        return f"Preparing {self.artifacts.guest.label} (done once): {self._stage}, {elapsed:.0f} s"

    async def build(self, progress: Progress | None = None, *, or_starter: bool = False) -> Build:
        """The guest, when it is ready. Cancelling the wait does not stop the preparation."""
        if self._prepared and self._prepared.is_intact():
            return self._prepared.build
        if self._attempt is None:
            self._prepared, self._attempt = None, _Attempt()
            self._tasks.start(self._prepare, self._attempt)
        attempt = self._attempt
        await self._wait(attempt.usable if or_starter else attempt.finished, progress)
        if attempt.starter and not attempt.finished.is_set():
            return attempt.starter.build
        if self._prepared is None:
            label = self.artifacts.guest.label
            raise SandboxError(f"The {label} sandbox could not be prepared: {self._failure}")
        return self._prepared.build

    async def _wait(self, done: anyio.Event, progress: Progress | None) -> None:
        while not done.is_set():
            with anyio.move_on_after(_PROGRESS_EVERY_S):
                await done.wait()
            if progress and not done.is_set():
                await progress(self.status)

    async def discard(self, build: Build) -> None:
        """Have modules that will not load compiled again, once: the fault may not be theirs."""
        prepared = self._prepared
        if (
            prepared
            and prepared.build == build
            and prepared.is_intact()
            and not self._has_discarded
        ):
            self._prepared, self._has_discarded = None, True
            for name in build.modules:
                key = self.artifacts.module_key(name, build.compiler)
                await anyio.to_thread.run_sync(self.artifacts.discard, key)

    async def adopt_snapshot(self, memory: bytes, anchors: dict[str, Any]) -> None:
        """Use another server's snapshot of this guest from now on."""
        await anyio.to_thread.run_sync(self.artifacts.publish_snapshot, memory, anchors)
        self._prepared = await anyio.to_thread.run_sync(self.artifacts.find_build)

    async def optimize(self, progress: Progress | None = None) -> None:
        """Compile again with the better compiler, if that has not been done, and switch over."""
        if (await self.build(progress)).compiler == COMPILERS[0]:
            return
        finished = anyio.Event()
        self._tasks.start(self._wait, finished, progress)
        try:
            await self._run_builder(optimize=True)
        finally:
            finished.set()
        self._prepared = await anyio.to_thread.run_sync(self.artifacts.find_build)

    async def _prepare(self, attempt: _Attempt) -> None:
        try:
            self._prepared = await anyio.to_thread.run_sync(self.artifacts.find_build)
            if self._prepared is None:
                logger.info("Preparing the %s sandbox", self.artifacts.guest.label)
                await self._run_builder(optimize=False)
                self._prepared = await anyio.to_thread.run_sync(self.artifacts.find_build)
                self._failure = "its cache was cleared meanwhile. Try again."
        except SandboxError as error:
            self._failure = str(error)
        except OSError as error:
            self._failure = f"{error}. Set MCP_SEARCH_EXEC_CACHE_DIR to a folder of your own."
        finally:
            self._attempt = None
            attempt.finished.set()
            attempt.usable.set()

    async def _look_for_starter(self) -> None:
        attempt, artifacts = self._attempt, self.artifacts
        if attempt and not attempt.starter:
            attempt.starter = await anyio.to_thread.run_sync(
                artifacts.find_build, artifacts.starter_key
            )
            if attempt.starter:
                attempt.usable.set()

    async def _run_builder(self, *, optimize: bool) -> None:
        self._stage, self._started = "starting", time.monotonic()
        request = {
            "guest": self.artifacts.guest.name,
            "cache_dir": str(self.artifacts.folder.parent),
            "guest_dir": self.artifacts.guest_dir and str(self.artifacts.guest_dir),
            "optimize": optimize,
        }
        guest_files = [str(path) for path in self.artifacts.files.values()]
        rights = Rights(_BUILDER_MEMORY_BYTES, guest_files, [str(self.artifacts.folder)])
        async with self._pool.lease(_BUILDER, "", rights) as worker:
            builder = worker.process
            try:
                await builder.send(request)
                while "stage" in (message := (await builder.receive())[0]):
                    self._stage = checked(str, message["stage"])
                    await self._look_for_starter()
                if message.get("error"):
                    raise SandboxError(checked(str, message["error"]))
            except WorkerGoneError as error:
                reason = str(error) or await builder.describe_exit()
                if "signal" in reason or "MemoryError" in reason:
                    reason += ". It needs 3 GB of free memory"
                raise SandboxError(
                    f"the process that prepares it died. Its reason: {reason}."
                ) from None
