"""The driver of the JavaScript guest."""

from __future__ import annotations

import json
import os
from collections.abc import Mapping
from dataclasses import replace
from pathlib import Path
from typing import Any

from mcp_search_exec.sandbox import literal_newlines
from mcp_search_exec.sandbox.protocol.messages import Program

from ...files.bundles import Bundles
from ...files.volume import Volume
from ...hostcalls import table
from ...machine.driver import Outcome
from ...machine.machine import Machine
from ...wasm import HostFunction, TrapError
from . import diagnoses, quickjs
from .deadline import until
from .es_modules import common_js, es_module
from .rewrite import rewrite
from .syntax import parse
from .typescript import TypeScriptError, source_lines, strip_types

_GUEST_FOLDER = Path(__file__).parents[3] / "guest" / "javascript"
_PACKAGES = "/usr/local/lib/packages"
_DOORS = ("__stdout", "__stderr", "__request", "__attach", "__detach", "__encode", "__decode")
_DOORS_OF_PROMISES = ("__promiseState", "__promiseResult")
_HOST_CALL_FAILED = -1
_PIECE_BYTES = 1 << 25  # The build makes no value of over 64 MB. The guest's host.js has this too.
_OUT_OF_MEMORY = "out of memory"
_NO_ROOM_FOR_ERROR = "Uncaught null"  # What QuickJS throws when it cannot even make an error.
_EMPTY_ORDER = json.dumps({"name": "", "source": "", "code": "(async () => 0)", "timeZone": "UTC"})
_NOT_REWRITTEN = (
    "Part of this code could not be analysed, so its last value is not shown and its declarations "
    "do not outlive the call. Print what you need, and assign to globalThis what you want to keep."
)


class JavaScriptDriver:
    @property
    def imports(self) -> Mapping[tuple[str, str], HostFunction]:
        return {
            ("env", "host_call"): _host_call,
            # The epoch stops a guest, and the runtime's own `require` loads modules.
            ("env", "host_interrupt"): _decline,
            ("env", "host_module_normalize"): _decline,
            ("env", "host_module_load"): _decline,
        }

    def library(self, files: Mapping[str, Path]) -> Mapping[str, Volume]:
        return {_PACKAGES: Bundles(files["packages"])} if "packages" in files else {}

    def initialize(self, machine: Machine) -> dict[str, Any]:
        stack_top = quickjs.create_stack(machine)
        machine.set_global("__stack_pointer", stack_top)
        random_state = quickjs.find_random_state(machine)
        built_ins = quickjs.evaluate(machine, "Object.getOwnPropertyNames(globalThis).join()")
        bundle = _bundle(quickjs.read_string(machine, built_ins).decode().split(","))
        for name in _DOORS + _DOORS_OF_PROMISES:
            quickjs.expose(machine, name)
        main = quickjs.evaluate(machine, bundle)
        entries = {name: quickjs.get(machine, main, name) for name in ("start", "step")}
        machine.call("run_gc")
        return {"stack_top": stack_top, "random_state": random_state, **entries}

    def preload(self, machine: Machine) -> None:
        """The whole runtime loads in a moment."""

    def refresh(self, machine: Machine) -> None:
        machine.write(machine.anchors["random_state"], os.urandom(8))
        # Most of a short call's time goes on first touching the snapshot's pages, so do that now.
        _run_to_end(machine, _EMPTY_ORDER)

    def run(self, machine: Machine, program: Program) -> Outcome:
        with until(machine.deadline):
            meant = program.unescaped
            if not (meant and _was_escaped_twice(machine, program, meant)):
                return self._run(machine, program)
            outcome = self._run(machine, program._replace(code=meant))
            return replace(outcome, notes=[literal_newlines.NOTE, *outcome.notes])

    def _run(self, machine: Machine, program: Program) -> Outcome:
        name, stripped = "main.js", None
        if program.language == "typescript":
            try:
                name, stripped = "main.ts", strip_types(machine, program.code)
            except TypeScriptError as failure:
                return Outcome(error=str(failure))
        script = rewrite(
            program.code if stripped is None else stripped, keep_declarations=program.in_session
        )
        order = {
            "name": name,
            "source": program.code,
            "stripped": stripped,
            "code": script.code,
            "stdin": program.stdin,
            "timeZone": "UTC" if program.timezone == "Etc/UTC" else program.timezone,
        }
        result, error, notes = _run_to_end(machine, json.dumps(order))
        if error and _cannot_go_on(machine, program, error):
            raise TrapError(_OUT_OF_MEMORY)
        if not script.understood:
            if not error:
                notes.append(_NOT_REWRITTEN)
            elif error.startswith("SyntaxError") and _is_typescript(machine, program):
                notes.append('This looks like TypeScript: set language to "typescript".')
        return Outcome(result, error and _with_limit(error, program), notes)

    def tidy(self, machine: Machine) -> None:
        """Each run begins by resetting the little that needs it."""


def _was_escaped_twice(machine: Machine, program: Program, unescaped: str) -> bool:
    def does_something(code: str) -> bool:
        try:
            plain = strip_types(machine, code) if program.language == "typescript" else code
        except TypeScriptError:
            return False
        root = parse(plain.encode("utf-8", "replace"))
        return not root.has_error and any(node.type != "comment" for node in root.named_children)

    return not does_something(program.code) and does_something(unescaped)


def _is_typescript(machine: Machine, program: Program) -> bool:
    """Whether code that was sent as JavaScript parses once its types are removed."""
    if program.language != "javascript":
        return False
    try:
        return rewrite(strip_types(machine, program.code), keep_declarations=False).understood
    except TypeScriptError:
        return False


def _run_to_end(machine: Machine, order: str) -> tuple[str | None, str | None, list[str]]:
    # A wasm global is not part of the snapshot.
    machine.set_global("__stack_pointer", machine.anchors["stack_top"])
    try:
        reply = quickjs.call(machine, machine.anchors["start"], order)
        while not reply:
            quickjs.run_microtasks(machine)
            reply = quickjs.call(machine, machine.anchors["step"], "")
        *ends, notes = json.loads(reply)
        result, error = (None if text is None else str(text) for text in ends)
        return result, error, list(map(str, notes))
    except (quickjs.ScriptError, ValueError, TypeError) as failure:
        raise TrapError(f"its runtime failed: {str(failure)[:200]}") from None


def _cannot_go_on(machine: Machine, program: Program, error: str) -> bool:
    """Whether memory is full. A session that kept what filled it would fail every later call."""
    if not machine.is_nearly_full:
        return False
    out_of_memory = error.startswith(f"InternalError: {_OUT_OF_MEMORY}")
    return error == _NO_ROOM_FOR_ERROR or (out_of_memory and program.in_session)


def _with_limit(error: str, program: Program) -> str:
    if not error.startswith(f"InternalError: {_OUT_OF_MEMORY}"):
        return error
    limit = f"the limit is {program.memory_mb} MB (MCP_SEARCH_EXEC_MEMORY_MB)"
    return error.replace(f"InternalError: {_OUT_OF_MEMORY}", f"Out of memory: {limit}.", 1)


def _bundle(built_ins: list[str]) -> str:
    """The runtime as one expression.

    It holds its own references to the built-ins, since a session may declare a `Map` of its own.
    """
    held = ", ".join(name for name in built_ins if name not in ("eval", "undefined"))
    sources = {
        path.relative_to(_GUEST_FOLDER).with_suffix("").as_posix(): path.read_text("utf-8")
        for path in sorted(_GUEST_FOLDER.rglob("*.js"))
    }
    boot = sources.pop("boot")
    files = "".join(f'"{name}"(require, module) {{{text}}},' for name, text in sources.items())
    return f"(({{{held}}}) => ({boot})({{{files}}}))(globalThis)"


def _decline(machine: Machine, *arguments: int) -> int:
    return 0


def _sleep(machine: Machine, seconds: float) -> None:
    machine.sleep(seconds)


_OWN_CALLS: dict[str, table.HostCall] = {
    "sleep": _sleep,
    "source_lines": source_lines,
    "es_module": es_module,
    "common_js": common_js,
    "callees": diagnoses.callees,
    "has_misplaced_await": diagnoses.has_misplaced_await,
}


def _pieces(data: bytes) -> list[bytes]:
    """The last is shorter than the others, and may be empty, which tells the guest to stop."""
    return [data[start : start + _PIECE_BYTES] for start in range(0, len(data) + 1, _PIECE_BYTES)]


def _host_call(machine: Machine, name: int, size: int, this: int, count: int, values: int) -> int:
    """Each door takes one value, and returns a new handle."""
    door = machine.read(name, min(size, 32))
    if count != 1:
        return _HOST_CALL_FAILED
    (value,) = quickjs.read_handles(machine, values, 1)
    try:
        if door in (b"__stdout", b"__stderr"):
            stream = machine.stdout if door == b"__stdout" else machine.stderr
            stream.write(quickjs.read_string(machine, value))
            return int(machine.call("new_undefined"))
        if door == b"__promiseState":
            return quickjs.promise_state(machine, value)
        if door == b"__promiseResult":
            return quickjs.promise_result(machine, value)
        if door == b"__encode":
            return quickjs.new_bytes(machine, bytes(quickjs.view_bytes(machine, value)))
        if door == b"__decode":
            text = str(quickjs.view_bytes(machine, value), "utf-8", "replace")
            return quickjs.new_string(machine, text)
        if door == b"__attach":
            number = table.attach(machine, quickjs.view_bytes(machine, value))
            return quickjs.new_string(machine, str(number))
        if door == b"__detach":  # The guest takes a reply's attachments in order.
            return quickjs.new_bytes(machine, machine.replied.pop() if machine.replied else b"")
        reply, attachments = table.answer(machine, quickjs.view_bytes(machine, value), _OWN_CALLS)
        machine.replied = [piece for each in attachments for piece in _pieces(each)][::-1]
        return quickjs.new_string(machine, reply)
    except quickjs.ScriptError:
        return _HOST_CALL_FAILED


DRIVER = JavaScriptDriver()
