"""Sorts with the host's numpy, which uses vector instructions that WebAssembly lacks."""

from __future__ import annotations

import struct
from typing import Any

from .arguments import Arguments, Block, require, require_apart
from .libraries import numpy


def _array(arguments: Arguments, start: int, size: int, code: str) -> tuple[Block, Any]:
    block = Block(arguments.machine, start, struct.calcsize(code), size, 1, size)
    return block, numpy().frombuffer(block.view, code)


def _sort(arguments: Arguments) -> None:
    start, size = arguments.address(), arguments.size()
    _array(arguments, start, size, arguments.offer.number_type)[1].sort()


def _argsort(arguments: Arguments) -> None:
    """The guest passes the indices to be put in order, and numpy always passes 0, 1, 2, ..."""
    values_at, order_at, size = arguments.address(), arguments.address(), arguments.size()
    values_block, values = _array(arguments, values_at, size, arguments.offer.number_type)
    order_block, order = _array(arguments, order_at, size, "i")
    require_apart(values_block, order_block)
    require((order == numpy().arange(size, dtype="i")).all())
    order[:] = values.argsort()


ROUTINES = {"sort": _sort, "argsort": _argsort}
