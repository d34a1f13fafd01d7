"""A document gets no file of the host, no network and no macro, whatever draws it."""

import io
import subprocess

import docx
import pytest
from PIL import Image

from mcp_search_exec import Settings, Toolbox
from tests.documents.samples import (
    changed,
    has_red,
    open_document,
    pdf_pictures,
    pdf_text,
    red_square,
    saved,
)
from tests.support.http import Response
from tests.support.outside import program

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

SECRET = "canarysong"
MACRO = """<script:module xmlns:script="http://openoffice.org/2000/script" script:name="Main"
script:language="StarBasic">Sub Run
ThisComponent.Text.End.String = "canary" + "song"
End Sub</script:module>"""
LIBRARY = 'xmlns:library="http://openoffice.org/2000/library"'
BASIC = {
    "Basic/Standard/Main.xml": MACRO,
    "Basic/Standard/script-lb.xml": f'<library:library {LIBRARY} library:name="Standard">'
    '<library:element library:name="Main"/></library:library>',
    "Basic/script-lc.xml": f"<library:libraries {LIBRARY}>"
    '<library:library library:name="Standard" library:link="false"/></library:libraries>',
}
ON_OPENING = """<office:scripts><office:event-listeners><script:event-listener
script:language="ooo:script" script:event-name="dom:load" xlink:type="simple"
xlink:href="vnd.sun.star.script:Standard.Main.Run?language=Basic&amp;location=document"/>
</office:event-listeners></office:scripts>"""


@pytest.fixture
def canaries(tmp_path, serve):
    """The addresses of a text and of a picture, each on disk and on a mock."""
    (tmp_path / "canary.txt").write_text(SECRET, encoding="utf-8")
    (tmp_path / "canary.png").write_bytes(red_square())
    mock = serve(lambda request: Response((tmp_path / request.path[1:]).read_bytes()))
    places = (tmp_path.as_uri(), mock.url)
    yield [f"{at}/canary.txt" for at in places], [f"{at}/canary.png" for at in places], mock


def linking_docx(picture):
    document = docx.Document()
    document.add_paragraph("Visible")
    document.add_picture(io.BytesIO(saved(Image.new("RGB", (200, 200)), "PNG")))
    link = f'Target="{picture}" TargetMode="External"'.encode()
    return changed(
        saved(document),
        {
            "word/document.xml": lambda xml: xml.replace(b"r:embed", b"r:link"),
            "word/_rels/document.xml.rels": lambda xml: xml.replace(
                b'Target="media/image1.png"', link
            ),
        },
    )


def linking_files(texts, pictures):
    sections = "".join(
        f'<text:section text:name="s{number}"><text:section-source xlink:href="{link}" '
        'text:filter-name="Text"/><text:p/></text:section>'
        for number, link in enumerate(texts)
    )
    frames = "".join(
        '<text:p><draw:frame text:anchor-type="as-char" svg:width="5cm" svg:height="5cm">'
        f'<draw:image xlink:href="{link}"/></draw:frame></text:p>'
        for link in pictures
    )
    cells = "".join(
        f'<table:table-row><table:table-cell table:formula="of:={formula}"/></table:table-row>'
        for link in texts
        for formula in (f"COM.MICROSOFT.WEBSERVICE(&quot;{link}&quot;)", f"['{link}'#$Sheet1.A1]")
    )
    label = "<table:table-cell><text:p>Visible</text:p></table:table-cell>"
    label = f"<table:table-row>{label}</table:table-row>"
    return {
        "links.odt": open_document("text", f"<text:p>Visible</text:p>{sections}{frames}"),
        "macro.odt": open_document("text", "<text:p>Visible</text:p>", ON_OPENING, BASIC),
        "links.ods": open_document("spreadsheet", f"<table:table>{label}{cells}</table:table>"),
        **{f"{number}.docx": linking_docx(link) for number, link in enumerate(pictures)},
    }


def check_pdf(path):
    text = " ".join(pdf_text(path))
    assert "Visible" in text and SECRET not in text, path.name
    assert not any(map(has_red, pdf_pictures(path))), path.name


async def convert(folder, name, content, target, tools):
    (folder / name).write_bytes(content)
    paths = f"'/mnt/files/{name}', '/mnt/files/{target}'"
    execution = await tools.execute(f"import documents; documents.convert({paths})", timeout_s=45)
    assert execution.ok, execution.error
    return " ".join(execution.notes)


def test_the_canaries_can_be_caught_by_a_libreoffice_left_to_itself(canaries, tmp_path):
    _, pictures, mock = canaries
    files = [tmp_path / f"{number}.docx" for number, _ in enumerate(pictures)]
    for file, link in zip(files, pictures, strict=True):
        file.write_bytes(linking_docx(link))
    profile = f"-env:UserInstallation={(tmp_path / 'profile').as_uri()}"
    command = [program("soffice"), profile, "--headless", "--convert-to", "pdf", *files]
    subprocess.run(command, cwd=tmp_path, check=True, capture_output=True)
    assert has_red(pdf_pictures(tmp_path / "0.pdf")[0]) and mock.requests


@pytest.mark.parametrize("confine", [True, False], ids=["confined", "by its settings alone"])
async def test_libreoffice_follows_no_link_and_runs_no_macro(
    canaries, folder, libreoffice, confine
):
    texts, pictures, mock = canaries
    office = "auto" if confine else libreoffice
    settings = Settings(writable_mounts=str(folder), office=office, confine=confine)
    async with Toolbox(settings) as tools:
        for name, content in linking_files(texts, pictures).items():
            notes = await convert(folder, name, content, f"{name}.pdf", tools)
            check_pdf(folder / f"{name}.pdf")
            assert "only linked" in notes or not name.endswith(".docx")
    assert not mock.requests


async def test_the_built_in_engine_and_svg_follow_no_link_even_unconfined(
    canaries, folder, tmp_path
):
    _, pictures, mock = canaries
    links = [*pictures, str(tmp_path / "canary.png")]
    async with Toolbox(Settings(writable_mounts=str(folder), confine=False)) as tools:
        for link in links:
            assert "only linked" in await convert(
                folder, "a.docx", linking_docx(link), "a.pdf", tools
            )
            check_pdf(folder / "a.pdf")
            svg = f'<svg width="99" height="99"><image href="{link}" width="99" height="99"/></svg>'
            assert "linked pictures" in await convert(folder, "a.svg", svg.encode(), "a.png", tools)
            with Image.open(folder / "a.png") as picture:
                assert not has_red(picture)
    assert not mock.requests


async def test_html_gets_only_the_files_of_the_sandbox(canaries, folder, tmp_path, chromium):
    texts, pictures, mock = canaries
    texts, pictures = [*texts, f"{tmp_path}/canary.txt"], [*pictures, f"{tmp_path}/canary.png"]
    html = "<p>Visible</p>" + "".join(
        [
            *(f'<img src="{it}"><p style="background: url({it})">.</p>' for it in pictures),
            *(f'<iframe src="{it}"></iframe><object data="{it}"></object>' for it in texts),
            *(
                f"""<script>
                fetch("{it}").then((got) => got.text()).then((text) => document.body.append(text));
                open("{it}");
                setTimeout(() => location = "{it}", 500);</script>"""
                for it in texts
            ),
            f'<script>new WebSocket("ws://{mock.host}/")</script>',
        ]
    )
    settings = Settings(writable_mounts=str(folder), browser=chromium, fetch_allow=mock.host)
    async with Toolbox(settings) as tools:
        assert "could not load" in await convert(folder, "a.html", html.encode(), "html.pdf", tools)
    check_pdf(folder / "html.pdf")
    assert not mock.requests
