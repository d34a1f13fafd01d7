"""Where a library relies on something that holds in an unpatched 32-bit numpy, and not in ours.

`scripts/library_suites/` finds such places.
"""

import functools
from collections.abc import Callable
from operator import attrgetter
from types import ModuleType
from typing import Any

from ...hooks import after_import, wrap
from .compiled import replace_method

Function = Callable[..., Any]

_MOST_PAIRS = 2**31 - 1  # that compiled code can count


def _expects_long_as_default(function: Function) -> Function:
    """It gives `np.arange(n)`, or the like, to compiled code that takes only indices."""
    from .indices import with_long_as_default

    return with_long_as_default(function)


def _expects_int32_as_long(function: Function) -> Function:
    """Its C code knows only one of the two 32-bit types."""
    import numpy as np

    from .names import LONG

    def as_long(value: Any) -> Any:
        is_int32 = isinstance(value, np.ndarray) and value.dtype.type is np.int32
        return value.view(LONG) if is_int32 else value

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return function(*map(as_long, args), **{k: as_long(v) for k, v in kwargs.items()})

    return staticmethod(wrapper)  # Like a compiled function, it must not bind in a class.


def _gives_indices(function: Function) -> Function:
    """It works as it is, but callers often show its result, so that should be an int64."""
    from .indices import for_caller

    @functools.wraps(function)
    def wrapper(*args: Any, **kwargs: Any) -> Any:
        return for_caller(function(*args, **kwargs))

    return wrapper


_PLACES = {
    _expects_long_as_default: {
        "pandas.core.internals.managers": "BlockManager._insert_update_blklocs_and_blknos",
        "scipy.sparse.csgraph._reordering": "reverse_cuthill_mckee",
        "sklearn.utils._random": "sample_without_replacement",
    },
    _expects_int32_as_long: {
        "scipy.integrate._vode": "dvode zvode",
        "scipy.ndimage._nd_image": "value_indices",
        "scipy.optimize._lbfgsb": "setulb",
        "scipy.optimize._slsqplib": "slsqp",
    },
    _gives_indices: {
        "pandas.core.algorithms": "factorize",
        "pandas.core.base": "IndexOpsMixin.argmax IndexOpsMixin.argmin IndexOpsMixin.searchsorted",
        "pandas.core.reshape.tile": "cut qcut",
        "pandas.core.series": "Series.argsort Series.searchsorted",
        "sklearn.preprocessing._label": "LabelEncoder.transform LabelEncoder.fit_transform",
    },
}


def _adapt(adapter: Callable[[Function], Function], paths: str, module: ModuleType) -> None:
    for path in paths.split():
        class_name, _, name = path.rpartition(".")
        owner = getattr(module, class_name) if class_name else module
        setattr(owner, name, adapter(attrgetter(path)(module)))


for _adapter, _modules in _PLACES.items():
    for _module, _paths in _modules.items():
        after_import(_module)(functools.partial(_adapt, _adapter, _paths))


@after_import("scipy.sparse._sputils")
def _multiply_sparse_indices_in_64_bits(utilities: ModuleType) -> None:
    np = utilities.np

    @wrap(utilities, "upcast")
    def upcast(choose: Function, *kinds: Any) -> Any:
        is_arithmetic = len(kinds) > 1  # A conversion must keep its type.
        return np.int64 if is_arithmetic and np.result_type(*kinds).char == "l" else choose(*kinds)


@after_import("pandas.core.dtypes.cast")
def _keep_totals_of_indices_in_64_bits(cast: ModuleType) -> None:
    @wrap(cast, "maybe_downcast_to_dtype")
    def downcast(convert: Function, result: Any, dtype: Any) -> Any:
        is_index = getattr(dtype, "char", None) == "l"
        return convert(result, cast.np.dtype("int64") if is_index else dtype)


@after_import("pandas.core.reshape.merge")
def _merge_on_indices(merge: ModuleType) -> None:
    merge._factorizers[merge.np.long] = merge._factorizers[merge.np.int32]


@after_import("scipy.spatial._ckdtree")
def _count_pairs_as_floats(module: ModuleType) -> None:
    np = module.np

    def count(
        count: Function,
        tree: Any,
        other: Any,
        r: Any,
        p: float = 2,
        weights: Any = None,
        *args: Any,
        **options: Any,
    ) -> Any:
        has_weights = any(
            side is not None for side in (weights if type(weights) is tuple else [weights])
        )
        if has_weights or tree.n * other.n <= _MOST_PAIRS:
            return count(tree, other, r, p, weights, *args, **options)
        pairs = np.int64(count(tree, other, r, p, (np.ones(tree.n), None), *args, **options))
        return pairs if pairs.ndim else int(pairs)

    replace_method(module.cKDTree, "count_neighbors", count)


@after_import("sklearn.neighbors._kd_tree")
@after_import("sklearn.neighbors._ball_tree")
def _count_pairs_in_parts(module: ModuleType) -> None:
    np = module.np

    @wrap(getattr(module, "KDTree", None) or module.BallTree, "two_point_correlation")
    def count(count: Function, tree: Any, X: Any, *args: Any, **options: Any) -> Any:
        parts = np.array_split(X, len(X) * len(tree.data) // (_MOST_PAIRS // 2) + 1)
        return np.sum([count(tree, part, *args, **options) for part in parts], axis=0)
