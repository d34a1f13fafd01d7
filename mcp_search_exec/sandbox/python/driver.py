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
_GUEST_SOURCE = Path(__file__).parents[1] / "guest" / "python"


def _put(machine: Machine, data: bytes) -> int:
    pointer: int = machine.call("host_alloc", len(data))
    if not pointer:
        raise TrapError("out of memory")
    machine.write(pointer, data)
    return pointer


def _turn(machine: Machine, source: str) -> int:
    data = source.encode()
    status: int = machine.call("turn", _put(machine, data), len(data))
    return status


class PythonDriver:
    def __init__(self) -> None:
        self._outcome = Outcome()

    @property
    def imports(self) -> Mapping[tuple[str, str], HostFunction]:
        return {("host", "call"): self._door}

    def _door(self, machine: Machine, start: int, size: int, pointer_at: int, size_at: int) -> int:
        self._outcome = Outcome(**json.loads(machine.read(start, size)))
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
        }

    def initialize(self, machine: Machine) -> dict[str, Any]:
        if _turn(machine, (_GUEST_SOURCE / "runner.py").read_text(encoding="utf-8")):
            machine.stderr.drain()
            raise RuntimeError(machine.stderr.excerpt(4000))
        return {}

    def refresh(self, machine: Machine) -> None:
        _turn(machine, "refresh()")

    def run(self, machine: Machine, program: Program) -> Outcome:
        _turn(machine, f"run({program.code!r})")
        return self._outcome


DRIVER = PythonDriver()
