"""Edits JSON that may have comments and trailing commas, by splicing its text.

Overwriting those two with spaces gives plain JSON with everything at the same offset, so the
standard decoder does all the parsing.
"""

from __future__ import annotations

import json
import re
from typing import Any, NamedTuple

from .syntax import Keys, UneditableError, line_ending, nest

# An unclosed string or comment matches too, or each later opening would be scanned to the end.
_STRING = r'"(?:[^"\\]++|\\.)*+"?'
_COMMENT = re.compile(rf"{_STRING}|(//[^\r\n]*|/\*.*?\*/)|/\*.*", re.DOTALL)
_TRAILING_COMMA = re.compile(rf"{_STRING}|(,)(?=\s*+[}}\]])", re.DOTALL)
_SEPARATORS = re.compile(r"[\s:,]*")
_INDENT = re.compile(r"[ \t]*")
# Numbers stay text: only their sameness matters here, and NaN does not equal itself.
_DECODER = json.JSONDecoder(parse_int=str.encode, parse_float=str.encode, parse_constant=str.encode)


class _Member(NamedTuple):
    key: str
    start: int
    value_start: int
    end: int


def parse(text: str) -> dict[str, Any]:
    plain = _plain(text)
    try:
        document = _DECODER.decode(plain) if plain.strip() else {}
    except json.JSONDecodeError as error:
        reason = error.msg.removesuffix(" at")
        place = f"line {error.lineno}, column {error.colno}"
        raise UneditableError(f"it is not valid JSON ({reason} at {place})") from None
    if not isinstance(document, dict):
        raise UneditableError("it does not hold a JSON object")
    return document


def is_plain(text: str) -> bool:
    """Whether it has neither comments nor trailing commas."""
    return _plain(text) == text


def put(text: str, keys: Keys, value: object) -> str:
    return _Editor(text).put(keys, value)


def _plain(text: str) -> str:
    return _TRAILING_COMMA.sub(_blank, _COMMENT.sub(_blank, text))


def _blank(match: re.Match[str]) -> str:
    return re.sub(r"[^\r\n]", " ", match[0]) if match[1] else match[0]


def _past(pattern: re.Pattern[str], text: str, offset: int) -> int:
    match = pattern.match(text, offset)
    return match.end() if match else offset


class _Editor:
    def __init__(self, text: str) -> None:
        self._newline = line_ending(text)
        if not _plain(text).strip():
            ends_its_line = not text or text.endswith(("\r", "\n"))
            text += ("" if ends_its_line else self._newline) + "{}" + self._newline
        self._text, self._plain = text, _plain(text)
        indented = re.search(r'[\r\n]([ \t]+)"', self._plain)
        self._step = indented[1] if indented else "  "

    def put(self, keys: Keys, value: object) -> str:
        opening = self._plain.index("{")
        while True:
            key, *keys = keys
            members, closing = self._members(opening)
            found = [member for member in members if member.key == key]
            if len(found) > 1:
                raise UneditableError(f'it has "{key}" twice; merge the two')
            if not found:
                return self._append(opening, members, closing, key, nest(keys, value))
            [member] = found
            if not keys or self._plain[member.value_start] != "{":
                rendered = self._render(nest(keys, value), self._indent_at(member.start))
                return self._text[: member.value_start] + rendered + self._text[member.end :]
            opening = member.value_start

    def _members(self, opening: int) -> tuple[list[_Member], int]:
        """An object's members, and the offset of its closing brace."""
        members, end = [], opening + 1
        while self._plain[start := _past(_SEPARATORS, self._plain, end)] != "}":
            key, key_end = _DECODER.raw_decode(self._plain, start)
            value_start = _past(_SEPARATORS, self._plain, key_end)
            _, end = _DECODER.raw_decode(self._plain, value_start)
            members.append(_Member(key, start, value_start, end))
        return members, start

    def _append(
        self, opening: int, members: list[_Member], closing: int, key: str, value: object
    ) -> str:
        text, outer = self._text, self._indent_at(opening)
        last_end = members[-1].end if members else opening + 1
        indent = outer + self._step
        if members and self._line_start(members[-1].start) > opening:
            indent = self._indent_at(members[-1].start)
        has_comma = "," in _COMMENT.sub(_blank, text[last_end:closing])
        comma = "," if members and not has_comma else ""
        member = f"{indent}{self._render(key, '')}: {self._render(value, indent)}"
        member += ("," if has_comma else "") + self._newline
        # The new member goes last, so that every comment stays beside what it describes.
        place = self._line_start(closing)
        if text[place:closing].strip():
            place, member = closing, self._newline + member + outer
        return text[:last_end] + comma + text[last_end:place] + member + text[place:]

    def _render(self, value: object, indent: str) -> str:
        rendered = json.dumps(value, indent=self._step, ensure_ascii=False)
        return rendered.replace("\n", self._newline + indent)

    def _line_start(self, offset: int) -> int:
        return max(self._text.rfind(ending, 0, offset) for ending in "\r\n") + 1

    def _indent_at(self, offset: int) -> str:
        start = self._line_start(offset)
        return self._text[start : _past(_INDENT, self._text, start)]
