"""Edits the functions of a WebAssembly module, by the names that its linker recorded."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Iterator
from pathlib import Path

import wasmtime

from mcp_search_exec.errors import SandboxError

_HEADER_BYTES = 8
_CUSTOM, _TYPES, _IMPORTS, _FUNCTIONS, _CODE = 0, 1, 2, 3, 10  # the sections' numbers
_NAME_SECTION, _FUNCTION_NAMES = b"\x04name", 1
_VALUE_TYPES = {0x7F: "i32", 0x7E: "i64", 0x7D: "f32", 0x7C: "f64"}
_CALL_OPCODE, _CALL_INDEX_BYTES = b"\x10", 5
_CALL = re.compile(r"call \$([^\s()]+)")
_FUNCTION = re.compile(r"^\(func \$(\w+).*?(?=^\S|\Z)", re.MULTILINE | re.DOTALL)
# Each function is assembled alone. The guest's first global is its C stack pointer.
_ALONE = "(module (global $stack_pointer (mut i32) (i32.const 0)) {})"


class PatchError(SandboxError):
    """The module is not what a patch was written for."""

    def __init__(self, problem: str) -> None:
        super().__init__(f"the guest cannot be patched: {problem}. See docs/upgrading.md.")


class Module:
    """Where several functions share a name, the second is `name~2`, and so on."""

    def __init__(self, content: bytes) -> None:
        self._header = content[:_HEADER_BYTES]
        self._sections = list(_sections(memoryview(content)[_HEADER_BYTES:]))
        sections = dict(self._sections)
        self._types = _read_types(sections[_TYPES])
        self._imports = _Reader(sections[_IMPORTS]).number()  # It imports only functions.
        functions, code = _Reader(sections[_FUNCTIONS]), _Reader(sections[_CODE])
        self._type_numbers = [functions.number() for _ in range(functions.number())]
        self._bodies: list[bytes | memoryview] = [code.sized() for _ in range(code.number())]
        self._indices = _read_names(self._sections)
        self._templates: dict[str, str] = {}

    def load(self, path: Path) -> None:
        """Add a WAT file's functions. One with a `{placeholder}` is a template for `wrap`."""
        for found in _FUNCTION.finditer(path.read_text(encoding="utf-8")):
            text, name = found[0], found[1]
            if "{" in text:
                self._templates[name] = text
            elif name in self._indices:
                raise PatchError(f"it has a function named {name} already")
            else:
                self._indices[name] = self._append(*self._assemble(text))

    def replace(self, function: str, old: str, new: str, times: int = 1) -> None:
        """Replace instructions, which must occur in the function just so many times."""
        place = self._place(function)
        body, wanted = bytes(self._bodies[place]), self._encode(old)
        if (found := body.count(wanted)) != times:
            raise PatchError(f"{function} has `{old}` {found} times, not {times}")
        self._bodies[place] = body.replace(wanted, self._encode(new))

    def wrap(self, function: str, template: str, **values: object) -> None:
        """Put a template in a function's place.

        In it, `{signature}` is the function's signature, and `{original}` calls the function as it
        was, with the current values of the parameters.
        """
        place = self._place(function)
        kind = self._types[self._type_numbers[place]]
        parameters, results = _read_type(_Reader(memoryview(kind)))
        original = self._append(kind, self._bodies[place])
        arguments = "".join(f" (local.get {number})" for number in range(len(parameters)))
        text = self._templates[template].format(
            signature=f"(param {' '.join(parameters)}) (result {' '.join(results)})",
            original=f"(call {original}{arguments})",
            **values,
        )
        new_kind, self._bodies[place] = self._assemble(text)
        if new_kind != kind:
            raise PatchError(f"{function} does not have the signature of {template}")

    def parameters(self, function: str) -> list[str]:
        kind = self._types[self._type_numbers[self._place(function)]]
        return _read_type(_Reader(memoryview(kind)))[0]

    def encode(self) -> bytes:
        code = [piece for body in self._bodies for piece in (_number(len(body)), body)]
        changed: dict[int, list[bytes | memoryview]] = {
            _TYPES: [_number(len(self._types)), *self._types],
            _FUNCTIONS: [_number(len(self._bodies)), *map(_number, self._type_numbers)],
            _CODE: [_number(len(self._bodies)), *code],
        }
        pieces: list[bytes | memoryview] = [self._header]
        for section, content in self._sections:
            parts = changed.get(section, [content])
            pieces += [bytes([section]), _number(sum(map(len, parts))), *parts]
        return b"".join(pieces)

    def _index(self, function: str) -> int:
        if function not in self._indices:
            raise PatchError(f"it has no function named {function}")
        return self._indices[function]

    def _place(self, function: str) -> int:
        return self._index(function) - self._imports

    def _append(self, kind: bytes, body: bytes | memoryview) -> int:
        if kind not in self._types:
            self._types.append(kind)
        self._type_numbers.append(self._types.index(kind))
        self._bodies.append(body)
        return self._imports + len(self._bodies) - 1

    def _assemble(self, function: str) -> tuple[bytes, bytes]:
        """A function's type and body. wasmtime checks its calls when it compiles the module."""
        text = _CALL.sub(lambda call: f"call {self._index(call[1])}", function)
        binary = memoryview(wasmtime.wat2wasm(_ALONE.format(text)))
        sections = dict(_sections(binary[_HEADER_BYTES:]))
        code = _Reader(sections[_CODE])
        code.number()
        return _read_types(sections[_TYPES])[0], bytes(code.sized())

    def _encode(self, instructions: str) -> bytes:
        """Instructions as the linker writes them, which pads the index in a call."""
        encoded = b""
        for position, piece in enumerate(_CALL.split(instructions)):
            if position % 2:
                encoded += _CALL_OPCODE + _number(self._index(piece), _CALL_INDEX_BYTES)
            else:
                encoded += self._assemble(f"(func {piece})")[1][1:-1]  # less its locals and `end`
        return encoded


class _Reader:
    def __init__(self, data: memoryview) -> None:
        self._data = data
        self.at = 0

    def number(self) -> int:
        """An unsigned LEB128."""
        value = shift = 0
        while True:
            byte = self._data[self.at]
            self.at += 1
            value |= (byte & 0x7F) << shift
            if byte < 0x80:
                return value
            shift += 7

    def sized(self) -> memoryview:
        size = self.number()
        self.at += size
        return self._data[self.at - size : self.at]


def _number(value: int, least_bytes: int = 1) -> bytes:
    if value < 0x80 and least_bytes <= 1:
        return bytes([value])
    return bytes([value & 0x7F | 0x80]) + _number(value >> 7, least_bytes - 1)


def _sections(data: memoryview) -> Iterator[tuple[int, memoryview]]:
    reader = _Reader(data)
    while reader.at < len(data):
        yield reader.number(), reader.sized()


def _read_type(reader: _Reader) -> tuple[list[str], list[str]]:
    """A function's parameters and results."""
    reader.number()  # the mark of a function type
    parameters = [_VALUE_TYPES.get(code, "ref") for code in reader.sized()]
    return parameters, [_VALUE_TYPES.get(code, "ref") for code in reader.sized()]


def _read_types(section: memoryview) -> list[bytes]:
    reader, types = _Reader(section), []
    for _ in range(reader.number()):
        start = reader.at
        _read_type(reader)
        types.append(bytes(section[start : reader.at]))
    return types


def _read_names(sections: list[tuple[int, memoryview]]) -> dict[str, int]:
    indices: dict[str, int] = {}
    seen = Counter[str]()
    for section, content in sections:
        if section == _CUSTOM and content[: len(_NAME_SECTION)] == _NAME_SECTION:
            reader = _Reader(dict(_sections(content[len(_NAME_SECTION) :]))[_FUNCTION_NAMES])
            for _ in range(reader.number()):
                index, name = reader.number(), str(reader.sized(), "utf-8")
                seen[name] += 1
                indices[name if seen[name] == 1 else f"{name}~{seen[name]}"] = index
    return indices
