"""Finds the host's fonts."""

from __future__ import annotations

import os
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path

# For Chinese, Japanese and Korean, in order of preference. The sandbox is lent all of them: few
# cover the three languages, and reportlab can embed only those with TrueType outlines.
_CJK_FILE_NAMES = (
    # Linux
    "notosanscjk-regular.ttc",
    "notosanscjksc-regular.otf",
    "notosanscjk-vf.ttc",
    "sourcehansans-regular.ttc",
    "wqy-microhei.ttc",
    "wqy-zenhei.ttc",
    "droidsansfallbackfull.ttf",
    "ipag.ttf",
    "nanumgothic.ttf",
    # macOS
    "hiragino sans gb.ttc",
    "applesdgothicneo.ttc",
    "arial unicode.ttf",
    "stheiti light.ttc",
    # Windows
    "msyh.ttc",
    "malgun.ttf",
    "yugothr.ttc",
    "msjh.ttc",
    "simhei.ttf",
    "simsun.ttc",
    "msgothic.ttc",
)
_IN_HOME = (
    ".fonts",
    ".local/share/fonts",
    "Library/Fonts",
    "AppData/Local/Microsoft/Windows/Fonts",
)
# Office for Mac keeps Calibri and its other fonts to itself.
_OFFICE_FONTS = "/Applications/Microsoft Word.app/Contents/Resources/DFonts"


def _system_folders() -> list[str]:
    windows = os.environ.get("SYSTEMROOT")
    if windows:
        return [str(Path(windows, "Fonts"))]
    return ["/usr/share/fonts", "/usr/local/share/fonts", "/System/Library/Fonts", "/Library/Fonts"]


def font_folders() -> tuple[str, ...]:
    """All that exist, the user's own included."""
    folders = [*_system_folders(), _OFFICE_FONTS]
    with suppress(RuntimeError):  # There is no home folder.
        folders += (str(Path.home() / folder) for folder in _IN_HOME)
    return tuple(filter(os.path.isdir, folders))


def find_fonts(file_names: Sequence[str]) -> list[Path]:
    """Those of the system's fonts that have these names, which are in lower case, in that order."""
    found = {
        name.lower(): Path(folder, name)
        for root in _system_folders()
        for folder, _, names in os.walk(root)
        for name in names
        if name.lower() in file_names
    }
    return [found[name] for name in file_names if name in found]


def find_cjk_fonts() -> list[Path]:
    return find_fonts(_CJK_FILE_NAMES)
