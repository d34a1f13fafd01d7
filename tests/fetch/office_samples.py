"""A document, a workbook and a deck that are full of what is easily misread."""

import datetime
import io

import docx
import pptx
import xlsxwriter
from docx.oxml import parse_xml
from pptx.chart.data import CategoryChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE
from pptx.util import Inches

from tests.fetch.documents import WORD


def run(text, settings=""):
    return f'<w:r><w:rPr>{settings}</w:rPr><w:t xml:space="preserve">{text}</w:t></w:r>'


def field(instruction, form=""):
    return (
        f'<w:r><w:fldChar w:fldCharType="begin">{form and f"<w:ffData>{form}</w:ffData>"}'
        f'</w:fldChar></w:r><w:r><w:instrText xml:space="preserve"> {instruction} </w:instrText>'
        '</w:r><w:r><w:fldChar w:fldCharType="end"/></w:r>'
    )


def symbol(font, code):
    return f'<w:r><w:sym w:font="{font}" w:char="{code}"/></w:r>'


SYMBOL_FONT = '<w:rFonts w:ascii="Symbol" w:hAnsi="Symbol"/>'
RAISED, WHITE = '<w:vertAlign w:val="superscript"/>', '<w:color w:val="FFFFFF"/>'
DROP_CAP = (
    '<w:pPr><w:framePr w:dropCap="drop" w:lines="3" w:wrap="around" w:vAnchor="text" '
    'w:hAnchor="text"/></w:pPr>'
)
MENU = '<w:ddList><w:result w:val="1"/><w:listEntry w:val="Quay"/><w:listEntry w:val="Buoy"/>'
# What a person reads, and the paragraphs that show it.
PARAGRAPHS = {
    "Give 50 μg ✓": [
        run("Give 50 ") + symbol("Symbol", "F06D") + run("g ") + symbol("Wingdings", "F0FC")
    ],
    "Give 75 μg": [run("Give 75 ") + run("m", SYMBOL_FONT) + run("g")],
    "Wait 1-24 hours": [run("Wait 1") + "<w:r><w:noBreakHyphen/></w:r>" + run("24 hours")],
    "10^-6 or 101_2": [
        run("10")
        + run("-", RAISED)
        + run("6", RAISED)
        + run(" or 101")
        + run("2", '<w:vertAlign w:val="subscript"/>')
    ],
    "Depth 4.5^1": [run("Depth 4.5") + run("1", '<w:position w:val="8"/>')],
    "Notice is ninety days": [
        run("Notice is ")
        + '<w:del w:id="1" w:author="A"><w:r><w:delText>thirty</w:delText></w:r></w:del>'
        + run("ninety days")
    ],
    "Berth: Buoy": [run("Berth: ") + field("FORMDROPDOWN", f"{MENU}</w:ddList>")],
    "To 東京.": [
        run("To ")
        + f"<w:r><w:ruby><w:rubyPr/><w:rt>{run('とうきょう')}</w:rt>"
        + f"<w:rubyBase>{run('東京')}</w:rubyBase></w:ruby></w:r>"
        + run(".")
    ],
    "Drop cap": [DROP_CAP + run("D"), run("rop cap")],
    "White on navy": [
        '<w:pPr><w:shd w:val="clear" w:fill="000080"/></w:pPr>' + run("White on navy", WHITE)
    ],
    "Fee 40 [hidden: or 25] euros": [run("Fee 40") + run(" or 25", "<w:vanish/>") + run(" euros")],
}


def saved(document):
    document.save(file := io.BytesIO())
    return file.getvalue()


def document():
    made = docx.Document()
    for content in (content for each in PARAGRAPHS.values() for content in each):
        made.element.body.insert(-1, parse_xml(f"<w:p {WORD}>{content}</w:p>"))
    made.add_comment(made.add_paragraph("Agreed").runs, "Not by me", author="Ann")
    made.sections[0].header.paragraphs[0].text = "Unaudited draft"
    made.add_table(1, 2).cell(0, 1).text = "In a cell"
    return saved(made)


def workbook_of(fill):
    book = xlsxwriter.Workbook(file := io.BytesIO(), {"in_memory": True})
    fill(book, book.add_worksheet("Main"))
    book.close()
    return file.getvalue()


CELLS = [
    "| Loss | -1,234.50 |",
    "| Struck | ~~40~~ |",
    "| Raised | 4.5^1 |",
    "| Partly | is ~~old~~ new |",
    "| Link | [Tender](https://example.org/17) |",
    "| White | [hidden: 25] |",
    "| On navy | 26 |",
    "| Tick | ✓ |",
]


def workbook():
    def fill(book, sheet):
        style = book.add_format
        sheet.write_column(0, 0, ["Item", *(row.split(" | ")[0][2:] for row in CELLS), "Folded"])
        sheet.write(1, 1, -1234.5, style({"num_format": "#,##0.00;[Red]#,##0.00"}))
        sheet.write(2, 1, 40, style({"font_strikeout": True}))
        sheet.write_rich_string(3, 1, "4.5", style({"font_script": 1}), "1")
        sheet.write_rich_string(4, 1, "is ", style({"font_strikeout": True}), "old", " new")
        sheet.write_url(5, 1, "https://example.org/17", string="Tender")
        sheet.write(6, 1, 25, style({"font_color": "white"}))
        sheet.write(7, 1, 26, style({"font_color": "white", "bg_color": "navy"}))
        sheet.write(8, 1, "ü", style({"font_name": "Wingdings"}))
        sheet.set_row(9, options={"hidden": True})
        sheet.write(1, 3, 98765)
        sheet.set_column(3, 3, options={"hidden": True})
        sheet.write_comment(0, 0, "Checked by Ann")
        sheet.set_header("Unaudited draft")
        sheet.insert_textbox(12, 0, "In thousands")
        secret = book.add_worksheet("Secret")
        secret.write(0, 0, "Reserve price")
        secret.hide()

    return workbook_of(fill)


def add_text(slide, text, left, top):
    box = slide.shapes.add_textbox(Inches(left), Inches(top), Inches(2), Inches(0.4))
    box.text_frame.text = text
    return box


def deck_of(fill):
    made = pptx.Presentation()
    fill(made.slides.add_slide(made.slide_layouts[6]))
    return saved(made)


def chart_deck(data, kind=XL_CHART_TYPE.COLUMN_CLUSTERED):
    return deck_of(lambda slide: slide.shapes.add_chart(kind, 0, 0, Inches(4), Inches(3), data))


def by_category(categories, values, **options):
    data = CategoryChartData(**options)
    data.categories = categories
    data.add_series("Boats", values)
    return data


DAYS = [datetime.date(2026, 3, 15), datetime.date(2026, 4, 15)]
SLIDE = [
    "First\n\nSecond",
    "[hidden: Beside the slide]",
    "[hidden: White]",
    "75 μg, 10^6",
    "| Jan | 11 |\n| Feb |  |\n| Mar | 33 |",
]


def deck():
    def fill(slide):
        add_text(slide, "Second", 1, 1)
        add_text(slide, "First", 1, 0.2)
        add_text(slide, "Beside the slide", 12, 2)
        [white] = add_text(slide, "White", 1, 2).text_frame.paragraphs[0].runs
        white.font.color.rgb = RGBColor(255, 255, 255)
        dose = add_text(slide, "75 ", 1, 3).text_frame.paragraphs[0]
        for text in ("m", "g, 10", "6"):
            dose.add_run().text = text
        dose.runs[1].font.name = "Symbol"
        dose.runs[3].font._element.set("baseline", "30000")
        data = by_category(["Jan", "Feb", "Mar"], [11, None, 33])
        slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, Inches(4), Inches(4), Inches(3), data)
        slide.notes_slide.notes_text_frame.text = "Speak slowly"

    return deck_of(fill)
