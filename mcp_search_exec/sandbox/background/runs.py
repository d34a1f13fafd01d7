"""Background runs: calls that are answered early, and go on in their session.

The server that has a run reports on it in the session's notices, and the calls that ask after it
read those. So it makes no difference which replica they reach.
"""

from __future__ import annotations

import logging
import secrets
import time
from collections import Counter
from collections.abc import Awaitable, Callable, Iterator
from contextlib import AsyncExitStack, contextmanager, suppress
from dataclasses import replace

import anyio

from ...background import Background
from ...errors import BusyError, InputError, SettingsError, ToolError
from ...settings import DEFAULT_MAX_CHARS, PREFIX, Settings
from ...text import describe_duration
from ..call import Call
from ..exchange import UnloadableError
from ..execution import BackgroundExecution, Execution
from ..sessions.persistent import unavailable
from ..sessions.session import Notices, Session, SessionStore
from .notices import Run, Told, new_output, read_notice, read_told, write_notice

logger = logging.getLogger(__name__)

MAX_WAIT_S = 45.0
_FIRST_REPLY_S = 1.5
_LOOK_S = 0.1
_POST_S = 0.5
_SILENT_S = 4 * _POST_S  # After this long with no word, a run's server may have died.
_LAST_POST_S = 3
_LABEL_CHARS = 500  # left free for the reply's labels and notes


class Runs:
    """`other_calls` gives the number of workers that are running calls of other kinds."""

    def __init__(
        self,
        settings: Settings,
        store: SessionStore,
        tasks: Background,
        other_calls: Callable[[], int],
    ) -> None:
        self._store, self._tasks, self._other_calls = store, tasks, other_calls
        self._max_chars = settings.max_chars or DEFAULT_MAX_CHARS
        self.capacity = settings.workers - 1  # One worker is always left for other calls.
        self._share = settings.workers // 2
        self._places: Counter[str] = Counter()

    @contextmanager
    def _place(self, user: str) -> Iterator[None]:
        """Refuses at once, since a place could take many minutes to come free."""
        if not self.capacity:
            raise SettingsError(
                f"A background run needs {PREFIX}WORKERS to be at least 2, so that one is left for "
                "other calls. The code did not run; call without background."
            )
        if self._places[user] >= self._share:
            raise BusyError(
                f"You already have as many background runs as you may ({self._share}). The code "
                "did not run. Wait for one with empty code in its session, or stop it with reset."
            )
        self._places[user] += 1
        try:
            yield
        finally:
            self._places[user] -= 1

    async def start(self, call: Call, finish: Callable[[], Awaitable[Execution]]) -> Execution:
        """Take over a call that has its session and worker, and give what it does at first."""
        assert call.session
        name, number = call.session.name, call.session.calls + 1
        notices = self._store.notices(call.user, name)
        now, timeout_s = time.time(), call.request.timeout_s
        run = Run(id=secrets.token_hex(8), call=number, began=now, posted=now, timeout_s=timeout_s)
        # First, so that a run is never lost without a trace.
        if not await write_notice(notices, "run", run):
            raise unavailable(OSError("the run could not be recorded"))
        ended, notes, call.notes = anyio.Event(), [*call.session.opening_notes(), *call.notes], []
        held = call.move_to_background(lambda streams: setattr(run, "streams", streams))
        self._tasks.start(_see_through, run, notices, held, finish, ended)
        with anyio.CancelScope(deadline=call.arrived + _FIRST_REPLY_S):
            await ended.wait()
        return await self._tell(name, notices, run, notes)

    async def wait(self, user: str, name: str) -> Execution:
        """What is new of the session's run, once it has ended or the time is up."""
        notices = self._store.notices(user, name)
        run = await read_notice(notices, "run", Run)
        if run is None:
            raise InputError(
                f'code is empty, and session "{name}" has no background run to wait for. Give the '
                "program to run. If a run was under way, it was lost when the server restarted."
            )
        with anyio.move_on_after(MAX_WAIT_S):
            while run.outcome is None:
                if time.time() - run.posted > _SILENT_S:
                    # A run holds its session, so this waits unless the run is gone.
                    async with self._store.open(user, name, reset=False) as session:
                        latest = await _await_end(notices, session)
                else:
                    await anyio.sleep(_LOOK_S)
                    latest = await read_notice(notices, "run", Run)
                run = latest or run.model_copy(update={"outcome": _stopped()})
        return await self._tell(name, notices, run, [])

    async def open_session(self, call: Call, name: str) -> None:
        """Wait for the session, which a background run may have. A reset stops that run."""
        notices = self._store.notices(call.user, name)
        run = await read_notice(notices, "run", Run) if call.request.reset else None
        if run and run.outcome is None:
            await write_notice(notices, "stop", Told(id=run.id))
        await call.open_session(self._store, name)
        await self._mention_unread(call, self._store.notices(call.user, name))
        if call.request.background:
            call.hold(self._place(call.user))
            await self._leave_a_worker_free()

    async def _leave_a_worker_free(self) -> None:
        with anyio.move_on_after(_FIRST_REPLY_S) as waiting:
            while self._places.total() + self._other_calls() > self.capacity:
                await anyio.sleep(_LOOK_S)
        if waiting.cancelled_caught:
            raise BusyError(
                "The sandbox is busy, and a background run may not take its last free worker. The "
                "code did not run; try again shortly, or call without background."
            )

    async def refuse_if_running(self, user: str, name: str) -> None:
        run = await read_notice(self._store.notices(user, name), "run", Run)
        if run and run.outcome is None:
            raise BusyError(
                f'Session "{name}" is busy with a background run, so the code did not run. Wait '
                "for the run with empty code, stop it with reset, or use another session."
            )

    async def _mention_unread(self, call: Call, notices: Notices) -> None:
        assert call.session
        run = await _await_end(notices, call.session)
        if run is None or run.outcome is None:
            return
        told = await read_told(notices, run)
        if not told.outcome:
            note = f"The background run (call {run.call}) "
            if run.outcome.error:
                note += f"failed: {run.outcome.error.splitlines()[-1][:300].rstrip('.')}."
            else:
                note += "has ended."
            if not (call.request.reset or call.request.background):
                call.notes.append(f"{note} A call with empty code gives its output.")
                return
            call.notes.append(f"{note} Its unread output was dropped.")
        await write_notice(notices, "run", None)

    async def _tell(self, name: str, notices: Notices, run: Run, notes: list[str]) -> Execution:
        told = await read_told(notices, run)
        streams, outcome = run.streams, run.outcome
        if outcome is None:
            state = (
                f'Still running in the background in session "{name}", for '
                f"{describe_duration(max(time.time() - run.began, 0))} so far (the limit is "
                f"{run.timeout_s:g} s). To wait for it, call with this session and empty code; "
                "reset stops it."
            )
            reply = BackgroundExecution(ok=True, notes=(*notes, state), running=True)
        else:
            again = " It was reported before." if told.outcome else ""
            state = f"The background run (call {run.call}) has ended.{again}"
            reply = replace(outcome, notes=(*notes, state, *outcome.notes))
        # A whole output keeps both its ends, so it is better than the streams' tails.
        if any(told.chars) or not (reply.stdout or reply.stderr):
            used = sum(map(len, (reply.result or "", reply.error or "", *reply.notes)))
            room = max(self._max_chars - _LABEL_CHARS - used, self._max_chars // 4)
            stdout, stderr = new_output(streams, told.chars, room)
            reply = replace(reply, stdout=stdout, stderr=stderr)
        chars = streams[0].length, streams[1].length
        told = Told(id=run.id, chars=chars, outcome=outcome is not None)
        await write_notice(notices, "told", told)
        return replace(reply, session=name)


async def _see_through(
    run: Run,
    notices: Notices,
    held: AsyncExitStack,
    finish: Callable[[], Awaitable[Execution]],
    ended: anyio.Event,
) -> None:
    outcome = _failure("The run was lost, because its server stopped. Its variables are gone.")

    async def post_until_stopped(running: anyio.CancelScope) -> None:
        nonlocal outcome
        while True:
            await anyio.sleep(_POST_S)
            run.posted = time.time()
            await write_notice(notices, "run", run)
            with suppress(ToolError):
                if (stop := await read_notice(notices, "stop", Told)) and stop.id == run.id:
                    outcome = _stopped()
                    running.cancel()

    try:
        async with anyio.create_task_group() as posting:
            posting.start_soon(post_until_stopped, posting.cancel_scope)
            try:
                async with held:
                    outcome = BackgroundExecution(**vars(await finish()))
            except ToolError as error:
                outcome = _failure(str(error))
            except UnloadableError as error:
                outcome = _failure(f"The sandbox could not be loaded ({error}). Try again.")
            except Exception:
                logger.exception("A background run failed unexpectedly")
                outcome = _failure("The run hit an internal error; see the server's log.")
            posting.cancel_scope.cancel()
    finally:
        run.outcome = outcome
        with anyio.move_on_after(_LAST_POST_S, shield=True):
            while not await write_notice(notices, "run", run):
                await anyio.sleep(_POST_S)
        ended.set()


async def _await_end(notices: Notices, session: Session) -> Run | None:
    """The last run of a session that is now held, so that the run has ended or been lost."""
    if not (run := await read_notice(notices, "run", Run)):
        return None
    # A run's last notice comes a moment after it lets go of the session.
    with anyio.move_on_after(_SILENT_S):
        while run and run.outcome is None:
            if session.calls < run.call and time.time() - run.posted > _SILENT_S:
                break
            await anyio.sleep(_LOOK_S / 10)
            run = await read_notice(notices, "run", Run)
    if run and run.outcome is None:
        if session.calls >= run.call:
            harm = "Its result was lost with its server, but its variables and files were kept."
        else:
            harm = "The run was lost with its server. The session is as it was before the run."
        run.outcome = _failure(harm)
        await write_notice(notices, "run", run)
    return run


def _failure(error: str) -> BackgroundExecution:
    return BackgroundExecution(ok=False, error=error)


def _stopped() -> BackgroundExecution:
    return _failure("The run was stopped by reset.")
