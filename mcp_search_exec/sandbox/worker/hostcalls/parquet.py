"""Parquet files, as columns that the guest's `libraries/parquet.py` turns to and from pandas.

A column's type is a list, such as `["int64"]`, `["timestamp", "us", "UTC"]` or `["list", type]`.
Times cross as integers, decimals as text and binary as hex. A column of numbers or timestamps is
`{data, nulls}`: little-endian values, and a byte for each row. Any other is `{json}`. Text that is
read comes as `{batches}` instead, each with its distinct values as `json`, and indices into them.
"""

from __future__ import annotations

import io
import json
import re
from array import array as packed
from itertools import accumulate, chain
from typing import Any, Literal

from arro3.core import (
    Array,
    DataType,
    Field,
    RecordBatchReader,
    Schema,
    Table,
    dictionary_dictionary,
    dictionary_indices,
    list_array,
    struct_array,
)
from arro3.io import read_parquet, write_parquet

from ..refusal import RefusalError, refusing
from . import parquet_int96 as int96
from .arrow_buffers import value_bytes

_MAX_TABLE_BYTES = 256 << 20
_BATCH_ROWS = 1 << 16
_PACKED = {
    **{"int8": "b", "int16": "h", "int32": "i", "int64": "q", "float32": "f", "float64": "d"},
    **{"uint8": "B", "uint16": "H", "uint32": "I", "uint64": "Q"},
    **{"timestamp": "q", "duration": "q"},
}
_NAMES = {
    **{name: name for name in (*_PACKED, "null", "map", "struct")},
    **dict.fromkeys(("string", "large_string", "string_view"), "string"),
    **dict.fromkeys(("binary", "large_binary", "binary_view", "fixed_size_binary"), "binary"),
    **dict.fromkeys(("list", "large_list", "fixed_size_list"), "list"),
    **{"boolean": "bool", "float16": "float32", "dictionary": "category"},
    **{name: name for name in ("date", "time", "decimal")},
}

Kind = list[Any]
Column = dict[str, Any]


def _describe(arrow: Any) -> Kind:
    name = next((ours for its, ours in _NAMES.items() if getattr(DataType, f"is_{its}")(arrow)), "")
    match name:
        case "timestamp":
            return [name, arrow.time_unit, arrow.tz]
        case "duration" | "time":
            return [name, arrow.time_unit]
        case "decimal":
            return [name, *map(int, re.findall(r"(-?\d+)[,)]", str(arrow)))]
        case "list" | "category":
            return [name, _describe(arrow.value_type)]
        case "struct":
            return [name, {field.name: _describe(field.type) for field in arrow.fields}]
        case "":
            raise RefusalError(
                f"Parquet's type {arrow} is not supported. Leave it out of columns=."
            )
    return [name]


def _arrow_type(kind: Kind, *, stored: bool = False) -> DataType:
    """`stored` gives the plainer type in which the values cross."""
    match kind:
        case ["list", item]:
            return DataType.list(Field("element", _arrow_type(item, stored=stored)))
        case ["struct", fields]:
            types = {name: _arrow_type(its, stored=stored) for name, its in fields.items()}
            return DataType.struct([Field(name, its) for name, its in types.items()])
        case ["category", item]:
            values = _arrow_type(item, stored=stored)
            return values if stored else DataType.dictionary(DataType.int32(), values)
        case ["date"]:
            return DataType.int32() if stored else DataType.date32()
        case ["decimal", precision, scale]:
            decimal = DataType.decimal128 if precision <= 38 else DataType.decimal256
            return DataType.string() if stored else decimal(precision, scale)
        case ["timestamp", unit, zone]:
            return DataType.int64() if stored else DataType.timestamp(unit, tz=zone)
        case ["duration", unit]:
            return DataType.int64() if stored else DataType.duration(unit)
        case ["time", "s" | "ms" as unit]:
            return DataType.int32() if stored else DataType.time32(unit)
        case ["time", unit]:
            return DataType.int64() if stored else DataType.time64(unit)
        case ["null"]:
            return DataType.string()
    plain: DataType = getattr(DataType, _NAMES.get(kind[0]) or kind[0])()
    return plain


def parquet_read(data: bytes, names: list[str] | None) -> dict[str, Any]:
    """Gives the columns with those names, and those of pandas' index."""
    if not data.startswith(b"PAR1") or not data.endswith(b"PAR1"):
        raise RefusalError("This is not a Parquet file, or it is cut short.")
    with refusing("The Parquet file cannot be read"):
        reader = read_parquet(io.BytesIO(data), batch_size=_BATCH_ROWS)
        schema = reader.schema
        about = json.loads(schema.metadata.get(b"pandas", b"{}"))
        wanted = [*(names or ()), *about.get("index_columns", ())]
        kept = [name for name in schema.names if names is None or name in wanted]
        rows, chunks = _read_columns(reader, kept)
        types = {name: schema.field(name).type for name in kept}
        notes = []
        for name, arrays in _wrapped_columns(data, schema, chunks).items():
            chunks[name], types[name] = arrays, arrays[0].type
            if any(map(int96.predates_the_calendar, arrays)):
                notes.append(
                    f"The Parquet column {name!r} has dates before 1582. If Hive or Spark 2 wrote "
                    "them, they are in the Julian calendar, and read here as some days off."
                )
        columns = {name: _to_column(chunks[name], _describe(types[name])) for name in kept}
        return {"rows": rows, "columns": columns, "pandas": about, "notes": notes}


def _read_columns(
    reader: RecordBatchReader, names: list[str]
) -> tuple[int, dict[str, list[Array]]]:
    chunks: dict[str, list[Array]] = {name: [] for name in names}
    rows = size = 0
    for batch in reader:
        rows += batch.num_rows
        for name, arrays in chunks.items():
            arrays.append(batch.column(name))
            size += arrays[-1].nbytes
        if size > _MAX_TABLE_BYTES:
            raise RefusalError(
                f"The table is over {_MAX_TABLE_BYTES >> 20} MB once unpacked. "
                "Read fewer columns at a time, with columns=."
            )
    return rows, chunks


def _wrapped_columns(
    data: bytes, schema: Schema, chunks: dict[str, list[Array]]
) -> dict[str, list[Array]]:
    """The columns whose timestamps did not fit in nanoseconds, read again in microseconds."""
    fields = [int96.in_microseconds(schema.field(place)) for place in range(len(schema))]
    names = [it.name for it in fields if it.name in chunks and it != schema.field(it.name)]
    if not (names and int96.may_be_in(data)):
        return {}
    reader = read_parquet(io.BytesIO(int96.with_schema(data, fields)), batch_size=_BATCH_ROWS)
    return {
        name: arrays
        for name, arrays in _read_columns(reader, names)[1].items()
        if any(map(int96.has_wrapped, chunks[name], arrays))
    }


def _to_column(arrays: list[Array], kind: Kind) -> Column:
    column: Column = {"kind": kind}
    if kind == ["category", ["string"]]:
        levels = (Array.from_arrow(dictionary_dictionary(array)).to_pylist() for array in arrays)
        column["categories"] = list(dict.fromkeys(name for names in levels for name in names))
    if kind != ["map"]:
        arrays = [a.cast(_arrow_type(kind)).cast(_arrow_type(kind, stored=True)) for a in arrays]
    if kind == ["string"] and arrays:
        return column | {"batches": list(map(_with_distinct_values, arrays))}
    if kind[0] in _PACKED:
        parts = [_pack(array, _PACKED[kind[0]]) for array in arrays]
        data, nulls = (b"".join(part[side] for part in parts) for side in (0, 1))
        return column | {"data": data, "nulls": nulls}
    values = list(chain.from_iterable(array.to_pylist() for array in arrays))
    return column | {"json": json.dumps(values, default=bytes.hex).encode()}


def _with_distinct_values(text: Array) -> Column:
    """Most text in a table repeats, and each string that crosses is slow to make in the guest."""
    coded = text.cast(_arrow_type(["category", ["string"]]))
    distinct = Array.from_arrow(dictionary_dictionary(coded)).to_pylist()
    data, nulls = _pack(Array.from_arrow(dictionary_indices(coded)), "i")
    return {"json": json.dumps(distinct).encode(), "data": data, "nulls": nulls}


def _pack(array: Array, code: str) -> tuple[bytes, bytes]:
    """The values, and a byte for each that says whether it is null."""
    if not array.null_count:
        return value_bytes(array, packed(code).itemsize), bytes(len(array))
    values = array.to_pylist()
    filled = packed(code, [0 if value is None else value for value in values])
    return filled.tobytes(), bytes(value is None for value in values)


def parquet_write(
    columns: dict[str, Column],
    about: str,
    compression: Literal["uncompressed", "snappy", "gzip", "brotli", "lz4_raw", "zstd"],
) -> bytes:
    """`about` is pandas' own description of the table."""
    with refusing("The table cannot be saved as Parquet"):
        arrays = {name: _from_column(it) for name, it in columns.items()}
        fields = [Field(name, array.type) for name, array in arrays.items()]
        table = Table.from_arrays(list(arrays.values()), names=list(arrays))
        table = table.with_schema(type(table.schema)(fields, metadata={"pandas": about}))
        levelled = {"gzip": "gzip(6)", "brotli": "brotli(5)", "zstd": "zstd(3)"}
        write_parquet(
            table,
            file := io.BytesIO(),
            compression=levelled.get(compression, compression),
            key_value_metadata={"pandas": about},
        )
        return file.getvalue()


def _from_column(column: Column) -> Array:
    if "json" in column:
        return _to_array(list(json.loads(column["json"])), column["kind"])
    code: Any = _PACKED[column["kind"][0]]
    numbers = memoryview(column["data"]).cast(code)
    if numbers and b"\1" not in column["nulls"]:
        return Array.from_buffer(numbers).cast(_arrow_type(column["kind"]))
    pairs = zip(numbers, column["nulls"], strict=True)
    values = [None if is_null else value for value, is_null in pairs]
    return _to_array(values, column["kind"])


def _to_array(values: list[Any], kind: Kind) -> Array:
    if kind[0] in ("list", "struct"):
        nulls = Array([value is None for value in values], DataType.bool())
        if kind[0] == "list":
            ends = accumulate((len(value or ()) for value in values), initial=0)
            items = _to_array([item for value in values for item in value or ()], kind[1])
            offsets = Array(list(ends), DataType.int32())
            return list_array(offsets, items, type=_arrow_type(kind), mask=nulls)
        parts = [
            _to_array([value.get(name) if value else None for value in values], its)
            for name, its in kind[1].items()
        ]
        return struct_array(parts, fields=_arrow_type(kind).fields, mask=nulls)
    if kind == ["binary"]:
        values = [None if value is None else bytes.fromhex(value) for value in values]
    stored = Array(values, _arrow_type(kind, stored=True))
    array = stored.cast(_arrow_type(kind))
    if array.null_count != stored.null_count:  # A cast makes a null of what it cannot convert.
        raise RefusalError(f"Some values do not fit Parquet's type {kind[0]}.")
    return array
