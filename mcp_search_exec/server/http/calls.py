"""Admits, counts and logs the calls of a shared server."""

from __future__ import annotations

import logging
import time
from collections import Counter
from collections.abc import Mapping

import anyio

from ...caller import Caller
from ...services import Services
from ...tools.tool import Refusal, Reply
from .metrics import Metrics

logger = logging.getLogger(__name__)

# For each user rather than in all, so that one user's flood never shuts out another.
MAX_CALLS_PER_USER = 256


class Calls:
    def __init__(self, services: Services, metrics: Metrics) -> None:
        self.draining = False
        self._metrics = metrics
        self._services = services
        definitions = filter(None, [*services.definitions, services.panel_definition])
        self._tools = {definition.name for definition in definitions}
        self._running: set[anyio.CancelScope] = set()
        self._running_by_user = Counter[str]()

    @property
    def running(self) -> int:
        return len(self._running)

    def cancel_all(self) -> None:
        for scope in self._running:
            scope.cancel()

    async def call(
        self, name: str, arguments: Mapping[str, object] | None, caller: Caller
    ) -> Reply:
        if reason := self._reason_to_refuse(caller.user):
            self._record(name, caller, "refused", 0)
            return Refusal(f"{reason} This call was not started; try again shortly.")
        started = time.perf_counter()
        outcome = "cancelled"
        scope = anyio.CancelScope()
        self._running.add(scope)
        self._running_by_user[caller.user] += 1
        try:
            with scope:
                reply = await self._services.call(name, arguments, caller)
                outcome = _outcome(reply)
                return reply
            return Reply("The server was shut down before this call ended.", is_error=True)
        finally:
            self._running.remove(scope)
            self._running_by_user[caller.user] -= 1
            self._record(name, caller, outcome, time.perf_counter() - started)

    def _reason_to_refuse(self, user: str) -> str | None:
        if self.draining:
            return "The server is shutting down."
        if self._running_by_user[user] >= MAX_CALLS_PER_USER:
            return f"The server is busy: you have {MAX_CALLS_PER_USER} calls running or waiting."
        return None

    def _record(self, name: str, caller: Caller, outcome: str, seconds: float) -> None:
        # A client's own text never reaches a label or the log.
        tool = name if name in self._tools else "unknown"
        self._metrics.record_call(tool, outcome, seconds)
        user = caller.user[:8] or "-"
        logger.info("call tool=%s user=%s outcome=%s ms=%.1f", tool, user, outcome, seconds * 1000)


def _outcome(reply: Reply) -> str:
    if isinstance(reply, Refusal):
        return "refused"
    return "error" if reply.is_error else "ok"
