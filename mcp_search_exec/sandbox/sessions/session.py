"""A session's history, and what a caller must be told about it."""

from __future__ import annotations

import secrets
import time
from contextlib import AbstractAsyncContextManager
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

from ...text import describe_duration
from ..guests import Guest
from ..job import Report, Turn


@dataclass
class Session:
    """On disk it is a folder that holds `files/` and one checkpoint for each guest."""

    name: str
    folder: Path
    calls: int = 0
    last_used: float = 0
    size: int = 0
    # For each guest, the id of its variables as they stand and the call that left them so.
    states: dict[str, tuple[str, int]] = field(default_factory=dict)
    # What the next reply must say, because it happened when nobody was listening.
    untold: list[str] = field(default_factory=list)

    @property
    def files(self) -> Path:
        return self.folder / "files"

    def state(self, guest: Guest) -> str | None:
        return self.states[guest.name][0] if guest.name in self.states else None

    def next_turn(self, guest: Guest) -> Turn:
        checkpoint = str(self.folder / f"{guest.name}.checkpoint")
        return Turn(checkpoint, self.state(guest), secrets.token_hex(8), self.calls + 1)

    def record(self, guest: Guest, turn: Turn, report: Report) -> list[str]:
        """Add a call to the history. Gives the notes for its reply."""
        if self.calls:
            idle = describe_duration(max(time.time() - self.last_used, 0))
            notes = [f'Session "{self.name}": call {turn.number}, last used {idle} ago.']
        else:
            notes = [f'Session "{self.name}" is new.']
        notes += self.untold
        expected = self._kept_call(guest)
        resumed = expected if report.resumed_call is None else report.resumed_call
        if resumed != expected:
            began = f"those from the end of call {resumed}" if resumed else "none"
            notes.append(
                f"The {guest.label} variables from call {expected} could not be restored, so this "
                f"call began with {began}. Files were kept."
            )
        if report.finished:
            self.states[guest.name] = (turn.new_state, turn.number)
        else:
            notes.append(_rollback(guest, resumed))
        self.calls, self.last_used, self.untold = turn.number, time.time(), []
        return notes

    def record_cancelled(self, guest: Guest) -> None:
        self.calls, self.last_used = self.calls + 1, time.time()
        note = f"Call {self.calls} was cancelled. {_rollback(guest, self._kept_call(guest))}"
        self.untold = [*self.untold[-2:], note]

    def _kept_call(self, guest: Guest) -> int:
        return self.states[guest.name][1] if guest.name in self.states else 0


def _rollback(guest: Guest, call: int) -> str:
    point = f"the end of call {call}" if call else "the start of the session (there are none)"
    return f"{guest.label} variables were rolled back to {point}; files stay as written."


class SessionStore(Protocol):
    @property
    def saves_before_reply(self) -> bool:
        """Whether a call is answered only once `open` has been left, and so the session stored."""
        ...

    def open(self, user: str, name: str, *, reset: bool) -> AbstractAsyncContextManager[Session]:
        """Hold a session, in order of arrival. One task may enter this, and another leave it."""
        ...
