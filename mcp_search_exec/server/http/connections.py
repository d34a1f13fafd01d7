"""Keeps connections that send nothing, or half a request, from using up the server.

uvicorn times only the wait between two requests, and accepts until the process has no descriptors.
"""

from __future__ import annotations

import asyncio
import logging
import math
import time

import h11
from uvicorn.protocols.http.h11_impl import H11Protocol

from ... import system

logger = logging.getLogger(__name__)

REQUEST_PATIENCE_S = 20
# Each byte earns more patience, so that a long upload can finish but a trickle cannot go on.
_SLOWEST_BYTES_PER_S = 1000
# asyncio accepts this many at a time, and several such rounds pass before any can be closed.
ACCEPTED_AT_ONCE = 16
_DESCRIPTORS_WANTED = 10_240  # the most that macOS is sure to give
_WARNING_INTERVAL_S = 60


def connection_limit() -> int:
    """Half of the descriptors that the process can get. The rest are for its own work."""
    return system.claim_descriptors(_DESCRIPTORS_WANTED) // 2


def bounded_protocol(limit: int) -> type[H11Protocol]:
    """At the limit, a new connection replaces the one whose client has been silent longest."""
    waiting: dict[_Timed, None] = {}  # for their clients, the longest silent first
    warned_at = -math.inf

    class Bounded(_Timed):
        def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
            nonlocal warned_at
            super().connection_made(transport)
            if len(self.connections) > limit:
                next(iter(waiting)).drop()  # this one, if all others are being answered
                if time.monotonic() > warned_at + _WARNING_INTERVAL_S:
                    warned_at = time.monotonic()
                    logger.warning("%d connections are open; closing the most idle ones.", limit)

        def note_waiting(self, is_waiting: bool) -> None:
            waiting.pop(self, None)
            if is_waiting:
                waiting[self] = None

    return Bounded


class _Timed(H11Protocol):
    """Drops a connection whose request arrives too slowly."""

    _timer: asyncio.TimerHandle | None = None

    def note_waiting(self, is_waiting: bool) -> None:
        """Hears whether the next step is the client's, each time that may have changed."""

    def drop(self) -> None:
        self.note_waiting(False)
        self.connections.discard(self)
        self.transport.abort()

    def connection_made(self, transport: asyncio.Transport) -> None:  # type: ignore[override]
        super().connection_made(transport)
        self._expect_more(0)

    def data_received(self, data: bytes) -> None:
        super().data_received(data)
        self._expect_more(len(data))

    def on_response_complete(self) -> None:
        super().on_response_complete()
        self.note_waiting(self._is_waiting())
        # Part of the next request may have come along with this one.
        has_begun = self.conn.their_state is h11.SEND_BODY or self.conn.trailing_data[0]
        if has_begun and not self._timer:
            self._expect_more(0)

    def pause_writing(self) -> None:
        super().pause_writing()
        self.note_waiting(self._is_waiting())

    def resume_writing(self) -> None:
        super().resume_writing()
        self.note_waiting(self._is_waiting())

    def connection_lost(self, exc: Exception | None) -> None:
        super().connection_lost(exc)
        self.note_waiting(False)
        if self._timer:
            self._timer.cancel()

    def _lacks_request(self) -> bool:
        return self.conn.their_state in (h11.IDLE, h11.SEND_BODY)

    def _is_waiting(self) -> bool:
        return self in self.connections and (self._lacks_request() or self.flow.write_paused)

    def _expect_more(self, received_bytes: int) -> None:
        self.note_waiting(self._is_waiting())
        deadline = self.loop.time() + REQUEST_PATIENCE_S
        if self._timer:
            self._timer.cancel()
            deadline = min(deadline, self._timer.when() + received_bytes / _SLOWEST_BYTES_PER_S)
        self._timer = self.loop.call_at(deadline, self._expire) if self._lacks_request() else None

    def _expire(self) -> None:
        self._timer = None
        if self.flow.read_paused:  # The delay is ours.
            self._expect_more(0)
        else:
            self.drop()
