"""TrueType text in Pillow, which the host draws."""

import os
from collections.abc import Callable
from pathlib import Path
from types import ModuleType, SimpleNamespace
from typing import Any

from .. import advice, call
from ..hooks import after_import, wrap
from .font_files import FontFile, font_file, substitute
from .pillow import ask, unpack


class _Font:
    """What Pillow's `FreeTypeFont` expects of its C half."""

    def __init__(
        self,
        path: str,
        size: float,
        index: int = 0,
        encoding: str = "",
        font_bytes: bytes = b"",
        layout_engine: int = 0,
    ) -> None:
        self._file = font_file(Path(os.fsdecode(path))) if path else FontFile(font_bytes)
        self._size, self._index, self._is_basic = float(size), index, layout_engine == 0
        self._is_lent = Path(os.fsdecode(path)) in advice.lent_fonts()  # Some have no Latin.
        described = ask("font_use", self._file, self._size, index, self._is_basic, "describe", {})
        self.family, self.style, self.ascent, self.descent, self.height = described

    def _use(self, action: str, text: str | bytes, **options: object) -> Any:
        text = text if isinstance(text, str) else text.decode("latin-1")
        file = self._file if text.isascii() and not self._is_lent else self._file_for(text)
        index = self._index if file is self._file else 0
        return ask(
            "font_use", file, self._size, index, self._is_basic, action, {"text": text, **options}
        )

    def _file_for(self, text: str) -> FontFile:
        needed = {character for character in text if character.isprintable()} - {"\ufe0f"}
        if needed <= self._file.characters:
            return self._file
        for path in advice.OWN_FONTS / "DejaVuSans.ttf", *advice.lent_fonts():
            if needed <= font_file(path).characters:
                call.note(f"{self.family} lacks some characters, so {path.name} drew those lines.")
                return font_file(path)
        call.note("No font here has all of a line's characters, so some appear as boxes.")
        return self._file

    def getlength(self, text: str, mode: str, *layout: object) -> float:
        length: float = self._use("length", text, **_layout(mode, *layout))
        return length * 64

    def getsize(self, text: str, mode: str, *layout: object) -> tuple[tuple[int, int], ...]:
        left, top, right, bottom = self._use("box", text, **_layout(mode, *layout))
        return (right - left, bottom - top), (left, top)

    def render(self, text: str, _fill: object, mode: str, *arguments: Any) -> tuple[Any, Any]:
        *layout, stroke_width, filled, anchor, ink, start = arguments
        pixels, offset = self._use(
            "draw",
            text,
            **_layout(mode, *layout, anchor),
            stroke_width=float(stroke_width),
            stroke_filled=filled,
            ink=ink,
            start=[float(part) for part in start],
        )
        return unpack(pixels).im, tuple(offset)

    def getvarnames(self, *arguments: object) -> None:
        raise OSError("A variable font can be used only in its default style here.")

    getvaraxes = setvaraxes = getvarnames


def _layout(*values: object) -> dict[str, object]:
    return dict(zip(("mode", "direction", "features", "language", "anchor"), values, strict=False))


@after_import("PIL.ImageFont")
def _add_freetype(module: Any) -> None:
    # With HAVE_RAQM, Pillow passes on `direction` and the like for the host to accept or refuse.
    module.core = SimpleNamespace(getfont=_Font, HAVE_RAQM=True)

    @wrap(module, "truetype")
    def find(load: Callable[..., Any], font: object, *args: Any, **kwargs: Any) -> Any:
        return load(substitute(font), *args, **kwargs)

    @wrap(module, "load_default")
    def load_scalable(load: Callable[..., Any], size: float | None = None) -> Any:
        return load(10 if size is None else size)  # Only with a size does it believe in FreeType.


@after_import("pptx.text.fonts")
def _substitute_in_pptx(module: ModuleType) -> None:
    """`fit_text` measures with a desktop's font, which it looks for only on macOS and Windows."""

    def find(family: str, is_bold: bool, is_italic: bool) -> Any:
        return substitute(family + " Bold" * is_bold + " Italic" * is_italic)

    module.FontFiles.find = staticmethod(find)
