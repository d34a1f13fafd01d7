"""The driver of the JavaScript guest."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path
from typing import Any

from ..files.volume import Volume
from ..host.machine import Machine
from ..job import Program
from ..language import Outcome
from ..wasm import HostFunction


def _evaluate(machine: Machine, source: str) -> str | None:
    data = source.encode()
    start, out = machine.call("qjs_alloc", len(data)), machine.call("qjs_alloc", 4)
    machine.write(start, data)
    if machine.call("eval_code", start, len(data), out):
        return None
    machine.call("get_string", int.from_bytes(machine.read(out, 4), "little"))
    return machine.read(machine.call("qjs_last_ptr"), machine.call("qjs_last_len")).decode()


class JavaScriptDriver:
    @property
    def imports(self) -> Mapping[tuple[str, str], HostFunction]:
        return {("env", "host_interrupt"): lambda machine: 0}

    def library(self, files: Mapping[str, Path]) -> Mapping[str, Volume]:
        return {}

    def initialize(self, machine: Machine) -> dict[str, Any]:
        _evaluate(machine, "''")
        return {}

    def refresh(self, machine: Machine) -> None:
        pass

    def run(self, machine: Machine, program: Program) -> Outcome:
        result = _evaluate(machine, f"String((0, eval)({program.code!r}))")
        return Outcome(error="The code threw an error.") if result is None else Outcome(result)


DRIVER = JavaScriptDriver()
