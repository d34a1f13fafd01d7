"""Stoppable worker processes: the server's end of the pipe.

A worker is a module of this package, run by a new interpreter (see `launch`). It may have been
taken over by what it read, so nothing that it sends is used before it is `checked`.
"""

from __future__ import annotations

import functools
import json
import os
import signal
import subprocess
import sys
from contextlib import suppress
from pathlib import Path
from typing import Any, TypeVar

import anyio
from anyio.abc import Process
from anyio.streams.buffered import BufferedByteReceiveStream
from pydantic import TypeAdapter, ValidationError

from ..text import shorten
from .channel import FRAME, MAX_MESSAGE_BYTES, Message, decode, encode
from .confinement.rights import Rights

T = TypeVar("T")

CREATION_FLAGS: int = getattr(subprocess, "CREATE_NO_WINDOW", 0)
MAX_JSON_BYTES = 32 << 20  # Parsing blocks the server, so bulk belongs in the payload.

# Workers handle untrusted code and pages, so they get no variable that could hold a secret.
_PASSED_VARIABLES = (
    "SYSTEMROOT",
    "TEMP",
    "TMP",
    "TMPDIR",
    "LD_LIBRARY_PATH",
    "PYTHONHOME",
    "LANG",
    "LC_ALL",
)
# Time zones come from the tzdata package. Conda and macOS keep theirs where no worker may read.
_SET_VARIABLES = {"PYTHONTZPATH": ""}
_LAUNCH = (
    f"import sys; sys.path[:] = sys.argv[3:]; from {__package__}.launch import launch; "
    "launch(*sys.argv[1:3])"
)
_MAX_UNCOMPILED = 5000


class WorkerGoneError(Exception):
    """The worker exited, or stopped making sense. The message, if there is one, says why."""


@functools.cache
def _adapter(shape: Any) -> TypeAdapter[Any]:
    return TypeAdapter(shape)


def checked(shape: type[T], value: object) -> T:
    """Part of a worker's message, as the given type, dataclass or named tuple."""
    try:
        valid: T = _adapter(shape).validate_python(value)  # type: ignore[arg-type]
    except ValidationError:
        raise WorkerGoneError("it sent a malformed message") from None
    return valid


class Worker:
    """One worker process. Whoever starts it calls `stop`, also after any interrupted exchange."""

    def __init__(self, process: Process) -> None:
        assert process.stdin and process.stdout
        self._process = process
        self._stdin = process.stdin
        self._stdout = BufferedByteReceiveStream(process.stdout)
        self._uncompiled: list[str] = []

    @classmethod
    async def start(cls, module: str, rights: Rights | None) -> Worker:
        """Run `main()` of the named module in a new process that finds what this one finds."""
        arguments = [module, json.dumps(rights), *(str(Path(at).absolute()) for at in sys.path)]
        passed = {name: os.environ[name] for name in _PASSED_VARIABLES if name in os.environ}
        # Shielded, since a cancellation in the middle would leave a process with no owner.
        with anyio.CancelScope(shield=True):
            process = await anyio.open_process(
                [sys.executable, "-X", "utf8", "-P", "-c", _LAUNCH, *arguments],
                stderr=None,
                env=passed | _SET_VARIABLES,
                creationflags=CREATION_FLAGS,
            )
        return cls(process)

    @property
    def alive(self) -> bool:
        return self._process.returncode is None

    async def send(self, message: Message, payload: bytes = b"") -> None:
        try:
            await self._stdin.send(encode(message, payload))
        except (anyio.BrokenResourceError, anyio.ClosedResourceError, OSError) as error:
            raise WorkerGoneError from error

    async def receive(self) -> tuple[Message, bytes]:
        try:
            sizes = FRAME.unpack(await self._stdout.receive_exactly(FRAME.size))
            if sizes[0] > MAX_JSON_BYTES or sum(sizes) > MAX_MESSAGE_BYTES:
                raise WorkerGoneError("it sent too large a message")
            message, payload = decode(await self._stdout.receive_exactly(sum(sizes)), sizes[0])
        except (anyio.IncompleteRead, anyio.ClosedResourceError, OSError) as error:
            raise WorkerGoneError from error
        except (ValueError, RecursionError) as error:
            raise WorkerGoneError("it sent a malformed message") from error
        if not isinstance(message, dict):
            raise WorkerGoneError("it sent a malformed message")
        if "crashed" in message:
            raise WorkerGoneError(shorten(checked(str, message["crashed"]), 300))
        if "uncompiled" in message:
            self._uncompiled += checked(list[str], message.pop("uncompiled"))
            del self._uncompiled[_MAX_UNCOMPILED:]
        return message, payload

    def take_uncompiled(self) -> list[str]:
        """The modules that it has said have no bytecode, since this was last asked."""
        sources, self._uncompiled = self._uncompiled, []
        return sources

    async def describe_exit(self) -> str:
        """How a worker that has closed its pipe ended."""
        with anyio.move_on_after(1):
            await self._process.wait()
        status = self._process.returncode
        if status is not None and status < 0:
            return f"it was ended by signal {-status} ({signal.strsignal(-status)})"
        return f"it exited with status {status}"

    async def stop(self) -> None:
        """Kill and reap the process. Safe to call twice, and while cancelled."""
        with anyio.CancelScope(shield=True):
            with suppress(ProcessLookupError):
                self._process.kill()
            await self._process.aclose()
