"""The passages for a query, with notes on how well they match."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping

from ....text import name_some, shorten
from ...page import Matches
from ..readers.unseen import strip_invisible
from .language import note_on_language
from .passages import Finder, Passages

_ELSEWHERE = '[Outside the main content; view="full" has it in its place]'
_LOOKS_LIKE_NAME = re.compile(r"\w[_.]\w|[a-z][A-Z]|[A-Z]{3}")
_NOTE_CHARS = len("Note: \n")


def answer(
    text: str,
    query: str,
    max_chars: int,
    *,
    start: int = 0,
    labelled: bool = True,
    anchors: Mapping[str, int] | None = None,
    left_out: str = "",
    outline_chars: int = 0,
) -> Matches:
    """With `labelled`, room is left for the notes, and for the outline after a weak match.

    `left_out` is the page's text outside its main content.
    """
    finder = Finder(text, query, max_chars, start, anchors)
    found = finder.choose(max_chars, labelled=labelled)
    elsewhere = _look_elsewhere(left_out, query, found, max_chars) if labelled and not start else ""
    language = note_on_language(text, query, found.absent_words) if found.is_weak else ""

    def write_notes() -> list[str]:
        return [*_notes(found, start, is_elsewhere=bool(elsewhere)), *filter(None, [language])]

    if labelled:
        # A second choice changes the counts in the notes, and may add the one on weaker matches.
        notes = write_notes()
        needed = sum(len(note) + _NOTE_CHARS for note in [*notes, _weaker(0)]) + len(elsewhere)
        needed += outline_chars if found.is_weak else 0
        room = max(max_chars - needed, (max_chars - len(elsewhere)) // 3)
        if len(found.text) > room:
            found = finder.choose(room)
    return Matches("\n\n".join(filter(None, [found.text, elsewhere])), write_notes(), found.is_weak)


def _look_elsewhere(left_out: str, query: str, found: Passages, max_chars: int) -> str:
    """The main content may have been misjudged, so the rest is searched for what it lacks."""
    if found.phrases:
        lacking = [f'"{phrase}"' for phrase, (count, _) in found.phrases.items() if not count]
    else:
        lacking = [it for it in found.absent_words if found.is_weak or _LOOKS_LIKE_NAME.search(it)]
    if not (left_out and lacking):
        return ""
    room = (max_chars if not found.text else max_chars // 2) * 2 // 3
    more = Finder(strip_invisible(left_out), " ".join(lacking), room).choose(room, labelled=False)
    return "" if more.is_weak else f"{_ELSEWHERE}\n{more.text}"


def _notes(found: Passages, start: int, *, is_elsewhere: bool) -> Iterator[str]:
    if start:
        yield f"Only the text from start={start} on was searched."
    where = " in the main content" if is_elsewhere else ""
    for phrase, (count, shown) in found.phrases.items():
        quoted = f'"{shorten(phrase, 60)}"'
        if count:
            matches = "match" if count == 1 else "matches"
            yield f"{count} exact {matches} for {quoted}{where}; {shown} shown."
        else:
            yield f"No exact match for {quoted}{where}. Without quotes, its words match apart."
    if found.phrases or (is_elsewhere and not found.text):
        return
    absent = name_some([shorten(word, 30) for word in found.absent_words], 5)
    if not found.text:
        yield "No section matches the query. Try other words, or leave query out to read the page."
    elif found.is_weak and not is_elsewhere:
        lacking = f" Not found: {absent}." if absent else ""
        yield f"This is a weak match: no section has most of the query.{lacking} Try other words."
    elif absent and any(map(_LOOKS_LIKE_NAME.search, found.absent_words)):
        yield f"Not found{where}: {absent}."
    if found.text and found.sections_left_out:
        yield _weaker(found.sections_left_out)


def _weaker(count: int) -> str:
    return f"Weaker matches left out: {count}. Narrow the query, or raise max_chars."
