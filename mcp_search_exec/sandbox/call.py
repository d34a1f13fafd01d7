"""Every step of a call, from the wait for its session to its checkpoint."""

from __future__ import annotations

import logging
import re
from collections.abc import Mapping
from contextlib import AsyncExitStack
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import anyio

from ..background import Background
from ..caller import Caller
from ..errors import BusyError, SandboxError, ToolError
from ..image import Image
from ..processes.pool import PooledWorker
from ..settings import PREFIX, Settings
from ..userfiles.delivery import Delivery, Written, deliver
from ..userfiles.outputs import Outputs
from ..userfiles.placing import input_bytes, place
from ..userfiles.retention import SessionId
from .background.board import Board
from .background.notices import Status
from .background.places import Places
from .builds.guests import LANGUAGES
from .builds.preparation import Preparation
from .calculator import Calculator
from .exchange import GRACE_S, OnOutput, UnloadableError, run_job, save_checkpoint
from .jobs import Jobs
from .packages.allowance import Allowance, Packages
from .protocol.excerpt import EMPTY, Excerpt
from .protocol.messages import REPLY_HEAD_START_S, Build, Job, Report
from .request import Clearance, Request, Result
from .scratch import remove_folder
from .sessions.session import Session, SessionStore, not_stored
from .workers import Workers

logger = logging.getLogger(__name__)

LEAST_RUN_S = 1.0
_MAX_STARTER_IMPORT_S = 8
_WORKER_START_S = 15  # on a loaded machine, or under a virus scanner
_WORTH_RETRYING_BELOW = 0.8  # the share of its time that code got, if it timed out
_FIRST_REPLY_S = 1.5  # of a background run
_BACKGROUND_GRACE_S = 120  # for storing the session, which no client is waiting for
_WRITES_FORMULAS = re.compile(r"""["']=[\w(]""")  # only a guess, to start the engines early


@dataclass(frozen=True)
class Shared:
    """What all calls use. None of these knows of a `Call`."""

    settings: Settings
    preparations: Mapping[str, Preparation]
    sessions: SessionStore
    jobs: Jobs
    workers: Workers
    places: Places
    packages: Packages
    calculator: Calculator
    outputs: Outputs
    tasks: Background


class Call:
    """Takes its steps in the order of the methods.

    `_held` has its session, its worker and its folder. It is handed on to whatever ends last: a
    background run, or the saving of a checkpoint after the reply.
    """

    _job: Job
    _worker: PooledWorker

    def __init__(
        self,
        shared: Shared,
        request: Request,
        clearance: Clearance,
        caller: Caller,
        deadline: float,
    ) -> None:
        self._shared, self._request, self._clearance = shared, request, clearance
        self._caller, self._deadline = caller, deadline
        self._guest = LANGUAGES[request.language]
        self._preparation = shared.preparations[self._guest.name]
        self._board = (
            Board(shared.sessions, caller.user, request.session) if request.session else None
        )
        self._session: Session | None = None
        self._notes: list[str] = []
        self._held = AsyncExitStack()

    async def run(self) -> Result:
        arrived = anyio.current_time()
        async with self._held:
            await self._get_ready()
            await self._place_inputs()
            if self._request.background:
                return await self._start_in_background(reply_at=arrived + _FIRST_REPLY_S)
            left_s = max(self._deadline - anyio.current_time(), LEAST_RUN_S)
            self._job = self._job._replace(timeout_s=min(self._job.timeout_s, left_s))
            return await self._run_to_end()

    async def _get_ready(self) -> None:
        """Wait for the session, the guest and a worker. Giving up leaves time to say so."""
        with anyio.CancelScope(deadline=self._deadline - LEAST_RUN_S) as waiting:
            # The session comes first, so that its calls keep their order through any wait.
            delay = "An earlier call in this session is still running"
            await self._open_session()
            delay = ""
            build = await self._choose_build()
            delay = "The sandbox is busy with other calls"
            self._track_user_files()
            await self._lease_worker(build)
        if waiting.cancelled_caught:
            if self._board and not self._session:
                await self._board.refuse_if_running()
            delay = delay or f"{self._preparation.status} so far. That goes on"
            raise BusyError(f"{delay}. The code did not run; try again shortly.")

    async def _open_session(self) -> None:
        """A background run may have the session. A reset stops that run."""
        request, shared, user = self._request, self._shared, self._caller.user
        if not (request.session and self._board):
            return
        if request.reset:
            await self._board.stop()
        opening = shared.sessions.open(user, request.session, reset=request.reset)
        self._session = await self._held.enter_async_context(opening)
        drop = request.reset or request.background
        self._notes += await self._board.mention_unread(self._session, drop=drop)
        if request.background:
            self._held.enter_context(shared.places.take(user))
            await shared.places.leave_a_worker_free()

    async def _choose_build(self) -> Build:
        request, preparation, progress = self._request, self._preparation, self._caller.progress
        if self._session:
            # Never the starter snapshot, to which the session would be tied for good.
            build = await preparation.build(progress)
            return await self._shared.sessions.align_snapshot(preparation, build)
        libraries = self._guest.libraries
        import_s = sum(seconds for name, seconds in libraries.items() if name in request.code)
        # On the starter snapshot, imports use up the code's own time. So take it only if they are
        # quick, and otherwise wait for the full snapshot.
        is_light = import_s <= min(request.timeout_s / 4, _MAX_STARTER_IMPORT_S)
        return await preparation.build(progress, or_starter=is_light)

    def _track_user_files(self) -> None:
        """Tell the policy what the code holds, and record that with the session."""
        clearance, session, settings = self._clearance, self._session, self._shared.settings
        if any(file.is_private for file in self._request.inputs):
            clearance.holds_user_files = True
        if session is None:
            return
        if session.holds_user_files:
            clearance.holds_user_files = True
        # A session can outlive a mount, and keep what it read there.
        elif clearance.holds_user_files or settings.mounts or settings.writable_mounts:
            session.holds_user_files = clearance.holds_user_files = True
            self._notes += filter(None, [clearance.session_note])

    async def _lease_worker(self, build: Build) -> None:
        user, why_no_web = self._caller.user, self._clearance.why_no_web
        job = await self._shared.jobs.new(build, self._request, user, self._session, why_no_web)
        self._worker = await self._held.enter_async_context(self._shared.workers.lease(user, job))
        self._job = job

    async def _place_inputs(self) -> None:
        folder, disk_bytes = self._job.folder, self._job.disk_mb << 20
        placed = self._session.inputs if self._session else {}
        if inputs := self._request.inputs:
            if self._session is None:
                self._held.push_async_callback(remove_folder, Path(folder))
            note = await anyio.to_thread.run_sync(place, inputs, Path(folder), disk_bytes, placed)
            self._notes.insert(0, note)
        if placed:
            self._job = self._job._replace(input_bytes=input_bytes(placed, disk_bytes))

    async def _start_in_background(self, reply_at: float) -> Result:
        """Give the code its full time from now, and answer with what it does at first."""
        board, session, turn = self._board, self._session, self._job.turn
        assert board and session and turn
        timeout_s = self._request.timeout_s
        status = await board.announce(
            turn.number, timeout_s, from_user_files=self._clearance.holds_user_files
        )
        notes, self._notes = [*session.opening_notes(), *self._notes], []
        self._job = self._job._replace(turn=turn._replace(in_background=True), timeout_s=timeout_s)
        self._deadline = anyio.current_time() + timeout_s + _BACKGROUND_GRACE_S
        self._caller = replace(self._caller, progress=None)  # Its MCP call will have ended.
        self._held, ended = self._held.pop_all(), anyio.Event()
        self._shared.tasks.start(self._run_in_background, board, status, ended)
        with anyio.CancelScope(deadline=reply_at):
            await ended.wait()
        return await board.read_on(status, notes)

    async def _run_in_background(self, board: Board, status: Status, ended: anyio.Event) -> None:
        def on_output(stdout: Excerpt, stderr: Excerpt) -> None:
            status.update(stdout, stderr, from_user_files=self._clearance.holds_user_files)

        try:
            async with board.posting(status):
                try:
                    async with self._held:
                        result = await self._run_to_end(on_output)
                    status.result = result
                except ToolError as error:
                    status.fail(str(error))
                except UnloadableError as error:
                    status.fail(f"The sandbox could not be loaded ({error}). Try again.")
                except Exception:
                    logger.exception("A background run failed unexpectedly")
                    status.fail("The run hit an internal error; see the server's log.")
        finally:
            ended.set()

    async def _run_to_end(self, on_output: OnOutput | None = None) -> Result:
        report, images = await self._run_job(on_output)
        if report.timed_out:
            report = report._replace(error=Excerpt.of(self._explain_timeout()))
        delivery = await self._deliver(report)
        report = await self._end_turn(report)
        used_mounts = bool(self._job.mounts) and report.used_mounts
        web_notes = self._request.web.notes if self._request.web else ()
        document_notes = self._request.documents.notes if self._request.documents else ()
        return Result(
            report.stdout,
            report.stderr,
            report.value,
            report.error,
            tuple(images),
            tuple(delivery.files),
            tuple(delivery.links),
            (
                *dict.fromkeys([*report.notes, *document_notes]),
                *web_notes,
                *self._notes,
                *delivery.notes,
            ),
            from_user_files=self._clearance.holds_user_files or used_mounts,
        )

    async def _run_job(self, on_output: OnOutput | None) -> tuple[Report, list[Image]]:
        worker, job, session, shared = self._worker, self._job, self._session, self._shared
        to_spare_s = max(self._deadline - anyio.current_time() - job.timeout_s, 0)
        start_s = 0 if worker.has_answered else min(_WORKER_START_S, to_spare_s)
        allowance = Allowance(shared.packages, self._clearance, job, self._caller, self._deadline)
        is_awaited = not self._request.background
        shared.places.other_calls += is_awaited
        engines = partial(shared.calculator.answer, self._caller.user, job.scratch)
        if _WRITES_FORMULAS.search(job.program.code):
            shared.calculator.warm(self._caller.user, job.scratch)
        try:
            report, images = await run_job(
                worker.process,
                job,
                self._request.web,
                self._request.documents,
                allowance,
                engines,
                start_s,
                on_output,
            )
            self._job = job._replace(timeout_s=job.timeout_s - allowance.lost_s)
            worker.has_answered = True
        except anyio.get_cancelled_exc_class():
            await worker.process.stop()
            if session:
                session.record_cancelled(self._guest)
            raise
        except UnloadableError as error:
            if error.module_is_damaged:
                await self._preparation.discard(job.build)
            raise
        finally:
            shared.places.other_calls -= is_awaited
            self._track_user_files()  # The code may have downloaded one of them.
            if not worker.process.alive and not session:
                await remove_folder(Path(job.folder))
        if job.turn and report.finished:
            worker.resident_state = job.turn.new_state
        return report, images

    def _explain_timeout(self) -> str:
        request, settings = self._request, self._shared.settings
        most_s = settings.max_background_s if request.background else settings.max_timeout_s
        longer = ""
        if self._shared.places.capacity and most_s < settings.max_background_s:
            longer = f" With background=true, code may run for {settings.max_background_s:g} s."
        given_s = self._job.timeout_s
        if given_s < _WORTH_RETRYING_BELOW * request.timeout_s:
            advice = "Try again."
        elif request.timeout_s < most_s:
            advice = f"Do less, or raise timeout_s (up to {most_s:g})."
        else:
            setting = "MAX_BACKGROUND_S" if request.background else "MAX_TIMEOUT_S"
            advice = f"Split the work over calls in a session, or raise {PREFIX}{setting}."
        if given_s < request.timeout_s:
            return (
                f"Timed out after {given_s:.0f} s, all that was left of this call's time after it "
                f"waited for the sandbox. {advice}{longer}"
            )
        return f"Timed out: stopped at the time limit of {request.timeout_s:g} s. {advice}{longer}"

    async def _deliver(self, report: Report) -> Delivery:
        delivery, session, inputs = Delivery(), self._session, self._request.inputs
        if not (report.files or inputs or self._shared.outputs.untold):
            return delivery
        folder = Path(self._job.folder)
        if session is None and report.files:
            self._held.push_async_callback(remove_folder, folder)
        mounts = {mount.guest_path: mount.folder for mount in self._job.mounts}
        session_id = SessionId(session.name, session.origin) if session else None
        written = Written(folder, report.files, report.incomplete, session_id, inputs, mounts)
        # The code has run, so a cancellation must not keep its turn from being recorded.
        with anyio.CancelScope(shield=True):
            delivery = await deliver(self._shared.outputs, self._caller, written)
        return delivery  # noqa: RET504 (mypy cannot tell that the scope is never cancelled)

    async def _end_turn(self, report: Report) -> Report:
        """Record the call in its session, and let go of everything once that is saved."""
        session, turn = self._session, self._job.turn
        if session is None or turn is None:
            return report
        if not self._shared.sessions.saves_before_reply:
            self._shared.tasks.start(self._release_once_saved, session, self._held.pop_all())
            return session.record(self._guest, turn, report)
        try:
            with anyio.CancelScope(deadline=self._deadline + GRACE_S, shield=True):
                # After an error here nothing is stored, and the worker is not used again.
                async with self._held.pop_all():
                    saved, problem = await save_checkpoint(self._worker.process)
                    if report.finished and not saved:
                        cause = f" to the temporary folder ({problem})" if problem else ""
                        raise not_stored(f"its checkpoint could not be written{cause}")
                    return session.record(self._guest, turn, report)
            raise not_stored("there was too little time left; keep less in it, with `del`")
        except SandboxError as failure:
            earlier = report.error.followed_by("\n") if report.error else EMPTY
            return report._replace(error=earlier.followed_by(str(failure)))

    async def _release_once_saved(self, session: Session, held: AsyncExitStack) -> None:
        async with held:
            session.next_call = anyio.Event()
            with anyio.move_on_after(REPLY_HEAD_START_S):
                await session.next_call.wait()  # Its caller has the reply already.
            if problem := (await save_checkpoint(self._worker.process))[1]:
                session.record_unsaved(self._guest, problem)
