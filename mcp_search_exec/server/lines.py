"""Reads and writes lines on any kind of standard stream without blocking the event loop."""

from __future__ import annotations

import asyncio
import contextvars
import os
import select
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress
from queue import SimpleQueue
from typing import BinaryIO

MAX_LINE_BYTES = 32 << 20
_READ_BYTES = 1 << 16


class LineReader:
    """Gives lines that are not blank. Of one that is too long, only enough to show that it is."""

    def __init__(self, on_line: Callable[[bytes], None], on_end: Callable[[], None]) -> None:
        self._on_line = on_line
        self._on_end = on_end
        self._unfinished = bytearray()

    def start(self, descriptor: int) -> None:
        loop = asyncio.get_running_loop()
        context = contextvars.copy_context()  # by which anyio can tell which library it runs on

        def read_ready() -> None:
            data = _read(descriptor)
            if not data:
                loop.remove_reader(descriptor)
            self.feed(data)

        def read_until_end() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                while data := _read(descriptor):
                    loop.call_soon_threadsafe(self.feed, data, context=context)
                loop.call_soon_threadsafe(self.feed, b"", context=context)

        # A thread works everywhere, but waking it and then the loop adds to every call.
        mode = os.fstat(descriptor).st_mode
        if sys.platform != "win32" and (stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode)):
            loop.add_reader(descriptor, read_ready)
        else:
            threading.Thread(target=read_until_end, daemon=True).start()

    def feed(self, data: bytes) -> None:
        """Take the next bytes; none means the end."""
        *endings, rest = (data or b"\n").split(b"\n")
        for ending in endings:
            self._add(ending)
            line, self._unfinished = bytes(self._unfinished), bytearray()
            if line.strip():
                self._on_line(line)
        self._add(rest)
        if not data:
            self._on_end()

    def _add(self, data: bytes) -> None:
        self._unfinished += data[: MAX_LINE_BYTES + 1 - len(self._unfinished)]


class LineWriter:
    """Writes lines in order, on a thread wherever the reader could keep it waiting."""

    def __init__(self, sink: BinaryIO) -> None:
        self._sink = sink
        self._backlog: SimpleQueue[bytes] = SimpleQueue()
        self._queued = self._written = 0  # Each is changed by one thread only.
        self._thread = threading.Thread(target=self._write_backlog, daemon=True)
        self._thread.start()

    def write(self, line: bytes) -> None:
        line += b"\n"
        if self._queued == self._written and _has_room(self._sink, len(line)):
            self._write(line)
        else:
            self._queued += 1
            self._backlog.put(line)

    def close(self, within_s: float) -> None:
        self._backlog.put(b"")
        self._thread.join(within_s)

    def _write(self, line: bytes) -> None:
        with suppress(OSError):  # The reader has gone.
            self._sink.write(line)
            self._sink.flush()

    def _write_backlog(self) -> None:
        with suppress(OSError), self._sink:
            while line := self._backlog.get():
                self._write(line)
                self._written += 1


def _has_room(sink: BinaryIO, size: int) -> bool:
    """Whether a write is sure not to wait. Windows cannot say."""
    if sys.platform == "win32":
        return False
    return size <= select.PIPE_BUF and bool(select.select([], [sink], [], 0)[1])


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, _READ_BYTES)
    except OSError:
        return b""
