"""Makes a bundle's bytecode. Only the guest's own Python can, so it runs in a sandbox."""

from __future__ import annotations

import io
from collections.abc import Mapping
from pathlib import Path, PurePosixPath
from zipfile import ZipFile, ZipInfo

from mcp_search_exec.sandbox.protocol.messages import Compiler

from ...machine.machine import Machine, Runtime
from ...machine.wasi import find_syscall
from ...wasm import HostFunction, TrapError
from .driver import DRIVER, OWN_LIBRARY, turn
from .internals import deepen_c_stack

_MEMORY_BYTES = 1 << 30
_CACHE_TAG = "cpython-315"


class BytecodeCompiler:
    def __init__(
        self, compiler: Compiler, modules: Mapping[str, str], files: Mapping[str, str]
    ) -> None:
        library = DRIVER.library({name: Path(path) for name, path in files.items()})
        self._runtime = Runtime(compiler, modules, library, self._find_import)
        self._machine: Machine | None = None
        self._bytecode = b""

    def compile_bundle(self, bundle: ZipFile, into: ZipFile) -> None:
        """A module that does not compile gets none, and fails when it is imported."""
        for name in bundle.namelist():
            path = PurePosixPath(name)
            if path.suffix != ".py" or "tests" in path.parts:  # Those are large, and seldom run.
                continue
            if bytecode := self._compile(name, bundle.read(name)):
                cached = path.parent / "__pycache__" / f"{path.stem}.{_CACHE_TAG}.pyc"
                into.writestr(ZipInfo(str(cached)), bytecode, into.compression, 1)

    def close(self) -> None:
        if self._machine:
            self._machine.close()
            self._machine = None

    def _compile(self, name: str, source: bytes) -> bytes:
        machine = self._machine = self._machine or self._start()
        machine.stdin, self._bytecode = io.BytesIO(source), b""
        try:
            turn(machine, f"compile_input({name!a})")
        except TrapError:
            self.close()
        return self._bytecode

    def _start(self) -> Machine:
        machine = Machine(self._runtime, _MEMORY_BYTES)
        turn(machine, f"import sys; sys.path.append({OWN_LIBRARY!r})")
        deepen_c_stack(machine)
        turn(machine, "from _sandbox.compiler import compile_input")
        return machine

    def _find_import(self, module: str, name: str) -> HostFunction:
        return self._take_bytecode if (module, name) == ("host", "call") else find_syscall(name)

    def _take_bytecode(
        self, machine: Machine, start: int, size: int, pointer_at: int, size_at: int
    ) -> int:
        self._bytecode = machine.read(start, size)
        for at in pointer_at, size_at:  # an empty reply
            machine.write(at, bytes(4))
        return 0
