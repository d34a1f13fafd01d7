"""Files with a few bytes changed or cut off, as a failed download leaves them."""

import io
import random
import time
import warnings
from contextlib import suppress
from datetime import datetime

import openpyxl
import pyarrow as pa
import pyarrow.parquet as pq
import pytest
from PIL import Image

from mcp_search_exec.sandbox.worker import reply_pictures
from mcp_search_exec.sandbox.worker.hostcalls import parquet
from mcp_search_exec.sandbox.worker.hostcalls.media import held, pdf, pictures
from mcp_search_exec.sandbox.worker.refusal import RefusalError
from mcp_search_exec.sandbox.worker.workbooks.finishing import finish
from mcp_search_exec.sandbox.worker.workbooks.repair import Origins


def picture(kind, **options):
    return lambda file: Image.radial_gradient("L").resize((40, 30)).save(file, kind, **options)


def workbook(file):
    book = openpyxl.Workbook()
    book.active.append([1, "=A1+1"])
    book.save(file)


def read_workbook(data):
    def refuse(*_):
        raise RefusalError("the engines get only a copy")

    return finish(data, Origins(), datetime.now(), refuse, time.monotonic() + 60).data


def decode(data):
    return pictures.picture_frame(held.hold(data), 0)


@pytest.mark.parametrize(
    ("write", "read"),
    [
        (picture("JPEG"), lambda data: pictures.picture_decode(data, None, 1)),
        (picture("WEBP"), decode),
        (picture("TIFF", compression="tiff_lzw"), decode),
        (picture("GIF"), lambda data: reply_pictures.fit([data], time.monotonic() + 60)),
        (picture("PDF"), lambda data: pdf.pdf_render(held.hold(data), None, 0, 1, {})),
        (workbook, read_workbook),
        (
            lambda file: pq.write_table(pa.table({"a": [1, None], "b": ["x", "y"]}), file),
            lambda data: parquet.parquet_read(data, None),
        ),
    ],
    ids=["jpeg", "webp", "tiff", "gif", "pdf", "xlsx", "parquet"],
)
def test_a_damaged_file_is_read_or_refused_but_raises_nothing_else(write, read):
    write(file := io.BytesIO())
    whole = file.getvalue()
    assert read(whole)
    chance, unread = random.Random(1), 0
    for _ in range(40):
        data = bytearray(whole[: chance.choice([None, chance.randrange(1, len(whole))])])
        data[chance.randrange(len(data))] = chance.randrange(256)
        result = None
        with warnings.catch_warnings(action="ignore"), suppress(RefusalError):
            result = read(bytes(data))
        unread += not result
    assert unread
