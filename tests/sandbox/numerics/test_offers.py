"""What the host checks before native code touches a guest's memory."""

import math
import random
import struct

import numpy as np
import pytest

from mcp_search_exec.sandbox.worker.machine.stops import DeadlineError
from mcp_search_exec.sandbox.worker.numerics import blas, take_offer
from mcp_search_exec.sandbox.worker.patches.offers import OFFERS
from mcp_search_exec.sandbox.worker.wasm import Instance

SIZE = 1 << 16
A, B, C, PIVOTS, STATUS = 0x1000, 0x2000, 0x3000, 0x4000, 0x5000
FRAME, VALUES = 0x100, 0x200
MARGIN = 4096


class Guest:
    """A memory, with margins that nothing may touch."""

    view, read = Instance.view, Instance.read
    memory_bytes, deadline = SIZE, math.inf

    def __init__(self):
        self._whole = np.zeros(SIZE + 2 * MARGIN, "u1")
        self.bytes = self._whole[MARGIN:-MARGIN]
        self.address = self.bytes.ctypes.data
        self._view = self.bytes.data
        self.bytes[A:PIVOTS].view("f8")[:] = np.random.default_rng(0).normal(size=0x3000 // 8)
        self.bytes[PIVOTS:STATUS].view("i4")[:] = 1

    def matrix(self, start, rows, columns):
        return self.bytes[start:].view("f8")[: rows * columns].reshape(rows, columns)

    def offer(self, function, *arguments):
        """For a Fortran routine, a value in a list is passed by its address."""
        for place, value in enumerate(arguments):
            if isinstance(value, list):
                self._store(VALUES + 8 * place, value[0])
                value = VALUES + 8 * place
            self._store(FRAME + 8 * place, value)
        before = self._whole.copy()
        taken = take_offer(self, FRAME, [offer.function for offer in OFFERS].index(function))
        assert not self._whole[:MARGIN].any()
        assert not self._whole[-MARGIN:].any()
        assert taken or (self._whole == before).all()
        return taken

    def _store(self, at, value):
        layout = {float: "<d", bytes: "c", int: "<q"}[type(value)]
        struct.pack_into(layout, self.bytes, at, value)


def product(guest, m=4, n=4, k=4, a=A, lda=4, b=B, ldb=4, c=C, ldc=4, order=101, beta=0.0):
    return guest.offer("cblas_dgemm", order, 111, 111, m, n, k, 1.0, a, lda, b, ldb, beta, c, ldc)


def solution(guest, n=4, a=A, lda=4, pivots=PIVOTS, b=B, status=STATUS):
    return guest.offer("dgetrs_", [b"N"], [n], [1], a, [lda], pivots, b, [n], status)


@pytest.mark.parametrize(
    "changes",
    [{}, {"b": A}, {"c": SIZE - 128}, {"lda": 8, "c": A + 32, "ldc": 8}],
    ids=["plain", "one input twice", "at the very end", "beside its input in one matrix"],
)
def test_a_sound_product_is_taken(changes):
    assert product(Guest(), **changes)


@pytest.mark.parametrize(
    "changes",
    [
        *({name: SIZE - 120} for name in "abc"),
        *({name: 2**32 - 8} for name in "abc"),
        *({name: value} for name in "mnk" for value in (0, -1, 2**31 - 1)),
        *({name: value} for name in ("lda", "ldb", "ldc") for value in (3, -4, 2**29)),
        *({"c": start} for start in (A, A + 120, B - 120, C + 4)),
        {"lda": 8, "c": A + 24, "ldc": 8},
        {"lda": 8, "c": A + 40, "ldc": 8},
        {"order": 103},
    ],
    ids=str,
)
def test_a_product_that_leaves_the_memory_or_overlaps_is_declined(changes):
    assert not product(Guest(), **changes)


@pytest.mark.parametrize(
    "changes",
    [
        *({name: SIZE - 8} for name in ("a", "pivots", "b")),
        *({name: A + 8} for name in ("pivots", "b", "status")),
        {"status": SIZE},
        {"lda": 3},
        {"pivots": STATUS + 8},  # zeros
    ],
    ids=str,
)
def test_a_solution_that_leaves_the_memory_or_overlaps_is_declined(changes):
    assert solution(Guest())
    assert not solution(Guest(), **changes)


def test_a_pivot_past_the_matrix_is_declined():
    guest = Guest()
    guest.bytes[PIVOTS] = 5
    assert not solution(guest)


def test_an_unknown_routine_or_a_frame_outside_the_memory_is_declined():
    guest = Guest()
    assert not take_offer(guest, FRAME, len(OFFERS))
    assert not take_offer(guest, SIZE - 8, 0)


def test_random_arguments_stay_inside_the_memory():
    chance, taken = random.Random(0), 0
    numbers = [1, 2, 3, 5, 5, 5, 8, 8, 8, 0, -1, 2**31 - 1]
    addresses = [A, B, C, PIVOTS, STATUS, A + 8, SIZE - 64, SIZE - 8, SIZE]

    def mutated(value):
        if chance.random() > 0.2:
            return value
        return [chance.choice(numbers)] if isinstance(value, list) else chance.choice(addresses)

    calls = {
        "dgemm_": [[b"T"], [b"N"], [5], [5], [5], [1.0], A, [8], B, [8], [1.0], C, [8]],
        "dgesv_": [[5], [2], A, [8], PIVOTS, B, [8], STATUS],
        "dsyevd_": [[b"V"], [b"L"], [5], A, [8], B, C, [99], PIVOTS, [99], STATUS],
    }
    for function in chance.choices(list(calls), k=600):
        taken += Guest().offer(function, *map(mutated, calls[function]))
    assert 100 < taken < 500


@pytest.mark.parametrize("order", [101, 102])
def test_a_product_in_pieces_is_the_whole_product(monkeypatch, order):
    monkeypatch.setattr(blas, "_PIECE_STEPS", 20)
    guest = Guest()
    a, b, c = (guest.matrix(start, 11, 11) for start in (A, B, C))
    expected = (a @ b if order == 101 else b @ a) + 2 * c

    assert product(guest, 11, 11, 11, lda=11, ldb=11, ldc=11, order=order, beta=2.0)
    np.testing.assert_allclose(c, expected)


def test_a_symmetric_product_in_pieces_is_the_whole_product(monkeypatch):
    monkeypatch.setattr(blas, "_PIECE_STEPS", 1)
    monkeypatch.setattr(blas, "_LEAST_PIECE_DEPTH", 4)
    guest = Guest()
    a, c = guest.matrix(A, 5, 11), guest.matrix(C, 5, 5)
    expected = np.triu(a @ a.T + 2 * c)

    assert guest.offer("cblas_dsyrk", 101, 121, 111, 5, 11, 1.0, A, 11, 2.0, C, 5)
    np.testing.assert_allclose(np.triu(c), expected)


def test_no_piece_of_a_product_starts_after_the_deadline():
    guest = Guest()
    guest.deadline = 0
    with pytest.raises(DeadlineError):
        product(guest)
