"""Conversions by the machine's own LibreOffice and browser."""

import io

import docx
import pytest
from PIL import Image

from mcp_search_exec import Settings, Toolbox
from tests.documents.samples import has_red, open_document, pdf_text, red_square, report
from tests.support.client import connect
from tests.support.installers import installer_environment
from tests.support.outside import program

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

IN_FOLDER = "import documents, os\nos.chdir('/mnt/files')\n"


@pytest.fixture(scope="module")
async def server(isolated_environment, folder, libreoffice, chromium):
    async with connect(writable_mounts=folder, office="auto", browser=chromium) as connection:
        yield connection


async def test_libreoffice_adds_the_old_formats(server, folder):
    (folder / "a.odt").write_bytes(open_document("text", "<text:p>Low water</text:p>"))
    (folder / "b.rtf").write_bytes(rb"{\rtf1 High water}")
    answer = await server.python(
        IN_FOLDER + "documents.convert('a.odt', 'a.docx'), documents.convert('b.rtf', 'b.pdf')"
    )
    assert not answer.is_error, answer.text
    assert docx.Document(folder / "a.docx").paragraphs[0].text == "Low water"
    assert pdf_text(folder / "b.pdf") == ["High water"]
    assert (
        len((await server.call("fetch_page", url=str(folder / "a.odt"), view="image")).images) == 1
    )


async def test_libreoffice_is_not_given_what_it_would_take_for_plain_text(server, folder):
    (folder / "c.doc").write_bytes(b"\x00\x01 not a document")
    answer = await server.python(IN_FOLDER + "documents.convert('c.doc', 'c.pdf')")
    assert answer.is_error and "damaged" in answer.text


@pytest.mark.parametrize(
    ("settings", "expected"),
    [
        ({"office": "auto", "confine": False}, "only by LibreOffice"),
        ({"office": "/nowhere/soffice"}, "OFFICE names no LibreOffice that works"),
    ],
)
async def test_libreoffice_runs_unconfined_only_if_it_is_named(
    folder, libreoffice, settings, expected
):
    (folder / "d.rtf").write_bytes(rb"{\rtf1 High water}")
    async with Toolbox(Settings(**settings)) as tools:
        with pytest.raises(Exception, match=expected):
            await tools.fetch(folder / "d.rtf", view="image")


async def test_office_may_name_the_program(folder):
    (folder / "e.docx").write_bytes(report("One", "Two"))
    async with Toolbox(Settings(office=program("soffice"))) as tools:
        assert len((await tools.fetch(folder / "e.docx", view="image")).images) == 2


async def test_html_is_printed_with_its_styles_pictures_and_scripts(server, folder):
    (folder / "site").mkdir()
    (folder / "site/red é.png").write_bytes(red_square())
    (folder / "site/a.css").write_text("h1::after { content: ' für März' }", encoding="utf-8")
    (folder / "site/total.json").write_text('{"total": 41}', encoding="utf-8")
    (folder / "site/a.html").write_text(
        """<link rel=stylesheet href=a.css><h1>Gebühr</h1><img src=gone.png>
        <div style="height: 2000px; break-after: page"></div>
        <img loading=lazy src="file:///mnt/files/site/red é.png">
        <script>alert("hello"); setTimeout(async () => {
          document.body.append("Total " + (await (await fetch("total.json")).json()).total);
        }, 1000)</script>""",
        encoding="utf-8",
    )
    answer = await server.python(
        IN_FOLDER
        + "documents.convert('site/a.html', 'h.pdf'), documents.convert('site/a.html', 'h.png')",
        timeout_s=45,
    )
    assert "a.html: Not complete: the page could not load /mnt/files/site/gone.png. " in answer.text
    pages = pdf_text(folder / "h.pdf")
    assert "Gebühr für März" in pages[0] and "Total 41" in pages[-1]
    with Image.open(folder / "h.png") as picture:
        assert picture.width == 1280 and picture.height > 2200 and has_red(picture)


LINES = "".join(f"<p>Berth {number}</p>" for number in range(150))
WHOLE = f"""<style>@media print {{ nav {{ display: none }} }}
h1 {{ text-transform: uppercase }}</style>
<nav>Menu</nav><h1>Office fees ≥ 5 € für Пирс</h1><p hidden>Draft</p>{LINES}
<select><option>North<option>South</select><details><summary>More</summary>Folded</details>
<div style="overflow: hidden; border-radius: 9px"><table><tr><td>Pier<td>Fee</table></div>"""


@pytest.mark.parametrize(
    ("html", "is_whole"),
    [
        (WHOLE, True),
        (f"<div style='height: 60px; overflow: auto'>{LINES}</div>", False),
        (f"<table><tr>{LINES.replace('p>', 'td>')}</table>", False),
        ("<p>Balinese: \u1b05\u1b33", False),
    ],
    ids=["whole", "scrolling", "wide", "boxes"],
)
async def test_what_a_pdf_lacks_of_its_html_is_named(server, folder, html, is_whole):
    (folder / "b.html").write_text(html, encoding="utf-8")
    code = IN_FOLDER + "documents.convert('b.html', 'b.pdf')"
    answer = await server.python(code, timeout_s=45)
    assert not answer.is_error and ("Not complete" not in answer.text) == is_whole, answer.text


async def test_a_page_that_never_finishes_ends_at_the_time_limit(server, folder):
    (folder / "spin.html").write_text("<script>while (true);</script>", encoding="utf-8")
    answer = await server.python(IN_FOLDER + "documents.convert('spin.html', 's.pdf')", timeout_s=3)
    assert "Timed out" in answer.text


async def test_plotly_figures_are_drawn(chromium):
    async with connect(**installer_environment(browser=chromium)) as server:
        answer = await server.python(
            """
import plotly.graph_objects as go
figure = go.Figure(go.Scattergl(x=[1, 2], y=[1, 3], line={"color": "#f00", "width": 9}))
figure.update_layout(title="Tides </script>")
figure.write_image("a.png", width=300, height=200, scale=2)
print(b"Tides" in figure.to_image("svg"))""",
            timeout_s=45,
        )
    assert "True" in answer.text
    picture = Image.open(io.BytesIO(answer.images[0]))
    assert picture.size == (600, 400) and has_red(picture)
