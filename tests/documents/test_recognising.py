"""The text of scans and photos."""

import random

import pytest
from PIL import Image, ImageChops, ImageOps

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.errors import InputError, SettingsError
from mcp_search_exec.fetch.ocr.languages import default_languages, read_languages
from mcp_search_exec.fetch.page import Models
from mcp_search_exec.fetch.worker.main import extract
from mcp_search_exec.fetch.worker.ocr import tesseract
from tests.documents.samples import printed, saved, scanned
from tests.support.client import connect
from tests.support.http import Response

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

LINES = (
    "The mooring fee is 41.20 a night,",
    "and the harbour office opens early",
    "on every day of the week.",
)
TEXT = " ".join(LINES)


@pytest.fixture(scope="module")
async def server(isolated_environment, folder, tessdata):
    async with connect(mounts=folder, ocr_data=tessdata, ocr_languages="eng") as connection:
        yield connection


@pytest.fixture
def read(tessdata):
    return lambda body, **how: extract(body, "", "", models=Models(str(tessdata), "eng"), **how)


def as_photo(page):
    """Tilted, and in a shadow that deepens towards one side."""
    light = Image.linear_gradient("L").rotate(90).resize(page.size).point(lambda at: 70 + at * 0.6)
    return ImageChops.multiply(page.rotate(6, Image.Resampling.BICUBIC, fillcolor=255), light)


async def test_a_scan_is_searched_marked_and_still_shown(server, folder):
    (folder / "scan.pdf").write_bytes(scanned(printed("Nothing of interest here"), printed(*LINES)))
    answer = await server.call("fetch_page", url="scan.pdf", query="mooring fee")
    assert "Page 2 (recognised)" in answer.text and "41.20" in answer.text
    assert "recognised from a picture, as eng" in answer.text
    assert len(answer.images) == 2


@pytest.mark.parametrize(
    "spoil",
    [
        as_photo,
        ImageOps.invert,
        lambda page: page.resize((420, 210), Image.Resampling.LANCZOS),
        *(lambda page, turn=turn: page.rotate(turn, expand=True) for turn in (90, 180, 270)),
        lambda page: Image.merge("LA", (Image.new("L", page.size), ImageOps.invert(page))),
    ],
    ids=["photo", "light on dark", "small", "left", "upside down", "right", "transparent"],
)
def test_a_picture_reads_as_a_clean_scan_does(read, spoil):
    assert " ".join(read(saved(spoil(printed(*LINES)), "PNG")).text.split()) == TEXT


def test_columns_are_read_one_after_the_other_and_a_table_by_rows(read):
    left = [f"the {word} boats sail out at dawn" for word in ("red", "old", "tall", "new", "slow")]
    right = [f"and {word} crews come in by dusk" for word in ("all", "few", "most", "some", "both")]
    page = Image.new("L", (1700, 1300), 255)
    page.paste(printed(*left, size=(850, 550)))
    page.paste(printed(*right, size=(850, 550)), (750, 0))
    page.paste(printed(" ".join(LINES[:2]), size=(1700, 200)), (0, 500))
    for place, cells in enumerate(
        [("Pier", "North", "South"), ("May", "", "17"), ("June", "25", "38")]
    ):
        page.paste(printed(*cells, size=(400, 400)), (400 * place, 700))
    lines = list(filter(None, read(saved(page, "PNG")).text.splitlines()))
    assert lines[:10] == [*left, *right]
    assert lines[-3:] == ["Pier\tMay\tJune", "North\t\t25", "South\t17\t38"]


def test_cells_that_tesseract_passes_over_are_read_into_their_rows(read, monkeypatch):
    """Which cells it skips depends on its version, so the first reading is made to lose some."""
    page = Image.new("L", (1700, 600), 255)
    for place, cells in enumerate([("Pier", "North", "South"), ("Fee", "31.50", "94.25")]):
        page.paste(printed(*cells, size=(500, 400)), (500 * place, 0))
    read_all, losses = tesseract._read, [("31.50", "94.25"), ()]

    def read_some(*arguments):
        lost = losses.pop(0)
        return [word for word in read_all(*arguments) if word.text not in lost]

    monkeypatch.setattr(tesseract, "_read", read_some)
    assert read(saved(page, "PNG")).text.splitlines() == [
        "Pier\tFee",
        "North\t31.50",
        "South\t94.25",
    ]


def test_a_picture_of_no_text_gives_none(read):
    noise = Image.frombytes("L", (60, 40), random.Random(24).randbytes(2400))
    page = read(saved(noise.resize((900, 600), Image.Resampling.BICUBIC), "PNG"))
    assert not page.text and len(page.images) == 1


def test_pages_that_there_was_no_time_for_are_named(read):
    pages = [printed(f"This is sheet number {number}") for number in range(1, 8)]
    fax = saved(pages[0], "TIFF", save_all=True, append_images=pages[1:])
    for body in (scanned(*pages), fax):
        page = read(body, ocr_s=0)
        assert "sheet number 1" in page.text and "number 7" not in page.text
        assert any("for lack of time" in note and '-7"' in note for note in page.notes)
        assert "sheet number 7" in read(body, ocr_s=0, pages=[(7, 7)]).text


async def test_code_gets_the_text_and_each_words_place(server, folder):
    page = printed("Mooring total 41.20")
    (folder / "a.png").write_bytes(saved(page.rotate(90, expand=True), "PNG"))
    answer = await server.python(
        """
import documents
print(documents.read("/mnt/files/a.png"))
found = documents.recognise("/mnt/files/a.png", "en")
print(found["text"], [word["confidence"] > 60 for word in found["words"]])
from PIL import Image, ImageOps
left, top, right, bottom = ImageOps.invert(Image.open("/mnt/files/a.png")).getbbox()
first, *_, last = found["words"]
errors = first["top"] + first["height"] - bottom, last["top"] - top, first["left"] - left
print(max(map(abs, errors)) < 9)
documents.recognise("/mnt/files/a.png", "fra")"""
    )
    assert "Mooring total 41.20\nMooring total 41.20 [True, True, True]\nTrue\n" in answer.text
    assert "has no fra.traineddata" in answer.text
    assert "a.png: The text was recognised" in answer.text and not answer.images


async def test_language_data_is_downloaded_at_the_first_scan_and_only_once(
    tessdata, tmp_path, serve
):
    mirror = serve(lambda request: Response((tessdata / request.path[1:]).read_bytes()))
    (scan := tmp_path / "scan.pdf").write_bytes(scanned(printed(*LINES)))
    (plain := tmp_path / "a.txt").write_bytes(b"No scan")
    settings = Settings(
        tools="fetch_page", cache_dir=tmp_path, ocr_data=mirror.url, env={"LC_ALL": "de_DE.UTF-8"}
    )
    for requests_before in (0, 2):
        async with Toolbox(settings) as tools:
            await tools.fetch(plain)
            assert len(mirror.requests) == requests_before
            page = await tools.fetch(scan)
        assert "41.20" in page.text and "as eng+deu" in page.notes[0]
    assert sorted(it.path for it in mirror.requests) == ["/deu.traineddata", "/eng.traineddata"]


@pytest.mark.parametrize(
    ("response", "reason"), [(Response(b"other"), "its hash"), (Response(b"", 404), "HTTP 404")]
)
async def test_without_sound_data_a_scan_comes_as_pictures(tmp_path, serve, response, reason):
    mirror = serve(lambda _: response)
    (scan := tmp_path / "scan.pdf").write_bytes(scanned(printed(*LINES)))
    settings = Settings(
        tools="fetch_page", cache_dir=tmp_path, ocr_data=mirror.url, ocr_languages="eng"
    )
    async with Toolbox(settings) as tools:
        for _ in range(2):
            page = await tools.fetch(scan)
            assert not page.text and len(page.images) == 1 and reason in page.notes[-1]
    assert len(mirror.requests) == 1 and not list(tmp_path.glob("tessdata/*"))


@pytest.mark.parametrize(
    "typed", ["eng+deu", "ENG + Deu", "en, de-AT", "English German", "en_GB.UTF-8;de;eng"]
)
def test_languages_are_read_as_people_type_them(typed):
    assert read_languages(typed) == ("eng", "deu")


async def test_a_language_is_never_a_path():
    with pytest.raises(InputError, match="such as eng"):
        read_languages("../eng")
    with pytest.raises(SettingsError, match="OCR_LANGUAGES"):
        async with Toolbox(Settings(tools="fetch_page", ocr_languages="../eng")):
            pass


@pytest.mark.parametrize(
    ("tag", "expected"), [("C.UTF-8", "eng"), ("zh_TW.UTF-8", "eng+chi_tra"), ("ja_JP", "eng+jpn")]
)
def test_the_default_is_english_and_the_systems_language(tag, expected):
    assert "+".join(default_languages({"LANG": tag})) == expected
