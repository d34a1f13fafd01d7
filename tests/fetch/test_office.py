"""Office files read as a person sees them."""

import copy
import io
import random
import subprocess
import zipfile

import docx as python_docx
import pytest
from docx.enum.style import WD_STYLE_TYPE
from lxml import etree
from pptx.chart.data import BubbleChartData, CategoryChartData
from pptx.dml.color import RGBColor
from pptx.enum.chart import XL_CHART_TYPE
from pptx.enum.shapes import MSO_SHAPE
from pptx.util import Inches

from mcp_search_exec.errors import FetchError
from mcp_search_exec.fetch.worker.readers.unseen import HIDDEN_NOTE
from tests.fetch import office_samples as samples
from tests.fetch.documents import OFFICE, docx, epub, rtf, zipped
from tests.fetch.office_samples import (
    WHITE,
    add_text,
    by_category,
    chart_deck,
    deck_of,
    field,
    run,
    workbook_of,
)
from tests.fetch.test_formats import picture, read
from tests.support.outside import program

SAMPLES = {
    "docx": (samples.document, list(samples.PARAGRAPHS)),
    "xlsx": (samples.workbook, samples.CELLS),
    "pptx": (samples.deck, samples.SLIDE),
}


def lacking(page, expected):
    return [each for each in expected if each not in page.text.replace("\u2011", "-")]


def paragraph(content):
    return read(docx("", f"<w:p>{content}</w:p>")).text


@pytest.fixture
def read_saved_as(tmp_path, tmp_path_factory):
    def convert_and_read(body, kind, target):
        (tmp_path / f"a.{kind}").write_bytes(body)
        profile = f"-env:UserInstallation={(tmp_path_factory.getbasetemp() / 'office').as_uri()}"
        command = [program("soffice"), profile, "--headless", "--convert-to", target, f"a.{kind}"]
        subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
        return read((tmp_path / f"a.{target}").read_bytes())

    return convert_and_read


@pytest.mark.parametrize("kind", SAMPLES)
def test_a_file_reads_as_it_is_seen(kind):
    make, expected = SAMPLES[kind]
    page = read(make())
    assert lacking(page, expected) == []
    assert HIDDEN_NOTE in page.notes


@pytest.mark.slow
@pytest.mark.parametrize(
    ("kind", "target", "differences"),
    [
        ("docx", "odt", []),
        ("docx", "rtf", []),
        ("docx", "doc", ["Fee 40 [hidden: or 25] euros"]),  # It is left out, with a note.
        ("xlsx", "ods", []),
        ("xlsx", "xls", []),
        ("pptx", "odp", []),
    ],
)
def test_it_reads_the_same_when_libreoffice_saves_it_in_another_format(
    read_saved_as, kind, target, differences
):
    make, expected = SAMPLES[kind]
    page = read_saved_as(make(), kind, target)
    assert lacking(page, expected) == differences
    for unseen in ("Reserve price", "Folded", "98765", "thirty", "Not by me", "Fee 40 or 25"):
        assert unseen not in page.text
    assert "hidden" in " ".join(page.notes)


@pytest.mark.slow
def test_styles_apply_in_an_old_word_file(read_saved_as):
    made = python_docx.Document()
    made.styles.add_style("Aside", WD_STYLE_TYPE.PARAGRAPH).font.hidden = True
    made.styles.add_style("Quiet", WD_STYLE_TYPE.PARAGRAPH).base_style = made.styles["Aside"]
    made.styles.add_style("Power", WD_STYLE_TYPE.CHARACTER).font.superscript = True
    made.add_paragraph("We would take 25", "Quiet").add_run(" or less").bold = True
    made.add_paragraph("Count 10").add_run("9", "Power")
    page = read_saved_as(samples.saved(made), "docx", "doc")
    assert page.text == "Count 10^9"
    assert "hidden text" in page.notes[0]


@pytest.mark.slow
def test_an_open_document_deck_has_its_dates_and_no_picture_of_its_table(read_saved_as):
    def fill(slide):
        data = by_category(samples.DAYS, [1, 2])
        slide.shapes.add_chart(XL_CHART_TYPE.LINE, 0, 0, Inches(4), Inches(3), data)
        slide.shapes.add_table(1, 1, 0, Inches(4), Inches(4), Inches(1)).table.cell(0, 0).text = "A"

    page = read_saved_as(deck_of(fill), "pptx", "odp")
    assert "| 2026-04-15 | 2 |" in page.text
    assert page.notes == []


def test_the_notes_of_a_hidden_slide_are_hidden():
    def fill(slide):
        slide.element.set("show", "0")
        slide.notes_slide.notes_text_frame.text = "Old price"

    assert read(deck_of(fill)).text == "> [hidden: Old price]"


RTF_COLOURS = rb"{\rtf1{\colortbl;\red255\green255\blue255;\red0\green0\blue0;}"


@pytest.mark.parametrize("is_described_first", [True, False])
def test_a_shaded_cell_in_rtf_excuses_only_its_own_white_text(is_described_first):
    row = rb"\trowd\clcbpat2\cellx900\cellx1800"
    cells = rb"\pard\intbl{\cf1 Head}\cell\pard\intbl{\cf1 Bare}\cell"
    table = row + cells if is_described_first else cells + row
    text = read(RTF_COLOURS + table + rb"\row\pard{\cf1 Aside}\par}").text
    assert "| Head | [hidden: Bare] |" in text
    assert "[hidden: Aside]" in text


def test_a_black_highlight_in_rtf_hides_all_but_light_text():
    words = rb"\pard By {\highlight2 Ann} {\highlight2\cf1 and} {\chcbpat2 Bo} \highlight0 too\par}"
    assert read(RTF_COLOURS + words).text == "By [hidden: Ann] and Bo too"


@pytest.mark.parametrize(
    ("content", "expected"),
    [
        (field("FORMCHECKBOX", '<w:checkBox><w:default w:val="0"/></w:checkBox>'), "☐"),
        (field("FORMCHECKBOX", "<w:checkBox><w:checked/></w:checkBox>"), "☒"),
        (field("FORMCHECKBOX", '<w:checkBox><w:default w:val="1"/></w:checkBox>'), "☒"),
        (run("5 ") + field(r'SYMBOL 109 \f "Symbol" \s 10') + run("g"), "5 μg"),
        (field(r"EQ \* jc2 \o\ad(\s\up 9(とう),東)"), "東"),
        (run("1") + field(r"EQ \f(1,2)"), "1 (1)/(2)"),
        (samples.symbol("Unheard Of", "F041") + run("5"), "\ufffd5"),
        (run("H") + run("2", '<w:vertAlign w:val="subscript"/>') + run("O"), "H2O"),
        (run("1") + run("st", samples.RAISED), "1st"),
        (run("2") + run("3", samples.RAISED) + run("4"), "2^(3)4"),
        (run("x") + run("n+1", samples.RAISED), "x^(n+1)"),
        (run("e") + run("x", samples.RAISED) + run("y"), "e^(x)y"),
        (run("2") + run("1", f"<w:b/>{samples.RAISED}") + run("0", samples.RAISED), "2**^1**0"),
        (run("name", '<w:highlight w:val="black"/>'), "[hidden: name]"),
        (run("name", '<w:highlight w:val="yellow"/>'), "name"),
        (run("a] b", "<w:vanish/>"), "[hidden: a) b]"),
        (run("shown", '<w:vanish w:val="0"/>'), "shown"),
        (run("white", WHITE), "[hidden: white]"),
        (run("tiny", '<w:sz w:val="2"/>'), "[hidden: tiny]"),
        (run("black", '<w:color w:val="000000"/><w:highlight w:val="black"/>'), "[hidden: black]"),
    ],
    ids=lambda value: "" if "<" in value else value,
)
def test_a_word_paragraph_reads_as_it_is_seen(content, expected):
    assert paragraph(content) == expected


def test_a_style_can_hide_text_or_give_it_a_background():
    made = python_docx.Document()
    made.styles.add_style("Unseen", 2).font.hidden = True
    made.styles.add_style("Heir", 2).base_style = made.styles["Unseen"]
    made.add_paragraph().add_run("Reserve", "Heir")
    cell = made.add_table(1, 1, "Dark List").cell(0, 0)
    cell.paragraphs[0].add_run("Total").font.color.rgb = python_docx.shared.RGBColor(255, 255, 255)
    assert read(samples.saved(made)).text == "[hidden: Reserve]\n\n| Total |\n| --- |"


def test_a_pictures_description_does_not_read_as_the_documents_text():
    made = python_docx.Document()
    made.add_picture(io.BytesIO(picture("PNG")))._inline.docPr.set("descr", "A boat")
    assert read(samples.saved(made)).text == "[picture: A boat]"


def with_part(content, kind, name, part):
    links = (
        '<Relationships xmlns="http://schemas.openxmlformats.org/package/2006/relationships">'
        f'<Relationship Id="a" Type="{OFFICE}/{kind}" Target="{name}"/></Relationships>'
    )
    return docx("Before", content, {"word/_rels/document.xml.rels": links, f"word/{name}": part})


@pytest.mark.parametrize(
    "part",
    ["<html><body><p>Cracked</p></body></html>", "Cracked", rtf("Cracked"), docx("Cracked")],
    ids=["html", "text", "rtf", "docx"],
)
def test_a_file_that_word_shows_in_place_is_read(part):
    body = with_part(f'<w:altChunk xmlns:r="{OFFICE}" r:id="a"/>', "aFChunk", "chunk", part)
    assert read(body).text == "Before\n\nCracked"


def test_a_chart_in_word_is_a_table():
    with zipfile.ZipFile(io.BytesIO(chart_deck(by_category(["A", "B"], [None, 2])))) as deck:
        [chart] = (deck.read(name) for name in deck.namelist() if name[:16] == "ppt/charts/chart")
    drawing = f'<w:drawing><c:chart xmlns:c="urn:c" xmlns:r="{OFFICE}" r:id="a"/></w:drawing>'
    body = with_part(f"<w:p><w:r>{drawing}</w:r></w:p>", "chart", "charts/chart1.xml", chart)
    assert read(body).text == "Before\n\n|  | Boats |\n| --- | --- |\n| A |  |\n| B | 2 |"


def test_a_bullet_that_is_a_tick_box_is_kept():
    space = 'xmlns:w="http://schemas.openxmlformats.org/wordprocessingml/2006/main"'
    numbering = (
        f'<w:numbering {space}><w:abstractNum w:abstractNumId="1"><w:lvl w:ilvl="0">'
        '<w:numFmt w:val="bullet"/><w:lvlText w:val="\uf0fe"/><w:rPr>'
        '<w:rFonts w:ascii="Wingdings"/></w:rPr></w:lvl></w:abstractNum>'
        '<w:num w:numId="1"><w:abstractNumId w:val="1"/></w:num></w:numbering>'
    )
    item = f'<w:p><w:pPr><w:numPr><w:numId w:val="1"/></w:numPr></w:pPr>{run("Paid")}</w:p>'
    assert read(with_part(item, "numbering", "numbering.xml", numbering)).text.endswith("- ☑ Paid")


@pytest.mark.parametrize(
    ("value", "code", "expected"),
    [
        (-5, "0;0", "-5"),
        (-5, "[Blue]0.0_);[Red]0.0_)", "-5.0"),
        (-5, '"$"0;[Red]"$"0', "-$5"),
        (-0.05, "0%;[Red]0%", "-5%"),
        (-5, "0;(0)", "(5)"),
        (-5, '0;0" CR"', "5 CR"),
        (-5, "0;;0", "[hidden: -5]"),
        (7, ";;;", "[hidden: 7]"),
        (7, "[White]0.0", "[hidden: 7.0]"),
        (7, "0;[White]-0", "7"),
        (-7, "0;[Color2]-0", "[hidden: -7]"),
        (7, "[White][<5]0;0", "7"),
        (3, "[White][<5]0;0", "[hidden: 3]"),
        ("Fee", "[White]0", "Fee"),
        ("Fee", "0;-0;0;[White]@", "[hidden: Fee]"),
        (1234.5, "#,##0.00 €", "1,234.50 €"),
        (0.25, "0\xa0%", "25 %"),
        (12345, "0.0E+00", "1.2E+04"),
        (46000, 31, "2025-12-09"),
        (46000, 'ggge"年"m"月"d"日"', "2025-12-09"),
        (46000, "yyyy年m月d日", "2025-12-09"),
        (46000, "[DBNum1][$-804]m/d", "2025-12-09"),
    ],
)
def test_a_number_format_keeps_the_meaning_of_its_value(value, code, expected):
    body = workbook_of(
        lambda b, sheet: sheet.write(0, 0, value, b.add_format({"num_format": code}))
    )
    assert read(body).text.partition("\n")[0].strip("| ") == expected


@pytest.mark.slow
@pytest.mark.parametrize("suffix", ["ods", "xls"])
def test_a_format_hides_the_same_values_in_other_workbooks(read_saved_as, suffix):
    cells = [(7, ";;;"), ("Key", ";;;"), (8, "[White]0"), (9, "0;[White]-0"), (-2, "0;[White]-0")]

    def fill(book, sheet):
        for at, (value, code) in enumerate(cells):
            sheet.write(0, at, value, book.add_format({"num_format": code}))
        sheet.write(0, 5, 4, book.add_format({"num_format": "[White]0", "bg_color": "black"}))

    shown = "| [hidden: 7] | [hidden: Key] | [hidden: 8] | 9 | [hidden: -2] | 4 |"
    assert shown in read_saved_as(workbook_of(fill), "xlsx", suffix).text


def test_a_white_heading_in_a_styled_table_is_not_called_hidden():
    def fill(book, sheet):
        column = {"header": "Price", "header_format": book.add_format({"font_color": "white"})}
        sheet.add_table(0, 0, 1, 0, {"columns": [column], "data": [[4]]})

    assert read(workbook_of(fill)).text == "| Price |\n| --- |\n| 4 |"


def test_text_boxes_and_charts_follow_their_own_sheet():
    def fill(book, sheet):
        sheet.write_row(0, 0, ["Fee", 40])
        sheet.insert_textbox(3, 0, "In thousands")
        hidden = book.add_worksheet("Data")
        hidden.write_column(0, 0, [7, 8])
        hidden.hide()
        chart = book.add_chart({"type": "line"})
        chart.add_series({"values": "=Data!$A$1:$A$2", "name": "Boats"})
        book.add_chartsheet("Plot").set_chart(chart)

    assert read(workbook_of(fill)).text == (
        "## Main\n\n| Fee | 40 |\n| --- | --- |\n\nText box: In thousands\n\n"
        "## Plot\n\n| Boats |\n| --- |\n| 7 |\n| 8 |"
    )


def grouped():
    data = CategoryChartData()
    for year in ("2025", "2026"):
        group = data.add_category(year)
        group.add_sub_category("H1")
        group.add_sub_category("H2")
    data.add_series("Boats", [1, 2, 3, 4])
    return chart_deck(data)


def bubbles():
    data = BubbleChartData()
    data.add_series("Trial").add_data_point(12.5, 88.75, 3)
    return chart_deck(data, XL_CHART_TYPE.BUBBLE)


@pytest.mark.parametrize(
    ("make", "rows"),
    [
        (lambda: chart_deck(by_category(samples.DAYS, [7, 8])), "| 2026-04-15 | 8 |"),
        (lambda: chart_deck(by_category(["A"], [0.125], number_format="0%")), "| A | 12.5% |"),
        (grouped, "| 2025 | H2 | 2 |\n| 2026 | H1 | 3 |\n| 2026 | H2 | 4 |"),
        (bubbles, "|  | Trial | Trial (size) |\n| --- | --- | --- |\n| 12.5 | 88.75 | 3 |"),
    ],
    ids=["dates", "percent", "groups", "bubbles"],
)
def test_a_chart_gives_each_value_beside_its_label(make, rows):
    assert read(make()).text.endswith(rows)


@pytest.mark.parametrize("seed", range(5))
def test_shapes_come_after_those_above_them_and_to_their_left(seed):
    places = [(x, y) for x in range(3) for y in range(3)]
    random.Random(seed).shuffle(places)
    body = deck_of(lambda slide: [add_text(slide, f"{x}{y}", 3 * x, y) for x, y in places])
    order = read(body).text.split()
    for x, y in places:
        earlier = order[: order.index(f"{x}{y}") + 1]
        assert {f"{a}{b}" for a in range(x + 1) for b in range(y + 1)} <= set(earlier)


@pytest.mark.parametrize(("is_behind", "expected"), [(True, "Title"), (False, "[hidden: Title]")])
def test_a_shape_behind_white_text_shows_it_and_one_in_front_hides_it(is_behind, expected):
    def fill(slide):
        text = add_text(slide, "Title", 1, 1)
        text.text_frame.paragraphs[0].runs[0].font.color.rgb = RGBColor(255, 255, 255)
        panel = slide.shapes.add_shape(MSO_SHAPE.RECTANGLE, 0, 0, Inches(5), Inches(5))
        panel.fill.solid()
        panel.fill.fore_color.rgb = RGBColor(0, 0, 128)
        if is_behind:
            text._element.addprevious(panel._element)

    assert read(deck_of(fill)).text == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        (r"Fee {\v or 25 }40", "Fee [hidden: or 25] 40"),
        (r"Fee \v 25\v0  40", "Fee [hidden: 25] 40"),
        (r"{\deleted thirty}{\revised ninety}", "ninety"),
        (r"{\field{\*\fldinst FORMCHECKBOX {\*\formfield{\ffres1}}}{\fldrslt}}Yes", "☒ Yes"),
        (r'5 {\field{\*\fldinst SYMBOL 109 \\f "Symbol"}{\fldrslt}}g', "5 μg"),
        (r"\pard\dropcapli3\dropcapt1 D\par\pard rop cap", "Drop cap"),
    ],
)
def test_rtf_reads_as_it_is_seen(words, expected):
    assert read(rtf(words)).text == expected


@pytest.mark.parametrize(
    ("words", "expected"),
    [
        ('10<span class="up">6</span>&nbsp;m', "10^6\xa0m"),
        ('Fee <span class="gone">or 25</span>', "Fee [hidden: or 25]"),
        ('Fee <span style="color: #FFF">or 25</span>', "Fee [hidden: or 25]"),
        ('<span style="color: white; background: navy">Fee</span>', "Fee"),
        ('<span class="printed">Fee</span>', "Fee"),
        ("<ruby>東京<rt>とうきょう</rt></ruby>へ", "東京へ"),
    ],
)
def test_a_books_style_sheet_is_followed(words, expected):
    css = ".up{vertical-align:super} p,b.x{margin:0} .gone{display:none}"
    css += "@media print{.printed{display:none}}"
    assert read(epub(words, {"a.css": css})).text.replace("\xa0", " ") == " ".join(expected.split())


@pytest.mark.parametrize("kind", SAMPLES)
def test_parts_with_odd_structure_give_a_page_or_a_clear_error(kind):
    with zipfile.ZipFile(io.BytesIO(SAMPLES[kind][0]())) as package:
        parts = {name: package.read(name) for name in package.namelist()}
    parts = {name: part for name, part in parts.items() if len(part) < 50_000}
    trees = {n: etree.fromstring(part) for n, part in parts.items() if n.endswith((".xml", "rels"))}
    rng = random.Random(1)
    for _ in range(25):
        changed = copy.deepcopy(trees)
        for element in [each for tree in changed.values() for each in tree.iterdescendants()]:
            if rng.random() < 0.01:
                element.getparent().remove(element)
            elif element.attrib and rng.random() < 0.03:
                element.set(rng.choice(element.keys()), rng.choice(["", "-1", "x", "9" * 30]))
        try:
            page = read(zipped(parts | {name: etree.tostring(t) for name, t in changed.items()}))
        except FetchError as error:
            assert "damaged" in str(error) or "unpacks" in str(error)
        else:
            assert not any("\ufde0" <= char <= "\ufdeb" for char in page.text)
