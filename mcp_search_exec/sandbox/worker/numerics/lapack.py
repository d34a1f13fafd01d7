"""Decompositions and solvers, computed on copies of the guest's arrays.

These routines keep indices in their arrays and branch on what they hold. So they get arrays that
nothing else can reach, pivots that are in range and numbers that are finite.

Each function below reads the arguments of the Fortran routine that it is named for, in order.
They cannot be interrupted: the server ends a worker that overruns its deadline.
"""

from __future__ import annotations

import ctypes
import functools
import math
from collections.abc import Callable
from typing import Any

from .arguments import Arguments, Block, require, require_apart
from .library import openblas

_BY_COLUMNS = 102
_INT_BYTES = 4
_WORKSPACE_QUERY = -1


class _Call:
    """Gathers the arguments for LAPACKE, which takes the same ones but finds its own workspace."""

    def __init__(self, arguments: Arguments) -> None:
        self._arguments = arguments
        self._type = arguments.offer.number_type
        self._real: Any = ctypes.c_float if self._type == "s" else ctypes.c_double
        self._values: list[Any] = [_BY_COLUMNS]
        self._blocks: list[Block] = []
        self._results: list[tuple[Block, ctypes.Array[Any]]] = []

    def letter(self, choices: str) -> str:
        letter = self._arguments.letter()
        require(letter in choices)
        self._values.append(ctypes.c_char(letter.encode()))
        return letter

    def size(self) -> int:
        self._values.append(size := self._arguments.size())
        return size

    def real(self) -> None:
        value = self._arguments.value("<f" if self._type == "s" else "<d")
        require(math.isfinite(value))
        self._values.append(self._real(value))

    def unused(self, *, is_real: bool = False) -> None:
        self._arguments.address()
        self._values.append(self._real() if is_real else 0)

    def matrix(self, rows: int, columns: int, use: str) -> None:
        """`use` is "in", "out", "in out", or "" if the routine does not touch it."""
        start, step = self._arguments.address(), self._arguments.size()
        self._copy(start, self._real, rows, columns, step, use)
        self._values.append(step)

    def vector(self, size: int, use: str) -> None:
        self._copy(self._arguments.address(), self._real, size, 1, size, use)

    def integers(self, size: int, use: str = "out") -> Any:
        return self._copy(self._arguments.address(), ctypes.c_int, size, 1, size, use)

    def pivots(self, size: int) -> None:
        require(all(1 <= row <= size for row in self.integers(size, "in")))

    def workspace(self, *, has_size: bool = True) -> None:
        self._arguments.address()
        require(not has_size or self._arguments.value("<i") != _WORKSPACE_QUERY)

    def run(self) -> None:
        status = Block(self._arguments.machine, self._arguments.address(), _INT_BYTES, 1, 1, 1)
        require_apart(status, *self._blocks)
        name = f"LAPACKE_{self._type}{self._arguments.offer.routine}"
        outcome = openblas(name, ctypes.c_int)(*self._values)
        require(outcome >= 0)  # Otherwise an argument was invalid, or memory ran out.
        for block, copy in self._results:
            block.view[:] = memoryview(copy).cast("B")
        status.view[:] = outcome.to_bytes(_INT_BYTES, "little")

    def _copy(self, start: int, item: Any, length: int, lines: int, step: int, use: str) -> Any:
        if not use:  # The guest may not have made room for it.
            self._values.append(copy := (item * 1)())
            return copy
        item_bytes = ctypes.sizeof(item)
        block = Block(self._arguments.machine, start, item_bytes, length, lines, step)
        copy = (item * (len(block.view) // item_bytes)).from_buffer_copy(block.view)
        if "in" in use and item is self._real:
            require(math.isfinite(openblas(f"cblas_{self._type}asum", item)(len(copy), copy, 1)))
        if "out" in use:
            self._results.append((block, copy))
        self._blocks.append(block)
        self._values.append(copy)
        return copy


ROUTINES: dict[str, Callable[[Arguments], None]] = {}


def _routine(read: Callable[[_Call], None]) -> Callable[[Arguments], None]:
    @functools.wraps(read)
    def run(arguments: Arguments) -> None:
        read(call := _Call(arguments))
        call.run()

    ROUTINES[read.__name__] = run
    return run


@_routine
def getrf(call: _Call) -> None:
    """LU decomposition"""
    m, n = call.size(), call.size()
    call.matrix(m, n, "in out")
    call.integers(min(m, n))


@_routine
def getrs(call: _Call) -> None:
    """A solution, from an LU decomposition"""
    call.letter("NTC")
    n, sides = call.size(), call.size()
    call.matrix(n, n, "in")
    call.pivots(n)
    call.matrix(n, sides, "in out")


@_routine
def getri(call: _Call) -> None:
    """The inverse, from an LU decomposition"""
    n = call.size()
    call.matrix(n, n, "in out")
    call.pivots(n)
    call.workspace()


@_routine
def gesv(call: _Call) -> None:
    """A solution"""
    n, sides = call.size(), call.size()
    call.matrix(n, n, "in out")
    call.integers(n)
    call.matrix(n, sides, "in out")


@_routine
def potrf(call: _Call) -> None:
    """Cholesky decomposition"""
    call.letter("UL")
    n = call.size()
    call.matrix(n, n, "in out")


@_routine
def potri(call: _Call) -> None:
    """The inverse, from a Cholesky decomposition"""
    call.letter("UL")
    n = call.size()
    call.matrix(n, n, "in out")


@_routine
def trtrs(call: _Call) -> None:
    """A solution, for a triangular matrix"""
    for choices in "UL", "NTC", "NU":
        call.letter(choices)
    n, sides = call.size(), call.size()
    call.matrix(n, n, "in")
    call.matrix(n, sides, "in out")


@_routine
def geqrf(call: _Call) -> None:
    """QR decomposition"""
    m, n = call.size(), call.size()
    call.matrix(m, n, "in out")
    call.vector(min(m, n), "out")
    call.workspace()


@_routine
def orgqr(call: _Call) -> None:
    """The Q of a QR decomposition"""
    m, n, k = call.size(), call.size(), call.size()
    require(m >= n >= k)
    call.matrix(m, n, "in out")
    call.vector(k, "in")
    call.workspace()


@_routine
def gelsd(call: _Call) -> None:
    """Least squares"""
    m, n, sides = call.size(), call.size(), call.size()
    call.matrix(m, n, "in out")
    call.matrix(max(m, n), sides, "in out")
    call.vector(min(m, n), "out")
    call.real()
    call.integers(1)  # the rank
    call.workspace()
    call.workspace(has_size=False)


@_routine
def gesdd(call: _Call) -> None:
    """Singular value decomposition"""
    job, m, n = call.letter("ASN"), call.size(), call.size()
    k, vectors = min(m, n), "" if job == "N" else "out"
    call.matrix(m, n, "in out")
    call.vector(k, "out")
    call.matrix(m, m if job == "A" else k, vectors)
    call.matrix(n if job == "A" else k, n, vectors)
    call.workspace()
    call.workspace(has_size=False)


@_routine
def syevd(call: _Call) -> None:
    """Eigenvalues of a symmetric matrix, as numpy finds them"""
    call.letter("NV")
    call.letter("UL")
    n = call.size()
    call.matrix(n, n, "in out")
    call.vector(n, "out")
    call.workspace()
    call.workspace()


@_routine
def syevr(call: _Call) -> None:
    """All eigenvalues of a symmetric matrix, as SciPy finds them"""
    has_vectors = call.letter("NV") == "V"
    call.letter("A")
    call.letter("UL")
    n = call.size()
    call.matrix(n, n, "in out")
    for is_real in True, True, False, False:  # the bounds of a subset
        call.unused(is_real=is_real)
    call.real()
    call.integers(1)  # how many were found
    call.vector(n, "out")
    call.matrix(n, n, "out" if has_vectors else "")
    call.integers(2 * n, "out" if has_vectors else "")
    call.workspace()
    call.workspace()


@_routine
def sytrd(call: _Call) -> None:
    """Tridiagonal form, which is most of the work in any other symmetric eigenproblem"""
    call.letter("UL")
    n = call.size()
    call.matrix(n, n, "in out")
    for size in n, n - 1, n - 1:
        call.vector(size, "out")
    call.workspace()


@_routine
def geev(call: _Call) -> None:
    """Eigenvalues of any matrix"""
    left, right, n = call.letter("NV"), call.letter("NV"), call.size()
    call.matrix(n, n, "in out")
    call.vector(n, "out")
    call.vector(n, "out")
    for job in left, right:
        call.matrix(n, n, "out" if job == "V" else "")
    call.workspace()
