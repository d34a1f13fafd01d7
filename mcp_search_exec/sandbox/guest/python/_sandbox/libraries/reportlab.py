"""Fonts in reportlab's PDFs. By itself it draws a box, with no warning, for what a font lacks."""

import functools
from collections.abc import Callable
from pathlib import Path
from types import ModuleType
from typing import Any

from .. import call
from ..hooks import after_import, wrap
from .font_files import NO_CJK_FONT, embeddable_font, split_by_font, substitute

_SAMPLES = {"chs": "汉", "cht": "漢", "jpn": "あ", "kor": "한"}


def _has(font: Any, character: str) -> bool:
    if font._dynamicFont:
        return ord(character) in font.face.charToGlyph
    return bool(character.encode(font.encName, "ignore"))


def _runs(font: Any, text: object) -> list[tuple[Any, str]] | None:
    """The text in pieces, each with the font to draw it in. None if the one font will do."""
    text = text.decode(errors="replace") if isinstance(text, bytes) else text
    # A subclass of str has been shaped for its font, and Symbol's codes are its own.
    if type(text) is not str or font._multiByte > font._dynamicFont:
        return None
    if not font._dynamicFont and (text.isascii() or font.face.requiredEncoding):
        return None
    name = font.face.name
    name = name.decode(errors="replace") if isinstance(name, bytes) else name
    runs = split_by_font(text, functools.partial(_has, font), name)
    return runs and [(_registered(path) if path else font, piece) for path, piece in runs]


@functools.cache
def _registered(path: Path) -> Any:
    from reportlab.pdfbase import pdfmetrics
    from reportlab.pdfbase.ttfonts import TTFont

    pdfmetrics.registerFont(TTFont(name := f"fallback-{path.stem}", str(path)))
    return pdfmetrics.getFont(name)


def _measure_with_fallbacks(kind: type) -> None:
    @wrap(kind, "stringWidth")
    def measure(
        width: Callable[..., float], font: Any, text: Any, *args: Any, **rest: Any
    ) -> float:
        if not (runs := _runs(font, text)):
            return width(font, text, *args, **rest)
        return sum(
            type(each).stringWidth.__wrapped__(each, piece, *args, **rest) for each, piece in runs
        )


@after_import("reportlab.pdfgen.textobject")
def _draw_with_fallbacks(module: ModuleType) -> None:
    @wrap(module.PDFTextObject, "_formatText")
    def format_text(format_in_one_font: Callable[..., str], pen: Any, text: Any) -> str:
        name, size, code = pen._fontname, pen._fontsize, pen._code
        if not (runs := _runs(module.pdfmetrics_getFont(name), text)):
            return format_in_one_font(pen, text)
        pen._code = operators = []
        try:
            for font, piece in runs:
                pen._setFont(font.fontName, size)
                operators.append(format_in_one_font(pen, piece))
        finally:
            pen._setFont(name, size)
            pen._code = code
        return " ".join(operators)


@after_import("reportlab.pdfbase.ttfonts")
def _patch_truetype_fonts(module: ModuleType) -> None:
    _measure_with_fallbacks(module.TTFont)

    @wrap(module, "TTFOpenFile")
    def find(open_font: Callable[..., Any], name: str) -> Any:
        try:
            return open_font(name)
        except (OSError, module.TTFError):
            return open_font(substitute(name))


@after_import("reportlab.pdfbase.pdfmetrics")
def _patch_other_fonts(module: ModuleType) -> None:
    _measure_with_fallbacks(module.Font)

    @wrap(module, "registerFont")
    def register(original: Callable[..., None], font: Any) -> None:
        """STSong-Light and its like are only named in a PDF, and many viewers then draw nothing."""
        if type(font).__name__ == "UnicodeCIDFont":
            from reportlab.pdfbase.ttfonts import TTFont

            if path := embeddable_font(_SAMPLES[font.language]):
                call.note(f"{font.fontName} cannot be embedded, so {path} was used in its place.")
                font = TTFont(font.fontName, str(path))
            else:
                call.note(
                    f"{font.fontName} is not embedded, so some viewers show no text. {NO_CJK_FONT}"
                )
        original(font)
