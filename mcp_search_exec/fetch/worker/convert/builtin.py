"""The built-in engine, office2pdf."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping, Sequence
from typing import TYPE_CHECKING

from mcp_search_exec.errors import FetchError
from mcp_search_exec.text import name_some, shorten

from .contents import read_contents
from .losses import describe_losses
from .typefaces import family_for

if TYPE_CHECKING:
    from office2pdf import ConvertWarning

# Free fonts that have the same widths as those of Office.
_SAME_WIDTHS = re.compile("Carlito|Caladea|Liberation|Arimo|Tinos|Cousine")
_NO_GLYPH = ".notdef"


def to_pdf(
    body: bytes, source: str, parts: Mapping[str, bytes], fonts: Sequence[str]
) -> tuple[bytes, list[str]]:
    try:
        import office2pdf
    except ImportError as error:
        raise FetchError(
            "The built-in converter has no build for this machine. Install LibreOffice, and "
            "check with `mcp-search-exec doctor`. fetch_page and documents.read give the text."
        ) from error

    contents = read_contents(parts)
    options = office2pdf.ConvertOptions(
        font_paths=fonts,
        xlsx_ui_script="latin",
        # Without one, text in a font that is not installed gets no height, and lines overlap.
        last_resort_font_family=family_for("".join(contents.paragraphs)),
    )
    try:
        result = office2pdf.convert_bytes(body, source, options)
    except MemoryError:
        raise
    except BaseException as error:  # A Rust panic is not an Exception.
        raise FetchError(
            f"The built-in converter cannot draw this file ({shorten(str(error), 200)}). "
            "fetch_page and documents.read give its text."
        ) from error
    lost = list(_skipped(result.warnings))
    if contents.charts_without_values:
        lost.append(f"charts that store no values ({contents.charts_without_values})")
    if contents.has_data_labels:
        lost.append("some data labels on charts")
    if contents.formulas_without_values:
        lost.append(f"formulas that store no value ({contents.formulas_without_values})")
    notes = describe_losses(contents, result.pdf, lost)
    if contents.has_equations:
        notes.append("Equations may be drawn out of place.")
    return result.pdf, notes + _on_fonts(result.warnings)


def _skipped(warnings: Sequence[ConvertWarning]) -> Iterator[str]:
    from office2pdf import FallbackUsedWarning

    others = (
        str(it).partition("] ")[2] for it in warnings if not isinstance(it, FallbackUsedWarning)
    )
    if named := dict.fromkeys(others):
        yield name_some(named)


def _on_fonts(warnings: Sequence[ConvertWarning]) -> list[str]:
    from office2pdf import FallbackUsedWarning

    swaps = [it for it in warnings if isinstance(it, FallbackUsedWarning)]
    replaced = {
        it.from_: None for it in swaps if it.to != _NO_GLYPH and not _SAME_WIDTHS.match(it.to)
    }
    if not replaced:
        return []
    return [f"Other fonts stand in for {name_some(replaced)}, so Office may break lines elsewhere."]
