"""Gathers the files and pictures that a call leaves behind."""

from __future__ import annotations

import re
import time
from collections.abc import Collection
from contextlib import suppress
from dataclasses import dataclass, field
from datetime import datetime
from itertools import chain
from pathlib import PurePosixPath
from zoneinfo import ZoneInfo

from ...image import Image
from ...text import name_some, shorten
from . import reply_pictures
from .files.tree import TMP, Tree, is_own
from .files.volume import FileError, Kind
from .machine.driver import MAX_IMAGES, Outcome
from .machine.machine import Machine

MAX_FILES_KEPT = 500
_PICTURE_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")
# Text and databases are readable while they are open, and programs keep them open on purpose.
_READABLE_WHILE_OPEN = re.compile(
    r"|\.(\d+|log|out|err|te?xt|md|[ct]sv|(nd)?jsonl?|ya?ml|html?|xml|sql|(db|sqlite3?)(-\w+)?)"
)
_MAX_READ_BYTES = 64 << 20
_MAX_WORKBOOK_NOTES, _MAX_WORKBOOK_NOTE_CHARS = 3, 800
# How far past the program's deadline each may start work. All are within `exchange.GRACE_S`.
_WORKBOOKS_EXTRA_S, _DECK_EXTRA_S, _PICTURES_EXTRA_S = 1.0, 2.0, 2.5
_MAX_DECK_S = 15.0


@dataclass
class Harvest:
    files: list[str] = field(default_factory=list)
    images: list[Image] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)


def harvest(
    machine: Machine, outcome: Outcome, timezone: str, cut_short: Collection[str]
) -> Harvest:
    tree, gathered = machine.files, Harvest()
    if not (tree.written or outcome.images):
        return gathered
    # Temporary files come last, so that they cannot crowd out what was made for the user.
    paths = sorted(tree.written, key=lambda path: path.startswith(TMP + "/"))
    if len(paths) > MAX_FILES_KEPT:
        gathered.notes.append(
            f"Only the first {MAX_FILES_KEPT} of {len(paths):,} new files are listed and copied; "
            "zip them to hand over more."
        )
    gathered.files = written = [path for path in paths[:MAX_FILES_KEPT] if _is_file(tree, path)]
    whole = [path for path in written if tree.written[path] and path not in cut_short]
    gathered.notes += _note_unfinished(tree, whole, machine.descriptors.being_written())
    workbooks = [path for path in whole if path.lower().endswith(_WORKBOOK_SUFFIXES)]
    deadline = machine.deadline + _WORKBOOKS_EXTRA_S
    notes = [*filter(None, (_finish(machine, path, deadline, timezone) for path in workbooks))]
    gathered.notes += chain.from_iterable(notes[:_MAX_WORKBOOK_NOTES])
    if more := notes[_MAX_WORKBOOK_NOTES:]:
        gathered.notes.append(f"{len(more)} more workbooks have repairs, errors or missing values.")
    still_open = machine.descriptors.being_written()
    decks = [path for path in whole if path.lower().endswith(".pptx") and path not in still_open]
    overview = _draw_deck(machine, decks, gathered.notes) if decks else []
    _add_pictures(gathered, tree, outcome, overview, machine.deadline + _PICTURES_EXTRA_S)
    return gathered


def _is_file(tree: Tree, path: str) -> bool:
    with suppress(FileError):
        return tree.stat(path, follow_links=False).kind is Kind.FILE
    return False


def _note_unfinished(tree: Tree, paths: list[str], still_open: set[str]) -> list[str]:
    """An archive or a workbook is complete only once its writer has been closed."""
    notes = []
    if unclosed := [
        path
        for path in paths
        if path in still_open
        and not _READABLE_WHILE_OPEN.fullmatch(PurePosixPath(path).suffix.lower())
    ]:
        notes.append(
            f"Still open for writing, and so perhaps incomplete: {name_some(unclosed)}. Call "
            "close() on the writer, or use `with`, before the user gets the file."
        )
    workbooks = (p for p in paths if p.lower().endswith(_WORKBOOK_SUFFIXES) and p not in still_open)
    with suppress(FileError):
        if empty := [path for path in workbooks if not tree.stat(path).size]:
            notes.append(f"A workbook is empty until its writer is closed: {name_some(empty)}.")
    return notes


def _draw_deck(machine: Machine, decks: list[str], notes: list[str]) -> list[bytes]:
    """One picture of the last deck's slides, or none if previews are off."""
    assert machine.ask_documents
    path = ([path for path in decks if not path.startswith(TMP + "/")] or decks)[-1]
    within_s = min(machine.deadline + _DECK_EXTRA_S - time.monotonic(), _MAX_DECK_S)
    try:
        content = machine.files.read(path, _MAX_READ_BYTES)
    except FileError:
        return []
    request = {"function": "slides", "path": path}
    answer, pictures = machine.ask_documents(request, content, within_s)
    if answer is None:
        notes.append(f'There was no time to draw {path}. See it with fetch_page and view="image".')
    elif "error" in answer:
        notes.append(f"No picture of {answer['error']}")
    return pictures


def _add_pictures(
    gathered: Harvest, tree: Tree, outcome: Outcome, last: list[bytes], deadline: float
) -> None:
    shown = {tree.absolute(path) for path in outcome.shown_files if path}
    changed = [path for path in gathered.files if tree.written.get(path) and path not in shown]
    paths = [path for path in changed if path.lower().endswith(_PICTURE_SUFFIXES)]
    pictures = [image.data for image in outcome.images]
    count = len(pictures) + len(paths) + len(last)
    for path in paths:
        if len(pictures) < MAX_IMAGES:
            with suppress(FileError):
                if (data := tree.read(path, _MAX_READ_BYTES)) in pictures:
                    count -= 1
                else:
                    pictures.append(data)
    gathered.images = reply_pictures.fit([*pictures[: MAX_IMAGES - len(last)], *last], deadline)
    if left_out := count - len(gathered.images):
        gathered.notes.append(
            f"{left_out} of the pictures cannot be shown: a reply holds {MAX_IMAGES} valid PNG, "
            "JPEG, GIF or WebP images, and a large one needs time to be shrunk."
        )


def _finish(machine: Machine, path: str, deadline: float, timezone: str) -> list[str]:
    """Repair a workbook and store its values. Gives what the caller should know."""
    from .workbooks.finishing import finish
    from .workbooks.repair import Origins

    assert machine.ask_engines
    try:
        data = machine.files.read(path, _MAX_READ_BYTES)
    except FileError:
        return []
    origins, now = Origins(*machine.saved_formulas), datetime.now(ZoneInfo(timezone))
    finished = finish(data, origins, now, machine.ask_engines, deadline)
    repairs, outcome = finished.repairs, ""
    if finished.data and not is_own(path):
        lacks = f", and Excel will misread {repairs}" if repairs else ""
        outcome = (
            "A file in a mount is never rewritten, so its formulas and charts have no stored "
            f"values until Excel saves it{lacks}. One saved in /work is put right."
        )
    elif finished.data and not _replace(machine.files, path, finished.data):
        outcome = "The values of its formulas could not be stored; the disk may be full."
    elif repairs:
        outcome = f"Added what Excel needs (_xlfn., array marks, [#This Row]) to {repairs}."
    # The remarks stay apart, so that those the code got on reading the file are not given twice.
    notes = filter(None, (outcome, " ".join(finished.remarks)))
    name = PurePosixPath(path).name
    return [shorten(f"{name}: {note}", _MAX_WORKBOOK_NOTE_CHARS) for note in notes]


def _replace(tree: Tree, path: str, data: bytes) -> bool:
    """Whole or not at all."""
    draft = f"{TMP}/.calculated-workbook"
    try:
        tree.write(draft, data)
        tree.rename(draft, path)
    except FileError:
        with suppress(FileError):
            tree.remove(draft)
        return False
    return True
