"""Who makes a call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass

# Most clients give up on a call after 60 s.
CALL_DEADLINE_S = 50.0


@dataclass(frozen=True)
class Caller:
    user: str = ""  # keeps one person's sessions from another's
    progress: Callable[[str], Awaitable[None]] | None = None  # hears of long waits
    patient: bool = False  # no client will give up, so wait for the sandbox however long it takes
