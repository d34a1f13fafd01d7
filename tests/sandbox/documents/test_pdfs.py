"""Drawing, writing and unlocking PDFs in the sandbox."""

from contextlib import closing

import psutil
import pypdfium2
import pytest

from mcp_search_exec.fonts import find_cjk_fonts
from tests.support import outside
from tests.support.sandbox import until

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

MAKE = """
from reportlab.pdfgen.canvas import Canvas
canvas = Canvas("a.pdf", pagesize=(200, 100))
for color in "red", "blue":
    canvas.setFillColor(color); canvas.rect(0, 50, 100, 50, fill=1)
    canvas.drawString(10, 10, "page " + color); canvas.showPage()
canvas.save()
"""


async def test_pages_become_pictures_through_pdf2image_and_pdfplumber(run):
    execution = await run(f"""{MAKE}
import pdfplumber
from pdf2image import convert_from_bytes, convert_from_path
print([(page.size, page.getpixel((9, 9))) for page in convert_from_path("a.pdf", 144)])
data = open("a.pdf", "rb").read()
(page,) = convert_from_bytes(data, first_page=2, size=(50, None), grayscale=True)
print(page.size, page.mode)
print(convert_from_path("a.pdf", 9, "/work", fmt="png", output_file="p", paths_only=True))
pdfplumber.open("a.pdf").pages[1].crop((0, 0, 80, 40)).to_image(resolution=72)""")
    assert execution.stdout.splitlines() == [
        "[((400, 200), (255, 0, 0)), ((400, 200), (0, 0, 255))]",
        "(50, 25) L",
        "['/work/p0001-1.png', '/work/p0001-2.png']",
    ]
    assert (len(execution.images), execution.result) == (3, None)


async def test_more_pages_than_fit_in_memory_are_refused_with_a_way_out(run):
    code = """
from reportlab.pdfgen.canvas import Canvas
import pdf2image
canvas = Canvas("/tmp/a.pdf")
for _ in range(300): canvas.showPage()
canvas.save(); pdf2image.convert_from_path("/tmp/a.pdf")"""
    error = (await run(code, ok=False)).error
    assert "300 pages at this resolution need 6,641 MB. Lower dpi" in error


async def test_pypdfium2_honours_an_option_or_refuses_it(run):
    code = """
import pypdfium2
page = pypdfium2.PdfDocument("a.pdf")[0]
print(page.render(fill_color=(0, 255, 0, 255), rotation=90).to_pil().getpixel((5, 150)))
page.render(color_scheme=1)"""
    execution = await run(MAKE + code, ok=False)
    assert execution.stdout == "(0, 255, 0)\n"
    assert "no option color_scheme" in execution.error


async def test_a_page_with_too_many_pixels_is_refused(run):
    code = "import pdf2image; pdf2image.convert_from_path('a.pdf', dpi=50_000, last_page=1)"
    assert "lower resolution" in (await run(MAKE + code, ok=False)).error


async def test_locked_files_open_here_and_in_pdfium_with_their_password(run, delivered):
    algorithms = ["RC4-40", "RC4-128", "AES-128", "AES-256"]
    execution = await run(
        f"""{MAKE}
import pdf2image, pdfplumber, pypdf
for algorithm in {algorithms}:
    writer = pypdf.PdfWriter(clone_from="a.pdf")
    writer.encrypt("1234", algorithm=algorithm); writer.write(name := algorithm + ".pdf")
    print(pypdf.PdfReader(name, password="1234").pages[0].extract_text().strip())
    print(pdfplumber.open(name, password="1234").pages[0].extract_text())
print(len(pdf2image.convert_from_path(name, 9, userpw="1234")))
pdf2image.convert_from_path(name)""",
        ok=False,
    )
    assert execution.stdout.splitlines() == ["page red"] * 8 + ["2"]
    assert "password is missing or wrong" in execution.error
    for algorithm in algorithms:
        path = delivered(execution)[f"{algorithm}.pdf"]
        with closing(pypdfium2.PdfDocument(path, password="1234")) as document:
            assert document[1].get_textpage().get_text_range() == "page blue"


async def test_pillow_saves_pdfs_whose_pictures_pypdf_gets_back(run, delivered):
    execution = await run("""
import pypdf
from PIL import Image
first, *others = [Image.new(mode, (40, 20), "black") for mode in ("RGB", "RGBA", "1", "L")]
first.save("a.pdf", save_all=True, append_images=others)
first.save("a.pdf", append=True)
pages = pypdf.PdfReader("a.pdf").pages
{page.images[0].image.convert("RGB").getpixel((5, 5)) for page in pages}""")
    assert execution.result == "{(0, 0, 0)}"
    with closing(pypdfium2.PdfDocument(delivered(execution)["a.pdf"])) as document:
        assert [page.render().to_pil().getpixel((5, 5)) for page in document] == [(0, 0, 0)] * 5


async def test_chinese_in_a_pdf_gets_an_embedded_font(run, delivered):
    if not find_cjk_fonts():
        outside.missing("no CJK font is installed")
    setup = """
from reportlab.pdfbase import cidfonts, pdfmetrics
from reportlab.pdfbase.ttfonts import TTFont
from reportlab.pdfgen.canvas import Canvas
def write(font):
    if font: pdfmetrics.registerFont(font)
    canvas = Canvas("a.pdf"); canvas.setFont(font.fontName if font else "Helvetica", 20)
    canvas.drawString(9, 9, "潮汐表 2026"); canvas.save()
"""
    for font in None, "cidfonts.UnicodeCIDFont('STSong-Light')", "TTFont('Hei', 'simhei.ttf')":
        execution = await run(f"{setup}write({font})")
        path = delivered(execution)["a.pdf"]
        assert b"/FontFile2" in path.read_bytes()
        assert "boxes" not in " ".join(execution.notes)
        with closing(pypdfium2.PdfDocument(path)) as document:
            assert document[0].get_textpage().get_text_range() == "潮汐表 2026"


async def test_a_native_library_that_is_stuck_is_stopped_with_its_worker(run, folder):
    # Each fill blends 36 million pixels, so PDFium would need hours.
    page = b"/Half gs " + b"0 0 6000 6000 re f " * 200_000
    (folder / "endless.pdf").write_bytes(
        b"%%PDF-1.4\n1 0 obj<</Type/Catalog/Pages 2 0 R>>endobj\n"
        b"2 0 obj<</Type/Pages/Count 1/Kids[3 0 R]>>endobj\n"
        b"3 0 obj<</Type/Page/Parent 2 0 R/MediaBox[0 0 6000 6000]/Contents 4 0 R"
        b"/Resources<</ExtGState<</Half<</ca 0.5>>>>>>>>endobj\n"
        b"4 0 obj<</Length %d>>stream\n%s\nendstream endobj\ntrailer<</Root 1 0 R>>"
        % (len(page), page)
    )
    draw = "from pdf2image import convert_from_path\nconvert_from_path('/mnt/files/%s.pdf', 72)"
    await run(MAKE.replace("a.pdf", "/mnt/files/quick.pdf") + draw % "quick")
    before = psutil.Process().children(recursive=True)
    execution = await run(draw % "endless", ok=False, timeout_s=2)
    assert "time limit" in execution.error
    await until(lambda: not all(process.is_running() for process in before))
    await run(draw % "quick")
