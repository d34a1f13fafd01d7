"""pandas' Parquet engine. The host's `hostcalls/parquet.py` reads and writes the format."""

import operator
import os
from collections.abc import Callable, Iterator, Sequence
from pathlib import Path
from typing import Any
from urllib.parse import quote, unquote

from .. import call, door
from ..hooks import after_import

_COMPRESSIONS = {None: "uncompressed", "none": "uncompressed", "lz4": "lz4_raw"}
_NULL_PARTITION = "__HIVE_DEFAULT_PARTITION__"
_TESTS: dict[str, Callable[[Any, Any], Any]] = {
    **{"=": operator.eq, "==": operator.eq, "!=": operator.ne, "<": operator.lt, ">": operator.gt},
    **{"<=": operator.le, ">=": operator.ge},
    "in": lambda column, values: column.isin(values),
    "not in": lambda column, values: ~column.isin(values),
}
# Those that are followed, and those that change only speed or a file's size
_OPTIONS = {
    *("dtype_backend", "use_threads", "memory_map", "pre_buffer", "buffer_size"),
    *(
        "row_group_size",
        "data_page_size",
        "compression_level",
        "use_dictionary",
        "write_statistics",
    ),
}


def _check(options: dict[str, Any]) -> None:
    if unknown := [name for name in options.keys() - _OPTIONS if options[name] is not None]:
        raise TypeError(
            f"Parquet has no option {min(unknown)!r} here. Set the columns' types with astype."
        )


class _Engine:
    def read(
        self, path: Any, columns: Sequence[str] | None = None, filters: Any = None, **options: Any
    ) -> Any:
        import pandas as pd

        _check(options)
        alternatives = [filters] if filters and isinstance(filters[0][0], str) else filters or []
        tested = [name for tests in alternatives for name, _, _ in tests]
        names = None if columns is None else [*map(str, columns), *tested]
        if isinstance(path, str | os.PathLike) and Path(path).is_dir():
            frame = _read_folder(Path(path), names)
        else:
            frame = _read_file(path, names)
        if missing := [name for name in names or () if name not in _column_names(frame)]:
            raise ValueError(f"The Parquet file has no column named {missing[0]!r}.")
        if alternatives:
            frame = _filtered(frame, alternatives)
        if columns is not None:
            frame = frame[[name for name in columns if name not in frame.index.names]]
        is_nullable = options.get("dtype_backend", pd.api.extensions.no_default) == "numpy_nullable"
        return frame.convert_dtypes() if is_nullable else frame

    def write(
        self,
        frame: Any,
        path: Any,
        compression: str | None = "snappy",
        index: bool | None = None,
        partition_cols: list[str] | None = None,
        **hints: object,
    ) -> None:
        import pandas as pd

        from .parquet_columns import from_frame

        _check(hints)
        if partition_cols:
            for keys, part in frame.groupby(partition_cols, dropna=False, observed=True):
                values = (_NULL_PARTITION if pd.isna(key) else quote(str(key), "") for key in keys)
                folder = Path(path, *map("{}={}".format, partition_cols, values))
                folder.mkdir(parents=True, exist_ok=True)
                file = folder / f"{os.urandom(16).hex()}-0.parquet"
                self.write(part.drop(columns=partition_cols), file, compression, bool(index))
            return
        compression = compression and compression.lower()
        compression = _COMPRESSIONS.get(compression, compression)
        data = door.ask("parquet_write", *from_frame(frame, index), compression)
        with pd.io.common.get_handle(path, "wb", compression=None, is_text=False) as opened:
            opened.handle.write(data)


def _column_names(frame: Any) -> set[str]:
    return set(map(str, [*frame.columns, *frame.index.names]))


def _read_file(path: Any, names: list[str] | None) -> Any:
    import pandas as pd

    from .parquet_columns import to_frame

    with pd.io.common.get_handle(path, "rb", compression=None, is_text=False) as opened:
        table = door.ask("parquet_read", opened.handle.read(), names)
    for note in table["notes"]:
        call.note(note)
    return to_frame(table)


def _read_folder(folder: Path, names: list[str] | None) -> Any:
    """All of its files, with a column for each `key=value` in their paths."""
    import pandas as pd

    parts, keys = [], set()
    for path in _data_files(folder):
        parts.append(part := _read_file(path, names))
        for step in path.relative_to(folder).parts[:-1]:
            key, is_pair, value = step.partition("=")
            if is_pair:
                part[key] = None if value == _NULL_PARTITION else unquote(value)
                keys.add(key)
    if not parts:
        raise ValueError(f"There are no Parquet files in {folder}.")
    _share_time_units(parts)
    frame = pd.concat(parts, ignore_index=isinstance(parts[0].index, pd.RangeIndex))
    for key in keys:
        is_integer = frame[key].notna().all() and frame[key].str.fullmatch(r"-?\d{1,18}").all()
        frame[key] = frame[key].astype("int64" if is_integer else "str")
    return frame


def _share_time_units(parts: list[Any]) -> None:
    """concat picks the finest unit, but one file's dates may not fit in nanoseconds."""
    coarse = {
        name
        for part in parts
        for name, dtype in part.dtypes.items()
        if dtype.kind == "M" and (part[name].dt.year - 1970).abs().ge(292).any()
    }
    for part in parts:
        for name in coarse.intersection(part.select_dtypes(["datetime", "datetimetz"])):
            if part[name].dt.unit == "ns":
                part[name] = part[name].dt.as_unit("us")


def _data_files(folder: Path) -> Iterator[Path]:
    for path in sorted(folder.iterdir()):
        if not path.name.startswith(("_", ".")):
            yield from _data_files(path) if path.is_dir() else [path]


def _filtered(frame: Any, alternatives: list[list[tuple[str, str, Any]]]) -> Any:
    import pandas as pd

    is_numbered = isinstance(frame.index, pd.RangeIndex)
    flat = frame.reset_index(drop=is_numbered)
    keep = pd.Series(False, flat.index)
    for tests in alternatives:
        passed = pd.Series(True, flat.index)
        for name, test, value in tests:
            passed &= _TESTS[test](flat[name], value).fillna(False).astype(bool)
            passed &= flat[name].notna() | test.endswith("in")
        keep |= passed
    frame = frame[keep.to_numpy()]
    return frame.reset_index(drop=True) if is_numbered else frame


@after_import("pandas.io.parquet")
def _add_engine(module: Any) -> None:
    module.get_engine = lambda _name: _Engine()
