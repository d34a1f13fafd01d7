"""What each library function needs done to its arguments to compute as it does on a desktop.

A function that only moves or counts values needs nothing: widening its result is enough.
"""

import functools
from collections.abc import Callable
from typing import Any

import numpy as np

from . import sampling
from .dtypes import WIDE, accumulator, translate
from .values import (
    as_data,
    as_operand_pair,
    as_operands,
    family,
    for_summing,
    keep_int32,
    widen,
    widen_array,
)
from .vocabulary import words


class Call:
    """A call about to be made. A method's object is its `receiver`, and is not in `arguments`."""

    __slots__ = ("arguments", "finish", "function", "keywords", "receiver")

    function: Callable[..., Any]
    receiver: Any
    arguments: list[Any]
    keywords: dict[str, Any]
    finish: Callable[[Any], Any]

    def has(self, position: int, keyword: str) -> bool:
        return len(self.arguments) > position or self.keywords.get(keyword) is not None

    def read_dtype(self, spec: Any) -> Any:
        dtype = translate(spec)
        if dtype is np.intc or dtype is np.uintc or (type(dtype) is str and dtype in ("i", "I")):
            self.finish = _keep_all_int32
        return dtype

    def replace_receiver(self, receiver: Any) -> None:
        if receiver is not self.receiver:
            self.function = getattr(receiver, self.function.__name__)


Rule = Callable[[Call], None]

_keep_all_int32 = functools.partial(widen, convert=keep_int32)


def _convert(convert: Callable[[Any], Any], start: int, stop: int | None, *keywords: str) -> Rule:
    def rule(call: Call) -> None:
        call.arguments[start:stop] = map(convert, call.arguments[start:stop])
        for keyword in keywords:
            if keyword in call.keywords:
                call.keywords[keyword] = convert(call.keywords[keyword])

    return rule


def _data(count: int | None) -> Rule:
    """The first `count` arguments are computed with."""
    return _convert(as_data, 0, count, "a", "b", "v", "x", "y", "p", "weights")


def _dtype_at(position: int) -> Rule:
    def rule(call: Call) -> None:
        if position < len(call.arguments):
            call.arguments[position] = call.read_dtype(call.arguments[position])

    return rule


def _operands(start: int, stop: int | None) -> Rule:
    def rule(call: Call) -> None:
        call.arguments[start:stop] = as_operands(call.arguments[start:stop])

    return rule


def _ufunc(call: Call) -> None:
    if "dtype" not in call.keywords and "signature" not in call.keywords:
        count = (call.receiver or call.function).nin
        call.arguments[:count] = as_operands(call.arguments[:count])


def _sums(dtype_position: int) -> Rule:
    """Sums and products of small integers are taken in the default integer."""

    def rule(call: Call) -> None:
        method = family(call.receiver) != "other"
        position = dtype_position - method
        if call.has(position, "dtype") or call.has(position + 1, "out"):
            _dtype_at(position)(call)
            return
        if not method and not call.arguments:
            if "a" not in call.keywords:
                return
            call.arguments.append(call.keywords.pop("a"))
        data = call.receiver if method else call.arguments[0]
        if family(data) == "sequence" or type(data) is range:
            data = call.arguments[0] = widen_array(np.asanyarray(data))
        if family(data) == "pandas":
            call.arguments[0] = for_summing(data)
        elif wide := accumulator(getattr(data, "dtype", None)):
            call.keywords["dtype"] = wide

    return rule


def _reduction(dtype_position: int) -> Rule:
    sums = _sums(dtype_position)

    def rule(call: Call) -> None:
        call.arguments[:1] = map(as_data, call.arguments[:1])
        if call.receiver is np.add or call.receiver is np.multiply:
            sums(call)

    return rule


def _pandas_sums(call: Call) -> None:
    if family(call.receiver) == "pandas":
        call.replace_receiver(for_summing(call.receiver))


def _pandas_sums_by_name(call: Call) -> None:
    """`frame.agg("prod")`"""
    pending = [*call.arguments[:1], *call.keywords.values()]
    for item in pending:
        if type(item) in (list, tuple, dict):
            pending += item.values() if type(item) is dict else item
        elif type(item) is str and item in words(_PANDAS_SUMS):
            _pandas_sums(call)
            return


def _pandas_operator(call: Call) -> None:
    if family(call.receiver) == "pandas" and call.arguments:
        call.replace_receiver(as_operand_pair(call.receiver, call.arguments[0])[0])


def _unique(call: Call) -> None:
    data = call.arguments[0] if call.arguments else call.receiver
    if getattr(getattr(data, "dtype", None), "type", None) in (np.intc, np.uintc):
        call.finish = keep_int32


def _select_dtypes(call: Call) -> None:
    """pandas selects by scalar type, of which int32 has two. It takes `int` for both sizes."""

    def with_both_types(spec: Any) -> Any:
        if spec is None:
            return spec
        specs = list(spec) if isinstance(spec, list | tuple | set) else [spec]
        if any(item in (int, "int", "int32", np.intc) for item in specs):
            specs += np.intc, np.long
        return specs

    _convert(with_both_types, 0, 2, "include", "exclude")(call)


def _random_integers(default: type) -> Rule:
    """One value of type `int` comes as a Python int. Seeded values do not depend on the type."""

    def rule(call: Call) -> None:
        positional = len(call.arguments) > 3
        if (call.arguments[3] if positional else call.keywords.setdefault("dtype", default)) is int:
            call.finish = lambda result: int(result) if type(result) is np.int64 else result

    return rule


def _legacy_sample(call: Call) -> None:
    if type(call.receiver) is np.random.RandomState:
        call.function = functools.partial(getattr(sampling, call.function.__name__), call.receiver)


def _widen_results_of_callback(call: Call) -> None:
    """The first result of the callback settles the type in which all are stored."""
    if call.arguments and callable(callback := call.arguments[0]):
        call.arguments[0] = lambda *args, **kwargs: as_data(callback(*args, **kwargs))


def _finish(finish: Callable[[Any], Any]) -> Rule:
    def rule(call: Call) -> None:
        call.finish = finish

    return rule


def _each_as_data(values: Any) -> Any:
    return [as_data(value) for value in values] if type(values) in (list, tuple) else values


def _list_as_data(value: Any) -> Any:
    return as_data(value) if type(value) in (list, range) else widen_array(value)


def _sparse_source(value: Any) -> Any:
    """`(data, (rows, columns))`, whose repeated entries are summed."""
    if type(value) is tuple and value:
        return (_list_as_data(value[0]), *value[1:])
    return _list_as_data(value)


def _int_as_type(value: Any) -> Any:
    return translate(value) if value is int or type(value) is str else value


def _table(*rows: tuple[str, Rule]) -> dict[str, tuple[Rule, ...]]:
    table: dict[str, tuple[Rule, ...]] = {}
    for names, rule in rows:
        for name in words(names):
            table[name] = (*table.get(name, ()), rule)
    return table


_PANDAS_SUMS = "prod product cumsum cumprod"
_SUMS = "sum prod cumsum cumprod nansum nanprod nancumsum nancumprod"

_FUNCTIONS = _table(
    (_SUMS + " cumulative_sum cumulative_prod trace", _data(1)),
    (_SUMS + " cumulative_sum cumulative_prod", _sums(2)),
    ("trace", _sums(4)),
    (
        """matrix_power vander diff ediff1d ptp round around polyder polyint poly1d full_like insert
        pad piecewise broadcast_to sliding_window_view as_strided nan_to_num max min percentile
        quantile nanpercentile nanquantile""",
        _data(1),
    ),
    (
        """dot vdot inner outer kron cross tensordot matmul vecdot convolve correlate polyval
        polymul polyadd polysub trapezoid power multiply add subtract""",
        _data(2),
    ),
    ("meshgrid broadcast_arrays", _data(None)),
    ("histogram", _convert(as_data, 0, 0, "weights")),
    ("einsum", lambda call: _data(None if type(call.arguments[0]) is str else 1)(call)),
    ("multi_dot", _convert(_each_as_data, 0, 1)),
    ("select", _convert(lambda v: as_operands(v) if type(v) is list else v, 1, 2, "choicelist")),
    ("where", _operands(1, 3)),
    ("clip", _operands(0, 3)),
    ("apply_along_axis", _widen_results_of_callback),
    ("apply_along_axis", _convert(as_data, 2, 3, "arr")),
    ("dtype iinfo", _dtype_at(0)),
    (
        """array asarray asanyarray ascontiguousarray asfortranarray asarray_chkfinite require zeros
        ones empty zeros_like ones_like empty_like identity indices fromiter fromstring frombuffer
        fromfile loadtxt genfromtxt astype matrix asmatrix ndarray recarray memmap fromarrays
        fromrecords vectorize""",
        _dtype_at(1),
    ),
    ("full full_like fromregex", _dtype_at(2)),
    ("arange eye tri", _dtype_at(3)),
    ("linspace logspace", _dtype_at(5)),
    ("issubdtype can_cast promote_types result_type isdtype", _convert(_int_as_type, 0, None)),
    ("load", _finish(_keep_all_int32)),
    ("result_type", _finish(lambda dtype: np.dtype(WIDE.get(dtype.type, dtype)))),
)
_ARRAY_METHODS = _table(
    (_SUMS, _sums(2)),
    ("trace", _sums(4)),
    ("astype view getfield", _dtype_at(0)),
    ("dot", _data(1)),
)
_UFUNC_METHODS = _table(
    ("reduce accumulate", _reduction(2)),
    ("reduceat", _reduction(3)),
    ("outer", _data(2)),
)
_RANDOM = _table(
    ("randint", _random_integers(int)),
    ("integers", _random_integers(np.int64)),
    ("randint integers", _dtype_at(3)),
    ("choice binomial poisson geometric", _legacy_sample),
)
_PANDAS = _table(
    ("astype to_numpy", _dtype_at(0)),
    ("array", _dtype_at(1)),
    (_PANDAS_SUMS, _pandas_sums),
    ("agg aggregate apply transform", _pandas_sums_by_name),
    ("add radd sub rsub mul rmul multiply subtract pow rpow", _pandas_operator),
    ("dot", _data(1)),
    ("unique", _unique),
    ("select_dtypes", _select_dtypes),
)
_SPARSE_METHODS = _table(("sum", _sums(2)), ("astype", _dtype_at(0)), ("dot multiply", _data(1)))
_LISTS_AS_DATA = (_convert(_list_as_data, 0, 2),)
_COMPUTING_MODULES = tuple(
    words("""
        scipy.signal scipy.linalg scipy.stats scipy.ndimage scipy.integrate scipy.spatial.distance
        sklearn.metrics
    """)
)


def rules_for(function: Any, receiver: Any, module: str) -> tuple[Rule, ...]:
    name = getattr(function, "__name__", "")
    if isinstance(function, np.ufunc):
        return (_ufunc,)
    if isinstance(function, np.poly1d):
        return (_data(1),)
    if isinstance(receiver, np.ufunc):
        return _UFUNC_METHODS.get(name, ())
    if family(receiver) in ("array", "scalar"):
        return _ARRAY_METHODS.get(name, ())
    if family(receiver) == "sparse":
        return _SPARSE_METHODS.get(name, ())
    if module.startswith("numpy.random"):
        return _RANDOM.get(name, ())
    if module.startswith("numpy"):
        return _FUNCTIONS.get(name, ())
    if module.startswith("pandas"):
        return _PANDAS.get(name, ())
    if module.startswith("sklearn") and receiver is not None:
        if name == "split":
            return (_finish(lambda folds: (widen(fold) for fold in folds)),)
        return _LISTS_AS_DATA if name == "fit" and "text" not in module else ()
    if module.startswith("scipy") and name in ("label", "connected_components"):
        return (_finish(_keep_all_int32),)
    if module.startswith("scipy.sparse") and name.endswith(("_array", "_matrix", "kron")):
        return (_convert(_sparse_source, 0, 2 if name == "kron" else 1),)
    if module.startswith(_COMPUTING_MODULES) and receiver is None:
        return _LISTS_AS_DATA
    return ()
