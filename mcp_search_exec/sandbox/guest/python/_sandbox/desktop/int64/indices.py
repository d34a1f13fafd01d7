"""What numpy's patched C code asks Python to decide about its 32-bit index type, `long`."""

import functools
import sys
from collections.abc import Callable
from typing import Any, NoReturn

import numpy as np

from ...hooks import wrap
from ...memory import WORD_BYTES, words_at
from .names import LONG, dtype_for_caller, is_library_asking

_HOOKS_AT, _SWITCH_AT = 1024, 1064  # `patches/integers.wat` lists these words.
_TYPE_NAME_AT = 3 * WORD_BYTES  # `tp_name`
_BYTES_DATA_AT = bytes.__basicsize__ - 1
_TYPE_NAMES = {np.intc: b"numpy.int32", LONG: b"numpy.long"}
_ZERO = np.int64(0)
_CHECKED_AS_THEY_GO = (np.add, np.subtract, np.multiply)

_is_default = words_at(_SWITCH_AT, 1).data


def install() -> None:
    hooks: list[object] = [np.ndarray, LONG, tuple, for_caller, _second_attempt]
    hooks += _refuse_index, _refuse_overflow, dtype_for_caller
    words_at(_HOOKS_AT, len(hooks))[:] = [id(hook) for hook in hooks]
    # The names must follow the aliases, or neither type could be pickled.
    for kind, name in _TYPE_NAMES.items():
        words_at(id(kind) + _TYPE_NAME_AT, 1)[0] = id(name) + _BYTES_DATA_AT
    np._core.arrayprint._typelessdata.append(LONG)  # A desktop shows no dtype for indices.

    @wrap(np._core.einsumfunc, "c_einsum")
    def einsum_in_64_bits(einsum: Callable[..., Any], *operands: Any, **options: Any) -> Any:
        return einsum(*map(widen, operands), **options)


def with_long_as_default(function: Callable[..., Any]) -> Callable[..., Any]:
    """Inside the function, numpy's default integer is the index type, as its library expects."""

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        before, _is_default[0] = _is_default[0], 1
        try:
            return function(*args, **kwargs)
        finally:
            _is_default[0] = before

    return wrapper


def is_index(value: object) -> bool:
    """Of an array, a scalar or a Series."""
    return getattr(getattr(value, "dtype", None), "type", None) is LONG


def widen(value: Any) -> Any:
    """Indices as int64, also in a tuple."""
    if type(value) is LONG:
        return _ZERO + value  # several times as quick as np.int64(value)
    if type(value) is tuple:
        return tuple(map(widen, value))
    return value.astype(np.int64) if is_index(value) else value


def for_caller(value: Any) -> Any:
    """Indices as int64, unless they are for a library that needs them as they are."""
    return value if _is_default[0] or is_library_asking(sys._getframe(1)) else widen(value)


def _second_attempt(ufunc: np.ufunc, error: BaseException, is_outer: int) -> Callable[..., Any]:
    return functools.partial(_call_in_64_bits, ufunc, error, is_outer)


def _call_in_64_bits(
    ufunc: np.ufunc, error: BaseException, is_outer: int, /, *arguments: Any, **options: Any
) -> Any:
    """Repeat a call that overflowed on indices. Any other failure stands."""
    operands, outputs = arguments[: ufunc.nin], arguments[ufunc.nin :]
    has_output = any(output is not None for output in (*outputs, options.get("out")))
    asks_for_indices = options.get("dtype") is LONG
    if (
        not isinstance(error, OverflowError)
        or not (asks_for_indices or any(map(is_index, operands)))
        # Part of the output may have been written, and it may be an operand too.
        or (ufunc in _CHECKED_AS_THEY_GO and has_output)
    ):
        raise error
    if asks_for_indices:
        options["dtype"] = np.int64
    return (ufunc.outer if is_outer else ufunc)(*map(widen, operands), *outputs, **options)


def _refuse_index() -> NoReturn:
    raise IndexError(
        "a value is out of bounds for numpy's index type (intp), which has 32 bits in this sandbox."
        " To store such values, convert the array with .astype('int64')."
    )


def _refuse_overflow() -> NoReturn:
    raise OverflowError(
        "the result may not fit numpy's index type (intp), which has 32 bits in this sandbox."
        " Convert the array with .astype('int64') first."
    )
