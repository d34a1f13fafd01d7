"""Everyday analysis, beside the same programs in native Python on one thread."""

from __future__ import annotations

import math
import re
import statistics
import tomllib
from pathlib import Path

from .bench import Bench, compare, comparisons, row

# The guest's versions. With pyarrow, pandas is slower to import, so the other peers go without.
_LIBRARIES = [
    *("numpy==2.5.2", "pandas==3.0.6", "scipy==1.18.1", "scikit-learn==1.9.1"),
    *("statsmodels==0.15.0", "matplotlib==3.11.2", "openpyxl==3.1.5", "pyarrow>=27,<28"),
]
_ONE_THREAD = {"OPENBLAS_NUM_THREADS": "1", "OMP_NUM_THREADS": "1"}
# A program times itself, so that the native side's start-up and imports do not count for us.
_PROGRAM = """
import os, time, warnings, numpy as np, pandas as pd
os.chdir({folder!r})
rng = np.random.default_rng(0)
{set_up}
warnings.simplefilter("ignore")
work, seconds = compile({work!r}, "work", "exec"), []
for _ in range(4):
    began = time.perf_counter()
    exec(work)
    seconds.append(time.perf_counter() - began)
print("measured:", float(answer), *seconds[1:])
"""


def everyday(bench: Bench) -> None:
    """The first of a program's four rounds is dropped, since it imports what the work needs."""
    source = Path(__file__).with_suffix(".toml").read_text(encoding="utf-8")
    python, ratios = bench.python_with("analysis", _LIBRARIES), []
    comparisons("Everyday work, timed inside the program")
    with bench.ours() as ours:
        for workload in tomllib.loads(source)["workload"]:
            parts = {"set_up": "", **workload}
            here = _PROGRAM.format(folder="/tmp", **parts)
            there = _PROGRAM.format(folder=str(bench.new_folder()), **parts)
            answer, *seconds = _measured(ours.run(here, "measured:"))
            native = bench.program([python, "-c", there], "measured:", **_ONE_THREAD)
            native_answer, *native_seconds = _measured(native)
            if not math.isclose(answer, native_answer, rel_tol=1e-6):
                raise RuntimeError(f"{workload['name']}: {answer} here, {native_answer} natively")
            compare(workload["name"], seconds, "native Python", native_seconds)
            ratios.append(statistics.median(seconds) / statistics.median(native_seconds))
    row("Geometric mean", "", "", "", f"{statistics.geometric_mean(ratios):.3g}")


def _measured(output: str) -> list[float]:
    return [float(word) for word in re.findall(r"measured:(.*)", output)[0].split()]
