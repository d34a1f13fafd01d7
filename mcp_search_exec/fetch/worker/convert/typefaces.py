"""Chooses among the machine's fonts, for text whose own font is not installed."""

from __future__ import annotations

import re
from collections.abc import Iterable
from functools import cache
from pathlib import Path

from PIL import ImageFont

from mcp_search_exec.fonts import find_cjk_fonts, find_fonts

# File names, in order of preference.
_GENERIC = {
    "sans": ("arial.ttf", "liberationsans-regular.ttf", "notosans-regular.ttf", "dejavusans.ttf"),
    "serif": ("times new roman.ttf", "times.ttf", "liberationserif-regular.ttf", "dejavuserif.ttf"),
    "mono": ("courier new.ttf", "cour.ttf", "liberationmono-regular.ttf", "dejavusansmono.ttf"),
}
_CJK = re.compile("[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]")
_SAMPLE_CHARS = 300
_UNASSIGNED = "\U0010ffff"


@cache
def generic_family(style: str) -> str | None:
    """`style` is sans, serif or mono."""
    faces = _open([*find_fonts(_GENERIC[style]), *find_fonts(_GENERIC["sans"]), *find_cjk_fonts()])
    return next((face.getname()[0] for face in faces), None)


def family_for(text: str) -> str | None:
    """The font that has most of the text's Chinese, Japanese and Korean, or else a plain one."""
    wanted = list(dict.fromkeys(_CJK.findall(text)))[:_SAMPLE_CHARS]

    def coverage(face: ImageFont.FreeTypeFont) -> int:
        missing = bytes(face.getmask(_UNASSIGNED))
        return sum(bytes(face.getmask(letter)) != missing for letter in wanted)

    if wanted and (best := max(_open(find_cjk_fonts()), key=coverage, default=None)):
        return best.getname()[0]
    return generic_family("sans")


def _open(paths: Iterable[Path]) -> Iterable[ImageFont.FreeTypeFont]:
    for path in paths:
        try:
            yield ImageFont.FreeTypeFont(path, 12)
        except OSError:
            continue
