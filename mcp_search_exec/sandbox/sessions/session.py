"""A session's history, and what a caller must be told about it."""

from __future__ import annotations

import os
import secrets
import stat
import time
from collections.abc import Mapping
from contextlib import AbstractAsyncContextManager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import NamedTuple, Protocol, TypeVar

import anyio

from ...errors import SandboxError
from ...folders import ENTRY_BYTES
from ...text import describe_duration, name_some
from ...userfiles.placing import Placed
from ..builds.guests import Guest
from ..builds.preparation import Preparation
from ..protocol.messages import Build, Report, Turn

MAX_IDLE_S = 24 * 3600  # SESSION_DIR has a longer limit of its own.
MAX_SESSIONS_PER_USER = 200
MAX_BYTES_PER_USER = 4 << 30
REMEMBER_ENDS_S = 30 * 86_400  # how long a store can still say why a session ended
FILES, CHECKPOINTS = "files", "checkpoints"
_FILES_NAMED = 5

_Key = TypeVar("_Key")


@dataclass
class Session:
    """On disk it is a folder that holds `files/`, and `checkpoints/` with one for each guest."""

    name: str
    folder: Path
    # Tells it from an earlier session of the same name.
    origin: str = field(default_factory=lambda: secrets.token_hex(8))
    calls: int = 0
    last_used: float = 0
    size: int = 0
    files_version: str = ""  # changes when something other than its code replaces the files
    # Whether it may have seen them, through input_files or a mount. Only a reset clears it.
    holds_user_files: bool = False
    inputs: dict[str, Placed] = field(default_factory=dict)  # by name in /work
    # For each guest, the id of its variables as they stand and the call that left them so.
    states: dict[str, tuple[str, int]] = field(default_factory=dict)
    # What the next reply must say, because it happened when nobody was listening.
    untold: list[str] = field(default_factory=list)
    # Set when a later call waits for it, in a store that saves after the reply.
    next_call: anyio.Event | None = None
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


class Usage(NamedTuple):
    last_used: float
    size: int


def choose_expired(
    usages: Mapping[_Key, Usage], max_idle_s: float | None = None
) -> dict[_Key, str]:
    """Which of one user's sessions must go, and why."""
    max_idle_s = MAX_IDLE_S if max_idle_s is None else max_idle_s
    expired, others = {}, []
    latest_first = sorted(usages, key=lambda key: -usages[key].last_used)
    for rank, key in enumerate(latest_first):
        if time.time() - usages[key].last_used > max_idle_s:
            expired[key] = idle_reason(max_idle_s)
        elif rank >= MAX_SESSIONS_PER_USER:
            expired[key] = f"only the {MAX_SESSIONS_PER_USER} most recent sessions are kept"
        elif rank:  # The latest is not counted, or one large job would cost every other session.
            others.append(key)
    total_bytes = 0
    for key in sorted(others, key=lambda key: usages[key].size):
        total_bytes += usages[key].size
        if total_bytes > MAX_BYTES_PER_USER:
            limit = f"{MAX_BYTES_PER_USER >> 30} GB"
            expired[key] = f"sessions may take {limit} in all, and the largest go first"
    return expired


def idle_reason(max_idle_s: float) -> str:
    return f"it was unused for {describe_duration(max_idle_s)}"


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
