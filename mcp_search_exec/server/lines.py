"""Reads lines from any kind of standard input without blocking the event loop."""

from __future__ import annotations

import asyncio
import contextvars
import os
import stat
import sys
import threading
from collections.abc import Callable
from contextlib import suppress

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


def _read(descriptor: int) -> bytes:
    try:
        return os.read(descriptor, _READ_BYTES)
    except OSError:
        return b""
