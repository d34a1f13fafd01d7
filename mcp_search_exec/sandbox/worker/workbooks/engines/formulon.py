"""Formulon, through its C interface.

Its Python package would compile the module at every start, which takes seconds.
"""

from __future__ import annotations

import os
import struct
import time
from contextlib import closing
from typing import Any

from ...wasm import HostFunction, Instance, LinkedModule

Cell = list[int]  # the sheet from 0, and the row and column from 1

_ERRORS = "NULL! DIV/0! VALUE! REF! NAME? NUM! N/A GETTING_DATA SPILL! CALC!"
_NUMBER, _TRUTH, _TEXT, _ERROR = 1, 2, 3, 4
_NEEDS_A_SERVICE = 3
_BAD_DESCRIPTOR = 8
_MOST_SPILLED_CELLS = 250_000


def find_import(_module: str, name: str) -> HostFunction:
    """It has no files and no environment."""

    def call(instance: Instance, *arguments: int) -> int:
        if name == "environ_sizes_get":
            for pointer in arguments:
                instance.write(pointer, bytes(4))
        elif name == "clock_time_get":
            instance.write(arguments[2], struct.pack("<Q", time.time_ns()))
        elif name == "random_get":
            instance.write(arguments[0], os.urandom(arguments[1]))
        return _BAD_DESCRIPTOR if name.startswith("fd_") else 0

    return call


class _Book(Instance):
    def __init__(self, module: LinkedModule, data: bytes) -> None:
        super().__init__(module)
        self.call("_initialize")
        self.out = self.call("malloc", 64)  # where each call leaves its result
        self._results = self.view(self.out, 64)
        self.require("fm_workbook_load", self.put(data), len(data), self.out)
        [self.handle] = self.result("I")

    def put(self, data: bytes) -> int:
        pointer: int = self.call("malloc", len(data) + 1)
        if not pointer:
            raise MemoryError
        self.write(pointer, data + b"\0")
        return pointer

    def result(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack_from("<" + layout, self._results)

    def text(self, pointer: int) -> str:
        size = 64
        while b"\0" not in (data := self.read(pointer, size)):
            size = min(size * 8, self.memory_bytes - pointer)
        return data.partition(b"\0")[0].decode(errors="replace")

    def require(self, function: str, *arguments: int) -> None:
        if self.call(function, *arguments):
            raise ValueError(self.text(self.call("fm_last_error_message")))

    def at(self, function: str, cell: Cell, *arguments: int) -> bool:
        """Whether it succeeded."""
        sheet, row, column = cell
        name = f"fm_workbook_{function}"
        return not self.call(name, self.handle, sheet, row - 1, column - 1, *arguments)

    def value(self) -> object:
        kind, whole = self.result("I4xI")
        if kind == _NUMBER:
            return self.result("8xd")[0]
        if kind == _ERROR:
            return [f"#{code}" for code in _ERRORS.split()[whole : whole + 1]] or None
        return self.text(whole) if kind == _TEXT else bool(whole) if kind == _TRUTH else None


def spell(module: LinkedModule, data: bytes, request: dict[str, Any]) -> tuple[object, bytes]:
    """Type each formula into its cell, as into Excel, and save the workbook.

    Also gives the functions that it knows, and each formula as Excel would show it from `data`:
    with `@` wherever that takes one value from a range, or None if it is not valid.
    """
    with closing(_Book(module, data)) as book:
        shown = []
        for cell, formula in request["formulas"]:
            book.at("get_formula", cell, book.out)
            loaded = book.text(book.result("I")[0])
            is_valid = book.at("set_formula", cell, book.put(f"={formula}".encode()))
            shown.append(loaded if is_valid else None)
        functions = []
        for number in range(book.call("fm_function_count")):
            book.require("fm_function_name_at", number, book.out)
            book.require("fm_function_metadata", book.result("I")[0], book.out)
            name, fewest, most, availability = book.result("4I")
            if availability != _NEEDS_A_SERVICE:
                functions.append((book.text(name), (fewest, most)))
        book.require("fm_workbook_save", book.handle, book.out, book.out + 4)
        return {"shown": shown, "functions": dict(functions)}, book.read(*book.result("2I"))


def calculate(module: LinkedModule, data: bytes, request: dict[str, Any]) -> object:
    """The values of `cells`; the rows that each of `spills` fills; the answers to `questions`."""
    with closing(_Book(module, data)) as book:

        def value_at(cell: Cell) -> object:
            return book.value() if book.at("get_value", cell, book.out) else None

        def spill(cell: Cell) -> list[list[object]] | None:
            book.at("spill_info", cell, book.out)
            rows, columns, has_spilled = book.result("8x3I")
            if rows * columns > _MOST_SPILLED_CELLS:
                return None
            sheet, top, left = cell
            return [
                [value_at([sheet, top + row, left + column]) for column in range(columns)]
                for row in range(rows * has_spilled)
            ]

        def answer(cell: Cell, formula: str) -> object:
            text = book.put(formula.encode())
            if not book.at("evaluate_formula_array", cell, text, book.out, book.out + 4):
                return None
            if book.result("2I") != (1, 1):
                return None
            book.require("fm_workbook_evaluate_formula_array_cell", book.handle, 0, book.out)
            return book.value()

        book.require("fm_workbook_recalc", book.handle)
        return {
            "values": list(map(value_at, request["cells"])),
            "spills": list(map(spill, request["spills"])),
            "answers": [answer(*question) for question in request["questions"]],
        }
