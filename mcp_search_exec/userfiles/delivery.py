"""Hands the files that a call wrote to its user."""

from __future__ import annotations

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field
from pathlib import Path, PurePosixPath

import anyio

from ..caller import Caller
from ..folders import open_within
from ..settings import PREFIX
from ..text import name_some, shorten
from . import retention
from .inputs import Input
from .manifest import Entry
from .names import inert
from .outputs import MirrorError, Outputs, owner_of
from .placing import names_in_work
from .retention import SessionId

_OWN_FOLDERS = ("/work/", "/tmp/")


@dataclass(frozen=True)
class Written:
    """What a call wrote, by the paths that the code used. A worker said so, and may be lying."""

    folder: Path  # holds the sandbox's `work` and `tmp`
    paths: Sequence[str]
    incomplete: Collection[str]
    session: SessionId | None
    inputs: Sequence[Input]  # what was put in /work before the code ran
    mounts: Mapping[str, str]  # each one's folder on the host, by its path in the sandbox


@dataclass
class Delivery:
    files: list[str] = field(default_factory=list)
    links: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


async def deliver(outputs: Outputs, caller: Caller, written: Written) -> Delivery:
    """Never raises for a file that cannot be delivered: the code ran, so a note says it."""
    owner = owner_of(caller)
    delivery = Delivery(notes=outputs.untold.pop(owner, []))
    if not (written.paths or (written.inputs and written.session)):
        return delivery
    saved = await anyio.to_thread.run_sync(_copy, outputs, caller, written, delivery)
    if outputs.root is None:
        return delivery
    # What an input replaced is no longer the session's, even where the input is not an output.
    given = zip(names_in_work(written.inputs), written.inputs, strict=True)
    held = {name: file.output for name, file in given}
    held |= {output.path: output.name for output, *_ in saved}
    try:
        if saved and caller.origin is not None:
            paths = [outputs.folder(owner) / output.name for output, *_ in saved]
            delivery.links = await outputs.links(caller, paths)
        await outputs.publish(owner, saved, written.session, held)
        if saved:
            delivery.notes += await outputs.keep_within_quota(caller, saved[0].output.call)
    except (MirrorError, OSError) as error:
        if caller.origin is None:
            delivery.notes.append(f"The files are saved, but not counted in the quota ({error}).")
        elif saved:
            delivery.links = []
            note = f"No download links could be made ({error}). Write the files again."
            delivery.notes.append(note)
    return delivery


def _copy(outputs: Outputs, caller: Caller, written: Written, delivery: Delivery) -> list[Entry]:
    owner, call = owner_of(caller), retention.new_call_name()
    # A path on the server is of use to a remote caller only where someone chose that folder.
    shows_copies = caller.origin is None or outputs.root_was_chosen
    saved, failures, renamed = [], [], []
    for path in written.paths:
        if not path.startswith(_OWN_FOLDERS):
            delivery.files.append(_in_mount(path, written.mounts))
        elif outputs.root is None:
            delivery.files.append(path)
        else:
            given = path.removeprefix("/work").lstrip("/")
            name = inert(given)
            if name != given:
                renamed.append(f"{given} is {name}")
            # Part of the source too, so that it does not count as a newer version of a whole file.
            suffix = ".incomplete" if path in written.incomplete else ""
            try:
                with open_within(written.folder.parent, written.folder.name + path) as content:
                    entry = outputs.save(owner, f"{call}/{name}{suffix}", content, path + suffix)
            except OSError as error:
                failures.append(f"{shorten(path, 80)}: {error.strerror or error}")
            else:
                saved.append(entry)
                copy = outputs.folder(owner) / entry.output.name
                delivery.files.append(str(copy) if shows_copies else path)
    if written.incomplete:
        delivery.notes.append(
            f"Incomplete, because writing was cut short: {name_some(written.incomplete)}. "
            "Write that again before the user gets it."
        )
    if renamed:
        delivery.notes.append(
            "Names that make other programs run things were changed in the user's copy: "
            f"{name_some(renamed)}."
        )
    if failures:
        delivery.notes.append(
            f"{len(failures)} of the files could not be copied for the user ({failures[0]}). "
            f"Try another name, or check {PREFIX}OUTPUT_DIR."
        )
    if outputs.root is None and caller.origin is not None and _any_own(written.paths):
        delivery.notes.append(f"The user cannot get these files: {PREFIX}OUTPUT_DIR is off.")
    return saved


def _any_own(paths: Sequence[str]) -> bool:
    return any(path.startswith(_OWN_FOLDERS) for path in paths)


def _in_mount(path: str, mounts: Mapping[str, str]) -> str:
    for guest_path, folder in mounts.items():
        if PurePosixPath(path).is_relative_to(guest_path):
            return str(Path(folder, PurePosixPath(path).relative_to(guest_path)))
    return path
