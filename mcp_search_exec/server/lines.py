"""Lines in and out of any kind of standard stream, on a thread only where the loop cannot wait."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator, Callable
from contextlib import ExitStack, suppress
from functools import partial
from typing import BinaryIO, TypeVar, TypeVarTuple

import anyio
from anyio import to_thread

from .. import system

MAX_LINE_BYTES = 32 << 20
_READ_BYTES = 1 << 16
_Arguments = TypeVarTuple("_Arguments")
_T = TypeVar("_T")


async def read_lines(source: BinaryIO) -> AsyncIterator[bytes]:
    """Lines that are not blank. One that is over the limit loses its middle, and stays over it."""
    line = bytearray()
    async for piece in _pieces(source):
        *endings, rest = piece.split(b"\n")
        for ending in endings:
            line += ending
            if line.strip():
                yield bytes(line)
            line.clear()
        line += rest
        del line[MAX_LINE_BYTES:-_READ_BYTES]


async def _pieces(source: BinaryIO) -> AsyncIterator[bytes]:
    with ExitStack() as opened, suppress(OSError):  # The writer has gone.
        if system.loop_can_watch(source.fileno()):
            reader = asyncio.StreamReader()
            protocol = partial(asyncio.StreamReaderProtocol, reader)
            transport, _ = await asyncio.get_running_loop().connect_read_pipe(protocol, source)
            opened.callback(transport.close)
            system.keep_blocking(source.fileno())  # The output may be the same socket.
            read = partial(reader.read, _READ_BYTES)
        else:
            read = partial(_on_own_thread, partial(os.read, source.fileno(), _READ_BYTES))
        while piece := await read():
            yield piece
    yield b"\n"


class LineWriter:
    def __init__(self, sink: BinaryIO) -> None:
        self._descriptor = sink.fileno()
        self._turn = asyncio.Lock()

    async def write(self, line: bytes) -> None:
        async with self._turn:
            rest = memoryview(line + b"\n")
            with suppress(OSError):  # The reader has gone.
                while rest:
                    if system.has_room(self._descriptor, len(rest)):
                        written = os.write(self._descriptor, rest)
                    else:
                        written = await _on_own_thread(os.write, self._descriptor, rest)
                    rest = rest[written:]


async def _on_own_thread(work: Callable[[*_Arguments], _T], *arguments: *_Arguments) -> _T:
    """It does not queue behind the tools' threads, and nobody waits for it after a signal."""
    limiter = anyio.CapacityLimiter(1)
    return await to_thread.run_sync(work, *arguments, abandon_on_cancel=True, limiter=limiter)
