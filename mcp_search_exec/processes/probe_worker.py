"""A worker that does a little of everything that workers do, and tries what they must not."""

from __future__ import annotations

import mmap
import os
import socket
import subprocess
import sys
from collections.abc import Callable, Iterator
from contextlib import suppress
from importlib import import_module
from pathlib import Path

from .channel import Channel
from .confinement import MEMORY, NETWORK, PROGRAMS, READING, WRITING, in_force, refused

# Imported only once confined: our own, Python's and an installed package's, with native code.
_LATE_IMPORTS = ("..text", "zlib", "pyexpat", "lxml.etree")


def main() -> None:
    channel = Channel()
    for name in _LATE_IMPORTS:
        import_module(name, __package__)
    Path.cwd()
    job = channel.receive()[0]
    for folder in map(Path, job["writable"]):
        (inner := folder / str(os.getpid())).mkdir()
        (inner / "draft").write_bytes(os.urandom(8))
        with (inner / "draft").replace(inner / "file").open("r+b") as file:
            mmap.mmap(file.fileno(), 0).close()
        for path in inner.iterdir():
            path.unlink()
    possible = list(_possible(**job["targets"])) if job["targets"] else []
    channel.send({"in_force": in_force, "refused": refused, "possible": possible})
    channel.receive()


def _possible(file: str, port: int, memory_bytes: int) -> Iterator[str]:
    """The protections that fail when tried. The file and the port were set up for this."""
    attempts: dict[str, Callable[[], object]] = {
        READING: Path(file).read_bytes,
        WRITING: lambda: Path(file).write_bytes(b"written"),
        NETWORK: lambda: socket.create_connection(("127.0.0.1", port), 5).close(),
        PROGRAMS: lambda: subprocess.run([sys.executable, "-ISc", ""], check=False),
    }
    if "watchdog" not in in_force:  # That ends the process, and counts only memory that is used.
        attempts[MEMORY] = lambda: bytes(memory_bytes)
    for protection, attempt in attempts.items():
        with suppress(OSError, MemoryError):
            attempt()
            yield protection
