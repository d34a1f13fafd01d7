"""The machines that a worker holds: a spare for each guest, and the last session's."""

from __future__ import annotations

from collections import defaultdict
from pathlib import Path
from typing import NamedTuple

from ...text import shorten
from ..protocol.messages import Build, Job
from .machine.checkpoints import Checkpoint, UnusableCheckpointError
from .machine.driver import driver_of, load_runtime
from .machine.machine import Machine, Runtime
from .machine.snapshots import load_snapshot
from .machine.usual_pages import UsualPages

# Memory cannot shrink, so what an earlier guest added to it lies unused in the next.
_MAX_UNUSED_BYTES = 4 << 20


class Resumed(NamedTuple):
    machine: Machine
    call: int  # the call whose variables it holds; 0 for none
    notes: list[str]
    checkpoint: Checkpoint | None  # None outside a session


def _notes_on(lost_files: list[str]) -> list[str]:
    names = shorten(", ".join(dict.fromkeys(lost_files)), 200)
    return [f"Open again what was left open and has changed since: {names}."] if names else []


class Machines:
    def __init__(self) -> None:
        self._runtimes: dict[str, Runtime] = {}
        self._loaded_from: dict[str, tuple[dict[str, str], dict[str, str]]] = {}
        self._spares: dict[str, tuple[Build, Machine]] = {}
        self._usual_pages: defaultdict[str, UsualPages] = defaultdict(UsualPages)  # by snapshot
        self._resident: tuple[tuple[Build, str, str], Resumed] | None = None

    @property
    def can_rest(self) -> bool:
        return bool(self._resident or self._copied_spares())

    def rest(self) -> None:
        """Give back memory that an idle worker should not hold."""
        self._drop_resident()
        for guest in self._copied_spares():
            self._spares.pop(guest)[1].close()

    def _copied_spares(self) -> list[str]:
        return [guest for guest, (_, spare) in self._spares.items() if not spare.snapshot_is_mapped]

    def take(self, job: Job) -> Resumed:
        """A machine for the job, with its files attached. Then `keep` it, or `retire` it."""
        if job.turn is None or job.turn.expected_state is None:
            return self._fresh(job)
        wanted = (job.build, job.turn.expected_state, job.turn.files_version)
        if self._resident and self._resident[0] == wanted:
            (_, resident), self._resident = self._resident, None
            return resident._replace(notes=_notes_on(resident.machine.descriptors.resume_mounts()))
        machine = self._copy_snapshot(job)
        machine.files.attach(job.folder, job.mounts)
        checkpoint = Checkpoint(machine, job.build, Path(job.turn.checkpoint))
        try:
            restored = checkpoint.restore()
        except UnusableCheckpointError:
            machine.close()
            return self._fresh(job)
        return Resumed(machine, restored.call, _notes_on(restored.lost_files), checkpoint)

    def keep(self, resumed: Resumed, job: Job) -> None:
        """Hold a session's machine, so that its next call needs no restore."""
        assert job.turn
        self._drop_resident()
        held = (job.build, job.turn.new_state, job.turn.files_version)
        self._resident = held, resumed._replace(call=job.turn.number, notes=[])

    def retire(self, machine: Machine, job: Job, *, finished: bool) -> None:
        """Close a machine, or make the next spare of it where a snapshot has to be copied.

        Most of a copy's time goes on getting new pages from the system. Nothing of the old guest
        survives: all its memory is overwritten, and its only other state, the stack pointer, is
        back where it began once a call has returned.
        """
        if finished:
            self._usual_pages[job.build.snapshot_sha256].learn(machine)
        has_grown = machine.memory_bytes > machine.snapshot_bytes + _MAX_UNUSED_BYTES
        if machine.snapshot_is_mapped or has_grown or not finished:
            machine.close()
            return
        machine.close_files()
        try:
            self._add_spare(job, self._copy_snapshot(job, reusing=machine))
        except OSError:
            machine.close()

    def _drop_resident(self) -> None:
        if self._resident:
            self._resident[1].machine.close()
            self._resident = None

    def prepare_spare(self, job: Job) -> None:
        """Have a fresh machine ready for the next job like this one."""
        if spare := self._spares.get(job.build.guest):
            if spare[0] == job.build:
                return
            self._spares.pop(job.build.guest)[1].close()
        self._add_spare(job, self._copy_snapshot(job))

    def _add_spare(self, job: Job, machine: Machine) -> None:
        driver_of(job.build.guest).refresh(machine)
        self._usual_pages[job.build.snapshot_sha256].touch(machine)
        self._spares[job.build.guest] = job.build, machine

    def _fresh(self, job: Job) -> Resumed:
        self.prepare_spare(job)
        _, machine = self._spares.pop(job.build.guest)
        machine.files.attach(job.folder, job.mounts)
        checkpoint = Checkpoint(machine, job.build, Path(job.turn.checkpoint)) if job.turn else None
        return Resumed(machine, 0, [], checkpoint)

    def _copy_snapshot(self, job: Job, reusing: Machine | None = None) -> Machine:
        build = job.build
        runtime = self._runtimes.get(build.guest)
        if runtime is None or self._loaded_from[build.guest] != (build.modules, build.files):
            runtime = load_runtime(build.guest, build.compiler, build.modules, build.files)
            self._runtimes[build.guest] = runtime
            self._loaded_from[build.guest] = build.modules, build.files
        machine = Machine(runtime, job.program.memory_mb << 20, reusing=reusing)
        load_snapshot(machine, build, may_map=job.map_snapshot)
        return machine
