"""Saves indices as int64. Files know only one 32-bit type, so they would come back as int32."""

import copyreg
from collections.abc import Callable
from types import ModuleType
from typing import Any

from ...hooks import after_import, wrap
from .compiled import replace_method


@after_import("numpy")
def _pickle_indices(np: ModuleType) -> None:
    """They load as `np.long`: int64 on a desktop, and here the type that libraries need."""
    from .names import LONG

    def reduce(reduce: Callable[..., Any], array: Any, protocol: int) -> Any:
        if array.dtype.type is LONG:
            return np.asanyarray, (array.astype(np.int64), LONG)
        return reduce(array, protocol)

    replace_method(np.ndarray, "__reduce_ex__", reduce)
    copyreg.pickle(LONG, lambda index: (LONG, (int(index),)))


@after_import("joblib.numpy_pickle")
def _pickle_indices_in_joblib(module: ModuleType) -> None:
    from .indices import is_index

    @wrap(module.NumpyPickler, "save")
    def save(save: Callable[..., None], pickler: Any, value: Any) -> None:
        is_indices = isinstance(value, pickler.np.ndarray) and is_index(value)
        (module.Pickler.save if is_indices else save)(pickler, value)


@after_import("numpy.lib._format_impl")
def _save_indices(module: ModuleType) -> None:
    @wrap(module, "write_array")
    def write(write: Callable[..., None], fp: Any, array: Any, *args: Any, **options: Any) -> None:
        from .indices import widen  # numpy was only half imported when this was patched.

        write(fp, widen(array), *args, **options)
