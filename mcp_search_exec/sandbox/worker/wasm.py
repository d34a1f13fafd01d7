"""The only module that uses wasmtime's private bindings or raw memory.

wasmtime-py's public calls cost about 40 µs each way, and a guest makes one for every `print`. The
unchecked calls used here cost about 2 µs. They are sound because each signature is taken from the
module that wasmtime validated.
"""

from __future__ import annotations

import ctypes
import struct
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import Any

import wasmtime
from wasmtime import _bindings as ffi

from ..protocol.messages import Compiler

HostFunction = Callable[..., int | float | None]

PAGE_BYTES = 1 << 16
WASM_STACK_BYTES = 32 << 20
# A thread that runs wasm needs this much, or the guest overflows the real stack before its own.
THREAD_STACK_BYTES = 2 * WASM_STACK_BYTES

_STRATEGIES = {"cranelift": 1, "winch": 2}
_SLOT_FORMATS = {"i32": "I12x", "i64": "Q8x", "f32": "f12x", "f64": "d8x"}
_MASKS = {"i32": (1 << 32) - 1, "i64": (1 << 64) - 1}
_CALLBACK = ctypes.CFUNCTYPE(ctypes.c_size_t, *[ctypes.c_void_p] * 3, ctypes.c_size_t)
_RESERVATION = ctypes.c_ubyte * (1 << 32)
_I32_KIND = 0
_TRAP_POINTER = ctypes.POINTER(ffi.wasm_trap_t)
_NO_FINALIZER = ctypes.cast(0, ctypes.CFUNCTYPE(None, ctypes.c_void_p))


class TrapError(Exception):
    """The guest was stopped in mid-instruction. Its memory is of no further use."""

    def __init__(self, reason: str, code: wasmtime.TrapCode | None = None) -> None:
        super().__init__(reason)
        self.interrupted = code is wasmtime.TrapCode.INTERRUPT
        self.overflowed_stack = code is wasmtime.TrapCode.STACK_OVERFLOW


def new_engine(compiler: Compiler, *, parallel: bool = False) -> wasmtime.Engine:
    """A change to these settings needs a new `artifacts.FORMAT`."""
    config = wasmtime.Config()
    config.epoch_interruption = True
    config.parallel_compilation = parallel
    config.memory_may_move = False  # `Instance` keeps the address.
    ffi.wasmtime_config_strategy_set(config.ptr(), _STRATEGIES[compiler])
    # wasmtime aborts the process if the async stack is the smaller, though we never use it.
    ffi.wasmtime_config_async_stack_size_set(config.ptr(), WASM_STACK_BYTES + (1 << 20))
    config.max_wasm_stack = WASM_STACK_BYTES
    return wasmtime.Engine(config)


class DamagedModuleError(OSError):
    """wasmtime will not load a compiled module."""


def load_module(engine: wasmtime.Engine, path: str) -> wasmtime.Module:
    with suppress(wasmtime.WasmtimeError):
        return wasmtime.Module.deserialize_file(engine, path)
    # On a disk mounted `noexec` the file cannot be mapped, so each worker holds a copy.
    try:
        return wasmtime.Module.deserialize(engine, Path(path).read_bytes())
    except wasmtime.WasmtimeError as error:
        raise DamagedModuleError(str(error)) from error


class _Signature:
    """How a function's arguments and result lie in wasmtime's 16-byte slots. Integers: unsigned."""

    def __init__(self, kind: wasmtime.FuncType) -> None:
        parameters = [str(parameter) for parameter in kind.params]
        results = [str(result) for result in kind.results]
        self._masks = [_MASKS.get(parameter) for parameter in parameters]
        self.arguments = struct.Struct("<" + "".join(_SLOT_FORMATS[name] for name in parameters))
        self.result = struct.Struct("<" + _SLOT_FORMATS[results[0]]) if results else None
        self.result_mask = _MASKS.get(results[0]) if results else None
        self.slot_count = max(len(parameters), len(results))
        self.slots = ffi.wasmtime_val_raw_t * self.slot_count

    def wrapped(self, arguments: Sequence[float]) -> list[float]:
        """With integers that are negative or too large brought into range."""
        pairs = zip(arguments, self._masks, strict=True)
        return [int(value) & mask if mask else value for value, mask in pairs]


class LinkedModule:
    """A compiled module with its imports bound, from which instances are made.

    `find_import(module, name)` gives each host function, which is called with the calling
    instance and then the wasm arguments. Without it, the imports are wasmtime's own WASI.
    """

    def __init__(
        self,
        engine: wasmtime.Engine,
        module: wasmtime.Module,
        find_import: Callable[[str, str], HostFunction] | None = None,
    ) -> None:
        self.engine = engine
        self.signatures = {
            export.name: _Signature(export.type)
            for export in module.exports
            if isinstance(export.type, wasmtime.FuncType)
        }
        self.caller: Instance | None = None
        self.host_error: BaseException | None = None
        self._callbacks: list[object] = []  # wasmtime holds only their addresses
        linker = wasmtime.Linker(engine)
        if find_import is None:
            linker.define_wasi()
        else:
            for needed in module.imports:
                self._define(linker, needed, find_import(needed.module, needed.name or ""))
        self.template = linker.instantiate_pre(module)

    def _define(
        self, linker: wasmtime.Linker, needed: wasmtime.ImportType, function: HostFunction
    ) -> None:
        kind = needed.type
        assert isinstance(kind, wasmtime.FuncType)
        signature = _Signature(kind)
        slots_at, unpack = signature.slots.from_address, signature.arguments.unpack_from
        result, mask = signature.result, signature.result_mask

        def callback(_data: int, _caller: int, address: int | None, _count: int) -> int:
            try:
                slots = slots_at(address or 0)
                value: Any = function(self.caller, *unpack(slots))
                if result:
                    result.pack_into(slots, 0, value & mask if mask else value)
            except BaseException as error:
                self.host_error = error  # raised again by `Instance.call`, once wasm has unwound
                return ctypes.addressof(ffi.wasmtime_trap_new(b"host", 4).contents)
            return 0

        pointer = ctypes.cast(_CALLBACK(callback), ffi.wasmtime_func_unchecked_callback_t)
        self._callbacks.append(pointer)
        module, name = needed.module.encode(), (needed.name or "").encode()
        error = ffi.wasmtime_linker_define_func_unchecked(
            linker.ptr(),
            module,
            len(module),
            name,
            len(name),
            kind.ptr(),
            pointer,
            None,
            _NO_FINALIZER,
        )
        if error:
            raise wasmtime.WasmtimeError._from_ptr(error)


class Instance:
    """One instance in a store of its own. Close it: the garbage collector is too slow to."""

    def __init__(
        self,
        module: LinkedModule,
        *,
        max_memory_bytes: int = -1,
        wasi: wasmtime.WasiConfig | None = None,
        reusing: Instance | None = None,
    ) -> None:
        """With `reusing`, take over that one's store and memory. It must not be used again."""
        self._module = module
        self._store: wasmtime.Store = reusing._store if reusing else wasmtime.Store(module.engine)
        self._store.set_limits(memory_size=max_memory_bytes)
        self.await_next_epoch()
        if wasi:
            self._store.set_wasi(wasi)
        self._context = self._store._context()
        self._instance: wasmtime.Instance = (
            reusing._instance if reusing else module.template.instantiate(self._store)
        )
        self._functions: dict[str, Any] = {}
        self._memory = wasmtime.Memory._from_raw(self._export("memory").of.memory)
        self.address = ctypes.addressof(self._memory.data_ptr(self._store).contents)
        self._view = memoryview(b"")

    def _export(self, name: str) -> Any:
        found, key = ffi.wasmtime_extern_t(), name.encode()
        if not ffi.wasmtime_instance_export_get(
            self._context, self._instance._instance, key, len(key), found
        ):
            raise KeyError(name)
        return found

    def await_next_epoch(self) -> None:
        """From now on, be stopped when the engine's epoch next advances, and not before."""
        self._store.set_epoch_deadline(1)

    def call(self, name: str, *arguments: float) -> Any:
        """Call an exported function."""
        module = self._module
        signature = module.signatures[name]
        function = self._functions.get(name)
        if function is None:
            function = self._functions[name] = ctypes.byref(self._export(name).of.func)
        slots = signature.slots()
        try:
            signature.arguments.pack_into(slots, 0, *arguments)
        except struct.error:
            signature.arguments.pack_into(slots, 0, *signature.wrapped(arguments))
        trap = _TRAP_POINTER()
        outer, module.caller = module.caller, self
        error = ffi._wasmtime_func_call_unchecked(
            self._context, function, slots, signature.slot_count, ctypes.byref(trap)
        )
        module.caller = outer
        if error or trap:
            failure = _trap_error(error, trap)
            host_error, module.host_error = module.host_error, None
            raise host_error or failure
        return signature.result.unpack_from(slots)[0] if signature.result else None

    def set_global(self, name: str, value: int) -> None:
        """Set an exported i32."""
        new = ffi.wasmtime_val_t(kind=_I32_KIND)
        new.of.i32 = value
        if error := ffi.wasmtime_global_set(self._context, self._export(name).of.global_, new):
            raise wasmtime.WasmtimeError._from_ptr(error)

    @property
    def memory_bytes(self) -> int:
        return self._memory.data_len(self._store)

    def grow_to(self, size: int) -> None:
        """Raises MemoryError if that passes the instance's limit."""
        try:
            self._memory.grow(self._store, max(0, size - self.memory_bytes) // PAGE_BYTES)
        except wasmtime.WasmtimeError as error:
            raise MemoryError from error

    def view(self, start: int, size: int) -> memoryview:
        """A window on the guest's memory. It must not outlive the instance."""
        end = start + size
        if end > len(self._view):
            reservation = _RESERVATION.from_address(self.address)
            self._view = memoryview(reservation).cast("B")[: self.memory_bytes]
        if not 0 <= start <= end <= len(self._view):
            raise TrapError("a pointer outside its memory")
        return self._view[start:end]

    def read(self, start: int, size: int) -> bytes:
        return self.view(start, size).tobytes()

    def write(self, start: int, data: bytes | memoryview) -> None:
        self.view(start, len(data))[:] = data

    def close(self) -> None:
        self._view = memoryview(b"")
        self._store.close()


def _trap_error(error: Any, trap: Any) -> TrapError:
    if error:
        with wasmtime.WasmtimeError._from_ptr(error) as failure:
            return TrapError(str(failure).strip().splitlines()[-1].strip())
    with wasmtime.Trap._from_ptr(trap) as trapped:
        return TrapError(trapped.message.strip().splitlines()[-1].strip(), trapped.trap_code)
