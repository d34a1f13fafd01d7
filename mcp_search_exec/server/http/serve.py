"""Runs the HTTP server, from binding its port to draining it."""

from __future__ import annotations

import logging
import socket
import time
from types import FrameType

import anyio
import uvicorn
from sse_starlette.sse import AppStatus

from ...errors import SettingsError
from ...policy.clearance import Clearance
from ...services import open_services
from ...settings import Settings
from ...userfiles.outputs import is_shared_by_a_mount
from .auth.access import Guard, check_exposure
from .calls import Calls
from .connections import ACCEPTED_AT_ONCE, bounded_protocol, connection_limit
from .metrics import Metrics
from .routes import Routes, needs_no_token

logger = logging.getLogger(__name__)

# Time for the last answer to be written before the streams that carry answers are closed.
_LINGER_S = 0.3
_CLOSE_CONNECTIONS_S = 5
# Longer than the minute for which proxies keep an idle connection, so that they close it first.
_KEEP_ALIVE_S = 75
_BACKLOG = 2048


def serve(settings: Settings, host: str, port: int) -> None:
    """Serve until a signal arrives and the running calls have been answered."""
    host = host.strip("[]")
    check_exposure(host, settings)
    guard = Guard(settings, host)
    packages = Clearance(settings, is_remote=True).packages
    settings = settings.for_many_users().model_copy(update={"packages": packages})
    if is_shared_by_a_mount(settings):
        # Whoever chose such a folder may mean to share outputs. The default one must not.
        outcome = "users can read each other's outputs" if settings.output_dir else "none are kept"
        logger.warning("The folder for outputs overlaps a mount, so %s.", outcome)
        settings = settings.model_copy(update={"output_dir": settings.output_dir or "off"})
    with _listen(host, port) as listener:
        anyio.run(_serve, settings, guard, listener)


def _listen(host: str, port: int) -> socket.socket:
    family = socket.AF_INET6 if ":" in host else socket.AF_INET
    try:
        listener = socket.create_server((host, port), family=family)
    except (OSError, TypeError) as error:
        raise SettingsError(
            f"Cannot listen on {host} port {port}: {error}. Choose another --host or --port."
        ) from error
    # asyncio skips this for a socket made elsewhere, and every answer would wait 40 ms.
    listener.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
    return listener


async def _serve(settings: Settings, guard: Guard, listener: socket.socket) -> None:
    # A browser is a large target, and would run with the rights of everyone's server.
    settings = settings.model_copy(update={"browser": settings.browser or "off"})
    async with open_services(settings, transport="http") as services:
        services.prepare_in_background()
        metrics = Metrics(services)
        calls = Calls(services, metrics)
        routes = Routes(services, calls, metrics)
        config = uvicorn.Config(
            guard.around(routes, needs_no_token),
            http=bounded_protocol(connection_limit()),
            backlog=ACCEPTED_AT_ONCE,
            lifespan="off",
            ws="none",
            log_config=None,
            access_log=False,
            proxy_headers=False,
            server_header=False,
            timeout_keep_alive=_KEEP_ALIVE_S,
            timeout_graceful_shutdown=_CLOSE_CONNECTIONS_S,
        )
        async with routes.sessions.run():
            await _DrainingServer(config, calls).serve([listener])


class _DrainingServer(uvicorn.Server):
    """On a signal, goes on serving until the running calls end. A second signal cancels them.

    Left to itself, uvicorn would at once close the event streams on which their answers travel.
    """

    def __init__(self, config: uvicorn.Config, calls: Calls) -> None:
        super().__init__(config)
        self._calls = calls
        self._signals = 0
        self._last_busy = 0.0

    async def startup(self, sockets: list[socket.socket] | None = None) -> None:
        await super().startup(sockets)
        for listener in sockets or ():
            listener.listen(_BACKLOG)  # asyncio made the system's queue as short as its own batch.
            host, port = listener.getsockname()[:2]
            url = f"http://[{host}]:{port}" if ":" in host else f"http://{host}:{port}"
            logger.info("Serving MCP at %s/mcp, and for older clients at %s/sse", url, url)

    def handle_exit(self, sig: int, frame: FrameType | None) -> None:
        self._signals += 1

    async def on_tick(self, counter: int) -> bool:
        if self._signals and not self._calls.draining:
            self._calls.draining = True
            self._last_busy = time.monotonic()
            logger.info("Shutting down once %d running calls have ended", self._calls.running)
        if self._signals > 1:
            self._calls.cancel_all()
        if self._calls.running:
            self._last_busy = time.monotonic()
        if self._calls.draining and time.monotonic() > self._last_busy + _LINGER_S:
            self.should_exit = AppStatus.should_exit = True
        return await super().on_tick(counter)
