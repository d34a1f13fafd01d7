"""Keeps 32-bit indices from giving wrong values in pandas.

pandas often chooses a type by its size, and so turns an index into an int32, which wraps round.
"""

import sys
from collections.abc import Callable
from types import FrameType, ModuleType
from typing import Any

from ...hooks import after_import, wrap

Function = Callable[..., Any]

_TAKING_DATA = frozenset(
    {"__init__", "__new__", "__setitem__", "assign", "insert", "from_dict", "from_records"}
)
_MOST_RANKS = 2**16 - 1  # whose sum fits in 32 bits


def _widen_new_data(values: Any) -> Any:
    """Indices that a caller puts into pandas become int64. Those that pandas works with stay."""
    from .indices import is_index, widen

    return widen(values) if is_index(values) and _method_called() in _TAKING_DATA else values


def _method_called() -> str:
    """The name of the function by which the running code entered pandas."""
    name = ""
    frame: FrameType | None = sys._getframe()
    while frame:
        package = str(frame.f_globals.get("__name__")).partition(".")[0]
        if package == "pandas":
            name = frame.f_code.co_name
        elif package != "_sandbox":
            break
        frame = frame.f_back
    return name


@after_import("pandas.core.construction")
def _widen_new_columns(module: ModuleType) -> None:
    @wrap(module, "sanitize_array")
    def sanitize(sanitize: Function, *args: Any, **options: Any) -> Any:
        values = sanitize(*args, **options)
        return _widen_new_data(values) if getattr(values.dtype, "char", "") == "l" else values


@after_import("pandas.core.internals.construction")
def _widen_new_tables(module: ModuleType) -> None:
    @wrap(module, "ndarray_to_mgr")
    def build(build: Function, values: Any, *args: Any, **options: Any) -> Any:
        return build(_widen_new_data(values), *args, **options)


@after_import("pandas._libs.lib")
def _widen_lists_of_indices(lib: ModuleType) -> None:
    from .names import LONG

    int32 = lib.np.int32

    @wrap(lib, "maybe_convert_objects")
    def convert(convert: Function, objects: Any, **options: Any) -> Any:
        values = convert(objects, **options)
        if type(values) is lib.np.ndarray and values.dtype == int32 and LONG in map(type, objects):
            return values.astype("int64")
        return values


@after_import("pandas.core.algorithms")
def _keep_distinct_indices_as_indices(algorithms: ModuleType) -> None:
    from .indices import is_index

    @wrap(algorithms, "_reconstruct_data")
    def restore(restore: Function, values: Any, dtype: Any, original: Any) -> Any:
        values = restore(values, dtype, original)
        is_indices = is_index(original) and type(values) is algorithms.np.ndarray
        return values.view(dtype) if is_indices and values.dtype == dtype else values


@after_import("pandas._libs.algos")
def _average_ranks_without_a_sum(algos: ModuleType) -> None:
    """Compiled code adds up the ranks of tied values in an index, which would overflow."""

    def rank(rank: Function, values: Any, *args: Any, **options: Any) -> Any:
        if max(values.shape) <= _MOST_RANKS or options.get("ties_method", "average") != "average":
            return rank(values, *args, **options)

        def ranks(method: str, *, pct: bool = False) -> Any:
            return rank(values, *args, **options | {"ties_method": method, "pct": pct})

        lowest = ranks("min")
        average = (lowest + ranks("max")) / 2
        if options.get("pct"):
            return average / (lowest / ranks("min", pct=True)).round()  # the sizes of the groups
        return average

    for name in "rank_1d", "rank_2d":
        wrap(algos, name)(rank)
