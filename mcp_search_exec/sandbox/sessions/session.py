"""A session's history, and what a caller must be told about it."""

from __future__ import annotations

import os
import secrets
import stat
import time
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import anyio

from ...errors import SandboxError
from ...folders import ENTRY_BYTES
from ...text import describe_duration, name_some
from ..builds.guests import Guest
from ..builds.preparation import Preparation
from ..protocol.messages import Build, Report, Turn

MAX_IDLE_S = 24 * 3600
IDLE_REASON = "it was unused for 24 h"
MAX_SESSIONS_PER_USER = 200
MAX_BYTES_PER_USER = 4 << 30
REMEMBER_ENDS_S = 30 * 86_400  # how long a store can still say why a session ended
FILES, CHECKPOINTS = "files", "checkpoints"
_FILES_NAMED = 5


@dataclass
class Session:
    """On disk it is a folder that holds `files/`, and `checkpoints/` with one for each guest."""

    name: str
    folder: Path
    calls: int = 0
    last_used: float = 0
    size: int = 0
    files_version: str = ""  # changes when something other than its code replaces the files
    holds_user_files: bool = False  # once set, it stays until the session is reset
    # For each guest, the id of its variables as they stand and the call that left them so.
    states: dict[str, tuple[str, int]] = field(default_factory=dict)
    # What the next reply must say, because it happened when nobody was listening.
    untold: list[str] = field(default_factory=list)
    _began: float = 0  # when the call in progress did

    @property
    def files(self) -> str:
        return f"{self.folder}{os.sep}{FILES}"

    def next_turn(self, guest: Guest) -> Turn:
        self._began = time.time()
        checkpoint = f"{self.folder}{os.sep}{CHECKPOINTS}{os.sep}{guest.name}"
        expected = self.states[guest.name][0] if guest.name in self.states else None
        return Turn(checkpoint, expected, secrets.token_hex(8), self.calls + 1, self.files_version)

    def opening_notes(self) -> list[str]:
        """What the caller of the call in progress must know about the session that it found."""
        if not self.calls:
            return [f'Session "{self.name}" is new.', *self.untold]
        idle = describe_duration(max(self._began - self.last_used, 0))
        return [
            f'Session "{self.name}": call {self.calls + 1}, last used {idle} ago.',
            *self.untold,
        ]

    def record(self, guest: Guest, turn: Turn, report: Report) -> Report:
        """Add a call to the history, and to its report the notes that the caller needs."""
        notes = [] if turn.in_background else self.opening_notes()  # which its first reply had
        expected = self._kept_call(guest)
        resumed = expected if report.resumed_call is None else report.resumed_call
        if resumed != expected:
            began = f"those from the end of call {resumed}" if resumed else "none"
            notes.append(
                f"The {guest.label} variables from call {expected} could not be restored, so this "
                f"call began with {began}." + ("" if self.untold else " Files were kept.")
            )
        if report.finished:
            self.states[guest.name] = (turn.new_state, turn.number)
        else:
            notes.append(_rollback(guest, resumed))
        self.calls, self.last_used, self.untold = turn.number, time.time(), []
        return report._replace(notes=(*notes, *report.notes))

    def record_cancelled(self, guest: Guest) -> None:
        self.calls, self.last_used = self.calls + 1, time.time()
        note = f"Call {self.calls} was cancelled. {_rollback(guest, self._kept_call(guest))}"
        self.untold = [*self.untold[-2:], note]

    def record_unsaved(self, guest: Guest, problem: str) -> None:
        self.untold.append(
            f"The {guest.label} variables of call {self.calls} could not be saved in the server's "
            f"temporary folder ({problem}), so they may be lost at any time. Keep less in them, "
            "with `del`, or have the user free some disk space."
        )

    def _kept_call(self, guest: Guest) -> int:
        return self.states[guest.name][1] if guest.name in self.states else 0


def _rollback(guest: Guest, call: int) -> str:
    point = f"the end of call {call}" if call else "the start of the session (there are none)"
    return f"{guest.label} variables were rolled back to {point}; files stay as written."


def walk(folder: Path) -> tuple[dict[str, os.stat_result], int]:
    """The ordinary files and folders in a session's folder, and the space that they take."""
    found, size, pending = {}, 0, [] if folder.is_symlink() else [""]
    while pending:
        above = pending.pop()
        with suppress(FileNotFoundError), os.scandir(folder / above) as entries:
            for entry in entries:
                status = os.lstat(entry)  # On Windows, `entry.stat` is stale for an open file.
                if stat.S_ISDIR(status.st_mode):
                    pending.append(f"{above}{entry.name}/")
                elif stat.S_ISREG(status.st_mode):
                    size += status.st_size
                else:
                    continue
                found[above + entry.name] = status
    return found, size + ENTRY_BYTES * len(found)


def name_files(names: list[str]) -> str:
    """Paths in a session's folder, as its code knows them."""
    return name_some(sorted(name.removeprefix(FILES) for name in names), _FILES_NAMED)


def reason_to_expire(last_used: float, count: int, total_bytes: int) -> str | None:
    """Why a user's least recently used session must go, given how much they have in all."""
    if time.time() - last_used > MAX_IDLE_S:
        return IDLE_REASON
    if count > MAX_SESSIONS_PER_USER:
        return f"only the {MAX_SESSIONS_PER_USER} most recent sessions are kept"
    if total_bytes > MAX_BYTES_PER_USER and count > 1:
        return f"sessions may take {MAX_BYTES_PER_USER >> 30} GB in all"
    return None


def expiry_note(reason: str) -> str:
    return f"The earlier session of this name expired ({reason}); its variables and files are gone."


def not_stored(reason: str) -> SandboxError:
    return SandboxError(
        f"The code ran, but the session could not be stored: {reason}. Its variables and files may "
        "be as before this call; check them before you go on."
    )


class Notices(Protocol):
    """Small messages about a session, which need no hold on it. One that is missing is empty."""

    async def read_notice(self, key: str) -> bytes: ...

    async def write_notice(self, key: str, content: bytes) -> None: ...


class SessionStore(Protocol):
    @property
    def saves_before_reply(self) -> bool:
        """Whether a call is answered only once `open` has been left, and so the session stored."""
        ...

    async def align_snapshot(self, preparation: Preparation, build: Build) -> Build:
        """The guest, with the snapshot that this store's checkpoints are taken against."""
        ...

    def notices(self, user: str, name: str) -> Notices: ...

    async def expire(self) -> None:
        """End every user's sessions that have been idle for too long."""
        ...

    def open(self, user: str, name: str, *, reset: bool) -> AbstractAsyncContextManager[Session]:
        """Hold a session, in order of arrival. One task may enter this, and another leave it."""
        ...


async def keep_expiring(store: SessionStore) -> None:
    """Sessions also expire as their user makes calls, but a user may never come back."""
    while True:
        await store.expire()
        await anyio.sleep(max(MAX_IDLE_S / 144, 0.1))  # every ten minutes
