"""Word's fields that store no result, but are drawn from their instruction or their settings."""

from __future__ import annotations

import re
from collections.abc import Sequence

from ..symbol_fonts import in_font

DEFAULT_CHOICE = 25  # what a form field stores in place of a choice, until one is made

_SYMBOL = re.compile(r'\s*SYMBOL\s+(0x[0-9A-F]{1,4}|\d{1,5})(?:.*?\\f\s*"([^"]*)")?', re.IGNORECASE)
_RUBY = re.compile(r"\s*EQ\b.*\\s\\up ?\d+\([^()]*\)[,;]([^()]*)\)", re.IGNORECASE)
_FRACTION = re.compile(r"\s*EQ\s+\\f\(([^(),;]*)[,;]([^()]*)\)\s*$", re.IGNORECASE)
_WRITTEN_OUT = re.compile(r"\s*(?:(?:MACRO|GOTO)BUTTON\s+\S+\s|(?=EQ\s))(.*)", re.IGNORECASE)


def field_text(instruction: str) -> str:
    """Nothing, for a field that stores its result."""
    if found := _SYMBOL.match(instruction):
        code = int(found[1], 16 if "x" in found[1].lower() else 10)
        return (
            in_font(chr(code), found[2] or "") if 0x20 <= code < 0xD800 or code >> 8 == 0xF0 else ""
        )
    if found := _FRACTION.match(instruction):
        return f" ({found[1]})/({found[2]})"
    found = _RUBY.match(instruction) or _WRITTEN_OUT.match(instruction)
    return found[1].strip() if found else ""


def tick_box(is_ticked: bool) -> str:
    return " ☒ " if is_ticked else " ☐ "


def choice(entries: Sequence[str], at: int) -> str:
    return entries[at] if 0 <= at < len(entries) else ""
