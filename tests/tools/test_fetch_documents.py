"""Documents through a real client and a confined worker, on a loopback mock."""

import gzip
import io
import re
import zlib
from collections import Counter, defaultdict
from xml.etree import ElementTree

import PIL.Image
import pytest

from tests.fetch.documents import docx, drawn_pdf, outlook_mail, scan, text
from tests.fetch.office_samples import workbook
from tests.fetch.samples import prose
from tests.fetch.test_formats import NOTEBOOK, RSS, picture, tarred
from tests.fetch.test_pdf import LEDGER, cells, markdown
from tests.support.outside import shared
from tests.tools.test_fetch_page import fetch, site, text_of, whole  # noqa: F401

pytestmark = [pytest.mark.anyio, pytest.mark.slow]
# ruff: noqa: F811


def numbered(count):
    return drawn_pdf(*(text(20, 72, f"Leaf{n}x {prose(n, 12)}") for n in range(1, count + 1)))


@pytest.mark.parametrize(
    ("body", "expected"),
    [
        (drawn_pdf("".join(cells(LEDGER))), markdown(LEDGER)),
        (docx("Notice is 90 days"), "Notice is 90 days"),
        (NOTEBOOK.encode(), "```python\nprint(6)"),
        (RSS.encode(), "[the fees]"),
        (tarred("w:xz"), "| 5000 |"),
        (outlook_mail("Fees", "Pay 40", "fees.pdf"), "Attachments: fees.pdf"),
        (workbook(), "| Loss | -1,234.50 |"),
        (drawn_pdf(text(72, 72, "Seen") + "1 g " + text(72, 99, "Not")), "Seen\n\n[hidden: Not]"),
    ],
    ids=["pdf", "docx", "notebook", "feed", "archive", "mail", "xlsx", "hidden"],
)
async def test_each_library_works_in_the_confined_worker(site, fetch, body, expected):
    assert expected in text_of(await fetch(site.add(body)))


@pytest.mark.parametrize("kind", ["JPEG", "AVIF"])
async def test_a_picture_comes_as_an_image_every_time(site, fetch, kind):
    url = site.add(picture(kind))
    for answer in [await fetch(url), await fetch(url, query="red")]:
        assert (
            answer.text == f"URL: {url}\nNote: This is a {kind} picture of 40 x 30 pixels.\n---\n"
        )
        assert PIL.Image.open(io.BytesIO(answer.images[0])).size == (40, 30)


@pytest.mark.parametrize(
    ("pages", "numbers"), [(2, [2]), ("2-3", [2, 3]), ([1, 4], [1, 4]), ("4-99", [4, 5])]
)
async def test_pages_selects(site, fetch, pages, numbers):
    answer = await fetch(site.add(numbered(5)), pages=pages)
    assert re.findall(r"Leaf(\d+)", text_of(answer)) == [str(number) for number in numbers]


async def test_pages_as_pictures_are_cached_apart_from_their_text(site, fetch):
    url = site.add(numbered(3))
    assert "Leaf2x" in text_of(await fetch(url, pages="2"))
    answer = await fetch(url, pages="2", view="image")
    assert (text_of(answer), len(answer.images)) == ("", 1)


async def test_a_scan_comes_as_five_pictures_and_the_way_to_the_next(site, fetch):
    answer = await fetch(site.add(drawn_pdf(*[scan()] * 7)))
    assert len(answer.images) == 5
    assert 'pages="6-7"' in answer.text


async def test_pages_of_a_word_files_text_is_said_to_be_ignored(site, fetch):
    answer = await fetch(site.add(docx("Text")), pages="2")
    assert (text_of(answer), "ignored" in answer.text) == ("Text", True)


async def test_a_long_pdf_is_read_only_as_far_as_needed_and_its_pieces_still_join(site, fetch):
    url = site.add(numbered(1000))
    first = await fetch(url, max_chars=1000)
    assert "1000 pages, and the count of characters covers only pages 1-20" in first.text
    everything = await whole(fetch, url)
    assert everything.startswith(text_of(first))
    assert re.findall(r"Leaf(\d+)", everything) == [str(number) for number in range(1, 1001)]


async def test_query_searches_past_the_pages_that_were_read_first(site, fetch):
    url = site.add(numbered(90))
    await fetch(url, max_chars=500)
    assert "Leaf88x" in text_of(await fetch(url, query="Leaf88x"))


async def test_a_document_may_be_larger_than_a_page(site, fetch):
    body = NOTEBOOK.replace("AAAA", "A" * (11 << 20)).encode()
    assert "# Tides" in text_of(await fetch(site.add(body)))


async def test_a_hugely_compressed_pdf_is_refused_before_it_is_unpacked(site, fetch):
    packer = zlib.compressobj()
    first, more = (packer.compress(bytes(1 << 24)) + packer.flush(zlib.Z_FULL_FLUSH) for _ in "ab")
    answer = await fetch(site.add(drawn_pdf(first + more * 200)))
    assert answer.is_error
    assert "The PDF unpacks to more" in answer.text


async def test_most_rows_of_real_tables_come_back_exactly(site, fetch):
    def filled(texts):
        return tuple(filter(None, ("".join(cell.split()) for cell in texts)))

    right = total = 0
    for path in sorted(shared("reading", "tables").glob("*.pdf")):
        labels = gzip.decompress(path.with_name(f"{path.stem}-str.xml.gz").read_bytes())
        rows = defaultdict(dict)
        for region in ElementTree.fromstring(labels).iter("region"):
            for cell in region.iter("cell"):
                row = rows[region, cell.get("start-row")]
                row[int(cell.get("start-col"))] = cell.findtext("content") or ""
        true = (filled(row[at] for at in sorted(row)) for row in rows.values())
        wanted = Counter(row for row in true if len(row) > 1)
        lines = (await whole(fetch, site.add(path.read_bytes()))).splitlines()
        found = Counter(filled(line.split("|")) for line in lines if line.startswith("|"))
        right, total = right + (found & wanted).total(), total + wanted.total()
    assert right / total > 0.9
