"""Fits what a call printed, returned and left behind into the size of a reply."""

from __future__ import annotations

from ...text import shorten
from ..protocol.messages import Job, Report, listed_files
from .files.names import WINDOWS_RULE
from .harvest import harvest
from .machine.capture import Capture, fit
from .machine.driver import Outcome
from .machine.machine import Machine
from .spares import Resumed

_MAX_NOTES, _MAX_NOTE_CHARS = 8, 400
_LABEL_CHARS = 500  # left free for the reply's labels and the server's notes


def final_report(
    resumed: Resumed, job: Job, outcome: Outcome, *, finished: bool, timed_out: bool
) -> tuple[Report, bytes]:
    machine = resumed.machine
    cut_short = set() if finished else machine.descriptors.being_written()
    cut_short |= machine.files.refused_growth
    gathered = harvest(machine, outcome, job.program.timezone, cut_short)
    notes = [*resumed.notes, *gathered.notes]
    if machine.files.filled_disk:
        notes.append(f"The disk limit of {job.disk_mb} MB was reached (MCP_SEARCH_EXEC_DISK_MB).")
    notes += [
        f"{mount} is unavailable: its folder has been moved, its drive is not connected, or "
        "access to it is denied. Ask the user to check it."
        for mount in machine.files.missed_mounts
    ]
    if machine.files.refused_name:
        notes.append(WINDOWS_RULE)
    guests_notes = [note for note in outcome.notes if note not in notes]
    notes += [shorten(note, _MAX_NOTE_CHARS) for note in guests_notes[:_MAX_NOTES]]
    max_chars = job.program.max_chars
    as_delivered = [path + " " * job.delivery_chars for path in gathered.files]
    reserved = sum(map(len, [*notes, *listed_files(as_delivered, max_chars)]))
    texts = [Capture.of(text or "", max_chars) for text in (outcome.result, outcome.error)]
    stdout, stderr, result, error = fit(
        [machine.stdout, machine.stderr, *texts], _room(job, reserved)
    )
    report = Report(
        stdout,
        stderr,
        None if outcome.result is None else result,
        None if outcome.error is None else error,
        tuple(notes),
        tuple(gathered.files),
        tuple((image.mime_type, len(image.data)) for image in gathered.images),
        timed_out=timed_out,
        finished=finished,
        resumed_call=resumed.call,
        incomplete=tuple(path for path in gathered.files if path in cut_short),
    )
    return report, b"".join(image.data for image in gathered.images)


def output_so_far(machine: Machine, job: Job) -> list[str]:
    """Standard output and error. May be called while the guest runs."""
    return fit([machine.stdout, machine.stderr], _room(job, 0), final=False)


def _room(job: Job, reserved_chars: int) -> int:
    max_chars = job.program.max_chars
    return max(max_chars - _LABEL_CHARS - reserved_chars, max_chars // 2)
