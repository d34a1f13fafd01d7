"""The rows of a CSV or TSV file, whatever separates its cells."""

from __future__ import annotations

import csv
import io
import re
from collections import Counter
from collections.abc import Iterator
from itertools import islice

_STATED_SEPARATOR = re.compile(r'"?sep=(.)"?(\r\n?|\n)')  # Excel's way to name it
_DECIMAL_COMMA = re.compile(r"[-+−(]?\W{0,2}\d[\d. \xa0']*,\d+ ?[^\d,]{0,4}")
_SAMPLE_ROWS = 50
_ONE_COLUMN = "\0"


def read_rows(text: str) -> tuple[list[list[str]], str]:
    """The rows, and a note if they could be read in another way. Raises csv.Error."""
    if stated := _STATED_SEPARATOR.match(text):
        return list(_parse(text[stated.end() :], stated[1])), ""
    samples = {each: list(islice(_parse(text, each), _SAMPLE_ROWS)) for each in "\t;,|"}
    # The real separator gives the most rows one width. csv.Sniffer is misled by decimal commas.
    # At a tie a comma is more likely to be part of the text than a tab or a semicolon is.
    separator = max(samples, key=lambda each: _regular_rows(samples[each]))
    note = ""
    if separator == ",":
        lines = [",".join(row) for row in samples[","]]
        is_unquoted = '"' not in text[: sum(map(len, lines))]
        if is_unquoted and lines[1:] and all(map(_DECIMAL_COMMA.fullmatch, lines[1:])):
            if "," not in lines[0]:  # one heading, so one column
                separator = _ONE_COLUMN
            elif _DECIMAL_COMMA.fullmatch(lines[0]):
                note = f"{lines[0]} is shown as two cells, but may be one number"
    rows = list(_parse(text, separator))
    if all(len(row) > 1 and not row[-1] for row in rows):  # Each line ends with the separator.
        rows = [row[:-1] for row in rows]
    return rows, note


def _parse(text: str, separator: str) -> Iterator[list[str]]:
    lines = io.StringIO(text, newline="")
    rows = csv.reader(lines, delimiter=separator, skipinitialspace=separator != " ")
    return (row for row in rows if "".join(row).strip())


def _regular_rows(rows: list[list[str]]) -> int:
    return max(Counter(len(row) for row in rows if len(row) > 1).values(), default=0)
