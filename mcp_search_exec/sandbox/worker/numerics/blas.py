"""Products of matrices, computed in place in the guest's memory.

What these routines touch follows from their sizes alone, whatever the arrays hold.
"""

from __future__ import annotations

import ctypes
import time
from collections.abc import Iterator
from typing import Any

from ..machine.stops import DeadlineError
from .arguments import Arguments, Block, require
from .library import openblas

# The options of the C interface, by the letters that Fortran has for them.
_BY_ROWS, _BY_COLUMNS = 101, 102
_TRANSPOSITIONS = {"N": 111, "T": 112, "C": 113}
_TRIANGLES = {"U": 121, "L": 122}
_DIAGONALS = {"N": 131, "U": 132}
_SIDES = {"L": 141, "R": 142}
_AS_IT_IS = _TRANSPOSITIONS["N"]
_ITEM_BYTES = {"s": 4, "d": 8, "z": 16}
# Native code cannot be interrupted, so a product is done in pieces of about this many steps.
_PIECE_STEPS = 1 << 31
_LEAST_PIECE_DEPTH = 256  # Thinner pieces would be slow.


class _Matrix(Block):
    def __init__(self, call: _Call, rows: int, columns: int, transposition: int) -> None:
        """Takes the next two arguments. The shape is that after the transposition."""
        self._by_rows = (call.order == _BY_ROWS) == (transposition == _AS_IT_IS)
        lines, length = (rows, columns) if self._by_rows else (columns, rows)
        start, step = call.arguments.address(), call.arguments.size()
        super().__init__(call.arguments.machine, start, call.item_bytes, length, lines, step)

    def at(self, row: int = 0, column: int = 0) -> tuple[ctypes.c_void_p, int]:
        """The two arguments for the part that starts here."""
        items = row * self.step + column if self._by_rows else column * self.step + row
        return ctypes.c_void_p(self.host_address + items * self.item_bytes), self.step


class _Call:
    """Reads the arguments of either interface, and calls the native C one."""

    def __init__(self, arguments: Arguments) -> None:
        self.arguments = arguments
        self._type = arguments.offer.number_type
        self.item_bytes = _ITEM_BYTES[self._type]
        self.order = _BY_COLUMNS if arguments.offer.is_fortran else arguments.size()
        require(self.order in (_BY_ROWS, _BY_COLUMNS))

    def option(self, choices: dict[str, int]) -> int:
        is_fortran = self.arguments.offer.is_fortran
        code = choices.get(self.arguments.letter(), 0) if is_fortran else self.arguments.size()
        require(code in choices.values())
        return code

    def factor(self) -> Any:
        if self._type == "z":
            return self.number(*self.arguments.pointed_at("<dd"))
        return self.number(self.arguments.value("<f" if self._type == "s" else "<d"))

    def number(self, real: float, imaginary: float = 0) -> Any:
        if self._type == "z":
            return (ctypes.c_double * 2)(real, imaginary)
        return ctypes.c_float(real) if self._type == "s" else ctypes.c_double(real)

    def matrix(self, rows: int, columns: int, transposition: int = _AS_IT_IS) -> _Matrix:
        return _Matrix(self, rows, columns, transposition)

    def vector(self, size: int) -> Block:
        start, step = self.arguments.address(), self.arguments.size()
        return Block(self.arguments.machine, start, self.item_bytes, 1, size, step)

    def run(self, *values: Any) -> None:
        if time.monotonic() >= self.arguments.machine.deadline:
            raise DeadlineError
        openblas(f"cblas_{self._type}{self.arguments.offer.routine}")(self.order, *values)


def _pieces(*ranges: range) -> Iterator[tuple[range, ...]]:
    """Halves the longest of a product's three ranges, until each piece is small enough."""
    rows, columns, depth = map(len, ranges)
    if rows * columns * depth <= _PIECE_STEPS:
        yield ranges
        return
    longest = max(range(3), key=lambda axis: len(ranges[axis]))
    middle = len(ranges[longest]) // 2
    for half in ranges[longest][:middle], ranges[longest][middle:]:
        yield from _pieces(*ranges[:longest], half, *ranges[longest + 1 :])


def _gemm(arguments: Arguments) -> None:
    """c = alpha a b + beta c"""
    call = _Call(arguments)
    turn_a, turn_b = call.option(_TRANSPOSITIONS), call.option(_TRANSPOSITIONS)
    m, n, k = arguments.size(), arguments.size(), arguments.size()
    alpha, a, b = call.factor(), call.matrix(m, k, turn_a), call.matrix(k, n, turn_b)
    beta, c = call.factor(), call.matrix(m, n)
    require(not c.overlaps(a) and not c.overlaps(b))
    for piece in _pieces(range(m), range(n), range(k)):
        row, column, depth = (part.start for part in piece)
        factors = *a.at(row, depth), *b.at(depth, column)
        kept = call.number(1) if depth else beta
        call.run(turn_a, turn_b, *map(len, piece), alpha, *factors, kept, *c.at(row, column))


def _syrk(arguments: Arguments) -> None:
    """One triangle of c = alpha a a' + beta c"""
    call = _Call(arguments)
    triangle, turn = call.option(_TRIANGLES), call.option(_TRANSPOSITIONS)
    n, k = arguments.size(), arguments.size()
    alpha, a, beta, c = call.factor(), call.matrix(n, k, turn), call.factor(), call.matrix(n, n)
    require(not c.overlaps(a))
    most = max(2 * _PIECE_STEPS // n**2, _LEAST_PIECE_DEPTH)
    for depth in range(0, k, most):
        kept = call.number(1) if depth else beta
        call.run(triangle, turn, n, min(most, k - depth), alpha, *a.at(0, depth), kept, *c.at())


def _gemv(arguments: Arguments) -> None:
    """y = alpha a x + beta y"""
    call = _Call(arguments)
    turn, m, n = call.option(_TRANSPOSITIONS), arguments.size(), arguments.size()
    y_size, x_size = (m, n) if turn == _AS_IT_IS else (n, m)
    alpha, a, x = call.factor(), call.matrix(m, n), call.vector(x_size)
    beta, y = call.factor(), call.vector(y_size)
    require(not y.overlaps(a) and not y.overlaps(x))
    x_at, y_at = ctypes.c_void_p(x.host_address), ctypes.c_void_p(y.host_address)
    call.run(turn, m, n, alpha, *a.at(), x_at, x.step, beta, y_at, y.step)


def _trsm(arguments: Arguments) -> None:
    """Solves a x = alpha b, or x a = alpha b, for a triangular a. x replaces b."""
    call = _Call(arguments)
    options = [call.option(kind) for kind in (_SIDES, _TRIANGLES, _TRANSPOSITIONS, _DIAGONALS)]
    m, n = arguments.size(), arguments.size()
    side = m if options[0] == _SIDES["L"] else n
    alpha, a, b = call.factor(), call.matrix(side, side), call.matrix(m, n)
    require(not b.overlaps(a))
    call.run(*options, m, n, alpha, *a.at(), *b.at())


ROUTINES = {"gemm": _gemm, "syrk": _syrk, "gemv": _gemv, "trsm": _trsm}
