"""A sandbox worker process. It runs one job at a time.

From the server:  {"run": job}, {"warm": job}, {"answers": [...]}
To the server:    {"output"} and {"web", "within_s"} while a job runs; then {"report"}, and in a
                  session {"saved", "size"}; or only {"unloadable", "damaged"}
"""

from __future__ import annotations

import io
import os
import shutil
import threading
import time
import traceback
from contextlib import suppress
from pathlib import Path

import wasmtime

from ...channel import Channel
from ...text import shorten
from ..files.quota import folder_bytes
from ..job import Job, Report, listed_files
from ..language import Outcome
from ..wasm import THREAD_STACK_BYTES, TrapError
from .harvest import harvest
from .machine import DamagedModuleError, Machine, WebRequests
from .machines import Machines, Resumed
from .output import Capture, fit
from .snapshots import save_checkpoint
from .stops import DeadlineError, ExitError

_TICK_S = 0.05
_WATCH_ON_S = 1  # Calls come in bursts, and waking the watcher delays one.
_REPLY_HEAD_START_S = 0.002
_REST_AFTER_S = 60
_MAX_NOTES, _MAX_NOTE_CHARS = 8, 400
_LABEL_CHARS = 500  # left free for the reply's labels and the server's notes


class _Worker:
    def __init__(self) -> None:
        self._channel = Channel()
        self._machines = Machines()
        self._running: tuple[Machine, int] | None = None
        self._running_lock = threading.Lock()
        self._busy = threading.Event()
        self._sent_output: list[str] = []
        self._last_ended = 0.0

    def serve(self) -> None:
        while True:
            try:
                idle_s = _REST_AFTER_S if self._machines.can_rest else None
                message, _ = self._channel.receive(idle_s)
            except TimeoutError:
                self._machines.rest()
                continue
            job = Job.from_json(message.get("run") or message["warm"])
            if "run" in message:
                self._run(job)
            if not self._channel.has_message:
                # The next job will meet the same fault, and can report it.
                with suppress(OSError, wasmtime.WasmtimeError):
                    self._machines.prepare_spare(job)

    def watch(self) -> None:
        """Stop a guest at its deadline, and pass on its output in case this process is lost."""
        while self._busy.wait():
            time.sleep(_TICK_S)
            with self._running_lock:
                if self._running:
                    self._check(*self._running)
                elif time.monotonic() > self._last_ended + _WATCH_ON_S:
                    self._busy.clear()

    def _check(self, machine: Machine, max_chars: int) -> None:
        if time.monotonic() >= machine.deadline:
            machine.runtime.engine.increment_epoch()
        output = fit([machine.stdout, machine.stderr], max_chars, final=False)
        if any(output) and output != self._sent_output:
            self._channel.send({"output": output})
            self._sent_output = output

    def _run(self, job: Job) -> None:
        try:
            resumed = self._machines.take(job)
        except (OSError, wasmtime.WasmtimeError) as error:
            damaged = isinstance(error, DamagedModuleError)
            self._channel.send({"unloadable": str(error), "damaged": damaged})
            return
        machine = resumed.machine
        report, images = self._execute(resumed, job)
        self._channel.send({"report": report}, images)
        # The system tends to wake the server and its client on this core. Let the reply out first.
        time.sleep(_REPLY_HEAD_START_S)
        if job.turn is None:
            machine.close()
            shutil.rmtree(job.folder, ignore_errors=True)
            return
        saved = False
        if report.finished:
            self._machines.keep(machine, job)
            # With the disk full, the older checkpoint stands; a call that falls back on it is told.
            with suppress(OSError):
                save_checkpoint(machine, job.build, job.turn)
                saved = True
        else:
            machine.close()
        self._channel.send({"saved": saved, "size": folder_bytes(Path(job.turn.checkpoint).parent)})

    def _execute(self, resumed: Resumed, job: Job) -> tuple[Report, bytes]:
        machine, program = resumed.machine, job.program
        machine.stdin = io.BytesIO(program.stdin.encode("utf-8", "replace"))
        machine.stdout, machine.stderr = Capture(program.max_chars), Capture(program.max_chars)
        machine.files.begin_call(job.disk_mb << 20, machine.descriptors.stats)
        machine.ask_web = self._ask_web if program.has_web else None
        machine.deadline = time.monotonic() + job.timeout_s
        machine.await_next_epoch()
        with self._running_lock:
            self._running = machine, max(program.max_chars - _LABEL_CHARS, program.max_chars // 2)
            if not self._busy.is_set():
                self._busy.set()
        finished = timed_out = False
        try:
            outcome, finished = machine.runtime.driver.run(machine, program), True
        except DeadlineError:
            outcome, timed_out = Outcome(), True
        except ExitError as stop:
            outcome = Outcome(error=f"Exited with status {stop.status}." if stop.status else None)
        except TrapError as trap:
            timed_out = trap.interrupted
            outcome = Outcome(error=None if timed_out else _explain_trap(trap, machine))
        finally:
            with self._running_lock:
                self._running, self._sent_output, self._last_ended = None, [], time.monotonic()
        report, images = _report(machine, job, outcome, resumed.notes)
        report = report._replace(finished=finished, timed_out=timed_out, resumed_call=resumed.call)
        return report, images

    def _ask_web(self, requests: WebRequests) -> WebRequests:
        assert self._running
        deadline = self._running[0].deadline
        self._channel.send({"web": requests, "within_s": deadline - time.monotonic()})
        answers: WebRequests | None = self._channel.receive()[0]["answers"]
        if answers is None:
            raise DeadlineError
        return answers


def _explain_trap(trap: TrapError, machine: Machine) -> str:
    if trap.overflowed_stack:
        return "The call stack overflowed: recursion or nesting is too deep. Use a loop instead."
    if machine.is_nearly_full:
        limit = machine.max_memory_bytes >> 20
        return f"Out of memory: the limit is {limit} MB (MCP_SEARCH_EXEC_MEMORY_MB)."
    return (
        f"The interpreter crashed ({trap}). The usual causes are very deep recursion or nesting, "
        "and one allocation too large for the memory limit."
    )


def _report(machine: Machine, job: Job, outcome: Outcome, notes: list[str]) -> tuple[Report, bytes]:
    gathered = harvest(machine.files, outcome, job.output_folder)
    notes = [*notes, *gathered.notes]
    if machine.files.filled_disk:
        notes.append(f"The disk limit of {job.disk_mb} MB was reached (MCP_SEARCH_EXEC_DISK_MB).")
    notes += [shorten(note, _MAX_NOTE_CHARS) for note in outcome.notes[:_MAX_NOTES]]
    max_chars = job.program.max_chars
    reserved = _LABEL_CHARS + sum(map(len, [*notes, *listed_files(gathered.files, max_chars)]))
    texts = [Capture.of(text or "", max_chars) for text in (outcome.result, outcome.error)]
    stdout, stderr, result, error = fit(
        [machine.stdout, machine.stderr, *texts], max(max_chars - reserved, max_chars // 2)
    )
    report = Report(
        stdout,
        stderr,
        None if outcome.result is None else result,
        None if outcome.error is None else error,
        notes,
        gathered.files,
        [(image.mime_type, len(image.data)) for image in gathered.images],
    )
    return report, b"".join(image.data for image in gathered.images)


def main() -> None:
    worker = _Worker()

    def serve_or_exit() -> None:
        try:
            worker.serve()
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    threading.stack_size(THREAD_STACK_BYTES)
    threading.Thread(target=serve_or_exit, daemon=True).start()
    worker.watch()
