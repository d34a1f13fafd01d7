"""The one owner of a call's session and worker, from the wait for them to the checkpoint."""

from __future__ import annotations

from contextlib import AbstractContextManager, AsyncExitStack
from dataclasses import replace
from pathlib import Path

import anyio

from ..background import Background
from ..caller import Caller
from ..errors import SandboxError
from ..image import Image
from ..processes.pool import PooledWorker
from ..settings import PREFIX, Settings
from ..userfiles.delivery import Delivery, Written, deliver
from ..userfiles.outputs import Outputs
from ..userfiles.placing import place
from .builds.guests import LANGUAGES
from .exchange import GRACE_S, OnOutput, run_job, save_checkpoint
from .execution import Request
from .packages.allowance import Packages
from .protocol.messages import REPLY_HEAD_START_S, Job, Report
from .scratch import remove_folder
from .sessions.session import Session, SessionStore, not_stored
from .workers import Workers

_WORKER_START_S = 15  # on a loaded machine, or under a virus scanner
_BACKGROUND_GRACE_S = 120  # for storing the session, which no client is waiting for


class Call:
    """Takes its steps in the order of the methods. Leaving `held` lets go of what it still has."""

    job: Job
    _worker: PooledWorker

    def __init__(
        self, request: Request, caller: Caller, deadline: float, held: AsyncExitStack
    ) -> None:
        self.request, self.user, self.deadline = request, caller.user, deadline
        self.notes: list[str] = []
        self._caller = caller
        self.guest = LANGUAGES[request.language]
        self.session: Session | None = None
        self.arrived = anyio.current_time()
        self._on_output: OnOutput | None = None
        self._held = held

    async def open_session(self, store: SessionStore, name: str) -> None:
        opening = store.open(self.user, name, reset=self.request.reset)
        self.session = await self._held.enter_async_context(opening)

    def hold(self, claim: AbstractContextManager[None]) -> None:
        """Keep something else for as long as the session."""
        self._held.enter_context(claim)

    def protect_user_files(self, settings: Settings) -> None:
        """Code that can read the user's files should not, by default, be able to send them out."""
        request, session = self.request, self.session
        held_before = session is not None and session.holds_user_files
        if not (held_before or any(file.is_private for file in request.inputs)):
            return
        if session:
            session.holds_user_files = True
        web = request.web if settings.code_web else None
        self.request = replace(request, holds_user_files=True, web=web)
        if session and request.web and not web and not held_before:
            self.notes.append(
                "Code has no web while this session holds the user's files, unless "
                f"{PREFIX}CODE_WEB is true. input_files still takes URLs."
            )

    async def lease_worker(self, workers: Workers, job: Job) -> None:
        self._worker = await self._held.enter_async_context(workers.lease(self.user, job))
        self.job = job._replace(timeout_s=min(job.timeout_s, self.deadline - anyio.current_time()))

    async def place_inputs(self) -> None:
        if not self.request.inputs:
            return
        folder = Path(self.job.folder)
        if self.session is None:
            self._held.push_async_callback(remove_folder, folder)
        note = await anyio.to_thread.run_sync(
            place, self.request.inputs, folder, self.job.disk_mb << 20
        )
        self.notes.insert(0, note)

    def move_to_background(self, on_output: OnOutput) -> AsyncExitStack:
        """Give the code its full time from now. Whoever runs it leaves the stack that is given."""
        assert self.job.turn
        turn, timeout_s = self.job.turn._replace(in_background=True), self.request.timeout_s
        self.job = self.job._replace(turn=turn, timeout_s=timeout_s)
        self.deadline = anyio.current_time() + timeout_s + _BACKGROUND_GRACE_S
        self._on_output, self._held = on_output, self._held.pop_all()
        return self._held

    async def run(self, packages: Packages) -> tuple[Report, list[Image]]:
        worker, job, session = self._worker, self.job, self.session
        to_spare_s = max(self.deadline - anyio.current_time() - job.timeout_s, 0)
        start_s = 0 if worker.has_answered else min(_WORKER_START_S, to_spare_s)
        allowance = packages.allowance(self.request, job, self._caller, self.deadline)
        try:
            report, images = await run_job(
                worker.process, job, self.request.web, allowance, start_s, self._on_output
            )
            self.job = job._replace(timeout_s=job.timeout_s - allowance.lost_s)
            worker.has_answered = True
        except anyio.get_cancelled_exc_class():
            await worker.process.stop()
            if session:
                session.record_cancelled(self.guest)
            raise
        finally:
            if not worker.process.alive and not session:
                await remove_folder(Path(job.folder))
        if job.turn and report.finished:
            worker.resident_state = job.turn.new_state
        return report, images

    async def deliver(self, report: Report, outputs: Outputs) -> Delivery:
        delivery = Delivery()
        if not report.files:
            return delivery
        folder = Path(self.job.folder)
        if self.session is None:
            self._held.push_async_callback(remove_folder, folder)
        mounts = {mount.guest_path: mount.folder for mount in self.job.mounts}
        written = Written(folder, report.files, report.incomplete, self.request.session, mounts)
        # The code has run, so a cancellation must not keep its turn from being recorded.
        with anyio.CancelScope(shield=True):
            delivery = await deliver(outputs, self._caller, written)
        return delivery  # noqa: RET504 (mypy cannot tell that the scope is never cancelled)

    async def end_turn(self, report: Report, store: SessionStore, tasks: Background) -> Report:
        """Record the call in its session, and let go of everything once that is saved."""
        session, turn = self.session, self.job.turn
        if session is None or turn is None:
            return report
        if not store.saves_before_reply:
            tasks.start(self._release_once_saved, session, self._held.pop_all())
            return session.record(self.guest, turn, report)
        try:
            with anyio.CancelScope(deadline=self.deadline + GRACE_S, shield=True):
                # After an error here nothing is stored, and the worker is not used again.
                async with self._held.pop_all():
                    saved, problem = await save_checkpoint(self._worker.process)
                    if report.finished and not saved:
                        cause = f" to the temporary folder ({problem})" if problem else ""
                        raise not_stored(f"its checkpoint could not be written{cause}")
                    return session.record(self.guest, turn, report)
            raise not_stored("there was too little time left; keep less in it, with `del`")
        except SandboxError as failure:
            return report._replace(error="\n".join(filter(None, [report.error, str(failure)])))

    async def _release_once_saved(self, session: Session, held: AsyncExitStack) -> None:
        async with held:
            await anyio.sleep(REPLY_HEAD_START_S)
            if problem := (await save_checkpoint(self._worker.process))[1]:
                session.record_unsaved(self.guest, problem)
