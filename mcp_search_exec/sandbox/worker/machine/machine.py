"""A guest that is loaded (`Runtime`), and one running copy of it (`Machine`)."""

from __future__ import annotations

import io
import math
import time
from collections.abc import Callable, Mapping
from pathlib import Path
from typing import Any

import wasmtime

from ...protocol.messages import Compiler
from ..files.descriptors import Descriptors
from ..files.tree import Tree
from ..files.volume import Volume
from ..wasm import HostFunction, Instance, LinkedModule, load_module, new_engine
from .capture import Capture
from .stops import DeadlineError

WebRequests = list[dict[str, Any]]
# From a request, a file's content and the seconds allowed, to an answer and the files made. The
# answer is None if the time ran out.
AskDocuments = Callable[[dict[str, Any], bytes, float], tuple[dict[str, Any] | None, list[bytes]]]

# The monotonic clock counts from a fixed date, so that it never runs backwards across a restore.
_CLOCK_ORIGIN_NS = 1_700_000_000 * 10**9
_SETUP_OUTPUT_CHARS = 4000


class Runtime:
    """A guest's compiled modules, with what they import and the files that they are lent."""

    def __init__(
        self,
        compiler: Compiler,
        modules: Mapping[str, str],
        library: Mapping[str, Volume],
        find_import: Callable[[str, str], HostFunction],
    ) -> None:
        self.library = library
        self._find_import = find_import
        self.engine = new_engine(compiler)
        self.module_paths = modules
        self._linked: dict[str, LinkedModule] = {}

    def module(self, name: str) -> LinkedModule:
        if name not in self._linked:
            compiled = load_module(self.engine, self.module_paths[name])
            self._linked[name] = LinkedModule(self.engine, compiled, self._find_import)
        return self._linked[name]

    def compile(self, name: str, wasm: Path) -> None:
        """Add a small module that few calls need, so that no first run waits for it."""
        if name not in self._linked:
            compiled = wasmtime.Module.from_file(self.engine, wasm)
            self._linked[name] = LinkedModule(self.engine, compiled, self._find_import)


class Machine(Instance):
    """An instance of a guest, and all that it can reach."""

    def __init__(
        self,
        runtime: Runtime,
        max_memory_bytes: int,
        module: str = "main",
        reusing: Machine | None = None,
    ) -> None:
        super().__init__(runtime.module(module), max_memory_bytes=max_memory_bytes, reusing=reusing)
        self.runtime = runtime
        self.max_memory_bytes = max_memory_bytes
        self.anchors: Mapping[str, Any] = {}
        self.snapshot_is_mapped = False
        self.snapshot_bytes = 0
        self.files = Tree(runtime.library)
        self.descriptors = Descriptors(self.files)
        self._clock_offset_ns = time.time_ns() - _CLOCK_ORIGIN_NS - time.perf_counter_ns()
        # The bytes of a host call: those sent for the next request, and those of the last reply.
        self.attached: list[bytes] = []
        self.attached_bytes = 0
        self.replied: list[bytes] = []
        # The rest is set anew for each call.
        self.stdin = io.BytesIO()
        self.stdout = self.stderr = Capture(_SETUP_OUTPUT_CHARS)
        self.deadline = math.inf  # on time.monotonic()
        self.ask_web: Callable[[WebRequests], WebRequests] | None = None
        self.ask_documents: AskDocuments | None = None
        self.ask_engines: Callable[[bytes, float], bytes] | None = None  # see `workbooks/engines`
        self.saved_formulas: list[set[str]] = [set(), set(), set()]  # see `workbook_saved`
        self.ask_installer: Callable[[list[str], dict[str, str]], object] | None = None

    def call(self, name: str, *arguments: float) -> Any:
        # The epoch stops one long call; this stops an endless series of short ones.
        if time.monotonic() >= self.deadline:
            raise DeadlineError
        return super().call(name, *arguments)

    @property
    def is_nearly_full(self) -> bool:
        return self.memory_bytes > 0.9 * self.max_memory_bytes

    def helper(self, module: str) -> Machine:
        """A new instance of another of the guest's modules, under the same limits. Close it."""
        helper = Machine(self.runtime, self.max_memory_bytes, module)
        helper.deadline = self.deadline
        return helper

    def monotonic_ns(self) -> int:
        return time.perf_counter_ns() + self._clock_offset_ns

    def sleep(self, seconds: float) -> None:
        left = self.deadline - time.monotonic()
        time.sleep(max(0.0, min(seconds, left)))
        if seconds >= left:
            raise DeadlineError

    def close_files(self) -> None:
        self.descriptors.close_all()
        self.files.close()

    def close(self) -> None:
        self.close_files()
        super().close()
