"""Writes out what a text's formatting means, the same way for every format.

anydoc escapes Markdown in a file's text. So marks pass through it as Unicode noncharacters, and
`Edits.finish` turns them into Markdown.
"""

from __future__ import annotations

import re
from dataclasses import dataclass, field
from functools import lru_cache
from typing import NamedTuple

from ..symbol_fonts import in_font, is_symbol_font
from ..unseen import HIDDEN_NOTE, MIN_POINTS, mark_hidden

WHITE = "FFFFFF"
RISES = {"superscript": 1, "super": 1, "subscript": -1, "sub": -1}
MIN_RISE = 4  # in half points. Less only nudges text into line.
TICKS_AND_BOXES = frozenset("☐☑☒□✓✔✗✘✕✖✅❌")
DAMAGE = "whatever was in the part of the file that is damaged"
DELETIONS = "text deleted with tracked changes"
UNCHECKED = "any pictures, comments and hidden parts"

_HIDDEN, _STRUCK, _RAISED, _LOWERED, _INSERT, _DESCRIPTION = (
    (chr(code), chr(code + 1)) for code in range(0xFDE0, 0xFDEC, 2)
)
ANY_MARK = re.compile("\ufde8[0-9]+\ufde9|[\ufde0-\ufdeb]")
_ORDINAL = re.compile(r"(st|nd|rd|th|er|re|ème)\b|[®™©°*†‡]")
_LETTER_OR_DIGIT = re.compile("[0-9A-Za-z]")
_SUM = re.compile(r"\w ?[-+−/] ?\w")
_HEX_COLOUR = re.compile("[0-9A-F]{6}")
_MAX_RAISED_CHARS = 30  # More is a line that was moved, not a power or a footnote's mark.
_MIN_CONTRAST = 12  # of 255, in any channel


class Look(NamedTuple):
    """How some text is drawn. A colour is six hexadecimal digits, or empty if it is not known."""

    font: str = ""
    points: float = 10
    colour: str = ""
    backdrop: str = WHITE
    rise: int = 0  # 1 for raised text, -1 for lowered
    is_hidden: bool = False
    is_struck: bool = False

    @property
    def is_unseen(self) -> bool:
        return self.is_hidden or self.points < MIN_POINTS or are_alike(self.colour, self.backdrop)

    @property
    def is_plain(self) -> bool:
        return not (self.rise or self.is_struck or self.is_unseen or is_symbol_font(self.font))


@lru_cache(maxsize=1024)
def are_alike(colour: str, other: str) -> bool:
    colour, other = colour.upper(), other.upper()
    if not (_HEX_COLOUR.fullmatch(colour) and _HEX_COLOUR.fullmatch(other)):
        return False
    pairs = zip(bytes.fromhex(colour), bytes.fromhex(other), strict=True)
    return all(abs(one - two) < _MIN_CONTRAST for one, two in pairs)


def marks_for(look: Look) -> tuple[str, str]:
    """What goes before and after a text that has this look."""
    marks = [_HIDDEN] * look.is_unseen + [_STRUCK] * look.is_struck
    marks += [_RAISED if look.rise > 0 else _LOWERED] * bool(look.rise)
    return "".join(start for start, _ in marks), "".join(end for _, end in reversed(marks))


def as_shown(text: str, look: Look) -> str:
    if not text.strip():
        return text
    start, end = marks_for(look)
    drawn = in_font(text, look.font)
    words = drawn.strip()
    return drawn.replace(words, f"{start}{words}{end}", 1)


def as_description(text: str) -> str:
    """What a picture says to those who cannot see it. anydoc gives it as ordinary text."""
    words = " ".join(text.split())
    return words and f"{_DESCRIPTION[0]}{words}{_DESCRIPTION[1]}"


@dataclass
class Edits:
    """What was found while a file was prepared for anydoc."""

    left_out: list[str] = field(default_factory=list)
    notes: list[str] = field(default_factory=list)
    texts: list[str] = field(default_factory=list)  # every piece of text that must be in the result
    appendix: list[str] = field(default_factory=list)  # Markdown that has no place in the file
    _inserts: list[str] = field(default_factory=list)

    def insert(self, markdown: str) -> str:
        """A token to put in the file, for Markdown that another reader wrote."""
        self._inserts.append(markdown)
        return f"{_INSERT[0]}{len(self._inserts) - 1}{_INSERT[1]}"

    def finish(self, text: str) -> str:
        if _HIDDEN[0] in text and HIDDEN_NOTE not in self.notes:
            self.notes.append(HIDDEN_NOTE)
        for (start, end), write in (
            (_INSERT, self._write_insert),
            (_HIDDEN, lambda found: mark_hidden(found[1].replace("\\[", "[").replace("\\]", "]"))),
            (_DESCRIPTION, lambda found: f"[picture: {found[1]}]"),
            (_STRUCK, lambda found: f"~~{found[1]}~~"),
            (_RAISED, _write_raised),
            (_LOWERED, _write_lowered),
        ):
            if start in text:
                if (start, end) != _INSERT:  # Files split text into runs at arbitrary places.
                    text = re.sub(f"{end}( *){start}", r"\1", text.replace(start * 2, start))
                if (start, end) in (_RAISED, _LOWERED):  # even where only a part is bold
                    text = re.sub(rf"{end}(\*+){start}", r"\1", text)
                text = re.sub(f"{start}([^{start}{end}]*){end}", write, text)
            text = text.replace(start, "").replace(end, "")
        return text

    def _write_insert(self, found: re.Match[str]) -> str:
        is_ours = found[1].isdecimal() and len(found[1]) < 9 and int(found[1]) < len(self._inserts)
        markdown = self._inserts[int(found[1])] if is_ours else ""
        if "\n" not in markdown:
            return markdown
        line = found.string[found.string.rfind("\n", 0, found.start()) + 1 : found.start()]
        if line.startswith("|"):
            return re.sub("\n+", "<br>", markdown.replace("|", r"\|"))
        is_last = found.string[found.end() : found.end() + 1] in ("", "\n")
        return "\n\n" * bool(line) + markdown + "\n\n" * (not is_last)


def _write_raised(found: re.Match[str]) -> str:
    """Unmarked, 10 to the 6th would read 106."""
    if _ORDINAL.fullmatch(found[1]) or len(found[1]) > _MAX_RAISED_CHARS:
        return found[1]
    is_end_unclear = _LETTER_OR_DIGIT.match(found.string, found.end()) or _SUM.search(found[1])
    return f"^({found[1]})" if is_end_unclear else f"^{found[1]}"


def _write_lowered(found: re.Match[str]) -> str:
    """H2O needs no mark, but 101 in base 2 does."""
    if found.string[found.end() : found.end() + 1].isdigit():
        return f"_({found[1]})"
    before = found.string[max(found.start() - 1, 0) : found.start()]
    return f"_{found[1]}" if before.isdigit() else found[1]
