"""Text that a person who opens the file does not see."""

from __future__ import annotations

import re
from bisect import bisect_right
from dataclasses import replace
from itertools import accumulate

from ...page import Extracted

HIDDEN_NOTE = "Text marked [hidden: ...] is in the file, but a person who opens it does not see it."
MIN_POINTS = 2  # smaller text cannot be read

# Tag characters, and rows of variation selectors or zero-width characters, can spell a message.
# The flags of England, Scotland and Wales are written with tags too.
_INVISIBLE = re.compile(
    "(\U0001f3f4[\U000e0061-\U000e007a]{5}\U000e007f)|[\U000e0000-\U000e007f]+"
    "|[\ufe00-\ufe0f\U000e0100-\U000e01ef]{4,}|[\u200b-\u200d\u2060-\u2064\ufeff]{16,}"
)
_MAYBE_INVISIBLE = re.compile(
    "[\u200b-\u200d\u2060-\u2064\ufe00-\ufe0f\ufeff\U000e0000-\U000e01ef]"
)
_BRACKETS = str.maketrans("[]", "()")
_PAIR_OR_BRACKET = re.compile(r"(\[[^\[\]]*\])|[\[\]]")


def mark_hidden(text: str, *, keep_pairs: bool = False) -> str:
    """The text's own brackets are changed, so that it cannot end the mark.

    `keep_pairs` spares those that close at once, as a Markdown link's do.
    """
    if keep_pairs:
        text = _PAIR_OR_BRACKET.sub(lambda found: found[1] or found[0].translate(_BRACKETS), text)
        return f"[hidden: {text}]"
    return f"[hidden: {text.translate(_BRACKETS)}]"


def strip_invisible(text: str) -> str:
    return _INVISIBLE.sub(r"\1", text)


def without_invisible_characters(page: Extracted) -> Extracted:
    title = strip_invisible(page.title)
    spans = []
    if not page.text.isascii() and _MAYBE_INVISIBLE.search(page.text):
        spans = [found.span() for found in _INVISIBLE.finditer(page.text) if not found[1]]
    if not spans and title == page.title:
        return page
    ends = [end for _, end in spans]
    removed = [0, *accumulate(end - start for start, end in spans)]
    count = removed[-1] + len(page.title) - len(title)
    return replace(
        page,
        text=strip_invisible(page.text),
        title=title,
        anchors={name: at - removed[bisect_right(ends, at)] for name, at in page.anchors.items()},
        notes=[*page.notes, f"Left out: {count:,} invisible characters, which can hide text."],
    )
