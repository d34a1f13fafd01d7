"""The driver of the Python guest."""

from __future__ import annotations

import io
import json
import struct
from collections.abc import Mapping
from pathlib import Path
from typing import Any
from zipfile import ZipFile

from ..files.library import Archive, HostFile
from ..files.volume import Volume
from ..host.machine import Machine
from ..job import Program
from ..language import Outcome
from ..wasm import HostFunction, TrapError

_LIBRARY = "/usr/local/lib/python315.zip"
_OWN_LIBRARY = "/usr/local/lib/sandbox"
_GUEST_SOURCE = Path(__file__).parents[1] / "guest" / "python"


def _put(machine: Machine, data: bytes) -> int:
    pointer: int = machine.call("host_alloc", len(data))
    if not pointer:
        raise TrapError("out of memory")
    machine.write(pointer, data)
    return pointer


def _turn(machine: Machine, text: str) -> None:
    data = text.encode()
    if machine.call("turn", _put(machine, data), len(data)):
        machine.stderr.drain()
        raise TrapError(machine.stderr.excerpt(4000))


def _request(machine: Machine, name: str, **arguments: object) -> None:
    _turn(machine, json.dumps([name, arguments]))


def _guest_source() -> ZipFile:
    archive = ZipFile(io.BytesIO(), "w")
    for path in _GUEST_SOURCE.rglob("*.py"):
        archive.writestr(path.relative_to(_GUEST_SOURCE).as_posix(), path.read_bytes())
    return archive


class PythonDriver:
    def __init__(self) -> None:
        self._outcome = Outcome()

    @property
    def imports(self) -> Mapping[tuple[str, str], HostFunction]:
        return {("host", "call"): self._door}

    def _door(self, machine: Machine, start: int, size: int, pointer_at: int, size_at: int) -> int:
        self._outcome = Outcome(**json.loads(machine.read(start, size))["outcome"])
        machine.write(pointer_at, struct.pack("<I", _put(machine, b"{}")))
        machine.write(size_at, struct.pack("<I", 2))
        return 0

    def library(self, files: Mapping[str, Path]) -> Mapping[str, Volume]:
        def matplotlib_data() -> ZipFile:
            with ZipFile(files["library"]) as library:
                return ZipFile(io.BytesIO(library.read("matplotlib/mpl-data.zip")))

        return {
            _LIBRARY: HostFile(files["library"]),
            f"{_LIBRARY}/matplotlib/mpl-data": Archive(matplotlib_data),
            _OWN_LIBRARY: Archive(_guest_source),
        }

    def initialize(self, machine: Machine) -> dict[str, Any]:
        _turn(machine, f"import sys; sys.path.append({_OWN_LIBRARY!r})")
        _turn(machine, "from _sandbox.runner import set_up; set_up()")
        _request(machine, "preload")
        return {}

    def refresh(self, machine: Machine) -> None:
        _request(machine, "refresh")

    def run(self, machine: Machine, program: Program) -> Outcome:
        _request(machine, "run", code=program.code)
        return self._outcome


DRIVER = PythonDriver()
