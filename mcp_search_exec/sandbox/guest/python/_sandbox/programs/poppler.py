"""Poppler's `pdftoppm`, `pdftocairo` and `pdfinfo`, as far as pdf2image uses them. PDFium draws."""

import io
import math
from argparse import Namespace
from pathlib import Path
from typing import Any

from pypdfium2 import PdfDocument, PdfiumError

from .. import call
from ..libraries.pillow import encode
from .program import Options, ProgramError, Streams

_INSTEAD = "Use pdf2image for pictures, and pypdf or pdfplumber for the rest."
_VERSION = "24.0.0"  # pdf2image drops some options without a word if it reads an old one.
_FORMATS = {"png": "png", "jpeg": "jpg", "tiff": "tif"}
_DESCRIPTIONS = ("Title", "Subject", "Keywords", "Author", "Creator", "Producer")
_POINTS_PER_INCH = 72


def main(program: str, arguments: list[str], streams: Streams) -> None:
    options = Options(program, _INSTEAD)
    options.flags("-v -q")
    for name in "-upw", "-opw":
        options.add_argument(name, dest="password")
    options.add_argument("-f", type=int, default=1)
    options.add_argument("-l", type=int)
    options.add_argument("file", nargs="?", default="-")
    if program == "pdfinfo":
        options.flags("-rawdates")
    else:
        _add_drawing_options(options)
    given = options.parse_intermixed_args(arguments)
    if given.v:
        return streams.warn(f"{program} version {_VERSION}")
    if program == "pdftocairo" and not any(getattr(given, name) for name in _FORMATS):
        options.error("it writes only -png, -jpeg and -tiff")
    try:
        data = streams.stdin if given.file == "-" else Path(given.file).read_bytes()
        document = PdfDocument(data, given.password)
        numbers = range(max(given.f, 1), min(given.l or len(document), len(document)) + 1)
        if not numbers:
            raise ProgramError(f"Wrong page range given: the PDF has {len(document)} pages.")
        if program == "pdfinfo":
            return _describe(document, len(data), numbers, given, streams)
    except PdfiumError as error:
        raise ProgramError(str(error)) from None
    if program == "pdftocairo" and given.root is None:
        given.root = Path(given.file).stem
    # A page that cannot be drawn raises: pdf2image ignores the status, and would leave it out.
    return _draw_pages(document, numbers[:1] if given.singlefile else numbers, given, streams)


def _add_drawing_options(options: Options) -> None:
    options.flags("-png -jpeg -tiff -gray -mono -transp -singlefile -cropbox -hide-annotations")
    options.add_argument("-r", type=float, default=150)
    for name in "-scale-to", "-scale-to-x", "-scale-to-y", "-x", "-y", "-W", "-H":
        options.add_argument(name, type=int, default=0)
    options.add_argument("-jpegopt", type=_jpeg_options, default={})
    options.add_argument("root", nargs="?")


def _jpeg_options(text: str) -> dict[str, int]:
    pairs = dict(pair.split("=") for pair in text.split(","))
    if pairs.keys() - {"quality", "progressive", "optimize"}:
        raise ValueError
    return {key: int(value) if key == "quality" else value == "y" for key, value in pairs.items()}


def _describe(
    document: PdfDocument, size: int, numbers: range, given: Namespace, streams: Streams
) -> None:
    metadata = document.get_metadata_dict()
    names = (*_DESCRIPTIONS, "CreationDate", "ModDate")
    facts: dict[str, object] = {name: metadata[name] for name in names if metadata.get(name)}
    facts["Pages"] = len(document)
    for number in numbers if given.l else numbers[:1]:
        label = f"Page {number:4} size" if given.l else "Page size"
        facts[label] = "{:g} x {:g} pts".format(*document[number - 1].get_size())
    facts["File size"] = f"{size} bytes"
    if version := document.get_version():
        facts["PDF version"] = version / 10
    for name, value in facts.items():
        streams.print(f"{name + ':':16} {' '.join(str(value).split())}")


def _draw_pages(document: PdfDocument, numbers: range, given: Namespace, streams: Streams) -> None:
    kind = next((name for name in _FORMATS if getattr(given, name)), "ppm")
    suffix = _FORMATS.get(kind) or ("pbm" if given.mono else "pgm" if given.gray else "ppm")
    to_stdout = given.root in (None, "-")
    if to_stdout and suffix == "ppm":
        _check_room([_pixel_size(document[number - 1].get_size(), given) for number in numbers])
    for number in numbers:
        image = _draw(document[number - 1], given)
        if kind == "png":
            data = encode(image, "PNG", compress_level=3)
        else:
            image.save(file := io.BytesIO(), kind, **given.jpegopt)
            data = file.getvalue()
        if to_stdout:
            streams.stdout.append(data)
        else:
            ending = "" if given.singlefile else f"-{number:0{len(str(len(document)))}}"
            Path(f"{given.root}{ending}.{suffix}").write_bytes(data)


def _check_room(sizes: list[tuple[int, int]]) -> None:
    """Fail at once rather than after the drawing. pdf2image holds each page twice."""
    needed_mb = 2 * sum(3 * width * height for width, height in sizes) >> 20
    if len(sizes) > 1 and needed_mb > call.program.memory_mb:
        raise MemoryError(
            f"{len(sizes)} pages at this resolution need {needed_mb:,} MB. Lower dpi, or take a "
            "few at a time with first_page and last_page."
        )


def _pixel_size(points: tuple[float, float], given: Namespace) -> tuple[int, int]:
    wanted = given.scale_to_x, given.scale_to_y
    scales = [pixels / side for pixels, side in zip(wanted, points, strict=True) if pixels > 0]
    if len(scales) == 2:
        return wanted
    scale = given.scale_to / max(points) or max(scales, default=given.r / _POINTS_PER_INCH)
    width, height = (max(math.ceil(side * scale - 1e-6), 1) for side in points)
    return width, height


def _draw(page: Any, given: Namespace) -> Any:
    points = page.get_size()
    size = _pixel_size(points, given)
    # PDFium rounds a size up, so the scale that gives neither side too many pixels is used.
    scales = sorted(pixels / side * (1 - 1e-9) for pixels, side in zip(size, points, strict=True))
    is_stretched = given.scale_to_x > 0 and given.scale_to_y > 0
    image = page.render(
        scales[is_stretched],
        grayscale=given.gray or given.mono,
        fill_color=(255, 255, 255, 0 if given.transp else 255),
        draw_annots=not given.hide_annotations,
    ).to_pil()
    image = image if image.size == size else image.resize(size)
    if given.x or given.y or given.W or given.H:
        right = min(given.x + (given.W or image.width), image.width)
        bottom = min(given.y + (given.H or image.height), image.height)
        image = image.crop((given.x, given.y, right, bottom))
    return image.convert("1") if given.mono else image
