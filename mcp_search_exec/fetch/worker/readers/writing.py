"""Markdown tables, links and code blocks, written as those of web pages are."""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import zip_longest


def write_table(rows: Sequence[Sequence[str]]) -> str:
    """The first row heads the table. Empty cells are kept, but not wholly empty rows or columns."""
    columns = filter(any, zip_longest(*filter(any, rows), fillvalue=""))
    cells = [[cell.replace("|", r"\|") for cell in row] for row in zip(*columns, strict=True)]
    if cells:
        cells.insert(1, ["---"] * len(cells[0]))
    return "\n".join(f"| {' | '.join(row)} |" for row in cells)


def write_link_target(url: str) -> str:
    """An address that cannot end its Markdown link early."""
    url = re.sub(r"\s", "%20", url)
    is_balanced = url.count("(") == url.count(")")
    return url if is_balanced else url.replace("(", "%28").replace(")", "%29")


def write_code(code: str, language: str = "") -> str:
    fence = "`" * max([3, *(len(ticks) + 1 for ticks in re.findall("`+", code))])
    return f"{fence}{language}\n{code}\n{fence}"
