"""A process that compiles a guest and makes its snapshot, then exits so that its memory goes back.

From the server:  {"guest", "cache_dir", "guest_dir", "optimize"}
To the server:    {"stage": text} any number of times, then {"error": text or null}
"""

from __future__ import annotations

import io
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from pathlib import Path
from zipfile import ZipFile

import wasmtime
from filelock import FileLock, Timeout

from ... import system
from ...errors import SandboxError
from ...processes.channel import Channel
from ..builds.artifacts import Artifacts
from ..builds.guests import COMPILED
from ..packages.bundles import bundle_lent_sources
from ..protocol.messages import Compiler
from .languages.javascript.patches import patch_quickjs
from .machine.driver import driver_of, load_runtime
from .machine.machine import Machine
from .patches import patch_python
from .wasm import THREAD_STACK_BYTES, new_engine

_PATCHES = {"python": patch_python, "javascript": patch_quickjs}
_SNAPSHOT_MEMORY_BYTES = 1 << 30


class _Builder:
    def __init__(self, artifacts: Artifacts, announce: Callable[[str], None]) -> None:
        self._artifacts = artifacts
        self._guest = artifacts.guest
        self._announce = announce

    def build(self, optimize: bool) -> None:
        """Servers that start together take turns, and all but the first find the work done."""
        system.make_private_folder(self._artifacts.folder)
        task = "optimize" if optimize else "prepare"
        lock = FileLock(self._artifacts.folder / f"{self._guest.name}.{task}.lock")
        try:
            held = lock.acquire(blocking=False)
        except Timeout:
            self._announce("waiting for another server that is doing this")
            held = lock.acquire(poll_interval=0.25)
        with held:
            if optimize:
                self._optimize()
            else:
                self._prepare()

    def _prepare(self) -> None:
        if self._artifacts.find_modules() is None:
            self._announce("compiling")
            try:
                # Winch is six times as quick as Cranelift, and its code half as fast.
                self._compile("winch" if self._guest.slow_to_compile else "cranelift")
            except wasmtime.WasmtimeError:
                self._compile("cranelift")
        if not self._guest.has_snapshot:
            return
        if self._guest.is_lent_packages and self._artifacts.find_lent() is None:
            self._artifacts.publish(self._artifacts.lent_key(compiled=False), bundle_lent_sources())
        if self._artifacts.find_snapshot(self._artifacts.snapshot_key) is None:
            self._make_snapshot()
        self._compile_lent()

    def _optimize(self) -> None:
        found = self._artifacts.find_modules()
        if found is None or found[0] != "cranelift":
            self._announce("optimizing")
            self._compile("cranelift")
        for name in self._guest.modules:
            self._artifacts.discard(self._artifacts.module_key(name, "winch"))
        self._artifacts.discard(self._artifacts.starter_key)
        self._artifacts.discard(self._artifacts.lent_key(compiled=False))

    def _read_verified(self, name: str) -> bytes:
        path = self._artifacts.files[name]
        content = path.read_bytes()
        self._guest.verify(name, path, content)
        return content

    def _compile(self, compiler: Compiler) -> None:
        engine = new_engine(compiler, parallel=True)
        for name in self._guest.modules:
            content = self._read_verified(name)
            if self._guest.patches and name == "main":
                content = _PATCHES[self._guest.name](content)
            with wasmtime.Module(engine, content) as module:
                compiled = module.serialize()
            self._artifacts.publish(self._artifacts.module_key(name, compiler), compiled)

    def _parts(self) -> tuple[Compiler, dict[str, str], dict[str, str]]:
        """The compiler that was used, the compiled modules and the guest's other files."""
        found, lent = self._artifacts.find_modules(), self._artifacts.find_lent()
        if found is None or (self._guest.is_lent_packages and lent is None):
            raise SandboxError("its cache was cleared meanwhile. Try again.")
        compiler, modules = found
        paths = {name: str(module.path) for name, module in modules.items()}
        files = {name: str(path) for name, path in self._artifacts.files.items()}
        return compiler, paths, files | ({"lent": str(lent.path)} if lent else {})

    def _compile_lent(self) -> None:
        key = self._artifacts.lent_key(compiled=True)
        if not self._guest.is_lent_packages or self._artifacts.find(key):
            return
        from .languages.python.bytecode import BytecodeCompiler

        compiler, paths, files = self._parts()
        content = io.BytesIO(Path(files["lent"]).read_bytes())
        with (
            closing(BytecodeCompiler(compiler, paths, files)) as bytecode,
            ZipFile(content, "a") as bundle,
        ):
            bytecode.compile_bundle(bundle, bundle)
        self._artifacts.publish(key, content.getvalue())

    def _make_snapshot(self) -> None:
        for name in self._guest.files.keys() - self._guest.modules.keys():
            self._read_verified(name)
        compiler, paths, files = self._parts()
        driver = driver_of(self._guest.name)
        runtime = load_runtime(self._guest.name, compiler, paths, files)
        machine = Machine(runtime, _SNAPSHOT_MEMORY_BYTES)
        anchors = driver.initialize(machine)

        def save(key: str) -> None:
            if left_open := machine.descriptors.save():
                raise RuntimeError(f"a snapshot cannot hold open files: {left_open}")
            self._artifacts.publish_snapshot(machine.view(0, machine.memory_bytes), anchors, key)

        if self._guest.libraries and not self._artifacts.find(self._artifacts.starter_key):
            save(self._artifacts.starter_key)
        self._announce("loading libraries")
        with ThreadPoolExecutor(1) as second_core:
            compiling = second_core.submit(self._compile_lent)
            driver.preload(machine)
            compiling.result()
        save(self._artifacts.snapshot_key)


def main() -> None:
    system.lower_priority()
    channel = Channel()
    request, _ = channel.receive()
    guest_dir = request["guest_dir"] and Path(request["guest_dir"])
    artifacts = Artifacts(Path(request["cache_dir"]), COMPILED[request["guest"]], guest_dir)
    builder = _Builder(artifacts, lambda stage: channel.send({"stage": stage}))
    threading.stack_size(THREAD_STACK_BYTES)
    try:
        with ThreadPoolExecutor(1) as deep_stack:
            deep_stack.submit(builder.build, request["optimize"]).result()
    except SandboxError as error:
        channel.send({"error": str(error)})
    except OSError as error:
        advice = "MCP_SEARCH_EXEC_CACHE_DIR must be a writable folder with 1 GB free."
        channel.send({"error": f"{error}. {advice}"})
    else:
        channel.send({"error": None})
    channel.receive()  # The server ends this process; that is quicker than tearing it down.
