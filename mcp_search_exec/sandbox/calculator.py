"""Runs the formula engines for the sandbox's workers, in a process that can be stopped."""

from __future__ import annotations

from contextlib import suppress

import anyio

from ..background import Background
from ..errors import SandboxError
from ..processes.confinement.rights import Rights
from ..processes.pool import Kind, Pool
from ..processes.worker import WorkerGoneError
from ..settings import Settings
from ..text import shorten
from .builds.artifacts import Artifacts
from .builds.guests import FORMULON
from .builds.preparation import Preparation

_IDLE_S = 120
_MEMORY_BYTES = 3 << 30
_OPTIMIZE_AFTER_S = 10


class Calculator:
    def __init__(self, settings: Settings, pool: Pool, tasks: Background) -> None:
        artifacts = Artifacts(settings.cache_dir, FORMULON, settings.guest_dir)
        self.preparation = Preparation(artifacts, pool, tasks)
        self._pool, self._tasks = pool, tasks
        self._kind = Kind(f"{__package__}.worker.workbooks.engines.main", settings.workers, _IDLE_S)
        self._has_been_used = False

    def warm(self, user: str, scratch: str) -> None:
        """Start the user's worker while their code runs."""
        self._tasks.start(self.answer, user, scratch, b"", _IDLE_S)

    async def answer(
        self, user: str, scratch: str, request: bytes, within_s: float
    ) -> tuple[str | None, bytes]:
        """What went wrong, or else the answer. Neither it nor the request is read here."""
        try:
            with anyio.fail_after(within_s):
                build = await self.preparation.build()
                if not self._has_been_used:
                    self._has_been_used = True
                    self._tasks.start(self._optimize)
                setup = {"compiler": build.compiler, "module": build.modules["main"]}
                rights = Rights(_MEMORY_BYTES, [str(self.preparation.artifacts.folder)], [scratch])
                async with self._pool.lease(self._kind, user, rights) as worker:
                    await worker.process.send({**setup, "scratch": scratch}, request)
                    reply, answer = await worker.process.receive()
        except TimeoutError:
            return "there was not enough time to calculate them (timeout_s)", b""
        except WorkerGoneError:
            return "a formula engine crashed or ran out of memory", b""
        except SandboxError as error:
            return str(error).rstrip("."), b""
        if reply.get("damaged"):
            await self.preparation.discard(build)
        return shorten(str(problem), 200) if (problem := reply.get("problem")) else None, answer

    async def _optimize(self) -> None:
        await anyio.sleep(_OPTIMIZE_AFTER_S)
        with suppress(SandboxError, OSError):  # The slower code serves until the next start.
            await self.preparation.optimize()
