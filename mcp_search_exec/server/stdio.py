"""MCP on standard input and output.

The SDK's own transport makes three round trips to a thread pool for each call, cannot be
interrupted while it reads, and leaves some malformed requests unanswered. Here one thread reads
and one writes, which works with every kind of pipe on every system.
"""

from __future__ import annotations

import asyncio
import logging
import math
import os
import signal
import sys
import threading
from collections.abc import Callable, Iterator
from contextlib import suppress
from queue import SimpleQueue
from typing import Any, BinaryIO, Self

import anyio
from mcp import types
from mcp.server import Server
from mcp.shared.message import SessionMessage

from ..channel import claim_standard_streams
from ..settings import Settings
from ..text import describe_size
from ..toolbox import Toolbox
from .messages import UnreadableError, encode_message, read_message
from .protocol import build_server

logger = logging.getLogger(__name__)

MAX_LINE_BYTES = 32 << 20
# Time for the last requests to be answered once input ends, as when a shell pipes them in.
_LAST_ANSWERS_S = 0.5
_EXIT_DEADLINE_S = 1.5
_CANCELLED = "notifications/cancelled"


def serve(settings: Settings) -> None:
    """Serve until input ends or a signal arrives. Takes over the process's standard streams."""
    if sys.stdin.isatty():
        logger.info("Waiting for an MCP client on standard input. For commands, use --help.")
    source, sink = claim_standard_streams()
    output = _Output(sink)
    try:
        anyio.run(_serve, settings, source, output)
    finally:
        output.finish()


async def _serve(settings: Settings, source: BinaryIO, output: _Output) -> None:
    async with Toolbox(settings) as toolbox:
        server = build_server(toolbox._definitions, toolbox._call)
        server.middleware.clear()  # Its tracing costs every call, and nothing here exports it.
        toolbox._prepare_in_background()
        await _Connection(server, output).serve(source)


class _Output:
    """The SDK's write stream. A client that is slow to read never blocks the event loop."""

    def __init__(self, sink: BinaryIO) -> None:
        self.unanswered: set[str] = set()
        self._lines: SimpleQueue[bytes] = SimpleQueue()
        self._writer = threading.Thread(target=self._write_lines, args=[sink], daemon=True)
        self._writer.start()

    def write(self, message: types.JSONRPCMessage) -> None:
        if isinstance(message, types.JSONRPCResponse | types.JSONRPCError):
            self.unanswered.discard(str(message.id))
        self._lines.put(encode_message(message) + b"\n")

    def finish(self) -> None:
        self._lines.put(b"")
        self._writer.join(_EXIT_DEADLINE_S)

    def _write_lines(self, sink: BinaryIO) -> None:
        with suppress(OSError), sink:
            while line := self._lines.get():
                sink.write(line)
                sink.flush()

    async def send(self, item: SessionMessage, /) -> None:
        self.write(item.message)

    async def aclose(self) -> None:
        pass

    async def __aenter__(self) -> Self:
        return self

    async def __aexit__(self, *_: object) -> None:
        pass


class _Connection:
    def __init__(self, server: Server[Any], output: _Output) -> None:
        self._server = server
        self._output = output
        self._inbox, self._received = anyio.create_memory_object_stream[SessionMessage](math.inf)
        self._tasks = anyio.create_task_group()
        self._era_is_chosen = False

    async def serve(self, source: BinaryIO) -> None:
        loop = asyncio.get_running_loop()
        input_ended = anyio.Event()

        def read() -> None:
            with suppress(RuntimeError):  # The loop has closed.
                for line in _lines(source):
                    loop.call_soon_threadsafe(self._receive, line)
                loop.call_soon_threadsafe(input_ended.set)

        with self._inbox, self._received:
            async with self._tasks:
                _on_exit_signal(self._stop)
                options = self._server.create_initialization_options()
                self._tasks.start_soon(self._server.run, self._received, self._output, options)
                threading.Thread(target=read, daemon=True).start()
                await input_ended.wait()
                with anyio.move_on_after(_LAST_ANSWERS_S):
                    while self._output.unanswered:
                        await anyio.sleep(0.01)
                self._stop()

    def _stop(self) -> None:
        self._tasks.cancel_scope.cancel()
        # A thread stuck in a name lookup, say, must not keep an abandoned server alive.
        watchdog = threading.Timer(_EXIT_DEADLINE_S, os._exit, [0])
        watchdog.daemon = True
        watchdog.start()

    def _receive(self, line: bytes) -> None:
        if self._tasks.cancel_scope.cancel_called:
            return
        try:
            if len(line) > MAX_LINE_BYTES:
                reason = f"The message is over the limit of {describe_size(MAX_LINE_BYTES)}."
                raise UnreadableError(types.INVALID_REQUEST, reason)
            message = read_message(line)
        except UnreadableError as error:
            self._output.write(error.reply)
            return
        if isinstance(message, types.JSONRPCRequest):
            self._output.unanswered.add(str(message.id))
            if message.method == "server/discover" and not self._era_is_chosen:
                self._tasks.start_soon(self._answer_probe, message)
                return
            self._era_is_chosen = True
        elif isinstance(message, types.JSONRPCNotification) and message.method == _CANCELLED:
            self._output.unanswered.discard(str((message.params or {}).get("requestId")))
        self._inbox.send_nowait(SessionMessage(message))

    async def _answer_probe(self, probe: types.JSONRPCRequest) -> None:
        """Answer `server/discover` on a connection of its own.

        The SDK fixes the protocol era at the first request. But a client whose probe timed out
        during a slow launch goes on to `initialize`, which would then be refused.
        """
        requests, server_input = anyio.create_memory_object_stream[SessionMessage](1)
        server_output, answers = anyio.create_memory_object_stream[SessionMessage](1)
        options = self._server.create_initialization_options()
        with requests, server_input, server_output, answers:
            async with anyio.create_task_group() as tasks:
                tasks.start_soon(self._server.run, server_input, server_output, options)
                await requests.send(SessionMessage(probe))
                await self._output.send(await answers.receive())
                requests.close()


def _lines(source: BinaryIO) -> Iterator[bytes]:
    """Lines that are not blank. Of one that is too long, only enough to show that it is."""
    with suppress(OSError):
        while line := source.readline(MAX_LINE_BYTES + 1):
            if not line.isspace():
                yield line
            while line and not line.endswith(b"\n"):
                line = source.readline(MAX_LINE_BYTES)


def _on_exit_signal(stop: Callable[[], None]) -> None:
    # Windows has no such handlers: there, Ctrl+C cancels the main task.
    with suppress(NotImplementedError):
        for number in (signal.SIGTERM, signal.SIGINT):
            asyncio.get_running_loop().add_signal_handler(number, stop)
