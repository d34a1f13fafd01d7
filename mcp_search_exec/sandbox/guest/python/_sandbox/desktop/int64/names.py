"""In the caller's own code, `np.intp`, `np.long` and "l" mean int64, as on Linux and macOS.

To libraries they must go on meaning C's 32-bit types.
"""

import array
import sys
from collections.abc import Callable
from opcode import opmap
from types import FrameType
from typing import Any

import numpy as np

from ...hooks import wrap

LONG = np.long
_IN_C = {"intp": LONG, "long": LONG, "ulong": np.ulong}
_ON_A_DESKTOP = {"intp": np.int64, "long": np.int64, "ulong": np.uint64}
_CODES = {
    **dict.fromkeys(("l", "p", "n", "intp", "long"), np.int64),
    **dict.fromkeys(("L", "P", "N", "ulong"), np.uint64),
}
_READS_A_NAME = (opmap["LOAD_ATTR"], opmap["IMPORT_FROM"])
_NOT_THE_CALLERS = ("/usr/", "<frozen")
# Their compiled code takes indices only as `long`.
_NEEDING_LONG = frozenset({"pandas", "scipy", "sklearn", "matplotlib"})
# np.histogram, np.unique and np.count_nonzero give their counts as `np.intp`.
_COUNTING_MODULES = frozenset(
    {"numpy.lib._histograms_impl", "numpy.lib._arraysetops_impl", "numpy._core.numeric"}
)


def install() -> None:
    other_attribute = np.__getattr__

    def attribute(name: str) -> Any:
        if name not in _IN_C:
            return other_attribute(name)
        return (_ON_A_DESKTOP if _is_for_caller(name, sys._getframe(1)) else _IN_C)[name]

    np.__getattr__ = attribute
    for name in _IN_C:
        delattr(np, name)

    @wrap(np, "frombuffer")
    def refuse_to_pair_longs(read: Callable[..., Any], buffer: Any, *args: Any, **more: Any) -> Any:
        values = read(buffer, *args, **more)
        if type(buffer) is array.array and buffer.typecode in "lL" and values.itemsize == 8:
            raise ValueError("array.array('l') has 32-bit items in this sandbox. Use 'q' instead.")
        return values


def is_library_asking(frame: FrameType | None) -> bool:
    """Whether numpy, running in this frame, works for a library that needs `long` indices."""
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package not in ("numpy", "_sandbox"):
            return package in _NEEDING_LONG
        frame = frame.f_back
    return False


def _is_for_caller(name: str, frame: FrameType) -> bool:
    if frame.f_globals.get("__name__") in _COUNTING_MODULES:
        return not is_library_asking(frame)
    # Compiled code has no frame, so the caller's may be on top while a library asks.
    code = frame.f_code
    return (
        not code.co_filename.startswith(_NOT_THE_CALLERS)
        and name in code.co_names
        and code.co_code[frame.f_lasti] in _READS_A_NAME
    )


def dtype_for_caller(name: str, dtype: Any) -> Any:
    wide = _CODES.get(name.lstrip("<>=|"))
    if wide is None or sys._getframe(1).f_code.co_filename.startswith(_NOT_THE_CALLERS):
        return dtype
    return np.dtype(wide) if dtype.isnative else np.dtype(wide).newbyteorder()
