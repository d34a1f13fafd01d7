"""The sandbox as the rest of the server sees it."""

from __future__ import annotations

import logging
import math
from collections import Counter
from collections.abc import Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from functools import partial
from typing import Self

import anyio

from ..background import Background
from ..caller import CALL_DEADLINE_S, Caller
from ..errors import BusyError, SandboxError
from ..image import Image
from ..processes.pool import Pool
from ..processes.worker import WorkerGoneError
from ..settings import DEFAULT_MAX_CHARS, PREFIX, Settings
from ..userfiles.outputs import Outputs
from .background.runs import Runs
from .builds.artifacts import Artifacts
from .builds.guests import GUESTS
from .builds.preparation import Preparation, Progress
from .call import Call
from .exchange import GRACE_S, UnloadableError
from .execution import Execution, LinkedExecution, Request
from .literal_newlines import unescaped
from .mounts import Mounts
from .no_web import why_no_web
from .packages.allowance import Packages
from .protocol.messages import Build, Job, Program, Report
from .scratch import Scratch
from .sessions.directory import SessionDirectory
from .sessions.local import LocalSessions
from .sessions.persistent import LastingSessions, Storage
from .sessions.session import Session, SessionStore, keep_expiring
from .timezone import host_zone
from .workers import Workers

logger = logging.getLogger(__name__)

MAX_QUEUED_PER_USER = 64
_LEAST_RUN_S = 1.0
_MAX_STARTER_IMPORT_S = 8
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
    ) -> None:
        self._settings = settings
        mounts = Mounts(settings)
        self.mounts, self.mounts_now = mounts.all, mounts.now
        self._outputs = outputs
        self._timezone = settings.timezone
        self._scratch = Scratch()
        self._workers = Workers(settings, pool)
        self._sessions: SessionStore = LocalSessions(self._scratch)
        if shared is None and settings.session_dir:
            shared = SessionDirectory(settings.session_dir, settings)
        if shared:
            self._sessions = LastingSessions(shared, self._sessions)
        self._calls: Counter[str] = Counter()
        self._running = 0
        self._tasks = Background()
        self.runs = Runs(settings, self._sessions, self._tasks, lambda: self._running)
        self._packages = Packages(settings, pool, self._tasks)
        self._preparations = {
            name: Preparation(
                Artifacts(settings.cache_dir, guest, settings.guest_dir), pool, self._tasks
            )
            for name, guest in GUESTS.items()
        }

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
        return self._calls.total() - self._running

    def prepare_in_background(self) -> None:
        one_at_a_time = anyio.Lock()  # so that one worker is warmed for both guests
        for preparation in self._preparations.values():
            self._tasks.start(self._prepare, preparation, one_at_a_time)

    async def _prepare(self, preparation: Preparation, warming: anyio.Lock) -> None:
        await anyio.sleep(_AFTER_HANDSHAKE_S)
        try:
            build = await preparation.build()
            job = await self._job(build, Request("", build.guest, 0), Caller(), None)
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
        for preparation in self._preparations.values():
            await preparation.optimize(progress)
            await anyio.to_thread.run_sync(preparation.artifacts.prune)

    async def execute(self, request: Request, caller: Caller) -> Execution:
        run_s = 0 if request.background else request.timeout_s
        allowed_s = max(CALL_DEADLINE_S, run_s + GRACE_S + _LEAST_RUN_S)
        deadline = math.inf if caller.patient else anyio.current_time() + allowed_s - GRACE_S
        deadline -= request.waited_s
        with self._admit(caller.user):
            try:
                return await self._execute(request, caller, deadline)
            except UnloadableError as error:
                logger.warning("The sandbox's cache could not be loaded: %s", error)
            try:
                return await self._execute(request, caller, deadline)
            except UnloadableError as error:
                raise SandboxError(
                    f"The sandbox could not be loaded ({error}). Run `mcp-search-exec doctor`."
                ) from None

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

    async def _execute(self, request: Request, caller: Caller, deadline: float) -> Execution:
        async with AsyncExitStack() as held:
            call = Call(request, caller, deadline, held)
            await self._get_ready(call, caller)
            if request.background:
                return await self.runs.start(call, partial(self._finish, call))
            return await self._finish(call)

    async def _finish(self, call: Call) -> Execution:
        report, images = await self._run(call)
        delivery = await call.deliver(report, self._outputs)
        report = await call.end_turn(report, self._sessions, self._tasks)
        execution = Execution(
            ok=report.error is None,
            stdout=report.stdout,
            stderr=report.stderr,
            result=report.result,
            error=report.error,
            images=tuple(images),
            files=tuple(delivery.files),
            notes=(*report.notes, *call.notes, *delivery.notes),
        )
        if delivery.links:
            return LinkedExecution(**vars(execution), links=tuple(delivery.links))
        return execution

    async def _get_ready(self, call: Call, caller: Caller) -> None:
        """Wait for the session, the guest and a worker. Giving up leaves time to say so."""
        request, preparation = call.request, self._preparations[call.guest.name]
        with anyio.CancelScope(deadline=call.deadline - _LEAST_RUN_S) as waiting:
            # The session comes first, so that its calls keep their order through any wait.
            if request.session is not None:
                delay = "An earlier call in this session is still running"
                await self.runs.open_session(call, request.session)
            delay = ""
            build = await self._build(preparation, request, caller)
            delay = "The sandbox is busy with other calls"
            call.protect_user_files(self._settings)
            job = await self._job(build, call.request, caller, call.session)
            await call.lease_worker(self._workers, job)
        if waiting.cancelled_caught:
            delay = delay or f"{preparation.status} so far. That goes on"
            if request.session and not call.session:
                await self.runs.refuse_if_running(call.user, request.session)
            raise BusyError(f"{delay}. The code did not run; try again shortly.")
        await call.place_inputs()

    async def _build(self, preparation: Preparation, request: Request, caller: Caller) -> Build:
        if request.session is None:
            libraries = preparation.artifacts.guest.libraries
            import_s = sum(seconds for name, seconds in libraries.items() if name in request.code)
            # Importing is quicker than waiting only for a few libraries, and uses the code's time.
            is_light = import_s <= min(request.timeout_s / 4, _MAX_STARTER_IMPORT_S)
            return await preparation.build(caller.progress, or_starter=is_light)
        # Never the starter snapshot, to which the session would be tied for good.
        build = await preparation.build(caller.progress)
        return await self._sessions.align_snapshot(preparation, build)

    async def _run(self, call: Call) -> tuple[Report, list[Image]]:
        is_awaited = not call.request.background
        self._running += is_awaited
        try:
            report, images = await call.run(self._packages)
        except UnloadableError as error:
            if error.module_is_damaged:
                await self._preparations[call.guest.name].discard(call.job.build)
            raise
        finally:
            self._running -= is_awaited
        if report.timed_out:
            report = report._replace(error=self._explain_timeout(call.job, call.request))
        return report, images

    async def _job(
        self, build: Build, request: Request, caller: Caller, session: Session | None
    ) -> Job:
        settings = self._settings
        if self._timezone is None:
            self._timezone = await anyio.to_thread.run_sync(host_zone)
        program = Program(
            request.code,
            request.language,
            request.stdin,
            self._timezone,
            settings.max_chars or DEFAULT_MAX_CHARS,
            settings.memory_mb,
            why_no_web=why_no_web(request, settings, bool(self.mounts)),
            in_session=session is not None,
            mounts=[mount.guest_path for mount in self.mounts],
            unescaped=unescaped(request.code, request.language),
        )
        scratch = await self._scratch.folder_of(caller.user)
        return Job(
            build,
            program,
            session.next_turn(GUESTS[build.guest]) if session else None,
            session.files if session else self._scratch.new_path_in(scratch),
            await self.mounts_now(),
            self._outputs.delivery_chars(caller),
            request.timeout_s,
            settings.disk_mb,
            settings.map_images,
            scratch,
        )

    def _explain_timeout(self, job: Job, request: Request) -> str:
        if job.timeout_s < request.timeout_s:
            return (
                f"Timed out after {job.timeout_s:.0f} s, all that was left of this call's time "
                "after it waited for the sandbox. Try again."
            )
        settings = self._settings
        most_s = settings.max_background_s if request.background else settings.max_timeout_s
        if request.timeout_s < most_s:
            advice = f"Do less, or raise timeout_s (up to {most_s:g})."
        else:
            setting = "MAX_BACKGROUND_S" if request.background else "MAX_TIMEOUT_S"
            advice = f"Split the work over calls in a session, or raise {PREFIX}{setting}."
        if self.runs.capacity and most_s < settings.max_background_s:
            advice += f" With background=true, code may run for {settings.max_background_s:g} s."
        return f"Timed out: stopped at the time limit of {request.timeout_s:g} s. {advice}"
