"""Loads the native libraries, at their first use."""

from __future__ import annotations

import ctypes
import functools
import os
from importlib import import_module
from importlib.util import find_spec
from pathlib import Path
from typing import Any

from .arguments import DeclinedError

# There is about one worker for each core, so one thread is a worker's share.
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1", "VECLIB_MAXIMUM_THREADS": "1"}


def numpy() -> Any:
    os.environ.update(_ONE_THREAD)
    try:
        return import_module("numpy")
    except (ImportError, RuntimeError) as error:  # RuntimeError: the processor is too old for it.
        raise DeclinedError from error


@functools.cache
def openblas(name: str, result: Any = None) -> Any:
    """A function of OpenBLAS. Its arguments must be ints, or ctypes values."""
    function = _openblas_library()[f"scipy_{name}"]
    function.restype = result
    return function


@functools.cache
def _openblas_library() -> ctypes.CDLL:
    os.environ.update(_ONE_THREAD)
    # Importing the package would load the library too, but takes ten times as long.
    package = find_spec("scipy_openblas32")
    if not package or not package.origin:
        raise DeclinedError
    files = Path(package.origin).with_name("lib").glob("*scipy_openblas*")
    try:
        return ctypes.CDLL(str(next(f for f in files if f.suffix in (".so", ".dylib", ".dll"))))
    except (OSError, StopIteration) as error:
        raise DeclinedError from error
