"""Stops a guest at its deadline, and passes on its output in case the worker is lost."""

from __future__ import annotations

import threading
import time

from ...processes.channel import Channel
from ..protocol.messages import Job
from .machine.machine import Machine
from .reports import output_so_far

_TICK_S = 0.05
_STAY_AWAKE_S = 1  # Calls come in bursts, and waking this thread delays one.


class Watcher:
    """One thread calls `run`; the one that runs guests calls `begin` and `end`."""

    def __init__(self, channel: Channel) -> None:
        self._channel = channel
        self._lock = threading.Lock()
        self._awake = threading.Event()
        self._running: tuple[Machine, Job] | None = None
        self._sent_output: list[str] = []
        self._last_ended = 0.0

    def begin(self, machine: Machine, job: Job, timeout_s: float) -> None:
        machine.deadline = time.monotonic() + timeout_s
        machine.await_next_epoch()
        with self._lock:
            self._running = machine, job
            if not self._awake.is_set():
                self._awake.set()

    def end(self) -> None:
        with self._lock:
            self._running, self._sent_output, self._last_ended = None, [], time.monotonic()

    def run(self) -> None:
        while self._awake.wait():
            time.sleep(_TICK_S)
            with self._lock:
                if self._running:
                    self._check(*self._running)
                elif time.monotonic() > self._last_ended + _STAY_AWAKE_S:
                    self._awake.clear()

    def _check(self, machine: Machine, job: Job) -> None:
        if time.monotonic() >= machine.deadline:
            machine.runtime.engine.increment_epoch()
        output = output_so_far(machine, job)
        if any(output) and output != self._sent_output:
            self._channel.send({"output": output})
            self._sent_output = output
            self.send_streams(machine, job)

    def send_streams(self, machine: Machine, job: Job) -> None:
        if job.turn and job.turn.in_background:
            self._channel.send({"streams": [machine.stdout.so_far(), machine.stderr.so_far()]})
