"""pandas' Parquet in the sandbox, held against pyarrow."""

import datetime as dt
from decimal import Decimal
from zoneinfo import ZoneInfo

import pyarrow as pa
import pyarrow.parquet as pq
import pytest

from tests.support.client import connect

pytestmark = pytest.mark.anyio

NOON = dt.datetime(2026, 3, 1, 12, 0, 0, 5, ZoneInfo("Asia/Tokyo"))
COLUMNS = {
    "id": [2**62 + 1, None, -3],
    "small": pa.array([1, 2, 3], pa.int8()),
    "unsigned": pa.array([2**64 - 1, 0, 1], pa.uint64()),
    "share": [0.1, None, float("inf")],
    "flag": [True, None, False],
    "text": ["süd 潮", None, ""],
    "blob": [b"\0\xff", None, b""],
    "amount": [Decimal("12345678901234567890.25"), None, Decimal("-0.10")],
    "at": [NOON, None, NOON],
    "naive": [dt.datetime(1900, 1, 1), None, dt.datetime(2026, 1, 1)],
    "day": [dt.date(1969, 12, 31), None, dt.date(2026, 1, 1)],
    "clock": [dt.time(23, 59, 59, 7), None, dt.time()],
    "span": [dt.timedelta(days=-1), None, dt.timedelta(microseconds=1)],
    "tags": [["a", None], None, []],
    "deep": [[{"at": NOON, "n": [2**62 + 1]}], [None], None],
    "level": pa.array(["low", None, "high"]).dictionary_encode(),
    "nothing": [None] * 3,
}


async def test_every_kind_of_value_survives_reading_and_writing(run, folder, delivered):
    pq.write_table(table := pa.table(COLUMNS), folder / "a.parquet", row_group_size=2)
    execution = await run("""
import pandas as pd
table = pd.read_parquet("/mnt/files/a.parquet")
print(table.id[0], table.amount.sum(), table["at"][0], table.deep[0][0]["n"], table.level.dtype)
table.to_parquet("b.parquet", compression="zstd")""")
    assert execution.stdout.strip() == (
        f"{2**62 + 1} 12345678901234567890.15 {NOON} [{2**62 + 1}] category"
    )
    written = pq.read_table(delivered(execution)["b.parquet"])
    assert written.to_pydict() == table.to_pydict()
    for name in "id", "small", "at", "day":
        assert written.schema.field(name).type == table.schema.field(name).type


async def test_numbers_of_every_width_survive_several_batches(run):
    await run("""
import io, numpy as np, pandas as pd
rng = np.random.default_rng(0)
types = "i1 i2 i4 i8 u1 u2 u4 u8 f4 f8".split()
frame = pd.DataFrame({name: rng.uniform(0, 127, 70_001).astype(name) for name in types})
frame["text"] = frame.i1.astype(str)
pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(frame.to_parquet())), frame)""")


async def test_a_frame_comes_back_with_its_index_and_types(run):
    await run("""
import io, pandas as pd
frame = pd.DataFrame({
    "n": pd.array([1, 2, 3], "Int32"), "key": ["a", "b", None], "ok": [True, False, True],
    "size": pd.Categorical(["L", "S", "S"], ["S", "M", "L"], ordered=True),
    "month": pd.PeriodIndex(["2026-01", None, "2026-03"], freq="M"),
    "at": pd.to_datetime(["2026-01-01 00:00:00.000000001+02:00"] * 3),
})
numbers = pd.DataFrame([[1.5, 2]])
keyed, shuffled = frame.set_index(["key", "ok"]), frame.iloc[[2, 0, 1]]
for each in frame, frame[1:], frame[:0], keyed, shuffled, numbers:
    pd.testing.assert_frame_equal(pd.read_parquet(io.BytesIO(each.to_parquet())), each)""")


async def test_columns_filters_and_partitions_select_what_they_name(run, delivered):
    execution = await run("""
import pandas as pd
frame = pd.DataFrame({"year": [2025, 2026, 2026], "n": [1, 2, 3], "note": list("abc")})
frame.to_parquet("parts", partition_cols=["year"]); frame.to_parquet("whole.parquet")
filters = [("year", "==", 2026), ("n", "<", 3)]
for path in "parts", "whole.parquet":
    print(pd.read_parquet(path, columns=["note"], filters=filters).to_dict("list"))""")
    assert execution.stdout.splitlines() == ["{'note': ['b']}"] * 2
    parts = delivered(execution)["whole.parquet"].with_name("parts")
    assert pq.read_table(parts).column("year").to_pylist() == [2025, 2026, 2026]


async def test_bad_input_names_its_cause(run):
    execution = await run("""
import io, pandas as pd
good = pd.DataFrame({"a": [1]}).to_parquet()
for action in (
    lambda: pd.DataFrame({"mixed": [1, "a"]}).to_parquet(),
    lambda: pd.read_parquet(io.BytesIO(good[:-9])),
    lambda: pd.read_parquet(io.BytesIO(good[:40] + good[-40:])),
    lambda: pd.read_parquet(io.BytesIO(good), columns=["b"]),
):
    try: action()
    except (TypeError, ValueError) as error: print(error)""")
    causes = ["'mixed'", "cut short", "cannot be read", "no column named 'b'"]
    for cause, line in zip(causes, execution.stdout.splitlines(), strict=True):
        assert cause in line


def write_like_spark(path, **columns):
    """With INT96 timestamps, and no Arrow schema to say their unit."""
    options = {"use_deprecated_int96_timestamps": True, "store_schema": False}
    pq.write_table(pa.table(columns), path, row_group_size=2, **options)


async def test_sparks_timestamps_are_right_in_any_year(tmp_path):
    never, old = dt.datetime(9999, 12, 31, 23, 59, 59, 999999), dt.datetime(1600, 1, 2, 3)
    usual = dt.datetime(1969, 7, 20, 20, 17, 0, 1)
    write_like_spark(
        tmp_path / "a.parquet",
        until=[usual, None, never, old],
        exact=pa.array([1, None, -1, 10**18 + 1], pa.timestamp("ns")),
        nested=[None, [], [{"n": 1, "at": never}, {"at": None}], [{"at": usual}]],
        labels=pa.array([[("a", 1)]] * 4, pa.map_(pa.string(), pa.int8())),
    )
    write_like_spark(tmp_path / "first.parquet", since=[dt.datetime(1, 1, 1)])
    (tmp_path / "parts").mkdir()
    for number, value in enumerate((usual, never)):
        write_like_spark(tmp_path / "parts" / f"{number}.parquet", until=[value])
    start = f"import os, pandas as pd; os.chdir('/mnt/{tmp_path.name}')\n"
    async with connect(mounts=tmp_path) as server:
        answer = await server.python(f"""{start}table = pd.read_parquet("a.parquet")
print(*table.until, table.exact[3], table.nested[2][0]["at"], sep="\\n")
parts = pd.read_parquet("parts").until
print(*parts, parts.dtype, sep="\\n")""")
        first = await server.python(start + "print(pd.read_parquet('first.parquet').since[0])")
    lines = [usual, "NaT", never, old, "2001-09-09 01:46:40.000000001", never]
    lines += [usual, never, "datetime64[us]"]
    assert answer.text.splitlines() == ["stdout:", *map(str, lines)]
    assert first.text.startswith("stdout:\n0001-01-01 00:00:00\n")
    assert "'since' has dates before 1582" in first.text


async def test_ordinary_nanoseconds_are_not_taken_for_sparks(run, folder):
    table = pa.table({"at": pa.array([10**18 + 1, -1], pa.timestamp("ns", "UTC"))})
    # The bytes that mark INT96 in a footer.
    pq.write_table(table.replace_schema_metadata({"x": "\x15\x06"}), folder / "ns.parquet")
    code = "import pandas as pd; pd.read_parquet('/mnt/files/ns.parquet')['at'].astype('int64')"
    assert (await run(code + ".tolist()")).result == str([10**18 + 1, -1])


async def test_a_table_of_several_batches_comes_back_whole(run, folder):
    code = """
import numpy as np, pandas as pd
n = np.arange(140_000)
table = pd.DataFrame({"n": n, "x": np.where(n == 70_000, np.nan, n / 2), "at": pd.to_datetime(n)})
table["text"] = pd.array(["a\\0b", "a\\0c", None, ""] * 35_000, dtype="str")
table["no text"] = pd.array([None] * len(n), dtype="str")
table.to_parquet("a.parquet")
pd.read_parquet("a.parquet").equals(table)"""
    assert (await run(code)).result == "True"
