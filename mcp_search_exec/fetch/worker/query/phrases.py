"""Finds the phrases that a query puts in double quotes, word for word."""

from __future__ import annotations

import re
from bisect import bisect_right
from itertools import accumulate

from ....ranking import UNSPACED

_QUOTED = re.compile(r'["“„«「]([^"“”„«»「」]+)["”“»」]')
# What Markdown adds to a text's words: marks, a link's brackets and address, and a quote's margin.
_MARKUP = re.compile(r"[*`\[]+|~~|\](?:\([^\s)]{0,2000}\))?|(?<=\n)[ >]*>")
_ALIKE = ("'’‘", "-‐‑‒–—−")
_MAX_PHRASES = 8


def quoted_phrases(query: str) -> list[str]:
    phrases = (" ".join(phrase.split()) for phrase in _QUOTED.findall(query))
    return list(dict.fromkeys(filter(None, phrases)))[:_MAX_PHRASES]


def find_phrase(text: str, phrase: str, start: int = 0) -> list[range]:
    """Where it is from `start` on, despite case, line breaks and Markdown's marks."""
    pattern = _pattern(phrase)
    if _MARKUP.search(phrase) or "://" in phrase:  # It is about the marks or an address.
        return [range(*found.span()) for found in pattern.finditer(text, start)]
    marks = [found.span() for found in _MARKUP.finditer(text)]
    removed = [0, *accumulate(end - begin for begin, end in marks)]
    places = [begin - before for (begin, _), before in zip(marks, removed, strict=False)]

    def in_text(at: int) -> int:
        return at + removed[bisect_right(places, at)]

    matches = pattern.finditer(_MARKUP.sub("", text))
    spans = (range(in_text(found.start()), in_text(found.end() - 1) + 1) for found in matches)
    return [span for span in spans if span.start >= start]


def _pattern(phrase: str) -> re.Pattern[str]:
    """Whole words only, so that "3.1" is not found in "3.12", nor in "3.1.2"."""
    letter = rf"[^\W{UNSPACED}]"
    body = "".join(map(_character, phrase))
    before = rf"(?<!{letter})" if re.match(letter, phrase) else ""
    after = rf"(?!{letter})" if re.match(letter, phrase[-1]) else ""
    before += r"(?<!\d[.,])" if phrase[0].isdigit() else ""
    after += r"(?![.,]\d)" if phrase[-1].isdigit() else ""
    return re.compile(before + body + after, re.IGNORECASE)


def _character(typed: str) -> str:
    if typed == " ":
        return r"(?:\s|<br>)+"
    return next((f"[{alike}]" for alike in _ALIKE if typed in alike), re.escape(typed))
