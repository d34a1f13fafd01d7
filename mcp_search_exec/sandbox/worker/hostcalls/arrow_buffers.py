"""Copies an array's values through Arrow's C data interface. arro3 does so only for int64."""

from __future__ import annotations

import ctypes

from arro3.core import Array


class _ArrowArray(ctypes.Structure):
    """The start of the interface's struct."""

    _fields_ = (
        *((name, ctypes.c_int64) for name in ("length", "nulls", "offset", "buffers", "children")),
        ("addresses", ctypes.POINTER(ctypes.c_void_p)),
    )


_open_capsule = ctypes.PYFUNCTYPE(ctypes.POINTER(_ArrowArray), ctypes.py_object, ctypes.c_char_p)(
    ("PyCapsule_GetPointer", ctypes.pythonapi)
)


def value_bytes(array: Array, item_bytes: int) -> bytes:
    """For numbers of a fixed width, whose first buffer marks the nulls and second holds them."""
    if array.type.bit_width != 8 * item_bytes:
        raise ValueError(f"{array.type} does not have {item_bytes} bytes")
    _, capsule = array.__arrow_c_array__()  # which keeps the buffers alive
    raw = _open_capsule(capsule, b"arrow_array").contents
    start = (raw.addresses[1] or 0) + raw.offset * item_bytes
    return ctypes.string_at(start, raw.length * item_bytes)
