"""The arguments of an offered call, and the arrays in the guest's memory that they describe."""

from __future__ import annotations

import struct
from itertools import combinations
from typing import Any

from ..machine.machine import Machine
from ..patches.offers import MOST_ARGUMENTS, SLOT_BYTES, Offer


class DeclinedError(Exception):
    """The call is left to the guest's own routine."""


def require(condition: object) -> None:
    if not condition:
        raise DeclinedError


class Arguments:
    """Read in order."""

    def __init__(self, machine: Machine, offer: Offer, frame: int) -> None:
        self.machine = machine
        self.offer = offer
        self._frame = machine.read(frame, SLOT_BYTES * MOST_ARGUMENTS)
        self._next = 0

    def address(self) -> int:
        return int(self._slot("<I")[0])

    def value(self, layout: str) -> Any:
        """One value, in the notation of `struct`."""
        return (self.pointed_at(layout) if self.offer.is_fortran else self._slot(layout))[0]

    def pointed_at(self, layout: str) -> tuple[Any, ...]:
        return struct.unpack(layout, self.machine.view(self.address(), struct.calcsize(layout)))

    def size(self) -> int:
        size: int = self.value("<i")
        require(size > 0)
        return size

    def letter(self) -> str:
        return str(self.value("c").upper(), "latin-1")

    def _slot(self, layout: str) -> tuple[Any, ...]:
        self._next += 1
        return struct.unpack_from(layout, self._frame, SLOT_BYTES * (self._next - 1))


class Block:
    """`lines` runs of `length` items, each `step` items after the last. All lie in the guest."""

    def __init__(
        self, machine: Machine, start: int, item_bytes: int, length: int, lines: int, step: int
    ) -> None:
        require(0 < length <= step and lines > 0 and start % min(item_bytes, 8) == 0)
        self.view = machine.view(start, item_bytes * ((lines - 1) * step + length))
        self.start = start
        self.item_bytes = item_bytes
        self.length = length
        self.step = step
        self.host_address = machine.address + start

    def spans_part_of(self, other: Block) -> bool:
        """Counting the gaps between lines."""
        return -len(self.view) < self.start - other.start < len(other.view)

    def overlaps(self, other: Block) -> bool:
        """Two parts of one matrix may each lie in the other's gaps, which is no overlap."""
        if not self.spans_part_of(other):
            return False
        items, misfit = divmod(other.start - self.start, self.item_bytes)
        if misfit or self.step != other.step:
            return True
        return not self.length <= items % self.step <= self.step - other.length


def require_apart(*blocks: Block) -> None:
    require(not any(one.spans_part_of(other) for one, other in combinations(blocks, 2)))
