"""Where a session's background run reports, and where calls ask after it.

Both sides use only the session's notices, so it makes no difference which replica a call reaches.
"""

from __future__ import annotations

import secrets
import time
from collections.abc import AsyncIterator, Sequence
from contextlib import asynccontextmanager, suppress
from dataclasses import replace

import anyio

from ...errors import BusyError, InputError, ToolError
from ...text import describe_duration
from ..request import Result
from ..sessions.persistent import unavailable
from ..sessions.session import Notices, Session, SessionStore
from .notices import ReadPosition, Status, read_notice, write_notice

MAX_WAIT_S = 45.0
_LOOK_S = 0.1
_POST_S = 0.5
_SILENT_S = 4 * _POST_S  # After this long with no word, a run's server may have died.
_LAST_POST_S = 3
_STOPPED = "The run was stopped by reset."


class Board:
    def __init__(self, store: SessionStore, user: str, session: str) -> None:
        self._store, self._user, self._session = store, user, session

    @property
    def _notices(self) -> Notices:
        return self._store.notices(self._user, self._session)

    async def _status(self) -> Status | None:
        return await read_notice(self._notices, "run", Status)

    async def _position(self, status: Status) -> ReadPosition:
        position = await read_notice(self._notices, "told", ReadPosition)
        return position if position and position.id == status.id else ReadPosition(id=status.id)

    # The run's side.

    async def announce(self, call: int, timeout_s: float, *, from_user_files: bool) -> Status:
        """Comes before the run starts, so that it is never lost without a trace."""
        now, result = time.time(), Result(running=True, from_user_files=from_user_files)
        status = Status(
            id=secrets.token_hex(8),
            call=call,
            began=now,
            posted=now,
            timeout_s=timeout_s,
            result=result,
        )
        if not await write_notice(self._notices, "run", status):
            raise unavailable(OSError("the run could not be recorded"))
        return status

    @asynccontextmanager
    async def posting(self, status: Status) -> AsyncIterator[None]:
        """Post the status while the body runs, and once more after it. A reset cancels the body."""
        notices = self._notices
        interruption = "The run was lost, because its server stopped. Its variables are gone."

        async def post_until_stopped(body: anyio.CancelScope) -> None:
            nonlocal interruption
            while True:
                await anyio.sleep(_POST_S)
                status.posted = time.time()
                await write_notice(notices, "run", status)
                with suppress(ToolError):
                    stop = await read_notice(notices, "stop", ReadPosition)
                    if stop and stop.id == status.id:
                        interruption = _STOPPED
                        body.cancel()

        try:
            async with anyio.create_task_group() as posts:
                posts.start_soon(post_until_stopped, posts.cancel_scope)
                yield
                posts.cancel_scope.cancel()
        finally:
            if status.result.running:
                status.fail(interruption)
            with anyio.move_on_after(_LAST_POST_S, shield=True):
                while not await write_notice(notices, "run", status):
                    await anyio.sleep(_POST_S)

    # The side of the calls that come later.

    async def stop(self) -> None:
        if (status := await self._status()) and status.result.running:
            await write_notice(self._notices, "stop", ReadPosition(id=status.id))

    async def refuse_if_running(self) -> None:
        if (status := await self._status()) and status.result.running:
            raise BusyError(
                f'Session "{self._session}" is busy with a background run, so the code did not '
                "run. Wait for the run with empty code, stop it with reset, or use another session."
            )

    async def mention_unread(self, session: Session, *, drop: bool) -> list[str]:
        """The note, if any, on a run whose end nobody has read. The caller holds `session`."""
        status = await self._await_end(session)
        if status is None:
            return []
        notes = []
        if not (await self._position(status)).has_ended:
            note = f"The background run (call {status.call}) "
            if (error := status.result.error) and error.length:
                last_line = (error.head + error.tail).splitlines()[-1]
                # After a reset, this reply no longer counts as coming from the user's files.
                is_private = status.result.from_user_files and not session.holds_user_files
                if last_line == _STOPPED:
                    note += "was stopped by reset."
                else:
                    note += "failed." if is_private else f"failed: {last_line[:300].rstrip('.')}."
            else:
                note += "has ended."
            if not drop:
                return [f"{note} A call with empty code gives its output."]
            notes.append(f"{note} Its unread output was dropped.")
        await write_notice(self._notices, "run", None)
        return notes

    async def wait(self) -> Result:
        """What is new of the run, once it has ended or the time is up."""
        status = await self._status()
        if status is None:
            raise InputError(
                f'code is empty, and session "{self._session}" has no background run to wait for. '
                "Give the program to run. If a run was under way, it was lost when the server "
                "restarted."
            )
        with anyio.move_on_after(MAX_WAIT_S):
            while status.result.running:
                if time.time() - status.posted > _SILENT_S:
                    # A run holds its session, so this waits unless the run is gone.
                    async with self._store.open(self._user, self._session, reset=False) as session:
                        latest = await self._await_end(session)
                else:
                    await anyio.sleep(_LOOK_S)
                    latest = await self._status()
                if latest is None:
                    status.fail(_STOPPED)
                status = latest or status
        return await self.read_on(status)

    async def read_on(self, status: Status, notes: Sequence[str] = ()) -> Result:
        """The run's result, without the output that has been passed on before."""
        position, result = await self._position(status), status.result
        if result.running:
            state = (
                f'Still running in the background in session "{self._session}", for '
                f"{describe_duration(max(time.time() - status.began, 0))} so far (the limit is "
                f"{status.timeout_s:g} s). To wait for it, call with this session and empty code; "
                "reset stops it."
            )
        else:
            again = " It was reported before." if position.has_ended else ""
            state = f"The background run (call {status.call}) has ended.{again}"
        # Never backwards: a posted status can be older than the one that the first reply had.
        out, err = position.chars
        chars = max(out, result.stdout.length), max(err, result.stderr.length)
        reached = ReadPosition(id=status.id, chars=chars, has_ended=not result.running)
        await write_notice(self._notices, "told", reached)
        return replace(
            result,
            stdout=result.stdout.since(out),
            stderr=result.stderr.since(err),
            notes=(*notes, state, *result.notes),
            session=self._session,
        )

    async def _await_end(self, session: Session) -> Status | None:
        """The last run of a session that is now held, so that the run has ended or been lost."""
        if not (status := await self._status()):
            return None
        # A run's last notice comes a moment after it lets go of the session.
        with anyio.move_on_after(_SILENT_S):
            while status and status.result.running:
                if session.calls < status.call and time.time() - status.posted > _SILENT_S:
                    break
                await anyio.sleep(_LOOK_S / 10)
                status = await self._status()
        if status and status.result.running:
            if session.calls >= status.call:
                harm = "Its result was lost with its server, but its variables and files were kept."
            else:
                harm = "The run was lost with its server. The session is as it was before the run."
            status.fail(harm)
            await write_notice(self._notices, "run", status)
        return status
