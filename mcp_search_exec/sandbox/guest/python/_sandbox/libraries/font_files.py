"""Chooses among the fonts that are here: for a desktop's font, and for what a font lacks."""

import functools
import io
import itertools
import os
import re
import unicodedata
from collections.abc import Callable
from pathlib import Path
from typing import Any

from .. import advice, call
from ..held import HeldFile

NO_CJK_FONT = (
    "This machine has no TrueType font for Chinese, Japanese or Korean. Ask the user for a .ttf "
    "file, and register it."
)
_USERS_FOLDERS = ("/work/", "/tmp/", "/mnt/")
_FOR_CJK = re.compile(
    "cjk|sim(hei|sun|kai|fang)|msyh|msjh|pingfang|heiti|songti|hiragino|wqy|sourcehan|meiryo|"
    "msgothic|yugoth|malgun|nanum|noto.*(sc|tc|jp|kr)\\b"
)
_CJK = re.compile("[\u2e80-\ud7ff]")
# A word of an alphabet changes font as a whole, since it would look patched together otherwise.
_WORD_OR_CHARACTER = re.compile(r"(?:(?=[^\W\d_])[\0-\u2dff]|[\u0300-\u036f])+|.", re.DOTALL)
_INVISIBLE = dict.fromkeys([*range(0x200B, 0x2010), 0x2060, 0xFE0E, 0xFE0F, 0xFEFF])


class FontFile(HeldFile):
    @functools.cached_property
    def characters(self) -> frozenset[str]:
        from matplotlib.ft2font import FT2Font

        return frozenset(map(chr, FT2Font(io.BytesIO(self.data)).get_charmap()))

    @property
    def has_truetype_outlines(self) -> bool:
        return b"glyf" in self.data[:1024]  # where the first font's tables are listed


@functools.lru_cache(maxsize=8)
def _read_font(path: Path, _modified_ns: int) -> FontFile:
    return FontFile(path.read_bytes())


def font_file(path: Path) -> FontFile:
    return _read_font(path, path.stat().st_mtime_ns)


def substitute(wanted: object) -> Any:
    """The font as it was given or, if it is a missing desktop's font, the nearest one here."""
    if not isinstance(wanted, str | os.PathLike) or Path(wanted).is_file():
        return wanted
    path = os.fspath(wanted)
    if path.startswith(_USERS_FOLDERS):
        return wanted
    name = re.split(r"[\\/]", path)[-1]
    stem = name.lower().rpartition(".")[0] or name.lower()
    for own in advice.OWN_FONTS.glob("*.ttf"):
        if own.stem.lower() == stem:
            return str(own)
    found = (_FOR_CJK.search(stem) and embeddable_font("中")) or _nearest_dejavu(stem)
    call.note(f"The font {name} is not installed, so {found.name} was used instead.")
    return str(found)


def _nearest_dejavu(name: str, family: str | None = None) -> Path:
    if family is None:
        is_serif = re.search("times|georgia|cambria|garamond|(?<!sans.)serif", name)
        is_mono = re.search("mono|cour|consol|menlo", name)
        family = "SansMono" if is_mono else "Serif" if is_serif else "Sans"
    style = "Bold" if re.search("bold|black|impact|(bd|bi|ib)$", name) else ""
    if re.search("italic|oblique|(ariali|timesi|bi)$", name):
        style += "Italic" if family == "Serif" else "Oblique"
    return advice.OWN_FONTS / f"DejaVu{family}{'-' * bool(style)}{style}.ttf"


def _can_embed(path: Path, sample: str) -> bool:
    font = font_file(path)
    return font.has_truetype_outlines and font.characters.issuperset(sample)


def embeddable_font(sample: str) -> Path | None:
    """A font of the host's that a PDF can hold, with these characters and, if possible, Latin."""
    wanted = itertools.product((sample + "A1", sample), advice.lent_fonts())
    return next((path for characters, path in wanted if _can_embed(path, characters)), None)


@functools.lru_cache(maxsize=8192)
def _fallback(piece: str, font_name: str, _call_number: int) -> Path | None:
    """Each call looks again, since a session may resume on a machine with other fonts."""
    own = [_nearest_dejavu(font_name), _nearest_dejavu(font_name, "Sans"), _nearest_dejavu("")]
    fonts = [] if _CJK.match(piece) else [*own, advice.OWN_FONTS / "STIXGeneral.ttf"]
    return next((path for path in fonts + advice.lent_fonts() if _can_embed(path, piece)), None)


def split_by_font(
    text: str, has: Callable[[str], bool], font_name: str
) -> list[tuple[Path | None, str]] | None:
    """A PDF's text in pieces, each with the font that is to draw it in place of the chosen one.

    None if the chosen font, whose characters `has` knows, lacks nothing.
    """
    lacking = {character for character in set(text) if character >= " " and not has(character)}
    if not lacking:
        return None
    text = text.translate({code: None for code in _INVISIBLE if chr(code) in lacking})
    pieces: list[tuple[Path | None, str]] = []
    for piece in _WORD_OR_CHARACTER.findall(text):
        if lacking.isdisjoint(piece):
            pieces.append((None, piece))
        elif path := _fallback(piece, font_name.lower(), call.number):
            pieces.append((path, piece))
            if unicodedata.bidirectional(piece[0]) in ("R", "AL"):
                _note_right_to_left()
        else:
            pieces.append((None, piece))
            _note_missing(piece)
    runs = itertools.groupby(pieces, lambda pair: pair[0])
    return [(path, "".join(piece for _, piece in run)) for path, run in runs] or [(None, "")]


def _note_right_to_left() -> None:
    call.note(
        "This library draws Arabic and Hebrew from left to right, with no letters joined. Write "
        "HTML or a Word file, and make the PDF with documents.convert."
    )


def _note_missing(piece: str) -> None:
    why = NO_CJK_FONT if _CJK.match(piece) else "No font here has them, as for most emoji."
    call.note(f"Some of the PDF's characters came out as black boxes or gaps. {why}")
