"""The built-in engine, office2pdf."""

from __future__ import annotations

import io
import re
import zipfile
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING, TypeGuard

from mcp_search_exec.errors import FetchError
from mcp_search_exec.text import name_some, shorten

from .contents import Contents
from .features import LOST_BY_BUILTIN
from .losses import describe_losses
from .typefaces import family_for

if TYPE_CHECKING:
    from office2pdf import ConvertWarning, FallbackUsedWarning

# Free fonts that have the same widths as those of Office.
_SAME_WIDTHS = re.compile("Carlito|Caladea|Liberation|Arimo|Tinos|Cousine")
_DRAWN_CHARTS = {"bar", "line", "pie", "doughnut", "radar"}
# It draws any other shape as a rectangle.
_DRAWN_SHAPES = re.compile(
    "rect|flowChartProcess|roundRect|wedgeRoundRectCallout|ellipse|pie|triangle|rtTriangle|diamond"
    "|pentagon|hexagon|octagon|star[456]|(left|right|up|down)Arrow|chevron|homePlate|line"
    r"|(straight|bent)Connector\d"
)
_UNREADABLE_BITMAPS = (".bmp", ".tif", ".tiff")  # One of these would fail the whole file.


def to_pdf(
    body: bytes, source: str, contents: Contents, fonts: Sequence[str]
) -> tuple[bytes, list[str]]:
    try:
        import office2pdf
    except ImportError as error:
        raise FetchError(
            "The built-in converter has no build for this machine. Install LibreOffice, and "
            "check with `mcp-search-exec doctor`. fetch_page and documents.read give the text."
        ) from error

    options = office2pdf.ConvertOptions(
        font_paths=fonts,
        xlsx_ui_script="latin",
        # Without one, text in a font that is not installed gets no height, and lines overlap.
        last_resort_font_family=family_for("".join(contents.paragraphs)),
    )
    try:
        result = office2pdf.convert_bytes(_with_readable_bitmaps(body), source, options)
    except MemoryError:
        raise
    except BaseException as error:  # A Rust panic is not an Exception.
        raise FetchError(
            f"The built-in converter cannot draw this file ({shorten(str(error), 200)}). "
            "fetch_page and documents.read give its text."
        ) from error
    notes = describe_losses(contents, result.pdf, [*_known_losses(contents, result.warnings)])
    if contents.has_equations:
        notes.append("Equations may be drawn out of place.")
    if replaced := dict.fromkeys(_replaced_fonts(result.warnings)):
        notes.append(
            f"Other fonts stand in for {name_some(replaced)}, so Office may break lines elsewhere."
        )
    return result.pdf, notes


def _with_readable_bitmaps(body: bytes) -> bytes:
    """They become PNGs under their old names, since the engine goes by their content."""
    from PIL import Image

    with zipfile.ZipFile(io.BytesIO(body)) as old:
        names = dict.fromkeys(old.namelist())
        if not any(name.lower().endswith(_UNREADABLE_BITMAPS) for name in names):
            return body
        with zipfile.ZipFile(packed := io.BytesIO(), "w") as new:
            for name in names:
                part = old.open(name).read(old.getinfo(name).file_size)
                if name.lower().endswith(_UNREADABLE_BITMAPS):
                    picture = Image.open(io.BytesIO(part), formats=("BMP", "TIFF", "PNG", "JPEG"))
                    picture.convert("RGBA").save(png := io.BytesIO(), "PNG", compress_level=1)
                    part = png.getvalue()
                new.writestr(name, part)
    return packed.getvalue()


def _known_losses(contents: Contents, warnings: Sequence[ConvertWarning]) -> Iterator[str]:
    """What it admits to, and what it is known to drop without a warning."""
    admitted = (str(it).partition("] ")[2] for it in warnings if not _is_font_swap(it))
    if named := dict.fromkeys(admitted):
        yield name_some(named)
    if contents.charts_without_values:
        yield f"charts that store no values ({contents.charts_without_values})"
    if kinds := sorted(contents.chart_kinds - _DRAWN_CHARTS):
        yield f"the true form of {name_some(kinds)} charts"
    if shapes := sorted(it for it in contents.shape_kinds if not _DRAWN_SHAPES.fullmatch(it)):
        yield f"the true form of some shapes ({name_some(shapes)})"
    yield from sorted(contents.features & LOST_BY_BUILTIN)
    if contents.has_data_labels:
        yield "some data labels on charts"
    if contents.formulas_without_values:
        yield f"formulas that store no value ({contents.formulas_without_values})"


def _replaced_fonts(warnings: Sequence[ConvertWarning]) -> Iterator[str]:
    for warning in warnings:
        if _is_font_swap(warning) and not _SAME_WIDTHS.match(warning.to):
            yield warning.from_


def _is_font_swap(warning: ConvertWarning) -> TypeGuard[FallbackUsedWarning]:
    """Its other fallbacks are named in lower case, such as "data table" for a chart."""
    return warning.kind == "FallbackUsed" and not getattr(warning, "to", "")[:1].islower()
