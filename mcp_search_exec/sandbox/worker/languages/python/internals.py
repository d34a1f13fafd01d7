"""Two things that the host does inside CPython's own structures.

The addresses hold for the one binary whose SHA-256 `guests.py` pins.
"""

from __future__ import annotations

import struct

from ...machine.machine import Machine

# `c_stack_top`, `c_stack_soft_limit` and `c_stack_hard_limit` of the main thread's state.
_STACK_LIMITS = struct.Struct("<III")
_STACK_LIMITS_AT = 0x191D370
_STOCK_STACK_LIMITS = (0x100_0000, 0xFE_4000, 0xFE_2000)
_C_STACK_BYTES = 4 << 20
_C_STACK_MARGIN_BYTES = 1 << 16

# `buffer`, `write_pos`, `write_end` and `owner` of an `io.BufferedWriter`.
_BUFFERED_WRITER = struct.Struct("<48xI28xqq4xI")
_COMPARED_BYTES = 200


def deepen_c_stack(machine: Machine) -> None:
    """CPython allows itself 112 kB of its 16 MB stack.

    That ends any recursion that passes through C, such as `max(f(x) for x in xs)` or a function
    under `functools.cache`, at a depth of about 200.
    """
    limits = _STACK_LIMITS.unpack(machine.read(_STACK_LIMITS_AT, _STACK_LIMITS.size))
    if limits != _STOCK_STACK_LIMITS:
        raise RuntimeError("the guest's stack limits are not where they are expected")
    top = limits[0]
    soft = top - _C_STACK_BYTES
    machine.write(_STACK_LIMITS_AT, _STACK_LIMITS.pack(top, soft, soft - _C_STACK_MARGIN_BYTES))


def rescue_stdout(machine: Machine, writer_at: int) -> None:
    """Take what a stopped guest left in its buffer. The fields are untrusted."""
    fields = machine.read(writer_at, _BUFFERED_WRITER.size)
    buffer, start, end, in_use = _BUFFERED_WRITER.unpack(fields)
    if not (buffer and 0 <= start < end <= machine.memory_bytes - buffer):
        return
    pending = machine.view(buffer + start, end - start)
    if in_use:  # It may have been stopped between writing these bytes and recording that it had.
        machine.stdout.drain()
        ending = str(pending[-_COMPARED_BYTES:], "utf-8", "ignore")
        if machine.stdout.ending(5 * _COMPARED_BYTES).endswith(ending):
            return
    machine.stdout.write(pending)
