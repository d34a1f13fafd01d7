"""The engines' worker process. It answers one request at a time, always for the same user.

From the server:  {"compiler", "module", "scratch"}, with a request made by `requests.pack`
To the server:    {"problem": text or null, "damaged"}, with the answer
"""

from __future__ import annotations

import os
import tempfile
import threading
from concurrent.futures import ThreadPoolExecutor
from functools import cache
from pathlib import Path
from typing import Any

from .....processes.channel import Channel
from ....protocol.messages import Compiler
from ...refusal import RefusalError, refusing
from ...wasm import DamagedModuleError, LinkedModule, load_module, new_engine
from ..formulas import address
from . import formulon
from .requests import pack, unpack

# IronCalc calls itself for each cell in a chain of formulas.
_STACK_BYTES = 255 << 20  # the most that Windows allows


@cache
def _formulon(compiler: Compiler, path: str) -> LinkedModule:
    engine = new_engine(compiler)
    return LinkedModule(engine, load_module(engine, path), formulon.find_import)


def _betteroffice(data: bytes, cells: list[formulon.Cell]) -> list[object]:
    from betteroffice_xlsx import CellError, Workbook

    book = Workbook.open(data)
    outcome = book.recalculate()
    # It gives 0 for a circular reference, and #NUM! once it has done too much work.
    unsure: list[object] = [0.0] * bool(outcome.cycles) + [["#NUM!"]] * bool(outcome.limited)
    found = (book.value(sheet, address(row, column)) for sheet, row, column in cells)
    values = ([value.code] if isinstance(value, CellError) else value for value in found)
    return [None if value in unsure else value for value in values]


def _ironcalc(data: bytes, cells: list[formulon.Cell], scratch: str) -> list[object]:
    import ironcalc

    with tempfile.TemporaryDirectory(dir=scratch) as folder:
        (path := Path(folder, "book.xlsx")).write_bytes(data)
        book = ironcalc.load_from_xlsx(str(path))
    book.evaluate()

    def value_at(cell: formulon.Cell) -> object:
        value = book.get_cell_value(*cell)
        return [value] if book.get_cell_type(*cell) == ironcalc.CellType.ErrorValue else value

    return list(map(value_at, cells))


def answer(setup: dict[str, Any], packed: bytes) -> bytes:
    """An empty request only gets the worker ready."""
    module = _formulon(setup["compiler"], setup["module"])
    if not packed:
        return b""
    request, data = unpack(packed)
    with refusing(f"{request['engine']} failed"):
        if request["engine"] == "betteroffice_xlsx":
            return pack(_betteroffice(data, request["cells"]))
        if request["engine"] == "ironcalc":
            return pack(_ironcalc(data, request["cells"], setup["scratch"]))
        if "formulas" in request:
            return pack(*formulon.spell(module, data, request))
        return pack(formulon.calculate(module, data, request))


def main() -> None:
    channel = Channel()
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)  # IronCalc prints a line for many cells.
    threading.stack_size(_STACK_BYTES)
    with ThreadPoolExecutor(1) as deep_stack:
        while True:
            try:
                reply = deep_stack.submit(answer, *channel.receive()).result()
            except (RefusalError, MemoryError, OSError) as error:
                problem = str(error) or "there was too little memory"
                channel.send({"problem": problem, "damaged": isinstance(error, DamagedModuleError)})
            else:
                channel.send({"problem": None}, reply)
