"""Makes previews of a user's files. Whatever is not a table goes through the page readers."""

from __future__ import annotations

import csv
import io
from collections.abc import Sequence
from contextlib import closing, suppress
from dataclasses import replace
from itertools import islice

from ...text import scrub, shorten
from ..kinds import TEXT_KINDS
from ..preview import SEPARATED_SUFFIXES, Preview, Table
from . import readers
from .readers.failures import damaged
from .readers.separated import read_rows
from .readers.source import Source

_ROWS, _COLUMNS, _TABLES = 21, 30, 10
_CELL_CHARS = 500
_TEXT_CHARS = 4000
_PARQUET_MARK = b"PAR1"


def preview(body: bytes, name: str, is_whole: bool, page: int) -> Preview:
    if is_whole and body.startswith(_PARQUET_MARK) and body.endswith(_PARQUET_MARK):
        return Preview(tables=[_parquet(body)])
    if not is_whole and b"\0" not in body:  # Outside UTF-16, a line ends between two characters.
        body = body[: body.rfind(b"\n") + 1] or body
    source = Source(body=body, content_type="", url="")
    if source.kind == "pdf":
        return _page(source, page)
    if source.kind == "text" and name.lower().endswith(SEPARATED_SUFFIXES):
        with suppress(csv.Error):
            return _separated(source, is_whole)
    if source.kind in ("zip", "ole") and (shown := _workbook(body)):
        return shown
    if source.kind == "picture":
        picture = readers.read(source)
        return Preview(picture=picture.images[0], note=_joined(*picture.notes[:1]))
    is_source = source.kind in TEXT_KINDS and source.kind != "rtf"
    text = (readers.text.read if is_source else readers.read)(source).text
    is_cut = len(text) > _TEXT_CHARS or not is_whole
    note = _joined("Only the start is shown" * is_cut, *source.notes)
    return Preview(text=scrub(text[:_TEXT_CHARS]), note=note)


def _page(source: Source, number: int) -> Preview:
    import pypdfium2

    [picture] = readers.read(replace(source, pages=[(number, number)], view="image")).images
    with closing(pypdfium2.PdfDocument(source.body)) as pdf:
        return Preview(picture=picture, pages=len(pdf))


def _separated(source: Source, is_whole: bool) -> Preview:
    rows, doubt = read_rows(readers.text.read(source).text)
    # The last row of a part may have been cut.
    table = _table("", rows, len(rows)) if is_whole else _table("", rows[:-1], None)
    return Preview(tables=[table], note=_joined(doubt, *source.notes))


def _parquet(body: bytes) -> Table:
    from arro3.io import read_parquet

    try:
        batches = read_parquet(io.BytesIO(body), batch_size=_ROWS)
        rows = [batches.schema.names]
        for batch in islice(batches, 1):
            columns = (column.to_pylist() for column in batch.columns)
            for values in zip(*columns, strict=True):
                rows.append(["" if value is None else str(value) for value in values])
    except Exception as error:  # arro3 raises nothing narrower.
        raise damaged("Parquet file") from error
    return _table("", rows, len(rows) if len(rows) <= _ROWS else None)


def _workbook(body: bytes) -> Preview | None:
    from .readers.office.first_rows import first_rows, is_workbook

    if not is_workbook(body):
        return None
    sheets, edits = first_rows(body, _ROWS)
    left_out = "; ".join(dict.fromkeys(edits.left_out))
    note = _joined(
        f"First {_TABLES} of {len(sheets)} tables" * (len(sheets) > _TABLES),
        "No cell has a value" * (not sheets),
        left_out and f"Not shown: {left_out}",
        *edits.notes,
    )
    return Preview(tables=[_table(*sheet) for sheet in sheets[:_TABLES]], note=note)


def _joined(*notes: str) -> str:
    return scrub(". ".join(note.removesuffix(".") for note in notes if note))


def _table(name: str, rows: Sequence[Sequence[str]], row_count: int | None) -> Table:
    width = max(map(len, rows), default=0)
    padded = ([*row, *[""] * _COLUMNS][: min(width, _COLUMNS)] for row in rows[:_ROWS])
    shown = [[scrub(shorten(cell, _CELL_CHARS)) for cell in row] for row in padded]
    return Table(shorten(name, _CELL_CHARS), shown, row_count, width)
