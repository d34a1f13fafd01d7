"""Fits what HTTP clients send and accept to the SDK, which takes one form of each.

It wants one well-formed message in a POST, from a client that accepts both JSON and event streams.
Alone, it fails these cases in tests/server: a client that accepts only one of the two, a batch, and
a bad body, whose fault it does not name.
"""

from __future__ import annotations

from collections.abc import Callable, Coroutine
from dataclasses import dataclass, field

import anyio
from mcp.server.streamable_http import check_accept_headers
from pydantic_core import from_json
from starlette.datastructures import Headers, MutableHeaders
from starlette.requests import ClientDisconnect, Request
from starlette.responses import Response
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from ..messages import (
    MAX_BODY_BYTES,
    Batch,
    UnreadableError,
    encode_batch,
    encode_message,
    read_batch,
    read_message,
)

_JSON, _EVENTS = "application/json", "text/event-stream"
# A client that sends no MCP-Protocol-Version header is taken to speak the last revision without it.
_REVISION_WITHOUT_HEADER = "2025-03-26"


async def for_post(request: Request, app: ASGIApp) -> ASGIApp:
    """`app` fed with the body as stdio would read it, or else a refusal that says what is wrong."""
    revision = request.headers.get("mcp-protocol-version", _REVISION_WITHOUT_HEADER)
    takes_json, takes_events = check_accept_headers(request)
    body = bytearray()
    try:
        async for chunk in request.stream():
            body += chunk
            if len(body) > MAX_BODY_BYTES:
                break
        if batch := read_batch(bytes(body), revision):
            app = _each_of(batch, app, revision)
        else:
            message = read_message(bytes(body))
            app = _fed_with(encode_message(message), app)
            is_endless = getattr(message, "method", None) == "subscriptions/listen"
            if not takes_events:
                app = Response(status_code=406) if is_endless else _as_json(app)
    except ClientDisconnect:
        return Response(status_code=400)
    except UnreadableError as error:
        # Over HTTP, every revision leaves out an id that could not be read.
        return Response(error.encode(), 413 if len(body) > MAX_BODY_BYTES else 400, None, _JSON)
    MutableHeaders(scope=request.scope)["accept"] = f"{_JSON}, {_EVENTS}"
    return _as_events(app) if takes_events and not takes_json else app


def for_get(request: Request, app: ASGIApp) -> ASGIApp:
    """A GET opens an event stream. To a client that takes none, 405 says to do without."""
    if "accept" in request.headers and not check_accept_headers(request)[1]:
        return Response(status_code=405, headers={"Allow": "POST, DELETE"})
    MutableHeaders(scope=request.scope)["accept"] = _EVENTS
    return app


def _fed_with(
    body: bytes, app: ASGIApp
) -> Callable[[Scope, Receive, Send], Coroutine[None, None, None]]:
    async def replay(scope: Scope, receive: Receive, send: Send) -> None:
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def receive_again() -> Message:
            return unread.pop() if unread else await receive()

        await app(scope, receive_again, send)

    return replay


@dataclass
class _Recording:
    """A whole HTTP response, kept instead of sent."""

    status: int = 202
    headers: Headers = field(default_factory=Headers)
    body: bytes = b""

    async def send(self, event: Message) -> None:
        if event["type"] == "http.response.start":
            self.status, self.headers = event["status"], Headers(raw=list(event["headers"]))
        self.body += event.get("body", b"")

    @property
    def answer(self) -> bytes:
        """The JSON-RPC response in it, if any. Progress is left out."""
        content_type = self.headers.get("content-type", "")
        if not content_type.startswith(_EVENTS):
            return self.body if content_type.startswith(_JSON) else b""
        events = (line[6:] for line in self.body.splitlines() if line.startswith(b"data: {"))
        return next((event for event in events if "method" not in from_json(event)), b"")

    def as_response(self) -> Response:
        if not self.headers.get("content-type", "").startswith(_EVENTS):
            return Response(self.body, self.status, self.headers)
        session = {name: value for name, value in self.headers.items() if name.startswith("mcp-")}
        return _json_response(self.answer, session)


def _json_response(answer: bytes, headers: dict[str, str] | None = None) -> Response:
    return Response(answer, 200 if answer else 202, headers, _JSON)


def _as_json(app: ASGIApp) -> ASGIApp:
    async def converted(scope: Scope, receive: Receive, send: Send) -> None:
        recording = _Recording()
        await app(scope, receive, recording.send)
        await recording.as_response()(scope, receive, send)

    return converted


def _as_events(app: ASGIApp) -> ASGIApp:
    """A JSON answer becomes one event. An HTTP error stays as it is."""

    async def converted(scope: Scope, receive: Receive, send: Send) -> None:
        is_json = False

        async def send_converted(event: Message) -> None:
            nonlocal is_json
            if event["type"] == "http.response.start":
                headers = MutableHeaders(scope=event)
                if is_json := event["status"] == 200 and headers.get("content-type") == _JSON:
                    headers["content-type"] = _EVENTS
                    del headers["content-length"]
            elif is_json:
                event["body"] = b"event: message\r\ndata: %s\r\n\r\n" % event["body"]
            await send(event)

        await app(scope, receive, send_converted)

    return converted


def _each_of(batch: Batch, app: ASGIApp, revision: str) -> ASGIApp:
    """Posts the messages side by side, and answers with an array."""

    async def post_all(scope: Scope, receive: Receive, send: Send) -> None:
        recordings = []
        async with anyio.create_task_group() as posts:
            for message in batch.messages:
                recordings.append(_Recording())
                post = _fed_with(encode_message(message), app)
                posts.start_soon(post, dict(scope), receive, recordings[-1].send)
        # What refuses one message, such as an expired session, refuses them all.
        if refused := next((each for each in recordings if each.status >= 400), None):
            response = refused.as_response()
        else:
            answers = [error.encode(revision) for error in batch.errors]
            response = _json_response(encode_batch(answers + [each.answer for each in recordings]))
        await response(scope, receive, send)

    return post_all
