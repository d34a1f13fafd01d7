"""Work that is large enough for a user to wait for, beside the same work done natively."""

from __future__ import annotations

import random
from collections.abc import Callable
from functools import partial
from pathlib import Path

from .bench import Bench, compare, comparisons, describe, row, sample
from .client import Client

# Each program times itself, so that the native side's start-up and imports do not count for us.
_TIMED = "import time\n{set_up}\nbegan = time.perf_counter()\n{work}\nprint({check})\n"
_SECONDS = "print(time.perf_counter() - began)"
_FILTER_CSV = """frame = pd.read_csv({source!r})
frame[frame.amount > 500].to_csv({target!r}, index=False)"""
_JAVASCRIPT_LOOP = """const began = performance.now();
let total = 0;
for (let i = 0; i < 2e7; i++) total = (total + i * 3) % 1000003;
console.log(total + "\\n" + (performance.now() - began) / 1000);"""
_JAVASCRIPT_TEXT = """const fs = require("fs"), text = "{sample}".repeat(400_000);
const bytes = Buffer.from(text), began = performance.now();
{work};
console.log((performance.now() - began) / 1000);"""
_TEXT_WORK = {
    "writing text": 'fs.writeFileSync("/tmp/a", text)',
    "`Buffer.from`": "Buffer.from(text)",
    "`TextEncoder`": "new TextEncoder().encode(text)",
}


def heavy(bench: Bench) -> None:
    data = bench.new_folder() / "data"
    _write_table(data / "orders.csv")

    comparisons("Heavy work, timed inside the program")
    with bench.ours(mounts=data, max_timeout_s=120, timeout_s=120) as ours:
        _python(
            bench,
            ours,
            "Read a 100 MB CSV from a mount, filter it and write it",
            "import pandas as pd",
            _FILTER_CSV.format(source="/mnt/data/orders.csv", target="kept.csv"),
            "len(frame)",
            _FILTER_CSV.format(source=str(data / "orders.csv"), target=str(data / "kept.csv")),
        )
        node = ["node", "-e", _JAVASCRIPT_LOOP]
        times = _in_turns(
            lambda: ours.run(_JAVASCRIPT_LOOP, "stdout", language="javascript"),
            lambda: bench.program(node, ""),
        )
        compare("A tight JavaScript loop", times[0], "Node", times[1])


def text(bench: Bench) -> None:
    with bench.ours() as ours:
        comparisons("4 MB of text in JavaScript")
        for script, letters in (("ASCII", "abcdefghij"), ("Mixed scripts", "abcdé中g")):
            works = ['fs.writeFileSync("/tmp/a", bytes)', *_TEXT_WORK.values()]
            turns = [[_text(ours, letters, work) for work in works] for _ in range(9)]
            as_bytes, *as_text = zip(*turns, strict=True)
            for name, seconds in zip(_TEXT_WORK, as_text, strict=True):
                compare(f"{script}: {name}", seconds, "ours, writing bytes", as_bytes)


def listing(bench: Bench) -> None:
    data = bench.new_folder() / "data"
    for count in (5_000, 50_000, 100_000):
        (data / str(count)).mkdir(parents=True)
        for number in range(count):
            (data / str(count) / f"photo-{number:06}.jpg").touch()
    with bench.ours(mounts=data) as ours:
        comparisons("`os.listdir` in a mount")
        few, many, most = sample(9, *(partial(_list, ours, n) for n in (5_000, 50_000, 100_000)))
        compare("50,000 files", many, "ours, 5,000 files", few)
        row("100,000 files", describe(most), "", "", "")


def _text(ours: Client, letters: str, work: str) -> float:
    code = _JAVASCRIPT_TEXT.format(sample=letters, work=work)
    return float(ours.run(code, "stdout", language="javascript").split()[1])


def _python(
    bench: Bench, ours: Client, work: str, set_up: str, code: str, check: str, native: str
) -> None:
    def program(code: str) -> str:
        return _TIMED.format(set_up=set_up, work=code, check=check) + _SECONDS

    times = _in_turns(
        lambda: ours.run(program(code), "stdout"),
        lambda: bench.program([bench.peers, "-c", program(native)], ""),
    )
    compare(work, times[0], "native Python", times[1])


def _in_turns(
    ours: Callable[[], str], theirs: Callable[[], str]
) -> tuple[list[float], list[float]]:
    """Each prints its answer and then its time. The answers must agree."""
    times: tuple[list[float], list[float]] = [], []
    for _ in range(5):
        printed = ours().removeprefix("stdout:").split(), theirs().split()
        if printed[0][0] != printed[1][0]:
            raise RuntimeError(f"the answers differ: {printed}")
        for seconds, words in zip(times, printed, strict=True):
            seconds.append(float(words[1]))
    return times


def _list(ours: Client, count: int) -> None:
    ours.run(f"import os; len(os.listdir('/mnt/data/{count}'))", str(count))


def _write_table(path: Path) -> None:
    chance = random.Random(1)
    path.parent.mkdir()
    with path.open("w", encoding="utf-8") as table:
        table.write("id,region,amount,date,note\n")
        for number in range(2_000_000):
            region = chance.choice(["north", "east", "south", "west"])
            date = f"2026-{chance.randint(1, 12):02}-{chance.randint(1, 28):02}"
            note = f"order number {chance.randrange(10**6)}"
            table.write(f"{number},{region},{chance.random() * 1000:.2f},{date},{note}\n")
