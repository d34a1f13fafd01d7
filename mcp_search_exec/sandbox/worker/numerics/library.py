"""Loads OpenBLAS, at its first use."""

from __future__ import annotations

import ctypes
import functools
import os
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .arguments import DeclinedError


@functools.cache
def openblas(name: str, result: Any = None) -> Any:
    """A function of OpenBLAS. Its arguments must be ints, or ctypes values."""
    function = _load()[f"scipy_{name}"]
    function.restype = result
    return function


@functools.cache
def _load() -> ctypes.CDLL:
    # There is about one worker for each core, so one thread is a worker's share.
    os.environ["OPENBLAS_NUM_THREADS"] = "1"
    # Importing the package would load the library too, after slow imports of its own.
    package = find_spec("scipy_openblas32")
    if not package or not package.origin:
        raise DeclinedError
    files = Path(package.origin).with_name("lib").glob("*scipy_openblas*")
    try:
        return ctypes.CDLL(str(next(f for f in files if f.suffix in (".so", ".dylib", ".dll"))))
    except (OSError, StopIteration) as error:
        raise DeclinedError from error
