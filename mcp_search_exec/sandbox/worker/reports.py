"""Reports what a call printed, returned and left behind."""

from __future__ import annotations

from ...text import shorten
from ..protocol.excerpt import Excerpt
from ..protocol.messages import Job, Report
from .files.names import WINDOWS_RULE
from .harvest import harvest
from .machine.driver import Outcome
from .spares import Resumed

_MAX_NOTES, _MAX_NOTE_CHARS = 8, 400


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
    if machine.files.filled_host_disk:
        notes.append(
            "The computer's own disk is full, so a file could not be written. Remove files that "
            "are no longer needed, or ask the user to free some space."
        )
    notes += [
        f"{mount} is unavailable: its folder has been moved, its drive is not connected, or "
        "access to it is denied. Ask the user to check it."
        for mount in machine.files.missed_mounts
    ]
    notes += [
        f"The uploads and outputs folders both mean /work here, so writing {path} in one replaced "
        "it in the other. Give a result a name of its own."
        for path in machine.files.written_under_two_names[:1]
    ]
    if machine.files.refused_name:
        notes.append(WINDOWS_RULE)
    guests_notes = [note for note in outcome.notes if note not in notes]
    notes += [shorten(note, _MAX_NOTE_CHARS) for note in guests_notes[:_MAX_NOTES]]
    report = Report(
        machine.stdout.drain(final=True),
        machine.stderr.drain(final=True),
        _excerpt(outcome.result, job),
        _excerpt(outcome.error, job),
        tuple(notes),
        tuple(gathered.files),
        tuple((image.mime_type, len(image.data)) for image in gathered.images),
        timed_out=timed_out,
        finished=finished,
        resumed_call=resumed.call,
        used_mounts=machine.files.used_mounts,
        incomplete=tuple(path for path in gathered.files if path in cut_short),
    )
    return report, b"".join(image.data for image in gathered.images)


def _excerpt(text: str | None, job: Job) -> Excerpt | None:
    if text is None:
        return None
    return Excerpt.of(text.encode("utf-8", "backslashreplace").decode(), job.program.max_chars)
