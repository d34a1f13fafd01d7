"""What finishing a workbook adds to the call that saves it."""

from __future__ import annotations

import statistics
from functools import partial

from .bench import Bench, describe, row, sample, table

# A file that is not named as a workbook is left as it is.
_SAVE = """import openpyxl
book, rows = openpyxl.Workbook(), {rows}
for n in range(1, rows + 1):
    book.active.append([f"key {{n}}", n, f"={formula}"])
book.save("a.{suffix}")
print("saved")"""
_FORMULAS = {
    "plain formulas": "B{n}*2+B{n}/3",
    "exact lookups": "VLOOKUP(A{n * 7919 % rows + 1},$A$1:$B${rows},2,FALSE)",
    "lookups of calculated keys": "VLOOKUP(TRIM(A{n * 7919 % rows + 1}),$A$1:$B${rows},2,FALSE)",
}


def workbooks(bench: Bench) -> None:
    table("A saved workbook", "The call", "Without values", "Added")
    with bench.ours() as ours:
        for kind, formula in _FORMULAS.items():
            for rows in 200, 2_000, 20_000:
                code = partial(_SAVE.format, rows=rows, formula=formula)
                finished, bare = sample(
                    3,
                    partial(ours.run, code(suffix="xlsx"), "saved"),
                    partial(ours.run, code(suffix="zip"), "saved"),
                )
                added = statistics.median(finished) - statistics.median(bare)
                row(f"{rows:,} {kind}", describe(finished), describe(bare), describe([added]))
