"""The real packages that drive `dot` and `tesseract`, and `soffice` as models call it."""

import io

import pytest
from PIL import Image, ImageOps

from mcp_search_exec import Settings, Toolbox
from tests.support import outside
from tests.support.installers import installer_environment

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture(scope="module")
async def run(isolated_environment):
    settings = Settings(
        tools="execute_code",
        office="builtin",
        ocr_data=outside.tesseract_data(),
        env=installer_environment(),
    )
    async with Toolbox(settings) as tools:
        yield lambda code: tools.execute(code, timeout_s=45)


async def test_a_graph_is_shown_and_its_label_stays_inside_its_box(run):
    execution = await run("""
import graphviz
graph = graphviz.Digraph(graph_attr={"pad": "1"})
graph.node("A long label in a wide font, " * 2, shape="box", fontcolor="red")
graph.render("/tmp/a", view=True); graph""")
    assert execution.error is None
    picture = Image.open(io.BytesIO(execution.images[0].data)).convert("RGB")
    box, ink = (ImageOps.invert(picture.getchannel(name)).getbbox() for name in "RG")
    assert ink == box
    assert (255, 0, 0) in [colour for _, colour in picture.getcolors(1 << 16)]


async def test_pytesseract_gives_words_with_their_places_and_a_searchable_pdf(run):
    execution = await run("""
import io, pypdf, pytesseract
from PIL import Image, ImageDraw, ImageFont
picture = Image.new("RGBA", (900, 200))
font = ImageFont.truetype("DejaVuSans.ttf", 56)
ImageDraw.Draw(picture).text((30, 60), "Mooring total 41.20", "black", font)
print(pytesseract.image_to_string(picture, config="--oem 3 --psm 6"), end="")
words = pytesseract.image_to_data(picture, output_type="data.frame").query("level == 5")
print(list(words.text), 25 < words.left.min() < 45)
pdf = pytesseract.image_to_pdf_or_hocr(picture)
print(pypdf.PdfReader(io.BytesIO(pdf)).pages[0].extract_text().strip())
print(pytesseract.image_to_pdf_or_hocr(picture, extension="hocr").count(b"ocrx_word"))
pytesseract.image_to_string(picture, config="-c tessedit_char_whitelist=01")""")
    assert execution.stdout.splitlines() == [
        "Mooring total 41.20",
        "['Mooring', 'total', '41.20'] True",
        "Mooring total 41.20",
        "3",
    ]
    assert "it has no setting tessedit_char_whitelist=01" in execution.error
    assert "--psm has no effect" in " ".join(execution.notes)


async def test_soffice_converts_and_a_failure_is_told(run):
    execution = await run("""
import docx, os, pdfplumber
report = docx.Document(); report.add_paragraph("One"); report.add_page_break()
report.add_paragraph("Two"); report.save("a b.docx"); open("bad.docx", "w").close()
!soffice --headless --convert-to pdf:writer_pdf_Export --outdir out a*.docx >/dev/null
!libreoffice7.6 -env:UserInstallation=file:///tmp/x --convert-to png "a b.docx" --outdir out
print([page.extract_text() for page in pdfplumber.open("out/a b.pdf").pages])
sorted(os.listdir("out")), os.system("soffice --convert-to pdf bad.docx")""")
    assert execution.stdout.endswith("out/a b.png\n['One', 'Two']\n")
    assert execution.result == "(['a b.pdf', 'a b.png'], 256)"
    assert "soffice failed: bad.docx" in " ".join(execution.notes)
