"""An input has room of its own, and is copied only when it differs from what /work has."""

import os
import time
from functools import partial
from pathlib import Path

import pytest

from mcp_search_exec import InputError, Settings, Toolbox
from mcp_search_exec.tools import execute_code
from mcp_search_exec.userfiles import inputs, placing
from mcp_search_exec.userfiles.inputs import Input
from tests.support.http import Response

pytestmark = pytest.mark.anyio


def write(tools, name, size, **options):
    code = f"require('fs').writeFileSync('{name}', Buffer.alloc({size}))"
    return tools.execute(code, language="js", **options)


@pytest.mark.parametrize("session", [None, "s"])
async def test_an_input_does_not_use_up_the_disk_limit(tmp_path, session):
    (given := tmp_path / "given.bin").write_bytes(bytes(1_900_000))
    async with Toolbox(Settings(disk_mb=2, output_dir="off")) as tools:
        fits = await write(tools, "a", 1_900_000, input_files=[given], session=session)
        too_much = await write(tools, "a", 2_200_000, input_files=[given], session=session)

    assert fits.ok
    assert "The disk limit of 2 MB was reached" in " ".join(too_much.notes)


async def test_its_room_outlasts_a_restart_and_does_not_grow_without_end(tmp_path):
    files = [tmp_path / name for name in "abc"]
    for file in files:
        file.write_bytes(bytes(1_900_000))
    settings = Settings(disk_mb=2, output_dir="off", session_dir=tmp_path / "kept")
    async with Toolbox(settings) as tools:
        await tools.execute("1", language="js", session="s", input_files=files[:1])
    async with Toolbox(settings) as tools:
        assert (await write(tools, "b", 1_900_000, session="s")).ok
        with pytest.raises(InputError, match="DISK_MB"):
            await tools.execute("1", language="js", session="s", input_files=files[2:])


def test_an_input_is_copied_again_only_if_either_side_has_changed(tmp_path):
    original, copy, placed = tmp_path / "a.csv", tmp_path / "sandbox/work/a.csv", {}

    def place(path=original):
        with path.open("rb") as content:
            note = placing.place([Input("a.csv", content, True)], copy.parents[1], 1 << 20, placed)
        assert copy.read_bytes() == path.read_bytes()
        return note

    original.write_bytes(b"1,2")
    place()
    time.sleep(0.1)  # Until a file's time has settled, only its content shows that it is the same.
    first = copy.stat()
    assert all("already there" in place() for _ in range(2))
    assert (copy.stat().st_ino, copy.stat().st_mtime_ns) == (first.st_ino, first.st_mtime_ns)
    assert placed["a.csv"].versions

    for changed in copy, original:
        changed.write_bytes(b"3,4")
        assert "replacing the old one" in place()
    (twin := tmp_path / "twin.csv").write_bytes(b"5,6")
    os.utime(twin, ns=(0, original.stat().st_mtime_ns))
    assert "replacing the old one" in place(twin)


async def test_a_large_input_gets_the_longer_time_limit_unless_one_was_chosen(
    tmp_path, monkeypatch
):
    monkeypatch.setattr(execute_code, "_LARGE_BYTES", 10)
    (given := tmp_path / "given.bin").write_bytes(bytes(11))
    limits = []

    async def record(_, request, *__):
        limits.append(request.timeout_s)
        raise InputError("recorded")

    monkeypatch.setattr("mcp_search_exec.sandbox.sandbox.Sandbox.execute", record)
    for settings, options in ({}, {}), ({}, {"timeout_s": 5}), ({"timeout_s": 7}, {}):
        async with Toolbox(Settings(**settings)) as tools:
            with pytest.raises(InputError, match="recorded"):
                await tools.execute("1", input_files=[given], **options)

    assert limits == [45, 5, 7]


@pytest.mark.slow
async def test_a_csv_that_does_not_fit_gets_advice_that_works(tmp_path):
    with (table := tmp_path / "table.csv").open("w", encoding="utf-8") as file:
        file.write("n,text\n")
        file.writelines(f"1,{number:0400}x\n" for number in range(300_000))
    async with Toolbox(Settings(memory_mb=280, output_dir="off")) as tools:
        read = "import pandas as pd; sum(map(len, pd.read_csv('table.csv'{})))"
        whole = await tools.execute(read.format(""), input_files=[table])
        advised = await tools.execute(read.format(", chunksize=50_000"), input_files=[table])

    assert all(word in whole.error for word in ("280 MB", "usecols", "chunksize"))
    assert advised.result == "300000"


@pytest.mark.skipif(not Path("/dev/full").exists(), reason="needs a device that is always full")
@pytest.mark.parametrize("size", [10, 100_000])
async def test_a_download_onto_a_full_disk_names_the_cause(serve, monkeypatch, size):
    site = serve(lambda _: Response(bytes(size)))
    monkeypatch.setattr(inputs, "temporary_file", partial(open, "/dev/full", "r+b"))
    async with Toolbox(Settings(fetch_allow=site.host)) as tools:
        with pytest.raises(InputError, match=r"temporary folder \(No space left on device\)"):
            await tools.execute("1", input_files=[f"{site.url}/a.bin"])


@pytest.mark.slow
async def test_a_call_that_fills_gigabytes_and_fails_is_rolled_back_instead_of_stored(tmp_path):
    async with Toolbox(Settings(memory_mb=1300, session_dir=tmp_path)) as tools:
        await tools.execute("n = 1", session="s")
        filled = await tools.execute("n = []\nwhile True: n.append(bytes(30 << 20))", session="s")
        after = await tools.execute("n", session="s")

    assert "MemoryError" in filled.error
    assert "rolled back to the end of call 1" in filled.notes[1]
    assert after.result == "1"
    assert sum(path.stat().st_size for path in tmp_path.rglob("*")) < 50 << 20
