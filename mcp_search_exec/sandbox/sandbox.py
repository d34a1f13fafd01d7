"""The sandbox as the rest of the server sees it: it admits calls, and warms up."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from functools import partial
from typing import Self

import anyio

from ..background import Background
from ..caller import CALL_DEADLINE_S, Caller
from ..errors import BusyError, SandboxError
from ..processes.pool import Pool
from ..processes.worker import WorkerGoneError
from ..settings import Settings
from ..userfiles.outputs import Outputs
from .background.board import Board
from .background.places import Places
from .builds.artifacts import Artifacts
from .builds.guests import GUESTS
from .builds.preparation import Preparation, Progress
from .calculator import Calculator
from .call import LEAST_RUN_S, Call, Shared
from .exchange import GRACE_S, UnloadableError
from .jobs import Jobs
from .mounts import Mounts
from .packages.allowance import Packages
from .request import Clearance, Request, Result
from .scratch import Scratch
from .sessions.directory import SessionDirectory
from .sessions.local import LocalSessions
from .sessions.persistent import PersistentSessions, Storage
from .sessions.session import SessionStore, keep_expiring
from .workers import Workers

logger = logging.getLogger(__name__)

MAX_QUEUED_PER_USER = 64
_AFTER_HANDSHAKE_S = 0.1  # A call that comes sooner starts the preparation itself.
# A server that is only being tried out should not spend two CPU-minutes on this.
_OPTIMIZE_AFTER_S = 60


class Sandbox:
    """For use inside `async with`. `shared` is where replicas keep their sessions."""

    def __init__(
        self,
        settings: Settings,
        pool: Pool,
        outputs: Outputs,
        shared: Storage | None = None,
        *,
        is_remote: bool = False,
    ) -> None:
        self._settings = settings
        mounts = Mounts(settings)
        self.mounts, self.mounts_now = mounts.all, mounts.now
        self._scratch = Scratch()
        self._workers = Workers(settings, pool)
        self._sessions: SessionStore = LocalSessions(self._scratch)
        if shared is None and settings.session_dir:
            shared = SessionDirectory(settings.session_dir, settings, is_remote=is_remote)
        if shared:
            self._sessions = PersistentSessions(shared, self._scratch)
        self._calls: Counter[str] = Counter()
        self._tasks = Background()
        self._preparations = {
            name: Preparation(
                Artifacts(settings.cache_dir, guest, settings.guest_dir), pool, self._tasks
            )
            for name, guest in GUESTS.items()
        }
        self._shared = Shared(
            settings,
            self._preparations,
            self._sessions,
            Jobs(settings, mounts, self._scratch),
            self._workers,
            Places(settings.workers),
            Packages(settings, pool, self._tasks),
            Calculator(settings, pool, self._tasks),
            outputs,
            self._tasks,
        )

    async def __aenter__(self) -> Self:
        self._tasks.start(keep_expiring, self._sessions)
        return self

    async def __aexit__(self, *_: object) -> None:
        await self._tasks.aclose()
        await self._scratch.aclose()

    @property
    def is_ready(self) -> bool:
        return all(preparation.is_ready for preparation in self._preparations.values())

    @property
    def queue_depth(self) -> int:
        return self._calls.total() - self._shared.places.other_calls

    def prepare_in_background(self) -> None:
        one_at_a_time = anyio.Lock()  # so that one worker is warmed for both guests
        for preparation in self._preparations.values():
            self._tasks.start(self._prepare, preparation, one_at_a_time)

    async def _prepare(self, preparation: Preparation, warming: anyio.Lock) -> None:
        await anyio.sleep(_AFTER_HANDSHAKE_S)
        try:
            build = await preparation.build()
            job = await self._shared.jobs.new(build, Request("", build.guest, 0))
            with suppress(WorkerGoneError):
                async with warming, self._workers.lease("", job) as worker:
                    await worker.process.send({"warm": job})
            with suppress(SandboxError):  # Each call in a session tries again.
                await self._sessions.align_snapshot(preparation, build)
            await anyio.sleep(_OPTIMIZE_AFTER_S)
            await anyio.to_thread.run_sync(preparation.artifacts.prune)
            await preparation.optimize()
        except (SandboxError, OSError) as error:
            logger.warning("%s", error)

    async def warm_up(self, progress: Progress) -> None:
        """Prepare every guest fully, now."""
        for preparation in (*self._preparations.values(), self._shared.calculator.preparation):
            await preparation.optimize(progress)
            await anyio.to_thread.run_sync(preparation.artifacts.prune)

    async def execute(self, request: Request, clearance: Clearance, caller: Caller) -> Result:
        run_s = 0 if request.background else request.timeout_s
        allowed_s = max(CALL_DEADLINE_S, run_s + GRACE_S + LEAST_RUN_S)
        deadline = math.inf if caller.patient else anyio.current_time() + allowed_s - GRACE_S
        new_call = partial(
            Call, self._shared, request, clearance, caller, deadline - request.waited_s
        )
        with self._admit(caller.user):
            try:
                return await new_call().run()
            except UnloadableError as error:
                logger.warning("The sandbox's cache could not be loaded: %s", error)
            try:
                return await new_call().run()
            except UnloadableError as error:
                raise SandboxError(
                    f"The sandbox could not be loaded ({error}). Run `mcp-search-exec doctor`."
                ) from None

    async def wait_for_run(self, session: str, caller: Caller) -> Result:
        """What is new of a session's background run, once it has ended or the time is up."""
        return await Board(self._sessions, caller.user, session).wait()

    @contextmanager
    def _admit(self, user: str) -> Iterator[None]:
        if self._calls[user] >= self._settings.workers + MAX_QUEUED_PER_USER:
            raise BusyError(
                f"The sandbox is busy: {MAX_QUEUED_PER_USER} calls are already waiting. "
                "The code did not run; try again shortly."
            )
        self._calls[user] += 1
        try:
            yield
        finally:
            self._calls[user] -= 1
