"""Converting a report beside `soffice --convert-to`, recognising a page, and reading a TIFF."""

from __future__ import annotations

import io
import random
from functools import partial
from itertools import count

import docx
import pypdfium2
from PIL import Image

from tests.support.outside import program, tesseract_data

from .bench import Bench, compare, comparisons, describe, row, sample, table, timed

_PAGES = 10
_SENTENCE = "the harbour office raised its mooring fees while traffic grew across every pier"
_CONVERT = "import documents; open(*documents.convert('/mnt/{}/{}', 'report.pdf'), 'rb').read(4)"
_EACH_FRAME = """
from PIL import Image, ImageSequence
print(sum(page.getpixel((0, 0)) for page in ImageSequence.Iterator(Image.open("/mnt/{}/{}.tif"))))
"""


def _report(seed: int) -> bytes:
    """Each is different, since the server remembers what it has converted."""
    document, chance = docx.Document(), random.Random(seed)
    words = _SENTENCE.split()
    for number in range(_PAGES):
        heading = document.add_heading(f"Section {number + 1}")
        heading.paragraph_format.page_break_before = number > 0
        for _ in range(4):
            document.add_paragraph(" ".join(chance.choices(words, k=60)).capitalize() + ".")
        for cells in (line.cells for line in document.add_table(4, 3, "Table Grid").rows):
            for cell in cells:
                cell.text = f"{chance.randrange(10**6):,}"
    document.save(file := io.BytesIO())
    return file.getvalue()


def documents(bench: Bench) -> None:
    folder, seeds, times = bench.new_folder(), count(), 10
    for seed in range(2 * (times + 2)):
        (folder / f"{seed}.docx").write_bytes(_report(seed))
    soffice = [program("soffice"), "--headless", "--convert-to", "pdf", "--outdir", str(folder)]
    peer = partial(bench.program, [*soffice, str(folder / "0.docx")], "0.pdf")
    comparisons("A ten-page report as a PDF")
    for office, engine in (("builtin", "The built-in engine"), ("auto", "LibreOffice")):
        with bench.ours(mounts=folder, office=office, ocr_data="off") as server:

            def convert() -> None:
                server.run(_CONVERT.format(folder.name, f"{next(seeds)}.docx"), "%PDF")

            server.run("1", "1")
            first_s = timed(convert)
            ours, theirs = sample(times, convert, peer)
        compare(engine, ours, "`soffice --convert-to`", theirs)
        compare(f"{engine}, for a server's first file", [first_s], "the same", theirs)

    pdf = pypdfium2.PdfDocument(folder / "0.pdf")
    assert len(pdf) == _PAGES
    page = pdf[0].render(300 / 72, grayscale=True).to_pil()
    page.save(folder / "scan.pdf", resolution=300)
    table("Recognising", "Ours")
    with bench.ours(mounts=folder, ocr_data=tesseract_data(), ocr_languages="eng") as server:
        read = partial(server.call, "fetch_page", "Section 1", url="scan.pdf")
        row("A page of 250 words, scanned at 300 dpi", describe(sample(times, read)[0]))

    _tiff_pages(bench)


def _tiff_pages(bench: Bench) -> None:
    """In linear time, four times the pages take at most four times as long."""
    folder, page, lengths = bench.new_folder(), Image.new("L", (400, 500), 1), (400, 100)
    for pages in lengths:
        others = [page] * (pages - 1)
        page.save(folder / f"{pages}.tif", append_images=others, compression="tiff_lzw")
    comparisons("Going through a TIFF file")
    with bench.ours(mounts=folder) as server:
        runs = (partial(server.run, _EACH_FRAME.format(folder.name, it), str(it)) for it in lengths)
        long, short = sample(10, *runs)
    compare("400 pages", long, "ours, 100 pages", short)
