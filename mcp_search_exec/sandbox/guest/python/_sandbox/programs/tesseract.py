"""`tesseract`, as pytesseract calls it. `documents.recognise` finds the words."""

import html
import io
import itertools
from argparse import Namespace
from collections.abc import Callable, Iterator
from pathlib import Path
from typing import Any, NamedTuple

import documents
from PIL import Image, ImageSequence

from .. import call
from ..libraries.pillow import encode
from .program import Options, Streams

_INSTEAD = (
    "It gives txt, tsv, hocr and pdf, in the languages of -l. Crop or turn the picture with PIL, "
    "and filter the text with re."
)
_VERSION = "5.0.0"  # pytesseract asks, to learn whether there is TSV.
_OUTPUT_SETTINGS = {f"tessedit_create_{kind}=1": kind for kind in ("txt", "tsv", "hocr", "pdf")}
_AUTOMATIC_LAYOUT = 3
_WITHOUT_RECOGNITION = (0, 2)
_USUAL_DPI = 300
_TSV_COLUMNS = "level page_num block_num par_num line_num word_num left top width height conf text"

Word = dict[str, Any]  # as `documents.recognise` gives it


class _Page(NamedTuple):
    picture: Any
    text: str
    lines: list[list[Word]]
    dpi: float


def main(program: str, arguments: list[str], streams: Streams) -> None:
    options = Options(program, _INSTEAD)
    options.add_argument("--version", "-v", action="store_true")
    options.flags("--list-langs")
    options.add_argument("-l", default="eng")
    options.add_argument("--psm", type=int, default=_AUTOMATIC_LAYOUT)
    options.add_argument("--oem", choices=("1", "3"))  # Both mean the neural network.
    options.add_argument("--dpi", type=float)
    options.add_argument("-c", action="append", default=[])
    options.add_argument("words", nargs="*")
    given = options.parse_intermixed_args(arguments)
    if given.version:
        return streams.print(f"tesseract {_VERSION}")
    if given.list_langs:
        call.note(
            "tesseract lists only eng. Name any other language, and it is fetched if need be."
        )
        return streams.print("List of available languages (1):\neng")
    if unknown := set(given.c) - _OUTPUT_SETTINGS.keys():
        options.error(f"it has no setting {min(unknown)}")
    if given.psm in _WITHOUT_RECOGNITION:
        options.error("it cannot report a page's orientation")
    kinds = {*given.words[2:], *(_OUTPUT_SETTINGS[each] for each in given.c)} - {"quiet"} or {"txt"}
    if len(given.words) < 2 or kinds - _WRITERS.keys():
        options.error("give a picture, the output's name and its formats")
    if given.psm != _AUTOMATIC_LAYOUT:
        call.note("--psm has no effect here, since tesseract always finds the layout by itself.")
    source, base = given.words[:2]
    data = streams.stdin if source in ("-", "stdin") else Path(source).read_bytes()
    pages = list(_recognise(data, given))
    for kind in sorted(kinds):
        if base in ("-", "stdout"):
            streams.stdout.append(_WRITERS[kind](pages))
        else:
            Path(f"{base}.{kind}").write_bytes(_WRITERS[kind](pages))
    return None


def _recognise(data: bytes, given: Namespace) -> Iterator[_Page]:
    with Image.open(io.BytesIO(data)) as image:
        frames = ImageSequence.Iterator(image) if image.format == "TIFF" else [image]
        for frame in frames:
            picture = Image.new("RGBA", frame.size, "white")
            picture.alpha_composite(frame.convert("RGBA"))
            picture = picture.convert("RGB")
            found = documents.recognise(encode(picture, "PNG", compress_level=1), given.l)
            lines = itertools.groupby(found["words"], lambda word: word["line"])
            stated_dpi = float(frame.info.get("dpi", [0])[0])
            dpi = given.dpi or (stated_dpi if stated_dpi >= 70 else _USUAL_DPI)
            yield _Page(picture, found["text"], [list(words) for _, words in lines], dpi)


def _box(words: list[Word]) -> tuple[int, int, int, int]:
    """Left, top, right and bottom."""
    return (
        round(min(word["left"] for word in words)),
        round(min(word["top"] for word in words)),
        round(max(word["left"] + word["width"] for word in words)),
        round(max(word["top"] + word["height"] for word in words)),
    )


def _as_text(pages: list[_Page]) -> bytes:
    return "\f".join(f"{page.text}\n" if page.text else "" for page in pages).encode()


def _as_tsv(pages: list[_Page]) -> bytes:
    """A page has one block and one paragraph."""
    rows: list[Any] = [_TSV_COLUMNS.split()]

    def add(place: list[int], box: tuple[int, ...], confidence: float = -1, text: str = "") -> None:
        left, top, right, bottom = box
        numbers = [len(place), *place, *[0] * (5 - len(place))]
        rows.append([*numbers, left, top, right - left, bottom - top, confidence, text])

    for number, page in enumerate(pages, 1):
        add([number], (0, 0, *page.picture.size))
        for place in ([number, 1], [number, 1, 1]) if page.lines else ():
            add(place, _box([word for line in page.lines for word in line]))
        for line_number, line in enumerate(page.lines, 1):
            add([number, 1, 1, line_number], _box(line))
            for word_number, word in enumerate(line, 1):
                place = [number, 1, 1, line_number, word_number]
                add(place, _box([word]), word["confidence"], word["text"])
    return "".join("\t".join(map(str, row)) + "\n" for row in rows).encode()


def _as_hocr(pages: list[_Page]) -> bytes:
    def element(tag: str, kind: str, box: tuple[int, ...], content: str, more: str = "") -> str:
        title = f"bbox {' '.join(map(str, box))}{more}"
        return f'<{tag} class="{kind}" title="{title}">{content}</{tag}>\n'

    def of_word(word: Word) -> str:
        confidence = f"; x_wconf {word['confidence']:.0f}"
        return element("span", "ocrx_word", _box([word]), html.escape(word["text"]), confidence)

    def of_page(page: _Page) -> str:
        lines = (
            element("span", "ocr_line", _box(line), "".join(map(of_word, line)))
            for line in page.lines
        )
        return element("div", "ocr_page", (0, 0, *page.picture.size), "".join(lines))

    head = '<html xmlns="http://www.w3.org/1999/xhtml"><head><meta charset="utf-8"/></head>'
    return f"{head}<body>\n{''.join(map(of_page, pages))}</body></html>\n".encode()


def _as_pdf(pages: list[_Page]) -> bytes:
    """Each picture, with its words over it in invisible ink."""
    from reportlab.lib.utils import ImageReader
    from reportlab.pdfgen.canvas import Canvas

    canvas = Canvas(file := io.BytesIO())
    for page in pages:
        scale, (width, height) = 72 / page.dpi, page.picture.size
        canvas.setPageSize((width * scale, height * scale))
        canvas.scale(scale, scale)
        jpeg = ImageReader(io.BytesIO(encode(page.picture, "JPEG", quality=85)))
        canvas.drawImage(jpeg, 0, 0, width, height)
        pen = canvas.beginText()
        pen.setTextRenderMode(3)
        for line in page.lines:
            _, top, _, bottom = _box(line)
            pen.setFont("Helvetica", size := max(bottom - top, 1))
            for word in line:
                natural = canvas.stringWidth(word["text"], "Helvetica", size) or 1
                pen.setTextOrigin(word["left"], height - bottom + size / 5)
                pen.setHorizScale(100 * word["width"] / natural)
                pen.textOut(word["text"] + " ")
        canvas.drawText(pen)
        canvas.showPage()
    canvas.save()
    return file.getvalue()


_WRITERS: dict[str, Callable[[list[_Page]], bytes]] = {
    "txt": _as_text,
    "tsv": _as_tsv,
    "hocr": _as_hocr,
    "pdf": _as_pdf,
}
