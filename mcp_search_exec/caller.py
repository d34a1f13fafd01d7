"""Who makes a call."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from contextvars import ContextVar
from dataclasses import dataclass
from enum import Enum

# Most clients give up on a call after 60 s.
CALL_DEADLINE_S = 50.0

# For pages, which any of the tools may fetch on a user's behalf. A call's tasks inherit it.
current_user: ContextVar[str] = ContextVar("current_user", default="")


class Answer(Enum):
    """What came of a question to the user. Only YES is true. A value is a clause for a reply."""

    YES = "the user agreed"
    NO = "the user said no"
    TIMED_OUT = "the user did not answer in time"
    ERROR = "an error kept the question from reaching the user"
    UNSEEN = "the question was closed without an answer, so the user may not have seen it"

    def __bool__(self) -> bool:
        return self is Answer.YES


Confirm = Callable[[str], Awaitable[Answer]]


@dataclass(frozen=True)
class Caller:
    user: str = ""  # keeps one person's sessions from another's
    progress: Callable[[str], Awaitable[None]] | None = None  # hears of long waits
    patient: bool = False  # no client will give up, so wait for the sandbox however long it takes
    shows_panels: bool = False  # whether the client has MCP Apps
    # Asks the user a yes-or-no question; None if nobody can be asked. The call may be cancelled
    # there and repeated with the answer, so ask before changing anything, and stop at a no.
    confirm: Confirm | None = None
    origin: str | None = None  # over HTTP, the server's address as the caller reached it
