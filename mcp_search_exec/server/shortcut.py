"""Answers ordinary tool calls on stdio without the SDK's dispatcher, which costs a fifth of a call.

It only follows a precedent. Once the SDK has answered a call, later ones in the same envelope (the
protocol revision and the client's details) get the same framing here. So it holds no rule of any
revision, and the SDK answers whatever is new or malformed.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import anyio
from mcp import types

from ..background import Background
from ..caller import Caller
from .protocol import Call, as_result

_ENVELOPE_PREFIX = "io.modelcontextprotocol/"


class Shortcut:
    def __init__(self, call: Call, write_line: Callable[[bytes], None]) -> None:
        self._call = call
        self._write_line = write_line
        self._tasks = Background()
        self._running: dict[str, anyio.CancelScope] = {}
        self._envelope: dict[str, Any] | None = None
        self._framing: dict[str, Any] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def follow(self, request: types.JSONRPCRequest, result: Mapping[str, Any]) -> None:
        """Take an answer of the SDK's as the precedent, if it is to a tool call."""
        if request.method == "tools/call":
            self._envelope = _envelope((request.params or {}).get("_meta") or {})
            self._framing = {key: result[key] for key in result.keys() - {"content", "isError"}}

    def take(self, line: bytes) -> bool:
        """Start answering the message, if it is a plain tool call like the precedent."""
        try:
            request = json.loads(line)
        except (ValueError, RecursionError):
            return False
        if not self._is_plain_call(request):
            return False
        scope = self._tasks.start(self._answer, request["id"], request["params"])
        self._running[str(request["id"])] = scope
        return True

    def cancel(self, request_id: object) -> None:
        if scope := self._running.get(str(request_id)):
            scope.cancel()

    async def aclose(self) -> None:
        await self._tasks.aclose()

    def _is_plain_call(self, message: object) -> bool:
        match message:
            case {
                "jsonrpc": "2.0",
                "id": int() | str() as request_id,
                "method": "tools/call",
                "params": {"name": str(), **rest},
            }:
                meta = rest.get("_meta", {})
                return (
                    not isinstance(request_id, bool)
                    and str(request_id) not in self._running
                    and rest.keys() <= {"arguments", "_meta"}
                    and isinstance(rest.get("arguments", {}), dict)
                    and isinstance(meta, dict)
                    and _envelope(meta) == self._envelope
                )
        return False

    async def _answer(self, request_id: object, params: Mapping[str, Any]) -> None:
        token, steps = params.get("_meta", {}).get("progressToken"), count(1)
        framing = self._framing

        async def report(message: str) -> None:
            progress = {"progressToken": token, "progress": next(steps), "message": message}
            self._send(method="notifications/progress", params=progress)

        try:
            caller = Caller(progress=None if token is None else report)
            reply = await self._call(params["name"], params.get("arguments"), caller)
            self._send(id=request_id, result=as_result(reply) | framing)
        finally:
            del self._running[str(request_id)]

    def _send(self, **fields: object) -> None:
        text = json.dumps({"jsonrpc": "2.0", **fields}, ensure_ascii=False)
        self._write_line(text.encode("utf-8", "replace"))


def _envelope(meta: Mapping[str, Any]) -> dict[str, Any]:
    return {key: value for key, value in meta.items() if key.startswith(_ENVELOPE_PREFIX)}
