"""The driver of the Python guest. Its other half is `guest/python/_sandbox/runner.py`."""

from __future__ import annotations

import io
import json
import struct
import time
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from mcp_search_exec.fonts import find_cjk_fonts
from mcp_search_exec.image import Image
from mcp_search_exec.sandbox.packages import libraries
from mcp_search_exec.sandbox.protocol.messages import Program

from ...files.bundles import Bundles
from ...files.library import Archive, HostFile, fixed_stat
from ...files.tree import WORK
from ...files.volume import Errno, FileError, Kind, Stat, Volume
from ...hostcalls import table
from ...machine.driver import MAX_IMAGES, Outcome
from ...machine.machine import Machine
from ...machine.stops import DeadlineError
from ...patches.offers import OFFER_MARK
from ...wasm import HostFunction, TrapError
from .internals import deepen_c_stack, rescue_stdout

_LIBRARY = "/usr/local/lib/python315.zip"
OWN_LIBRARY = "/usr/local/lib/sandbox"
_LENT = "/usr/local/lib/python3.15/site-packages"
_PACKAGES = "/usr/local/lib/packages"
_FONTS = "/usr/local/lib/fonts"  # where matplotlib does not look, so that no snapshot records them
_GUEST_SOURCE = Path(__file__).parents[3] / "guest" / "python"
_U32 = struct.Struct("<I")


class _FutureFolder(Volume):
    """Stands for /work until there is one, so that the snapshot can already be inside it."""

    def stat(self, path: str, follow_links: bool = True) -> Stat:
        if path != ".":
            raise FileError(Errno.ENOENT)
        return fixed_stat(WORK, Kind.DIRECTORY)


class PythonDriver:
    def __init__(self) -> None:
        self._answers: list[Any] = []  # to the request in progress
        self._fallback: Any = None  # the outcome so far, while only figures are left to draw
        self._own_calls: dict[str, table.HostCall] = {
            "answer": self._take_answer,
            "answer_if_stopped": self._take_fallback,
        }

    @property
    def imports(self) -> Mapping[tuple[str, str], HostFunction]:
        return {("host", "call"): self._door}

    def library(self, files: Mapping[str, Path]) -> Mapping[str, Volume]:
        def matplotlib_data() -> ZipFile:
            with ZipFile(files["library"]) as library:
                return ZipFile(io.BytesIO(library.read("matplotlib/mpl-data.zip")))

        fonts = enumerate(find_cjk_fonts())
        return {
            _LIBRARY: HostFile(files["library"]),
            f"{_LIBRARY}/matplotlib/mpl-data": Archive(matplotlib_data),
            OWN_LIBRARY: Archive(_guest_source),
            _LENT: Archive(lambda: ZipFile(files["lent"])),
            **({_PACKAGES: Bundles(files["packages"])} if "packages" in files else {}),
            WORK: _FutureFolder(),
            **{f"{_FONTS}/{rank:02}-{font.name}": HostFile(font) for rank, font in fonts},
        }

    def initialize(self, machine: Machine) -> dict[str, Any]:
        """All that a guest needs to be correct. Libraries are patched as they are imported."""
        try:
            turn(machine, f"import sys; sys.path.append({OWN_LIBRARY!r}); import _sandbox.runner")
            deepen_c_stack(machine)
            stdout_at = self._request(machine, "set_up")
        except TrapError as trap:
            raise _set_up_error(machine) from trap
        return {"stdout": stdout_at}

    def preload(self, machine: Machine) -> None:
        """Import the large libraries and warm their caches, so that no call has to."""
        try:
            self._request(machine, "preload")
        except TrapError as trap:
            raise _set_up_error(machine) from trap

    def refresh(self, machine: Machine) -> None:
        self._request(machine, "refresh")

    def run(self, machine: Machine, program: Program) -> Outcome:
        self._fallback = None
        try:
            fields = program._replace(stdin="")._asdict()  # The guest reads it from descriptor 0.
            fields.update(max_images=MAX_IMAGES)
            outcome = _read_outcome(self._request(machine, "run", fields))
            if machine.descriptors.save():
                notes = self._request(machine, "flush_files")
                outcome = replace(outcome, notes=[*outcome.notes, *_texts(notes)])
            return outcome
        except (DeadlineError, TrapError):
            if self._fallback is None or time.monotonic() < machine.deadline:
                raise
            return replace(_read_outcome(self._fallback), guest_is_spent=True)
        finally:
            self._fallback = None
            rescue_stdout(machine, machine.anchors["stdout"])

    def tidy(self, machine: Machine) -> None:
        self._request(machine, "tidy")

    def _request(self, machine: Machine, name: str, *arguments: object) -> Any:
        try:
            turn(machine, json.dumps([name, *arguments]))
        finally:  # Also when the guest is stopped, or the next one could be given its answer.
            answers, self._answers = self._answers, []
        if not answers:
            raise TrapError("it gave no answer")
        return answers[0]

    def _take_answer(self, value: Any) -> None:
        self._answers = [value]

    def _take_fallback(self, machine: Machine, value: Any) -> float:
        """Gives the seconds that are left."""
        self._fallback = value
        return machine.deadline - time.monotonic()

    def _door(self, machine: Machine, start: int, size: int, pointer_at: int, size_at: int) -> int:
        """`_host.call`. Each way, a message is its attachments and then its JSON, in frames."""
        if size == OFFER_MARK:
            from ...numerics import take_offer

            return not take_offer(machine, frame=start, number=pointer_at)
        if not size:  # An empty message is the answer None, and gets an empty reply.
            self._answers = [None]
            for at in pointer_at, size_at:
                machine.write(at, bytes(_U32.size))
            return 0
        rest, request = machine.view(start, size), memoryview(b"")
        while len(rest) >= _U32.size and machine.attached_bytes <= table.MAX_ATTACHED_BYTES:
            end = _U32.size + _U32.unpack_from(rest)[0]
            request, rest = rest[_U32.size : end], rest[end:]
            if rest:
                table.attach(machine, request)
        reply, attachments = table.answer(machine, request, self._own_calls)
        parts = [*attachments, reply.encode()]
        frames = [piece for part in parts for piece in (_U32.pack(len(part)), part)]
        machine.write(pointer_at, _U32.pack(_put(machine, *frames)))
        machine.write(size_at, _U32.pack(sum(map(len, frames))))
        return 0


def _put(machine: Machine, *pieces: bytes) -> int:
    pointer: int = machine.call("host_alloc", sum(map(len, pieces)))
    if not pointer:
        raise TrapError("out of memory")
    at = pointer
    for piece in pieces:
        machine.write(at, piece)
        at += len(piece)
    return pointer


def turn(machine: Machine, text: str) -> None:
    data = text.encode()
    if machine.call("turn", _put(machine, data), len(data)):
        raise TrapError("the code left it unable to go on")


def _set_up_error(machine: Machine) -> RuntimeError:
    machine.stderr.drain()
    return RuntimeError(f"the Python guest failed while set up:\n{machine.stderr.ending(4000)}")


def _guest_source() -> ZipFile:
    archive = ZipFile(io.BytesIO(), "w")
    for path in _GUEST_SOURCE.rglob("*.py"):
        archive.writestr(path.relative_to(_GUEST_SOURCE).as_posix(), path.read_bytes())
    archive.writestr("_sandbox/built_in.json", libraries.for_guest())
    return archive


def _text(data: bytes | None) -> str | None:
    return None if data is None else data.decode(errors="replace")


def _texts(items: object) -> list[str]:
    texts = [item for item in items if isinstance(item, str)] if isinstance(items, list) else []
    return [text.encode("utf-8", "replace").decode() for text in texts]


def _read_outcome(answer: object) -> Outcome:
    match answer:
        case None:
            return Outcome()
        case [bytes() | None as result, bytes() | None as error, notes, shown_files, list(pngs)]:
            images = [Image(png, "image/png") for png in pngs if isinstance(png, bytes) and png]
            return Outcome(_text(result), _text(error), _texts(notes), images, _texts(shown_files))
    raise TrapError("its answer could not be read")


DRIVER = PythonDriver()
