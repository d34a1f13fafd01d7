"""The HTTP server's routes: Streamable HTTP, the older SSE transport, health and metrics."""

from __future__ import annotations

from typing import Any

from mcp.server import Server
from mcp.server.sse import SseServerTransport
from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from starlette.requests import Request
from starlette.responses import PlainTextResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from ...caller import Caller
from ...services import Services
from ..protocol import Context, build_server
from .auth.access import user_of
from .calls import Calls
from .files import FILES_PATH, download, upload
from .metrics import Metrics
from .negotiation import for_get, for_post


def needs_no_token(scope: Scope) -> bool:
    """Health checks say nothing private, and a download link carries its own signature."""
    is_download = scope["method"] in ("GET", "HEAD") and scope["path"].startswith(FILES_PATH)
    return is_download or scope["path"] in ("/healthz", "/readyz")


class Routes:
    """An ASGI application, for use while `sessions.run()` is entered."""

    def __init__(self, services: Services, calls: Calls, metrics: Metrics) -> None:
        self._metrics = metrics
        self._services = services
        self._calls = calls
        self._server: Server[Any] = build_server(
            services.definitions,
            calls.call,
            services.outputs,
            services.policy,
            services.panel_definition,
            _identify,
        )
        self._sse = SseServerTransport("/messages/")
        # Stateful, because older clients cannot cancel a call otherwise.
        self.sessions = StreamableHTTPSessionManager(self._server)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        app: ASGIApp
        # A trailing slash is ignored: not every client follows a redirect with its token.
        match request.method, scope["path"].removesuffix("/"):
            case "POST", "/mcp":
                app = await for_post(request, self.sessions.handle_request)
            case "GET", "/mcp":
                app = for_get(request, self.sessions.handle_request)
            case _, "/mcp":
                app = self.sessions.handle_request
            case "GET", "/sse":
                app = self._serve_sse
            case "POST", "/messages":
                app = await for_post(request, self._sse.handle_post_message)
            case "GET" | "HEAD", "/healthz":
                app = PlainTextResponse("ok\n")
            case "GET" | "HEAD", "/readyz":
                app = self._readiness()
            case "GET", "/metrics":
                app = await self._metrics.scrape(request, self._calls.running)
            case "GET" | "HEAD", _ if scope["path"].startswith(FILES_PATH):
                app = await download(self._services.outputs, request)
            case "PUT", _ if scope["path"].startswith(FILES_PATH):
                app = await upload(self._services.outputs, request, _caller_of(request))
            case _, "/messages":
                app = Response(status_code=405, headers={"Allow": "POST"})
            case _, "/sse" | "/healthz" | "/readyz" | "/metrics":
                # A client that is unsure of the transport tries POST, and on this answer GET.
                app = Response(status_code=405, headers={"Allow": "GET"})
            case _:
                app = PlainTextResponse("Not found. MCP is at /mcp, and older SSE at /sse.\n", 404)
        await app(scope, receive, send)

    async def _serve_sse(self, scope: Scope, receive: Receive, send: Send) -> None:
        async with self._sse.connect_sse(scope, receive, send) as (incoming, outgoing):
            await self._server.run(incoming, outgoing, self._server.create_initialization_options())

    def _readiness(self) -> Response:
        if self._calls.draining:
            return PlainTextResponse("shutting down\n", 503)
        if not self._services.is_ready:
            return PlainTextResponse("the sandbox is not ready\n", 503)
        return PlainTextResponse("ready\n")


def _identify(context: Context) -> Caller:
    # Never a default: a call of unknown origin must not land among another user's sessions.
    assert isinstance(context.request, Request)
    return _caller_of(context.request)


def _caller_of(request: Request) -> Caller:
    return Caller(user_of(request.scope), origin=str(request.base_url).removesuffix("/"))
