"""Stops a guest at its deadline, and passes on its output as it comes."""

from __future__ import annotations

import threading
import time

from ...processes.channel import Channel
from .machine.machine import Machine

_TICK_S = 0.05
_STAY_AWAKE_S = 1  # Calls come in bursts, and waking this thread delays one.


class Watcher:
    """One thread calls `run`; the one that runs guests calls `begin` and `end`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._lock = threading.Lock()
        self._awake = threading.Event()
        self._running: Machine | None = None
        self._sent_chars = 0
        self._last_ended = 0.0

    def begin(self, machine: Machine, timeout_s: float) -> None:
        machine.deadline = time.monotonic() + timeout_s
        machine.await_next_epoch()
        with self._lock:
            self._running = machine
            if not self._awake.is_set():
                self._awake.set()

    def end(self) -> None:
        with self._lock:
            self._running, self._sent_chars, self._last_ended = None, 0, time.monotonic()

    def run(self) -> None:
        while self._awake.wait():
            time.sleep(_TICK_S)
            with self._lock:
                if self._running:
                    self._check(self._running)
                elif time.monotonic() > self._last_ended + _STAY_AWAKE_S:
                    self._awake.clear()

    def _check(self, machine: Machine) -> None:
        if time.monotonic() >= machine.deadline:
            machine.runtime.engine.increment_epoch()
        stdout, stderr = machine.stdout.drain(), machine.stderr.drain()
        if (chars := stdout.length + stderr.length) != self._sent_chars:
            self._channel.send({"output": [stdout, stderr]})
            self._sent_chars = chars
