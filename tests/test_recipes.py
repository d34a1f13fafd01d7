"""The recipes in the manual work, and the files that they make open in native libraries."""

import csv
import io
import json
import os
import re
from pathlib import Path

import docx
import openpyxl
import pypdfium2
import pytest
from PIL import ExifTags, Image

from tests.documents.samples import printed, scanned
from tests.support.client import connect
from tests.support.outside import PROJECT, tesseract_data

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture(scope="module")
async def cook(isolated_environment, web):
    """`await cook(heading)` runs that recipe. It gives the reply, and the files by name."""
    page = (PROJECT / "docs/recipes.md").read_text(encoding="utf-8")
    recipes = dict(part.split("\n", 1) for part in page.split("\n## ")[1:])
    assert len(recipes) == 4, "each recipe needs a test"
    folders = [Path.home() / name for name in ("Documents", "Pictures")]
    for folder in folders:
        folder.mkdir(exist_ok=True)

    async with connect(
        mounts=os.pathsep.join(map(str, folders)),
        code_web=True,
        ocr_data=tesseract_data(),
        **web.env,
    ) as server:

        async def cook(heading):
            [code] = re.findall(r"```python\n(.*?)```", recipes[heading], re.DOTALL)
            inputs = re.search(r"set to `(.*)`", recipes[heading])
            reply = await server.python(code, input_files=json.loads(inputs[1]) if inputs else [])
            assert not reply.is_error, reply.text
            written = reply.text.partition("files written:\n")[2].partition("\n\n")[0]
            return reply, {path.name: path for path in map(Path, written.splitlines())}

        yield cook


async def test_a_spreadsheet_becomes_a_report(cook):
    orders = openpyxl.Workbook()
    for row in [("Region", "Amount"), ("North", 40), ("South", 7), ("North", 2)]:
        orders.active.append(row)
    orders.save(Path.home() / "Documents/orders.xlsx")

    reply, files = await cook("A spreadsheet to a report")

    report = docx.Document(files["report.docx"])
    rows = [[cell.text for cell in row.cells] for row in report.tables[0].rows]
    assert rows == [["Region", "Amount"], ["North", "42"], ["South", "7"]]
    assert len(report.inline_shapes) == len(reply.images) == 1
    assert openpyxl.load_workbook(files["totals.xlsx"], data_only=True).active["B4"].value == 49


async def test_photos_are_turned_upright_shrunk_and_bound(cook):
    on_its_side = Image.Exif()
    on_its_side[ExifTags.Base.Orientation] = 6
    Image.new("RGB", (3200, 2400), "blue").save(
        Path.home() / "Pictures/beach.jpg", exif=on_its_side
    )
    Image.new("RGB", (2000, 1000), "red").save(Path.home() / "Pictures/dinner.webp")

    _, files = await cook("Photos")

    with (
        Image.open(files["small-beach.jpg"]) as beach,
        Image.open(files["small-dinner.jpg"]) as dinner,
    ):
        assert (beach.size, dinner.size) == ((1200, 1600), (1600, 800))
    with pypdfium2.PdfDocument(files["album.pdf"]) as album:
        assert len(album) == 2


async def test_a_scan_is_read_and_comes_back_as_a_picture(cook):
    (Path.home() / "Documents/scan.pdf").write_bytes(scanned(printed("The ferry leaves at noon")))

    reply, _ = await cook("A scanned PDF")

    assert "The ferry leaves at noon" in reply.text
    [page] = (Image.open(io.BytesIO(data)).convert("L") for data in reply.images)
    assert page.getextrema() == (0, 255)


async def test_research_quotes_each_page_with_its_source(cook, web):
    reply, files = await cook("Research across pages")

    with files["prices.csv"].open(encoding="utf-8", newline="") as table:
        prices = [tuple(row) for row in csv.reader(table)][1:]
    assert prices == [(web.links[n], f"The zeppelin costs {n + 1}00 euros.") for n in range(5)]
    assert "5 prices; unread: []" in reply.text
