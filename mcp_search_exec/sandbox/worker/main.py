"""A sandbox worker process. It runs one job at a time.

From the server:  {"run": job}, {"warm": job}, {"answers": [...]}, {"file": path}, {"save"}
To the server:    {"output"}, {"web", "within_s"}, {"documents", "within_s"}, {"file": is_found},
                  {"packages"} and {"engines": within_s} while a job runs;
                  then {"report"}, and in a session {"output"} and {"saved", "problem"}; or only
                  {"unloadable", "damaged"}
"""

from __future__ import annotations

import io
import math
import os
import shutil
import threading
import time
import traceback
from contextlib import suppress
from functools import partial
from typing import Any

import wasmtime

from ...processes.channel import Channel, split_parts
from ..protocol.bodies import join_bodies, split_bodies
from ..protocol.messages import REPLY_HEAD_START_S, Job, Report
from .files.volume import FileError
from .machine.capture import Capture
from .machine.driver import Outcome, driver_of
from .machine.machine import Machine, WebRequests
from .machine.stops import DeadlineError, ExitError
from .refusal import RefusalError
from .reports import final_report
from .spares import Machines, Resumed
from .wasm import THREAD_STACK_BYTES, DamagedModuleError, TrapError
from .watcher import Watcher

_REST_AFTER_S = 60
_TIDY_S = 5
_SWOLLEN_BYTES = 1 << 30
_MAX_LINKED_BYTES = 30 << 20


class _Worker:
    def __init__(self, channel: Channel, watcher: Watcher) -> None:
        self._channel = channel
        self._watcher = watcher
        self._machines = Machines()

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
        if job.turn is None:
            time.sleep(REPLY_HEAD_START_S)
            machine.close_files()
            if not report.files:  # Otherwise the server removes it, once it has them.
                shutil.rmtree(job.folder, ignore_errors=True)
            self._machines.retire(machine, job, finished=report.finished)
            return
        # Until the server has the report, it may yet tell its caller that the call was rolled back.
        self._channel.receive()
        saved, problem = False, None
        if report.finished and self._tidy(machine, job):
            self._machines.keep(resumed, job)
            try:
                assert resumed.checkpoint
                resumed.checkpoint.save(job.turn)
                saved = True
            except OSError as error:
                problem = error.strerror or str(error)
            machine.descriptors.release_mounts()
        else:
            machine.close()
        self._channel.send({"saved": saved, "problem": problem})

    def _execute(self, resumed: Resumed, job: Job) -> tuple[Report, bytes]:
        machine, program = resumed.machine, job.program
        machine.stdin = io.BytesIO(program.stdin.encode("utf-8", "replace"))
        machine.stdout, machine.stderr = Capture(program.max_chars), Capture(program.max_chars)
        machine.files.begin_call(job.disk_mb << 20, machine.descriptors.stats, job.input_bytes)
        self._watcher.begin(machine, job.timeout_s)
        machine.ask_web = partial(self._ask_web, machine, program.why_no_web)
        machine.ask_documents = partial(self._ask_documents, machine)
        machine.ask_engines, machine.saved_formulas = self._ask_engines, [set(), set(), set()]
        machine.ask_installer = partial(self._ask_installer, machine)
        finished, timed_out, memory_before = False, False, machine.memory_bytes
        try:
            outcome = driver_of(job.build.guest).run(machine, program)
            # Memory never shrinks, so gigabytes of a failed attempt would have to be saved.
            has_swollen = machine.memory_bytes > memory_before + _SWOLLEN_BYTES
            ran_out = bool(outcome.error) and has_swollen and machine.is_nearly_full
            finished = not (outcome.guest_is_spent or ran_out)
        except DeadlineError:
            outcome, timed_out = Outcome(), True
        except ExitError as stop:
            outcome = Outcome(error=f"Exited with status {stop.status}." if stop.status else None)
        except TrapError as trap:
            timed_out = trap.interrupted
            outcome = Outcome(error=None if timed_out else _explain_trap(trap, machine))
        finally:
            self._watcher.end()
        return final_report(resumed, job, outcome, finished=finished, timed_out=timed_out)

    def _tidy(self, machine: Machine, job: Job) -> bool:
        """Whether the guest is still fit to keep. Tidying can run the program's finalizers."""
        machine.stdout = machine.stderr = Capture(1)
        machine.ask_web = machine.ask_documents = machine.ask_engines = machine.ask_installer = None
        self._watcher.begin(machine, _TIDY_S)
        try:
            driver_of(job.build.guest).tidy(machine)
        except (DeadlineError, ExitError, TrapError):
            return False
        finally:
            self._watcher.end()
        return True

    def _ask_web(self, machine: Machine, refusal: str | None, requests: WebRequests) -> WebRequests:
        if refusal:
            return [{"error": refusal}] * len(requests)
        requests, bodies = split_bodies(requests)
        within_s = machine.deadline - time.monotonic()
        self._channel.send({"web": requests, "within_s": within_s}, bodies)
        reply, bodies = self._channel.receive()
        if reply["answers"] is None:
            raise DeadlineError
        return join_bodies(reply["answers"], bodies)

    def _ask_documents(
        self, machine: Machine, request: dict[str, Any], content: bytes, within_s: float
    ) -> tuple[dict[str, Any] | None, list[bytes]]:
        self._channel.send({"documents": request, "within_s": within_s}, content)
        while "file" in (reply := self._channel.receive())[0]:  # one that the document links to
            try:
                linked = machine.files.read(reply[0]["file"], _MAX_LINKED_BYTES)
            except (FileError, ValueError):
                self._channel.send({"file": False})
            else:
                self._channel.send({"file": True}, linked)
        return reply[0]["answers"], split_parts(reply[1])

    def _ask_engines(self, request: bytes, deadline: float) -> bytes:
        self._channel.send({"engines": deadline - time.monotonic()}, request)
        reply, answer = self._channel.receive()
        if problem := reply["answers"]:
            raise RefusalError(problem)
        return answer

    def _ask_installer(self, machine: Machine, names: list[str], held: dict[str, str]) -> object:
        deadline, machine.deadline = machine.deadline, math.inf
        self._channel.send({"packages": [names, held]})
        delivery, added_s = self._channel.receive()[0]["answers"]
        machine.deadline = deadline + added_s
        return delivery


def _explain_trap(trap: TrapError, machine: Machine) -> str:
    if trap.overflowed_stack:
        return (
            "The call stack overflowed. Replace deep recursion with a loop, and a very long chain "
            "of objects, such as a linked list, with an array."
        )
    if machine.is_nearly_full:
        limit = machine.max_memory_bytes >> 20
        return (
            f"Out of memory: the limit is {limit} MB (MCP_SEARCH_EXEC_MEMORY_MB). Work on a part "
            "of the data at a time, as with chunksize in pd.read_csv."
        )
    return (
        f"The interpreter crashed ({trap}). The usual causes are very deep recursion or nesting, "
        "and one allocation too large for the memory limit."
    )


def main() -> None:
    channel = Channel()
    watcher = Watcher(channel)
    worker = _Worker(channel, watcher)

    def serve_or_exit() -> None:
        try:
            worker.serve()
        except BaseException:
            traceback.print_exc()
            os._exit(1)

    threading.stack_size(THREAD_STACK_BYTES)
    threading.Thread(target=serve_or_exit, daemon=True).start()
    watcher.run()
