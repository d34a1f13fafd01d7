"""Text that a PDF's chosen font lacks is drawn in a font that has it."""

import itertools

import pdfplumber
import pytest

from mcp_search_exec import Settings, Toolbox
from tests.support.installers import installer_environment

pytestmark = pytest.mark.anyio


def runs_of(path):
    """The page's text, as pairs of a font's name and what it drew."""
    with pdfplumber.open(path) as document:
        characters = [each for each in document.pages[0].chars if each["text"].strip()]
    for left, right in itertools.pairwise(characters):
        assert left["x1"] <= right["x0"] + 0.1 or right["top"] > left["top"] + 5
    runs = itertools.groupby(characters, lambda each: each["fontname"].rpartition("+")[2])
    return [(font.replace("-", ""), "".join(each["text"] for each in run)) for font, run in runs]


async def test_reportlab_keeps_the_weight_slant_and_kind_of_font(run, delivered):
    execution = await run("""
from reportlab.platypus import Paragraph, SimpleDocTemplate
text = 'Łódź café <b>Жук</b> <i>≥</i> € <font face="Times-Bold">ő</font> <font face="Courier">→'
SimpleDocTemplate("a.pdf").build([Paragraph(text + "</font>")])""")
    assert runs_of(delivered(execution)["a.pdf"]) == [
        ("DejaVuSans", "Łódź"),
        ("Helvetica", "café"),
        ("DejaVuSansBold", "Жук"),
        ("DejaVuSansOblique", "≥"),
        ("Helvetica", "€"),
        ("DejaVuSerifBold", "ő"),
        ("DejaVuSansMono", "→"),
    ]
    assert not execution.notes


async def test_reportlab_measures_text_in_the_font_that_draws_it(run, delivered):
    execution = await run("""
from reportlab.pdfgen.canvas import Canvas
canvas = Canvas("a.pdf"); canvas.drawRightString(300, 9, "Итого 5 ₹"); canvas.save()""")
    with pdfplumber.open(delivered(execution)["a.pdf"]) as document:
        assert document.pages[0].chars[-1]["x1"] == pytest.approx(300, abs=0.1)


@pytest.mark.parametrize(("text", "note"), [("done 🥳", "black boxes"), ("שלום", "left to right")])
async def test_what_no_font_draws_rightly_gets_a_note(run, text, note):
    code = f"from reportlab.pdfgen.canvas import Canvas\nCanvas('a').drawString(0, 0, {text!r})"
    assert note in " ".join((await run(code)).notes)


@pytest.mark.slow
async def test_fpdf2_does_the_same_and_goes_back_to_the_chosen_font(delivered, tmp_path):
    code = """
from fpdf import FPDF
pdf = FPDF(); pdf.add_page(); pdf.set_font("Helvetica", size=12)
pdf.multi_cell(0, 8, "Жук “fee” €1 **Łódź**", markdown=True, new_x="LMARGIN")
pdf.cell(0, 8, "plain"); pdf.set_font("Times", "I"); pdf.text(10, 50, "– ő ok")
pdf.output("a.pdf")"""
    settings = Settings(tools="execute_code", output_dir=tmp_path, env=installer_environment())
    async with Toolbox(settings) as tools:
        execution = await tools.execute(code, timeout_s=45)
    assert runs_of(delivered(execution)["a.pdf"]) == [
        ("DejaVuSansBook", "Жук"),
        ("Helvetica", "“fee”€1"),
        ("DejaVuSansBold", "Łódź"),
        ("Helvetica", "plain"),
        ("TimesItalic", "–"),
        ("DejaVuSerifItalic", "ő"),
        ("TimesItalic", "ok"),
    ]
