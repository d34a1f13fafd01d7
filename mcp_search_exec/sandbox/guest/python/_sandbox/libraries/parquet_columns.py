"""A DataFrame to and from the columns that the host's `hostcalls/parquet.py` describes."""

import datetime as dt
import json
from collections.abc import Callable
from decimal import Decimal
from typing import Any

import numpy as np
import pandas as pd

Kind = list[Any]
Column = dict[str, Any]

_EPOCH = dt.date(1970, 1, 1)
_PER_SECOND = {"s": 1, "ms": 10**3, "us": 10**6, "ns": 10**9}
_NULLABLE = {"Int", "UInt", "Float", "boolean", "string"}
_UNNAMED_INDEX = "__index_level_"
_KINDS_OF_OBJECTS: list[tuple[Any, Kind]] = [
    (str, ["string"]),
    (bytes, ["binary"]),
    (bool | np.bool_, ["bool"]),
    (int | np.integer, ["int64"]),
    (int | float | np.integer | np.floating, ["float64"]),
    (dt.timedelta, ["duration", "us"]),
    (dt.time, ["time", "us"]),
]


# Reading


def to_frame(table: dict[str, Any]) -> pd.DataFrame:
    about = table["pandas"]
    hints = {hint.get("field_name", hint["name"]): hint for hint in about.get("columns", ())}
    columns = {name: _series(it, hints.get(name, {})) for name, it in table["columns"].items()}
    frame = pd.DataFrame(columns, pd.RangeIndex(table["rows"]), copy=False)
    levels = about.get("index_columns", [])
    if stored := [level for level in levels if isinstance(level, str) and level in frame]:
        names = [hints.get(name, {}).get("name") for name in stored]
        frame = frame.set_index(stored).rename_axis(names)
    elif levels and isinstance(span := levels[0], dict):
        index = pd.RangeIndex(span["start"], span["stop"], span["step"], name=span["name"])
        frame.index = index if len(index) == len(frame) else frame.index
    if len(headings := about.get("column_indexes", ())) == 1:
        if headings[0]["numpy_type"].startswith("int"):
            frame.columns = frame.columns.astype("int64")
        frame.columns.name = headings[0]["name"]
    return frame


def _series(column: Column, hint: dict[str, Any]) -> pd.Series:
    kind, more = column["kind"], hint.get("metadata") or {}
    if "data" in column:
        series = _from_packed(column)
    elif "batches" in column:
        series = pd.concat(map(_from_distinct_values, column["batches"]), ignore_index=True)
    else:
        values = json.loads(column["json"])
        if revive := _reviver(kind):
            values = [revive(value) for value in values]
        if kind[0] == "category":
            categories = more.get("categories", column.get("categories"))
            categories = categories and [name for name in categories if name is not None]
            return pd.Series(pd.Categorical(values, categories, more.get("ordered", False)))
        dtype = {"string": "str", "bool": "boolean" if None in values else "bool"}
        series = pd.Series(values, dtype=dtype.get(kind[0], object))
    wanted = hint.get("numpy_type", "")
    if wanted.startswith("period["):  # It is stored as a count of periods.
        counts = series.to_numpy("int64", na_value=pd.NaT.value)
        return pd.Series(pd.arrays.PeriodArray(counts, dtype=wanted))
    return series.astype(wanted) if wanted.rstrip("0123456789") in _NULLABLE else series


def _from_distinct_values(batch: Column) -> pd.Series:
    nulls = np.frombuffer(batch["nulls"], bool)
    indices = np.where(nulls, -1, np.frombuffer(batch["data"], "int32"))
    distinct = pd.array(json.loads(batch["json"]), dtype="str")
    return pd.Series(distinct.take(indices, allow_fill=True), copy=False)


def _from_packed(column: Column) -> pd.Series:
    name, *details = column["kind"]
    dtype = {"timestamp": "datetime64[{}]", "duration": "timedelta64[{}]"}.get(name, name)
    values = np.frombuffer(column["data"], dtype.format(*details)).copy()
    nulls = np.frombuffer(column["nulls"], bool)
    if nulls.any() and "int" in name:  # As floats, large ones would be rounded.
        return pd.Series(pd.arrays.IntegerArray(values, nulls.copy()))
    if nulls.any():
        values[nulls] = "NaT" if details else np.nan
    series = pd.Series(values, copy=False)
    if name == "timestamp" and details[1]:
        return series.dt.tz_localize("UTC").dt.tz_convert(details[1])
    return series


def _reviver(kind: Kind) -> Callable[[Any], Any] | None:
    """What turns a value, as it crossed, into Python's; None if it already is."""
    match kind:
        case ["category", item]:
            return _reviver(item)
        case ["list", item] if each := _reviver(item):
            return _or_none(lambda items: [each(value) for value in items])
        case ["struct", fields]:
            parts = {name: _reviver(its) or (lambda value: value) for name, its in fields.items()}
            return _or_none(lambda row: {name: parts[name](value) for name, value in row.items()})
        case ["map"]:
            return _or_none(lambda pairs: [tuple(pair) for pair in pairs])
        case ["decimal", *_]:
            return _or_none(Decimal)
        case ["binary"]:
            return _or_none(bytes.fromhex)
        case ["date"]:
            return _or_none(lambda days: _EPOCH + dt.timedelta(days))
        case ["timestamp", unit, zone]:
            return _or_none(lambda count: pd.Timestamp(count, unit=unit, tz=zone))
        case ["duration", unit]:
            return _or_none(lambda count: pd.Timedelta(count, unit=unit))
        case ["time", unit]:
            scale = _PER_SECOND[unit]
            return _or_none(lambda count: pd.Timestamp(count * 10**6 // scale, unit="us").time())
    return None


def _or_none(convert: Callable[[Any], Any]) -> Callable[[Any], Any]:
    return lambda value: None if value is None else convert(value)


# Writing


def from_frame(frame: pd.DataFrame, index: bool | None) -> tuple[dict[str, Column], str]:
    """The columns, and the description by which any pandas restores the index and the types."""
    if frame.columns.nlevels > 1 or frame.columns.has_duplicates:
        raise ValueError("Parquet needs column names that are unique and on one level.")
    parts = [(str(name), str(name), series) for name, series in frame.items()]
    levels: list[Any] = []
    if index is None and isinstance(span := frame.index, pd.RangeIndex):
        bounds = {"start": span.start, "stop": span.stop, "step": span.step}
        levels.append({"kind": "range", "name": span.name, **bounds})
    elif index is not False:
        for number, name in enumerate(frame.index.names):
            is_free = name is not None and name not in frame.columns
            levels.append(str(name) if is_free else f"{_UNNAMED_INDEX}{number}__")
            parts.append((name, levels[-1], frame.index.get_level_values(number).to_series()))
    columns, hints = {}, []
    for name, field, series in parts:
        try:
            columns[field] = _column(series)
        except TypeError as error:
            raise TypeError(f"The column {field!r} cannot be saved as Parquet: {error}") from None
        hints.append({"name": name, "field_name": field, **_hint(series, columns[field]["kind"])})
    heading = "int64" if frame.columns.dtype.kind == "i" else "str"
    about = {
        "index_columns": levels,
        "columns": hints,
        "column_indexes": [
            {
                **dict.fromkeys(("name", "field_name"), frame.columns.name),
                "pandas_type": "unicode" if heading == "str" else heading,
                "numpy_type": heading,
                "metadata": None,
            }
        ],
        "pandas_version": pd.__version__,
    }
    return columns, json.dumps(about, default=str)


def _hint(series: pd.Series, kind: Kind) -> dict[str, Any]:
    name, dtype, more = "object", str(series.dtype), None
    if kind[0] == "category":
        categories = series.cat.categories
        name, dtype = "categorical", "int32"
        more = {"num_categories": len(categories), "ordered": bool(series.cat.ordered)}
        more["categories"] = categories.tolist()  # Parquet itself would lose their order.
    elif kind[0] == "timestamp" and kind[2]:
        name, dtype, more = "datetimetz", f"datetime64[{kind[1]}]", {"timezone": kind[2]}
    return {"pandas_type": name, "numpy_type": dtype, "metadata": more}


def _column(series: pd.Series) -> Column:
    dtype = series.dtype
    kind: Kind
    if isinstance(dtype, pd.CategoricalDtype):
        if dtype.categories.inferred_type != "string":
            return _column(series.astype(object))
        return _column(series.astype(object)) | {"kind": ["category", ["string"]]}
    nulls = series.isna().to_numpy()
    if isinstance(dtype, pd.PeriodDtype):
        kind, values = ["int64"], series.array.asi8
    elif dtype.kind == "M":
        kind = ["timestamp", series.dt.unit, _zone_name(series.dt.tz)]
        if kind[1] == "s":  # which Parquet lacks
            return _column(series.dt.as_unit("ms"))
        values = series.array.asi8
    elif dtype.kind == "m":
        kind, values = ["duration", series.dt.unit], series.array.asi8
    elif dtype.kind in "iuf":
        plain = "float32" if dtype == "float16" else str(dtype).lower()
        kind, values = [plain], series.to_numpy(plain, na_value=0)
    else:
        items = np.where(nulls, None, np.asarray(series, object)).tolist()
        known = "bool" if dtype.kind == "b" else isinstance(dtype, pd.StringDtype) and "string"
        kind = [known] if known else _kind_of(items)
        if kind != ["string"]:
            items = [_stored(item, kind) for item in items]
        return {"kind": kind, "json": json.dumps(items).encode()}
    return {"kind": kind, "data": values.tobytes(), "nulls": nulls.tobytes()}


def _zone_name(zone: Any) -> str | None:
    if zone is None:
        return None
    if name := getattr(zone, "key", None) or getattr(zone, "zone", None):
        return str(name)
    if zone.utcoffset(None) is None:
        raise TypeError("its time zone has no name. Use tz_convert with one, such as 'UTC'.")
    return dt.datetime(2000, 1, 1, tzinfo=zone).strftime("%:z") if zone.utcoffset(None) else "UTC"


def _is_null(value: Any) -> bool:
    return value is None or value is pd.NA or value is pd.NaT


def _kind_of(values: list[Any]) -> Kind:
    values = [value for value in values if not _is_null(value)]
    types = set(map(type, values))

    def all_are(wanted: Any) -> bool:
        return all(issubclass(kind, wanted) for kind in types)

    for wanted, kind in _KINDS_OF_OBJECTS:
        if all_are(wanted):
            return kind
    if all_are(list | tuple | set | np.ndarray):
        return ["list", _kind_of([item for value in values for item in value])]
    if all_are(dict):
        names = dict.fromkeys(name for value in values for name in value)
        if names and all(isinstance(name, str) for name in names):
            return ["struct", {name: _kind_of([row.get(name) for row in values]) for name in names}]
    if all_are(Decimal) and all(value.is_finite() for value in values):
        scale = max(0, *(-value.as_tuple().exponent for value in values))
        return ["decimal", scale + max(1, *(value.adjusted() + 1 for value in values)), scale]
    if all_are(dt.datetime) and len({value.tzinfo is None for value in values}) == 1:
        has_nanoseconds = any(getattr(value, "nanosecond", 0) for value in values)
        return ["timestamp", "ns" if has_nanoseconds else "us", _zone_name(values[0].tzinfo)]
    if types == {dt.date}:
        return ["date"]
    found = " and ".join(sorted(kind.__name__ for kind in types))
    raise TypeError(f"it holds {found} values. Convert it, as with astype(str).")


def _stored(value: Any, kind: Kind) -> Any:
    if _is_null(value):
        return None
    match kind:
        case ["list", item]:
            return [_stored(each, item) for each in value]
        case ["struct", fields]:
            return {name: _stored(value.get(name), its) for name, its in fields.items()}
        case ["decimal", *_]:
            return f"{value:f}"
        case ["binary"]:
            return value.hex()
        case ["date"]:
            return (value - _EPOCH).days
        case ["timestamp", unit, _]:
            return pd.Timestamp(value).as_unit(unit).asm8.view("int64").item()
        case ["duration", _]:
            return value // dt.timedelta(microseconds=1)
        case ["time", _]:
            return (
                value.hour * 3600 + value.minute * 60 + value.second
            ) * 10**6 + value.microsecond
    return {"bool": bool, "int64": int, "float64": float, "string": str}[kind[0]](value)
