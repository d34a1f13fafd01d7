"""matplotlib's fonts: the host's are added for Chinese, Japanese and Korean text."""

import re
from pathlib import Path
from types import ModuleType
from typing import Any

from . import call
from .hooks import after_import, wrap

_LENT_FONTS = Path("/usr/local/lib/fonts")
_CJK = re.compile("[\u1100-\u11ff\u2e80-\ud7ff\uf900-\ufaff\uff00-\uffef]")

_wants_cjk = False  # The fonts are large, so they are opened only for text that needs them.


@after_import("matplotlib.text")
def _watch_for_cjk(text: ModuleType) -> None:
    @wrap(text.Text, "set_text")
    def set_text(original, label, s):
        global _wants_cjk
        original(label, s)
        if not label._text.isascii() and _CJK.search(label._text):
            _wants_cjk = True


@after_import("matplotlib.font_manager")
def _add_fallbacks(font_manager: ModuleType) -> None:
    lent: list[Any] = []

    @wrap(font_manager.FontManager, "_find_fonts_by_props")
    def find_with_fallbacks(find, manager, prop, fontext="ttf", *args, **kwargs):
        found = find(manager, prop, fontext, *args, **kwargs)
        if not _wants_cjk or fontext != "ttf":
            return found
        # A session may resume on a machine with other fonts, so each call looks again.
        if not lent or lent[0] != call.number:
            paths = sorted(_LENT_FONTS.glob("*"))
            lent[:] = [call.number, *(font_manager.FontPath(str(path), 0) for path in paths)]
        return [*found, *lent[1:]]


@after_import("matplotlib._text_helpers")
def _note_missing_glyphs(helpers: ModuleType) -> None:
    @wrap(helpers, "warn_on_missing_glyph")
    def note_once(_warn, *args):
        call.note("No font here has some of the chart's characters, so they appear as boxes.")


@after_import("logging")
def _quieten_font_search(logging: ModuleType) -> None:
    def keep(record: Any) -> bool:
        """A missing font is logged for every label, and the font list can never be cached."""
        if record.levelno >= logging.WARNING and "not found" in str(record.msg):
            call.note("A font that the chart names is not installed, so another was used.")
        return False

    logging.getLogger("matplotlib.font_manager").addFilter(keep)
