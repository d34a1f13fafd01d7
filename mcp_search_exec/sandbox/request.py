"""What the sandbox is asked to run, and what it gives back."""

from __future__ import annotations

from collections.abc import Awaitable, Callable, Sequence
from dataclasses import dataclass
from typing import Any, Protocol

from ..image import Image
from ..settings import PackagePolicy
from ..userfiles.inputs import Input
from .protocol.excerpt import EMPTY, Excerpt


class Web(Protocol):
    """One call's way to the web."""

    @property
    def notes(self) -> Sequence[str]:
        """What the reply must say of the requests so far, whatever the code made of them."""
        ...

    async def __call__(self, requests: list[dict[str, Any]]) -> list[dict[str, Any]]:
        """Answer `{function, target, options}` requests, each with `{value}` or `{error}`."""
        ...


# Gives a file that the code can see, by its full path in the sandbox, or None.
ReadFile = Callable[[str], Awaitable[bytes | None]]


class Documents(Protocol):
    """One call's way to the readers and converters."""

    @property
    def notes(self) -> Sequence[str]:
        """What the reply must say of the results so far."""
        ...

    async def __call__(
        self, fields: dict[str, Any], content: bytes, read: ReadFile
    ) -> tuple[dict[str, Any], list[bytes]]:
        """Answer a request about `content` with `{value}` or `{error}`, and any files made."""
        ...


class Clearance(Protocol):
    """What one call's code may send out. The sandbox says what it holds, and the policy decides."""

    holds_user_files: bool

    @property
    def why_no_web(self) -> str | None: ...

    @property
    def packages(self) -> PackagePolicy: ...

    @property
    def session_note(self) -> str | None:
        """What to tell a session when the user's files first enter it."""
        ...


@dataclass(frozen=True)
class Request:
    code: str
    language: str
    timeout_s: float
    stdin: str = ""
    session: str | None = None
    reset: bool = False
    web: Web | None = None
    documents: Documents | None = None
    background: bool = False
    inputs: Sequence[Input] = ()
    waited_s: float = 0  # what getting the inputs took of the call's time


@dataclass(frozen=True)
class Result:
    """What a call did, before it is cut to the size of a reply."""

    stdout: Excerpt = EMPTY
    stderr: Excerpt = EMPTY
    value: Excerpt | None = None  # of the last expression
    error: Excerpt | None = None
    images: tuple[Image, ...] = ()
    files: tuple[str, ...] = ()
    links: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    from_user_files: bool = False  # whether any of it may come from them
    session: str = ""  # of a background run
    running: bool = False
