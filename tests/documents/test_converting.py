"""`documents.convert` and the picture of a deck, with the built-in engine."""

import io
import random
import re
from itertools import count

import docx
import openpyxl
import psutil
import pytest
from PIL import Image
from pptx.chart.data import CategoryChartData, XyChartData
from pptx.enum.chart import XL_CHART_TYPE

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.errors import FetchError
from mcp_search_exec.fetch.worker.convert import office
from mcp_search_exec.fetch.worker.convert.contents import read_contents
from mcp_search_exec.fetch.worker.convert.losses import describe_losses
from mcp_search_exec.fonts import find_cjk_fonts
from tests.documents.samples import (
    changed,
    deck,
    has_red,
    open_document,
    pdf_text,
    red_square,
    report,
    saved,
)
from tests.support.client import connect
from tests.support.outside import missing

pytestmark = [pytest.mark.anyio, pytest.mark.slow]
pytest.importorskip("office2pdf", reason="the built-in engine has no build for this machine")

IN_FOLDER = "import documents, os\nos.chdir('/mnt/files')\n"
NUMBERS = count()


@pytest.fixture(scope="module")
async def server(isolated_environment, folder):
    async with connect(writable_mounts=folder) as connection:
        yield connection


def convert(body):
    """The notes on a PDF, made in this process."""
    return " ".join(office.convert(body, "pdf", [], None)[1])


async def test_a_report_becomes_a_pdf_and_a_picture_of_each_page(server, folder):
    (folder / "report.docx").write_bytes(report("Harbour fees", "Mooring rules"))
    answer = await server.python(
        IN_FOLDER + "print(documents.convert('report.docx', 'out/report.pdf'),"
        "documents.convert('report.docx', 'a.png'),"
        "documents.convert('out/report.pdf', 'b.PNG', pages=[2], dpi=50))"
    )
    assert "['out/report.pdf'] ['a-1.png', 'a-2.png'] ['b.PNG']" in answer.text
    assert pdf_text(folder / "out/report.pdf") == ["Harbour fees", "Mooring rules"]
    assert [Image.open(io.BytesIO(it)).width for it in answer.images] == [850, 850, 425]
    assert "Not complete" not in answer.text


async def test_javascript_reads_and_converts(server, folder):
    (folder / "js.docx").write_bytes(report("High water"))
    answer = await server.javascript(
        """console.log(await documents.read("/mnt/files/js.docx"));
        console.log(await require("documents").convert("/mnt/files/js.docx", "js.png", {dpi: 20}));
        await documents.read("none.docx").catch((error) => console.log(error.message));
        await documents.convert("js.png", "js.pdf")"""
    )
    for expected in ("High water", "[ 'js.png' ]", "ENOENT", "DocumentError: js.png: A .png file"):
        assert expected in answer.text
    assert len(answer.images) == 1


async def test_a_workbook_shows_its_values_in_the_call_that_wrote_it(server, folder):
    answer = await server.python(
        """
import documents, openpyxl
book = openpyxl.Workbook()
for row in [(4017,), (3001,), ("=SUM(A1:A2)",)]:
    book.active.append(row)
book.save("fees.xlsx")
documents.convert("fees.xlsx", "/mnt/files/fees.pdf")
print(documents.read("fees.xlsx"))"""
    )
    assert "7018" in answer.text
    assert "7018" in pdf_text(folder / "fees.pdf")[0]


async def test_a_deck_comes_back_as_one_picture_after_the_others(server):
    answer = await server.python(
        """
import pptx
from PIL import Image
deck = pptx.Presentation()
for number in range(14):
    slide = deck.slides.add_slide(deck.slide_layouts[1])
    slide.placeholders[1].text = "A point that takes a line\\n" * (20 if number == 2 else 1)
deck.save("q4.pptx")
Image.new("RGB", (9, 9)).save("z.png")"""
    )
    first, last = (Image.open(io.BytesIO(picture)) for picture in answer.images)
    assert first.width == 9 and 1000 < last.width <= 1568
    assert "q4.pptx: The last picture shows the first 12 of its 14 slides." in answer.text
    assert "q4.pptx: Text runs off the edge of page 3." in answer.text


async def test_a_broken_deck_is_named_and_previews_can_be_off(server):
    broken = await server.python("open('a.pptx', 'w').write('not a deck')")
    assert not broken.is_error and "No picture of a.pptx: The file is damaged" in broken.text
    async with Toolbox(Settings(previews=False)) as tools:
        execution = await tools.execute("import pptx; pptx.Presentation().save('a.pptx')")
    assert execution.ok and not execution.images and not execution.notes


@pytest.mark.parametrize(
    ("content", "call", "expected"),
    [
        (b"", "'{}.docx', 'a.pdf'", "The file is empty"),
        (b"Dear Sir", "'{}.docx', 'a.pdf'", "is not a Word, PowerPoint or Excel file"),
        (report("a")[:9000], "'{}.docx', 'a.pdf'", "damaged"),
        (report("a"), "'{}.docx', 'a.xlsx'", "must end in .pdf or .png or .docx"),
        (report("a"), "'{}.xls', 'a.xlsx'", "that of a .docx file"),
        (report("a"), "'{}.docx', 'a.pdf', pages=1", "pages applies only to PNG"),
        (report("a"), "'{}.docx', 'a.png', pages=4", "has only page 1"),
        (report("a"), "'{}.docx', 'a.png', dpi=1e6", "dpi is not valid"),
        (report("a"), "'{}.docx', 'a.png', dpi=1200", "too large at 1200 dpi"),
        (report("a"), "'{}.docx', '/usr/a.pdf'", "/usr/a.pdf cannot be written"),
        (open_document("text", "<text:p>a</text:p>"), "'{}.odt', 'a.pdf'", "only by LibreOffice"),
        (b"%PDF-1.7 and no more", "'{}.pdf', 'a.png'", "The PDF is damaged"),
        (b"<svg", "'{}.svg', 'a.png'", "not valid XML"),
        (b'<svg width="9in" height="9e6"/>', "'{}.svg', 'a.png'", "too large to draw"),
        (b"<p>a", "'{}.html', 'a.pdf'", "the browser is off"),
        (b"# a", "'{}.md', 'a.pdf'", "Write other content as HTML"),
        (b"", "'{}.docx'[1:], 'a.pdf'", "FileNotFoundError"),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
async def test_what_cannot_be_converted_says_why(server, folder, content, call, expected):
    call = call.format(f"file{next(NUMBERS)}")
    (folder / call.split("'")[1]).write_bytes(content)
    answer = await server.python(f"{IN_FOLDER}documents.convert({call})")
    assert answer.is_error and expected in answer.text


@pytest.mark.parametrize("lies", [False, True])
def test_a_file_that_unpacks_to_too_much_is_refused_unread(lies):
    size = office.MAX_XML_BYTES + 1
    body = changed(report("a"), {"word/styles.xml": b" " * size})
    if lies:
        body = body.replace(size.to_bytes(4, "little"), (100).to_bytes(4, "little"))
    with pytest.raises(FetchError, match="damaged" if lies else "too much to convert"):
        convert(body)


def test_a_sheet_that_spans_too_much_is_refused_unless_it_has_a_print_area():
    book = openpyxl.Workbook()
    book.active["A1"], book.active["Z9000"] = "near", "far"
    with pytest.raises(FetchError, match="over 100,000 paragraphs or cells"):
        convert(saved(book))
    book.active.print_area = "A1:C9"
    notes = convert(saved(book))
    assert "cells outside the print area" in notes and "Not complete" not in notes


def test_a_file_with_random_damage_is_converted_or_refused():
    whole, chance = report("Harbour fees", "Mooring rules"), random.Random(24)

    def damage(xml):
        at = chance.randrange(xml.index(b"<w:body>"), len(xml))
        return xml[:at] + xml[at + chance.randint(1, 40) :]

    outcomes = set()
    for _ in range(25):
        try:
            outcomes.add(
                office.convert(changed(whole, {"word/document.xml": damage}), "pdf", [], None)[0][
                    :4
                ]
            )
        except FetchError as error:
            outcomes.add(re.sub(":.*", "", str(error)))
    assert outcomes == {b"%PDF", "The file is damaged"}


async def test_a_conversion_that_runs_out_of_time_leaves_no_process(folder):
    paragraph = b"<w:p><w:r><w:t>A line of a very long report</w:t></w:r></w:p>"
    lengthen = {
        "word/document.xml": lambda xml: xml.replace(b"<w:body>", b"<w:body>" + paragraph * 90_000)
    }
    (folder / "long.docx").write_bytes(changed(report("a"), lengthen))

    def converters():
        children = psutil.Process().children()
        return [child for child in children if "convert.main" in " ".join(child.cmdline())]

    async with Toolbox(Settings(mounts=str(folder))) as tools:
        code = "import documents; documents.convert('/mnt/files/long.docx', 'a.pdf')"
        assert "Timed out" in (await tools.execute(code, timeout_s=2)).error
        assert not converters()


def _chart_deck(kind, data, labels=False):
    slides = deck("Fees")
    chart = (
        slides.slides[0].shapes.add_chart(kind, 10**6, 2 * 10**6, 6 * 10**6, 4 * 10**6, data).chart
    )
    if labels:
        chart.plots[0].has_data_labels = True
        chart.plots[0].data_labels.show_value = True
    return saved(slides)


def test_charts_that_are_not_drawn_truly_are_named():
    by_category, points = CategoryChartData(), XyChartData()
    by_category.categories = ["North", "South"]
    by_category.add_series("Fees", (4, 3))
    points.add_series("Fees").add_data_point(1, 2)
    bars = XL_CHART_TYPE.COLUMN_CLUSTERED
    assert "Not complete" not in convert(_chart_deck(bars, by_category))
    assert "data labels" in convert(_chart_deck(bars, by_category, labels=True))
    assert "form of area charts" in convert(_chart_deck(XL_CHART_TYPE.AREA, by_category))
    assert "form of scatter charts" in convert(_chart_deck(XL_CHART_TYPE.XY_SCATTER, points))


def test_what_a_workbook_does_not_show_is_named():
    book = openpyxl.Workbook()
    sheet = book.active
    for row in [("Pier", "Fee"), ("Secret", 1), ("North", 123456789.5), ("Total", "=SUM(B2:B3)")]:
        sheet.append(row)
    sheet.row_dimensions[2].hidden = True
    sheet.column_dimensions["B"].width = 4
    sheet["B3"].number_format = "#,##0.00"
    chart = openpyxl.chart.BarChart()
    chart.add_data(openpyxl.chart.Reference(sheet, 2, 2, 2, 3))
    sheet.add_chart(chart, "A8")
    notes = convert(saved(book))
    for expected in ("no values (1)", "no value (1)", "show as ###", "as in print: hidden rows"):
        assert expected in notes
    assert "word" not in notes


def test_a_lost_paragraph_or_picture_is_found_whatever_the_engine():
    document = docx.Document()
    document.add_paragraph("The fee is due in 30 days")
    pdf, _ = office.convert(saved(document), "pdf", [], None)
    assert describe_losses(read_contents(office._unpack(saved(document)), 99), pdf) == []
    document.add_paragraph("The fee is 90")
    document.add_picture(io.BytesIO(red_square()))
    assert describe_losses(read_contents(office._unpack(saved(document)), 99), pdf) == [
        "Not complete. In the file, but not in what was drawn: "
        '4 words, as in "The fee is 90"; pictures (1).'
    ]


def test_text_that_no_font_has_and_text_that_must_not_wrap_are_named():
    slides = deck("A rare letter: \U00013000")
    box = slides.slides[0].shapes.add_textbox(10**6, 3 * 10**6, 10**6, 10**6)
    box.text_frame.text = "This line is far longer than its box, which does not wrap"
    notes = convert(saved(slides))
    assert "no font here may have (\U00013000)" in notes
    assert "its box is set not to wrap" in notes


def test_chinese_gets_a_font_that_has_it():
    if not find_cjk_fonts():
        missing("no Chinese font is installed")
    assert "Not complete" not in convert(report("本季度公司各地区收入均有增长"))


async def test_svg_is_drawn_with_its_text_and_the_pictures_that_the_code_can_see(server, folder):
    (folder / "red square.png").write_bytes(red_square())
    (folder / "a.svg").write_text(
        '<svg width="300" height="1in"><image href="red%20square.png" width="50" height="50"/>'
        '<text x="100" y="60" font-family="Unheard Of" font-size="50">MMM</text></svg>',
        encoding="utf-8",
    )
    answer = await server.python(IN_FOLDER + "documents.convert('a.svg', 'svg.png', dpi=192)")
    with Image.open(folder / "svg.png") as picture:
        assert picture.size == (600, 192) and has_red(picture)
        assert picture.crop((200, 0, 600, 192)).getbbox()
    assert "Not complete" not in answer.text


@pytest.mark.parametrize("library", ["docx.Document", "pptx.Presentation"])
async def test_an_old_file_given_to_a_library_for_new_ones_names_what_reads_it(server, library):
    answer = await server.python(
        f"import docx, pptx\nopen('old', 'wb').write(bytes.fromhex('d0cf11e0'))\n{library}('old')"
    )
    assert answer.is_error and "documents.read(path)" in answer.text
