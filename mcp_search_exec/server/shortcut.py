"""Answers ordinary tool calls on stdio without the SDK's dispatcher, which costs a fifth of a call.

It takes only the plain form of the revisions before 2026, once the handshake is over. The SDK
answers everything else, including any call that is malformed.
"""

from __future__ import annotations

import asyncio
import json
from collections.abc import Callable, Mapping
from itertools import count
from typing import Any

import anyio

from ..caller import Caller
from .protocol import Call, as_result

_ENVELOPE_PREFIX = "io.modelcontextprotocol/"  # marks a request of the 2026 revision


class Shortcut:
    def __init__(self, call: Call, write_line: Callable[[bytes], None]) -> None:
        self._call = call
        self._write_line = write_line
        self._running: dict[asyncio.Task[None], tuple[str, anyio.CancelScope]] = {}

    @property
    def is_busy(self) -> bool:
        return bool(self._running)

    def take(self, line: bytes) -> bool:
        """Start answering the message, if it is a plain tool call."""
        try:
            request = json.loads(line)
        except (ValueError, RecursionError):
            return False
        if not _is_plain_call(request):
            return False
        scope = anyio.CancelScope()
        task = asyncio.create_task(self._answer(request["id"], request["params"], scope))
        self._running[task] = str(request["id"]), scope
        task.add_done_callback(self._running.pop)
        return True

    def cancel(self, request_id: object) -> None:
        for running_id, scope in self._running.values():
            if running_id == str(request_id):
                scope.cancel()

    async def aclose(self) -> None:
        for _, scope in self._running.values():
            scope.cancel()
        if self._running:
            with anyio.CancelScope(shield=True):
                await asyncio.wait(self._running)

    async def _answer(
        self, request_id: object, params: Mapping[str, Any], scope: anyio.CancelScope
    ) -> None:
        token, steps = params.get("_meta", {}).get("progressToken"), count(1)

        async def report(message: str) -> None:
            progress = {"progressToken": token, "progress": next(steps), "message": message}
            self._send(method="notifications/progress", params=progress)

        with scope:
            caller = Caller(progress=None if token is None else report)
            reply = await self._call(params["name"], params.get("arguments"), caller)
            self._send(id=request_id, result=as_result(reply))

    def _send(self, **fields: object) -> None:
        text = json.dumps({"jsonrpc": "2.0", **fields}, ensure_ascii=False)
        self._write_line(text.encode("utf-8", "replace"))


def _is_plain_call(message: object) -> bool:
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
                and rest.keys() <= {"arguments", "_meta"}
                and isinstance(rest.get("arguments", {}), dict)
                and isinstance(meta, dict)
                and not any(key.startswith(_ENVELOPE_PREFIX) for key in meta)
            )
    return False
