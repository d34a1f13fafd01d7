"""What the server asks of a sandbox worker, and what it gets back."""

from __future__ import annotations

from typing import Any, Literal, NamedTuple

from .excerpt import EMPTY, Excerpt

Compiler = Literal["winch", "cranelift"]
# Clearing up after a call waits this long, or it would compete with the reply for one core.
REPLY_HEAD_START_S = 0.002


# These are tuples because they cross the pipe as JSON arrays, at no cost.


class Mount(NamedTuple):
    """A folder that the user lends."""

    guest_path: str
    folder: str
    writable: bool
    as_given: str = ""  # `folder` as the user wrote it, before links are followed
    available: bool = True


class Build(NamedTuple):
    """A guest, compiled, with its snapshot."""

    guest: str
    compiler: Compiler
    modules: dict[str, str]  # compiled modules by name; "main" is the guest itself
    files: dict[str, str]  # the guest package's own files, by name
    snapshot: str
    snapshot_sha256: str
    anchors: dict[str, Any]  # what the driver must know about the snapshot


class Program(NamedTuple):
    """The code to run, and what a driver needs to know to run it."""

    code: str
    language: str  # python, javascript or typescript
    stdin: str
    timezone: str  # an IANA name
    max_chars: int  # the most that a reply can show of any one text
    memory_mb: int
    why_no_web: str | None  # None if the code has the web
    in_session: bool
    mounts: list[str]  # as the guest sees them
    unescaped: str | None = None  # see literal_newlines.py


class Turn(NamedTuple):
    """A call's place in a session."""

    checkpoint: str  # the folder that holds this language's variables
    expected_state: str | None  # None if the language has not been used in the session
    new_state: str
    number: int
    files_version: str
    in_background: bool = False


class Job(NamedTuple):
    build: Build
    program: Program
    turn: Turn | None
    folder: str
    mounts: list[Mount]
    timeout_s: float
    disk_mb: int
    map_snapshot: bool
    scratch: str  # the user's own temporary folder, which holds `folder`
    input_bytes: int = 0  # what input files may take on top of `disk_mb`

    @classmethod
    def from_json(cls, fields: list[Any]) -> Job:
        build, program, turn, folder, mounts, *rest = fields
        mounts = [Mount(*mount) for mount in mounts]
        return cls(Build(*build), Program(*program), turn and Turn(*turn), folder, mounts, *rest)


class Report(NamedTuple):
    """The end of a job. The images' bytes follow it, one after another."""

    stdout: Excerpt = EMPTY
    stderr: Excerpt = EMPTY
    value: Excerpt | None = None  # of the last expression
    error: Excerpt | None = None
    notes: tuple[str, ...] = ()
    files: tuple[str, ...] = ()  # as the guest sees them
    images: tuple[tuple[str, int], ...] = ()  # each one's type and size
    timed_out: bool = False
    finished: bool = False  # whether the guest's variables are fit to keep
    resumed_call: int | None = None  # the call whose variables it began with; 0 for none
    incomplete: tuple[str, ...] = ()  # the files whose writing was cut short
    used_mounts: bool = True  # also if the worker was lost before it could say
