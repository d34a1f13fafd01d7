"""Excel's number formats: those that anydoc misreads, and dates as they are displayed."""

from __future__ import annotations

import re
from contextlib import suppress
from datetime import datetime, timedelta
from functools import lru_cache

from .marks import WHITE, Look, marks_for

DATE, _TIME = "yyyy-mm-dd", "hh:mm:ss"
# The built-in formats that anydoc does not know. Their currency and their order of day and month
# depend on the computer that opens the file.
BUILT_IN = {
    **dict.fromkeys((5, 6, 41, 42), "#,##0;(#,##0)"),
    **dict.fromkeys((7, 8, 43, 44), "#,##0.00;(#,##0.00)"),
    **dict.fromkeys((*range(27, 32), 36, *range(50, 55), 57, 58, *range(71, 75), 81), DATE),
    **dict.fromkeys((32, 33, 75, 76), _TIME),
    **dict.fromkeys((34, 35, 55, 56, 77), f"{DATE} {_TIME}"),  # dates in Japan, times in China
    **{67: "0%", 68: "0.00%"},
}
NAMED_MONTHS = {15: "d-mmm-yy", 16: "d-mmm", 17: "mmm-yy", 18: "h:mm AM/PM", 20: "h:mm"}

_LITERAL = r'"[^"]*"|\\.|[_*].|\[[^\]]*\]'
_SECTION = re.compile(rf"(?:^|;)((?:{_LITERAL}|[^;])*)")
_NOT_CODE = re.compile(rf"{_LITERAL}|General|E[-+]", re.IGNORECASE)
_UNSEEN = re.compile(r'\[(?!\$[^-])[^\]]*\]|[_*].|["\\\s]')
_BARE_LITERAL = re.compile(rf"({_LITERAL}|General|[Ee][-+])|([^\0-\x7f]+|[A-Za-z]+)", re.IGNORECASE)
_NUMERALS = re.compile(r"\[(DBNum|NatNum)[^\]]*\]", re.IGNORECASE)
_DATE_PIECE = re.compile(rf"{_LITERAL}|AM/PM|y+|m+|d+|h+|s+|.", re.IGNORECASE)
_WHITE = re.compile(r"\[(White|Color ?2)\]", re.IGNORECASE)
_CONDITION = re.compile(r"(?:\[|value\(\))([<>=!]+)(-?\d*\.?\d+)")
_DAY_PATTERNS = {"ddd": "EEE", "dddd": "EEEE", "y": "yy", "yyy": "yyyy", "yyyy": "yyyy"}


def is_date(code: str) -> bool:
    bare = _NOT_CODE.sub("", code)
    return bool(re.search("[ymdhs]|^[ge]+$", bare, re.IGNORECASE)) and not re.search("[#?]", bare)


@lru_cache(maxsize=1024)
def is_blank(code: str) -> bool:
    """Whether the format, such as `;;;`, shows no number at all."""
    return ";" in code and not _UNSEEN.sub("", code).strip(";")


def has_white(code: str) -> bool:
    return bool(_WHITE.search(code))


def format_colour(code: str, value: float | None) -> str:
    """White, if the format gives that colour to this number, or to text (None). Or else empty."""
    if not has_white(code):
        return ""
    sections = _SECTION.findall(code)
    text = sections.pop() if len(sections) > 3 or "@" in sections[-1] else ""
    if value is None or not sections:
        return WHITE * has_white(text)
    implied = ("[>0]" if len(sections) > 2 else "[>=0]", "[<0]")
    for section, condition in zip(sections[:-1], implied, strict=False):
        if meets(value, section if _CONDITION.search(section) else condition):
            return WHITE * has_white(section)
    return WHITE * (has_white(sections[-1]) and meets(value, sections[-1]))


def meets(value: float, condition: str) -> bool:
    """Whether it meets Excel's `[>=5]` or OpenDocument's `value()>=5`, if there is one."""
    if not (found := _CONDITION.search(condition)):
        return True
    limit = float(found[2])
    sign = "<" if value < limit else ">" if value > limit else "="
    return sign in found[1].replace("!=", "<>")


@lru_cache(maxsize=1024)
def corrected(code: str) -> str:
    """A format that anydoc reads rightly, and in which a negative number looks negative."""
    code = _NUMERALS.sub("", code)
    if is_blank(code):
        return "General"
    sections = _SECTION.findall(code)
    if is_date(sections[0]):
        bare = _NOT_CODE.sub("", sections[0]).lower().replace("am/pm", "").replace("a/p", "")
        if not re.search(r"[^ymdhs0\W]|[^\0-\x7f]", bare):
            return code
        # anydoc writes every date in ISO's form, but gives up on eras and unquoted words.
        has_day, has_time = re.search("[ydgeb]", bare), re.search("[hs]", bare)
        return f"{DATE} {_TIME}" if has_day and has_time else _TIME if has_time else DATE
    if len(sections) > 1 and not re.search(r"\[[<>=]", code):
        positive, negative = (_UNSEEN.sub("", section) for section in sections[:2])
        if not negative:
            start, end = marks_for(Look(is_hidden=True))
            sections[1] = f'"{start}-"{sections[0] or "General"}"{end}"'
        elif set(negative) <= set(positive + "0#?.,") and re.search("[0#?]|General", negative):
            sections[1] = re.sub(r"^(\[[^$\]][^\]]*\])*", r"\g<0>-", sections[1])  # only red
    return _BARE_LITERAL.sub(lambda found: found[1] or f'"{found[2]}"', ";".join(sections))


def write_stored(stored: str, code: str, is_1904: bool) -> str:
    """A chart's value in full, but as a date or a percentage if that is its format."""
    with suppress(ValueError, OverflowError):
        value = float(stored)
        if is_date(code):
            moment = _moment(value, is_1904).isoformat(" ")
            return moment[11:] if 0 <= value < 1 else moment.removesuffix(" 00:00:00")
        return f"{value * 100:.13g}%" if "%" in _NOT_CODE.sub("", code) else f"{value:.15g}"
    return stored


def write_date(stored: str, code: str, is_1904: bool) -> str | None:
    """A date as Excel displays it, or None if its format is not a plain one."""
    from locale import windows_locale

    from babel import UnknownLocaleError
    from babel.dates import format_datetime

    code = _SECTION.findall(code)[0]
    if corrected(code) != code or re.search(r"\[[hms]+\]|\.0|a/p", code, re.IGNORECASE):
        return None
    language = re.search(r"\[\$-([0-9A-F]{1,4})\]", code, re.IGNORECASE)
    pieces = _DATE_PIECE.findall(code)
    fields = [(at, piece.lower()) for at, piece in enumerate(pieces) if piece[0].isalpha()]
    has_noon = any(piece == "am/pm" for _, piece in fields)
    pattern = ["" if p[0] in "[_*" else p.strip('"').removeprefix("\\") for p in pieces]
    pattern = [re.sub("[A-Za-z]+", r"'\g<0>'", text.replace("'", "’")) for text in pattern]
    for order, (at, piece) in enumerate(fields):
        before = fields[order - 1][1] if order else ""
        after = fields[order + 1][1] if order + 1 < len(fields) else ""
        is_minute = before.startswith("h") or after.startswith("s")
        if (piece[0] == "m" and not is_minute) or (piece[0] == "h" and not has_noon):
            piece = piece.upper()
        pattern[at] = "a" if piece == "am/pm" else _DAY_PATTERNS.get(piece, piece)
    locale = windows_locale.get(int(language[1], 16), "en") if language else "en"
    with suppress(ValueError, OverflowError, KeyError, UnknownLocaleError):
        moment = _moment(float(stored), is_1904)
        return format_datetime(moment, "".join(pattern).replace("''", ""), locale=locale)
    return None


def _moment(days: float, is_1904: bool) -> datetime:
    # Excel counts a 29 February 1900, which never was.
    first = datetime(1904, 1, 1) if is_1904 else datetime(1899, 12, 30 + (days < 60))
    return first + timedelta(seconds=round(days * 86_400))
