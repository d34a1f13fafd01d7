"""What either engine leaves out of a PDF is named, and what it draws is not."""

import io
import struct
from datetime import date

import docx
import pypdfium2
import pytest
import xlsxwriter
from docx.oxml import parse_xml
from docx.oxml.ns import nsdecls
from docx.shared import Inches
from PIL import Image
from pptx.chart.data import CategoryChartData
from pptx.enum.chart import XL_CHART_TYPE
from pptx.enum.shapes import MSO_SHAPE

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.errors import FetchError
from mcp_search_exec.fetch.worker.convert import old_sizes
from tests.documents.samples import RED, deck, open_document, red_square, report, saved

pytestmark = [pytest.mark.anyio, pytest.mark.slow]
pytest.importorskip("office2pdf", reason="the built-in engine has no build for this machine")


class Engine:
    def __init__(self, tools, folder, is_builtin):
        self._tools, self._folder, self.is_builtin = tools, folder, is_builtin

    async def convert(self, body, suffix):
        """The notes, or the error."""
        (self._folder / f"a.{suffix}").write_bytes(body)
        code = f"import documents; documents.convert('/mnt/files/a.{suffix}', '/mnt/files/a.pdf')"
        execution = await self._tools.execute(code)
        return execution.error or " ".join(execution.notes)

    def pdf(self):
        return (self._folder / "a.pdf").read_bytes()


@pytest.fixture(scope="module", params=["builtin", "auto"])
async def engine(request, isolated_environment, folder, libreoffice):
    async with Toolbox(Settings(office=request.param, writable_mounts=str(folder))) as tools:
        yield Engine(tools, folder, request.param == "builtin")


only_libreoffice = pytest.mark.parametrize("engine", ["auto"], indirect=True)


def workbook(fill):
    with xlsxwriter.Workbook(file := io.BytesIO()) as book:
        sheet = book.add_worksheet("S")
        sheet.write_column("B1", [1, 10, 100])
        fill(book, sheet)
    return file.getvalue()


async def test_shapes_that_become_rectangles_are_named(engine):
    slides = deck("Flow")
    for kind in (MSO_SHAPE.OVAL, MSO_SHAPE.FLOWCHART_DECISION):
        slides.slides[0].shapes.add_shape(kind, *[Inches(2)] * 4)
    notes = await engine.convert(saved(slides), "pptx")
    assert ("some shapes (flowChartDecision)" in notes) == engine.is_builtin


async def test_parts_of_charts_that_are_dropped_are_named(engine):
    def fill(book, sheet):
        chart = book.add_chart({"type": "line", "subtype": "stacked"})
        extras = {"trendline": {"type": "linear"}, "y_error_bars": {"type": "standard_error"}}
        chart.add_series({"values": "=S!B1:B3", **extras})
        chart.set_y_axis({"log_base": 10, "reverse": True})
        sheet.insert_chart("A5", chart)
        sheet.add_sparkline("C1", {"range": "B1:B3"})

    notes = await engine.convert(workbook(fill), "xlsx")
    for part in ("trend lines", "error bars", "logarithmic", "reversed", "stacking"):
        assert (part in notes) == engine.is_builtin
    assert ("sparklines" in notes) != engine.is_builtin


async def test_axes_that_are_not_drawn_truly_are_named(engine):
    slides, days, groups = deck("Fees"), CategoryChartData(), CategoryChartData()
    days.categories = [date(2026, 1, 1), date(2026, 9, 1)]
    for year in ("2025", "2026"):
        groups.add_category(year).add_sub_category("Spring")
    for data in (days, groups):
        data.add_series("Fees", (1, 2))
        slides.slides[0].shapes.add_chart(XL_CHART_TYPE.LINE, *[Inches(3)] * 4, data)
    notes = await engine.convert(saved(slides), "pptx")
    assert ("time axes" in notes) == ("grouping" in notes) == engine.is_builtin


@pytest.mark.parametrize(("first", "is_date"), [(46023, True), (2026, False)])
async def test_dates_that_label_a_chart_as_numbers_are_named(engine, first, is_date):
    def fill(book, sheet):
        shown = book.add_format({"num_format": "yyyy-mm"} if is_date else {})
        sheet.write_column("A1", range(first, first + 3), shown)
        chart = book.add_chart({"type": "column"})
        chart.add_series({"values": "=S!B1:B3", "categories": "=S!A1:A3"})
        sheet.insert_chart("A5", chart)

    notes = await engine.convert(workbook(fill), "xlsx")
    assert ("format of dates" in notes) == (is_date and engine.is_builtin)


@pytest.mark.parametrize(("cell", "is_inside"), [("A5", True), ("A60", False)])
async def test_a_sheet_with_a_print_area_has_its_charts_checked(engine, cell, is_inside):
    def fill(book, sheet):
        chart = book.add_chart({"type": "area"})
        chart.add_series({"values": "=S!B1:B3"})
        sheet.insert_chart(cell, chart)
        sheet.print_area("A1:H30")

    notes = await engine.convert(workbook(fill), "xlsx")
    assert ("area charts" in notes) == (is_inside and engine.is_builtin)
    assert ("outside the print area" in notes) != is_inside


async def test_a_picture_in_a_cell_is_named(engine):
    picture = {"image_data": io.BytesIO(red_square())}
    body = workbook(lambda _, sheet: sheet.embed_image("A1", "a.png", picture))
    assert "linked data in cells" in await engine.convert(body, "xlsx")


@pytest.mark.parametrize(("cell", "is_cut"), [("A1", True), ("A5", False)])
async def test_text_that_the_next_cell_cuts_off_is_named(engine, cell, is_cut):
    body = workbook(lambda _, sheet: sheet.write(cell, "Northgate pier and harbour"))
    assert ("Not complete" in await engine.convert(body, "xlsx")) == is_cut


async def test_letters_that_are_drawn_as_boxes_are_named(engine):
    notes = await engine.convert(report("Пирс ≥ 3 \u1b05\u1b33"), "docx")  # Balinese
    assert "no font here may have (\u1b05, \u1b33)" in notes


@pytest.mark.parametrize("is_in_control", [False, True])
async def test_a_table_of_contents_is_filled_in_or_named(engine, is_in_control):
    field = (
        '<w:p {}><w:r><w:fldChar w:fldCharType="begin"/><w:instrText>TOC \\o "1-3"</w:instrText>'
        '<w:fldChar w:fldCharType="end"/></w:r></w:p>'
    )
    if is_in_control:
        field = f"<w:sdt {{}}><w:sdtContent>{field.format('')}</w:sdtContent></w:sdt>"
    document = docx.Document()
    document.add_heading("Mooring")._p.addprevious(parse_xml(field.format(nsdecls("w"))))
    notes = await engine.convert(saved(document), "docx")
    text = pypdfium2.PdfDocument(engine.pdf())[0].get_textpage().get_text_range()
    assert ("table of contents" in notes) == (text.count("Mooring") == 1)


@pytest.mark.parametrize("inches", [5, 10])
async def test_a_picture_that_is_wider_than_the_page_is_named(engine, inches):
    document = docx.Document()
    document.add_picture(io.BytesIO(red_square()), Inches(inches), Inches(2))
    notes = await engine.convert(saved(document), "docx")
    assert ("A picture runs off the edge of page 1." in notes) == (inches == 10)


async def test_a_picture_that_is_cropped_to_fill_a_slide_is_not_named(engine):
    slides = deck("Cover")
    size = slides.slide_width, slides.slide_height
    picture = slides.slides[0].shapes.add_picture(io.BytesIO(red_square()), 0, 0, *size)
    picture.crop_top = picture.crop_bottom = 0.125
    assert "runs off" not in await engine.convert(saved(slides), "pptx")


@pytest.mark.parametrize("kind", ["BMP", "TIFF"])
async def test_any_bitmap_is_drawn(engine, kind):
    slides, picture = deck("Scan"), saved(Image.new("RGB", (99, 99), RED), kind)
    slides.slides[0].shapes.add_picture(io.BytesIO(picture), Inches(2), Inches(2))
    assert "Not complete" not in await engine.convert(saved(slides), "pptx")
    page = pypdfium2.PdfDocument(engine.pdf())[0].render().to_pil()
    assert page.getpixel((180, 180))[:3] == pytest.approx(RED, abs=3)


async def test_a_reviewers_comment_stays_out_of_the_pdf(engine):
    document = docx.Document()
    document.add_comment(document.add_paragraph("The fee is 90").runs, "We would take 70")
    await engine.convert(saved(document), "docx")
    assert pypdfium2.raw.FPDFPage_GetAnnotCount(pypdfium2.PdfDocument(engine.pdf())[0]) == 0


def spreadsheet(*rows):
    cell = '<table:table-cell office:value-type="string"><text:p>{}</text:p></table:table-cell>'
    lines = "".join(
        f'<table:table-row table:number-rows-repeated="{times}">{"".join(map(cell.format, texts))}'
        '<table:table-cell table:number-columns-repeated="999"/></table:table-row>'
        for times, *texts in rows
    )
    return open_document("spreadsheet", f"<table:table>{lines}</table:table>")


@only_libreoffice
async def test_an_old_format_is_checked_too(engine):
    assert not await engine.convert(spreadsheet((1, "Pier", "Fee"), (900_000,)), "ods")
    cut = spreadsheet((1, "Northgate pier and its old harbour", "Fee"))
    assert "Not complete" in await engine.convert(cut, "ods")


@only_libreoffice
@pytest.mark.parametrize("suffix", ["ods", "odt", "rtf"])
async def test_an_enormous_file_in_an_old_format_is_refused(engine, suffix):
    body = {
        "ods": lambda: spreadsheet((900_000, "Pier", "Fee")),
        "odt": lambda: open_document("text", "<text:p>a</text:p>" * 500_001),
        "rtf": lambda: rb"{\rtf1 " + rb"a\par " * 500_001 + b"}",
    }[suffix]()
    assert "too much to convert" in await engine.convert(body, suffix)


@pytest.mark.parametrize(
    ("source", "stream"),
    [
        ("xls", lambda size: struct.pack("<4H10x", 0x203, 14, size // 10 - 1, 9)),
        ("doc", lambda size: bytes(0x4C) + struct.pack("<I", size * 20)),
    ],
)
def test_a_binary_file_is_measured_by_its_records(monkeypatch, source, stream):
    monkeypatch.setattr(old_sizes, "_stream", lambda body, _: body)
    old_sizes.require_small(source, stream(1000), {}, 1000)
    with pytest.raises(FetchError, match="too much to convert"):
        old_sizes.require_small(source, stream(1010), {}, 1000)
