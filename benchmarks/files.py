"""What large and numerous files cost, in whole calls with default settings."""

from __future__ import annotations

import random
from itertools import count
from pathlib import Path

from mcp_search_exec.userfiles.manifest import Entry, Manifest
from mcp_search_exec.userfiles.retention import Output

from .bench import Bench, compare, comparisons, sample

_FILTER = """import pandas as pd
frame = pd.read_csv({source!r})
frame[frame.amount > 900].to_csv({target!r}, index=False)
print("filtered")"""
_SMALL_FILES = "for i in range(10_000): open(f'{i}.txt', 'w').write(str(i) * 100)\nprint('written')"
_ONE_OUTPUT = "open('a.txt', 'w').write('1')"


def files(bench: Bench) -> None:
    comparisons("Files, in whole calls")
    _large_input(bench)
    _small_files_in_a_session(bench)
    _many_outputs(bench)


def _large_input(bench: Bench) -> None:
    data = bench.new_folder()
    _write_table(table := data / "orders.csv", 500 << 20)
    ours_code = _FILTER.format(source=table.name, target="kept.csv")
    native = [bench.peers, "-c", _FILTER.format(source=str(table), target=str(data / "kept.csv"))]
    with bench.ours(
        mounts=data, session_dir=bench.new_folder(), output_dir=bench.new_folder()
    ) as ours:
        given = {"input_files": [str(table)]}
        ours_s, native_s = sample(
            3,
            lambda: ours.run(ours_code, "filtered", **given),
            lambda: bench.program(native, "filtered"),
        )
        compare("Read a 500 MB input, filter it and write it", ours_s, "`python -c`", native_s)
        ours.run("1", "Input", session="large", **given)
        with_input, without = sample(
            20,
            lambda: ours.run("1", "already there", session="large", **given),
            lambda: ours.run("1", "result", session="small"),
        )
        compare("A kept session's turn that names it again", with_input, "no input", without)


def _small_files_in_a_session(bench: Bench) -> None:
    names = map(str, count())
    with bench.ours(session_dir=bench.new_folder()) as ours:
        kept, fresh = sample(
            3,
            lambda: ours.run(_SMALL_FILES, "written", session=next(names)),
            lambda: ours.run(_SMALL_FILES, "written"),
        )
    compare("Write 10,000 small files in a kept session", kept, "no session", fresh)


def _many_outputs(bench: Bench) -> None:
    many, few = bench.new_folder(), bench.new_folder()
    for folder, number in (many, 100_000), (few, 100):
        entries = []
        for index in range(number):
            path = folder / f"2026-01-01_120000_{index:06x}" / "a.txt"
            path.parent.mkdir(parents=True)
            path.touch()
            output = Output(f"{path.parent.name}/a.txt", 0, path.stat().st_mtime, "/work/a.txt")
            entries.append(Entry(output, path.stat().st_mtime_ns, 0))
        Manifest(folder).add(entries, None, {})
    with bench.ours(output_dir=many) as first, bench.ours(output_dir=few) as second:
        many_s, few_s = sample(
            30, lambda: first.run(_ONE_OUTPUT, "a.txt"), lambda: second.run(_ONE_OUTPUT, "a.txt")
        )
    compare("Write one file, with 100,000 outputs kept", many_s, "with 100", few_s)


def _write_table(path: Path, size: int) -> None:
    draw, rows = random.Random(0), count()
    tails = [
        f"2026-{draw.randint(1, 12):02}-{draw.randint(1, 28):02},Customer {draw.randrange(10**6)},"
        f"{draw.choice(['north', 'south'])},{draw.randint(1, 50)},{draw.random() * 1000:.2f}\n"
        for _ in range(100_000)
    ]
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w", encoding="utf-8") as file:
        file.write("id,date,customer,region,quantity,amount\n")
        while file.tell() < size:
            file.writelines(f"{next(rows)},{tail}" for tail in tails)
