"""Fonts in fpdf2's PDFs. By itself it fails on a curly quote, or leaves a gap."""

from collections.abc import Callable, Iterator
from pathlib import Path
from types import ModuleType
from typing import Any

from ..hooks import after_import, wrap
from .font_files import split_by_font, substitute

# fpdf2 declares this encoding for the standard fonts, but lets only Latin-1 into them.
_STANDARD = {
    character: code
    for code in range(0x80, 0xA0)
    for character in map(ord, bytes([code]).decode("cp1252", "ignore"))
}
_PREFIX = "fallback-"
_SYMBOL_FONTS = ("symbol", "zapfdingbats")


def _has(font: Any, character: str) -> bool:
    if font.type == "core":
        return ord(character) < 0x100 or ord(character) in _STANDARD
    return ord(character) in font.cmap


def _added(pdf: Any, path: Path) -> Any:
    key = _PREFIX + path.stem.lower()
    if key not in pdf.fonts:
        pdf.add_font(key, "", path)
    return pdf.fonts[key]


def _runs(pdf: Any, font: Any, text: str) -> Iterator[tuple[Any, str]]:
    """The text in pieces, each with the font to draw it in."""
    runs = split_by_font(text, lambda character: _has(font, character), font.name)
    for path, piece in runs or [(None, text)]:
        if path:
            yield _added(pdf, path), piece
        elif font.type == "core":
            yield font, piece.translate(_STANDARD).encode("latin-1", "replace").decode("latin-1")
        else:
            yield font, piece


@after_import("fpdf.fpdf")
def _patch_fonts(module: ModuleType) -> None:
    @wrap(module.FPDF, "add_font")
    def add_font(
        add: Callable[..., Any],
        pdf: Any,
        family: str | None = None,
        style: str = "",
        fname: object = None,
        *args: Any,
        **kwargs: Any,
    ) -> Any:
        return add(pdf, family, style, substitute(fname), *args, **kwargs)

    @wrap(module.FPDF, "normalize_text")
    def let_through(normalize: Callable[..., str], pdf: Any, text: str) -> str:
        try:
            return normalize(pdf, text)
        except module.FPDFUnicodeEncodingException:
            if pdf.font_family in _SYMBOL_FONTS:
                raise
            return text

    @wrap(module.FPDF, "_preload_font_styles")
    def split_fragments(preload: Callable[..., Any], pdf: Any, *args: Any, **kwargs: Any) -> Any:
        fragments = []
        for whole in preload(pdf, *args, **kwargs):
            runs = list(_runs(pdf, whole.font, whole.string))
            if runs == [(whole.font, whole.string)] or type(whole) is not module.Fragment:
                fragments.append(whole)
                continue
            for font, piece in runs:
                state = whole.graphics_state.copy()
                if font is not whole.font:
                    state.current_font, state.font_family, state.font_style = font, font.fontkey, ""
                fragments.append(module.Fragment(piece, state, whole.k, whole.link))
        return tuple(fragments)

    @wrap(module.FPDF, "_render_styled_text_line")
    def keep_font(render: Callable[..., Any], pdf: Any, line: Any, *args: Any, **rest: Any) -> Any:
        """Unless the page has its font, that of a line's first fragment becomes the current one."""
        first = line.fragments[0].font.fontkey if line.fragments else ""
        if first.startswith(_PREFIX) and not pdf.current_font_is_set_on_page:
            pdf._out(pdf._set_font_for_page(pdf.current_font, pdf.font_size_pt))
        return render(pdf, line, *args, **rest)

    @wrap(module.FPDF, "text")
    def draw_runs(
        draw: Callable[..., None], pdf: Any, x: float, y: float, *args: Any, **kwargs: Any
    ) -> None:
        """The one method that draws without making fragments."""
        text = next(iter([*args, *kwargs.values()]), "")
        if pdf.current_font is None:
            return draw(pdf, x, y, text)
        for font, piece in list(_runs(pdf, pdf.current_font, text)):
            if font is pdf.current_font:
                draw(pdf, x, y, piece)
                x += pdf.get_string_width(piece)
                continue
            lines = "U" * pdf.underline + "S" * pdf.strikethrough
            with pdf.local_context(font_family=font.fontkey, font_style=lines):
                draw(pdf, x, y, piece)
                x += pdf.get_string_width(piece)
        return None
