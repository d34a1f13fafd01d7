"""MCP on standard input and output: the SDK's transport, over files of our own.

With its default files, the transport makes three trips to a thread for each call. It also fails
these cases in tests/server: it ignores signals while it reads, leaves bad JSON and batches
unanswered, refuses a request with half an emoji, has no limit on a line, refuses `initialize` after
a probe, and lets a late `print` reach the client.
"""

from __future__ import annotations

import asyncio
import logging
import os
import signal
import sys
import threading
from contextlib import suppress
from typing import Any, BinaryIO, cast

import anyio
from mcp.server import Server
from mcp.server.stdio import stdio_server

from ..processes.channel import claim_standard_streams
from ..services import open_services
from ..settings import Settings
from .dialogs import ask_with, find_dialog
from .protocol import build_server
from .wire import Wire

logger = logging.getLogger(__name__)

_EXIT_DEADLINE_S = 1.5


def serve(settings: Settings) -> None:
    """Serve until input ends or a signal arrives. Takes over the process's standard streams."""
    if sys.stdin.isatty():
        logger.info("Waiting for an MCP client on standard input. For commands, use --help.")
    source, sink = claim_standard_streams()
    with source, sink:
        anyio.run(_serve, settings, source, sink)


async def _serve(settings: Settings, source: BinaryIO, sink: BinaryIO) -> None:
    dialog = find_dialog() if settings.dialogs == "auto" else None
    async with open_services(settings, transport="stdio") as services:
        server = build_server(
            services.definitions,
            services.call,
            services.outputs,
            services.policy,
            services.panel_definition,
            dialog=ask_with(dialog) if dialog else None,
        )
        server.middleware.clear()  # Its tracing costs every call, and nothing here exports it.
        services.prepare_in_background()
        try:
            await run_on_streams(server, source, sink)
        finally:
            # A thread stuck in a name lookup, say, must not keep an abandoned server alive.
            watchdog = threading.Timer(_EXIT_DEADLINE_S, os._exit, [0])
            watchdog.daemon = True
            watchdog.start()


async def run_on_streams(server: Server[Any], source: BinaryIO, sink: BinaryIO) -> None:
    wire = cast("anyio.AsyncFile[str]", Wire(server, source, sink))
    with anyio.CancelScope() as scope:
        with suppress(NotImplementedError):  # On Windows, Ctrl+C cancels the main task instead.
            for number in (signal.SIGTERM, signal.SIGINT):
                asyncio.get_running_loop().add_signal_handler(number, scope.cancel)
        async with stdio_server(wire, wire) as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())
