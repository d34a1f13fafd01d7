"""`documents`, for both languages. Files are read and written here; the server does the rest.

Each function gives `{"value": ...}` or `{"error": "..."}`. `folder` is the guest's current one.
"""

from __future__ import annotations

import posixpath
import time
from contextlib import suppress
from typing import Any

from ..files.volume import Errno, FileError
from ..machine.machine import Machine
from ..machine.stops import DeadlineError
from ..refusal import RefusalError
from .node.filesystem import reason_for

Answer = dict[str, Any]

MAX_BYTES = 100 << 20
_WORKBOOK_SUFFIXES = (".xlsx", ".xlsm")


def document_read(machine: Machine, path: str, folder: str, pages: str, offset_s: int) -> Answer:
    answer, parts = _ask_about(machine, path, folder, offset_s, function="read", pages=pages)
    return {"value": parts[0].decode()} if parts else answer


def document_convert(
    machine: Machine,
    source: str,
    target: str,
    folder: str,
    dpi: float | None,
    pages: str,
    offset_s: int,
) -> Answer:
    options = {"function": "convert", "target": target, "dpi": dpi, "pages": pages}
    answer, parts = _ask_about(machine, source, folder, offset_s, **options)
    if "error" in answer:
        return answer
    stem, suffix = posixpath.splitext(target)
    names = [f"{stem}-{number}{suffix}" for number in answer["value"]] if parts[1:] else [target]
    for name, part in zip(names, parts, strict=True):
        try:
            _write(machine, machine.files.absolute(name, folder), part)
        except FileError as error:
            return {"error": f"{name} cannot be written: {reason_for(error)}."}
    return {"value": names}


def document_recognise(machine: Machine, picture: bytes, languages: str) -> Answer:
    return _ask(machine, {"function": "recognise", "languages": languages}, picture)[0]


def document_print(machine: Machine, html: bytes, target: str) -> Answer:
    """What a page that is in no file makes: a "pdf", or the "value" of its `window.output`."""
    answer, parts = _ask(machine, {"function": "print", "target": target}, html)
    return {"value": parts[0]} if parts else answer


def _ask_about(
    machine: Machine, typed: str, folder: str, offset_s: int, **request: object
) -> tuple[Answer, list[bytes]]:
    try:
        path = machine.files.absolute(typed, folder)
        content = machine.files.read(path, MAX_BYTES)
    except FileError as error:
        if error.errno is Errno.EFBIG:
            return {"error": f"{typed} is over the limit of {MAX_BYTES >> 20} MB."}, []
        raise
    remarks: list[str] = []
    if path.lower().endswith(_WORKBOOK_SUFFIXES):
        from ..workbooks.finishing import workbook_for_reading

        # A workbook that this call wrote would get its values only when the call ends.
        calculated, remarks = workbook_for_reading(machine, content, offset_s)
        content = calculated or content
    return _ask(machine, {**request, "path": path, "remarks": remarks}, content)


def _ask(machine: Machine, request: Answer, content: bytes) -> tuple[Answer, list[bytes]]:
    if machine.ask_documents is None:
        raise RefusalError("No document can be read or converted between calls.")
    if len(content) > MAX_BYTES:
        return {"error": f"The content is over the limit of {MAX_BYTES >> 20} MB."}, []
    answer, parts = machine.ask_documents(request, content, machine.deadline - time.monotonic())
    if answer is None:
        raise DeadlineError
    return answer, parts


def _write(machine: Machine, path: str, content: bytes) -> None:
    parts = path.split("/")
    for folder in ("/".join(parts[:end]) for end in range(2, len(parts))):
        with suppress(FileError):  # It exists, or the write will say what is wrong.
            machine.files.make_directory(folder)
    machine.files.write(path, content)
