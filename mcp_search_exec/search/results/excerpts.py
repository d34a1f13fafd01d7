"""Chooses the sentences of a provider's long excerpt that match the query."""

from __future__ import annotations

from ...ranking import Query, sentences
from ...text import shorten

_GAP = "… "
_PIECE_CHARS = 300
_MIN_PIECE_CHARS = 40


def best_parts(text: str, query: str, max_chars: int) -> str:
    """At most `max_chars` of the text, in its own order, with an ellipsis at each gap."""
    if len(text) <= max_chars:
        return text
    piece_chars = max(_MIN_PIECE_CHARS, min(_PIECE_CHARS, max_chars // 2))
    spans = list(sentences(text, range(len(text)), piece_chars))
    pieces = [text[span.start : span.stop] for span in spans]
    sought = Query(query)
    counts = list(map(sought.count, pieces))
    sought.weigh(counts)
    scores = sought.score_in_context(spans, counts, len(text) / len(pieces))
    chosen, room = set(), max_chars - len(_GAP)
    for index in sorted(range(len(pieces)), key=lambda index: -scores[index]):
        if (cost := len(pieces[index]) + len(_GAP)) <= room:
            chosen.add(index)
            room -= cost
        elif not scores[index]:
            break
    if not (chosen and any(scores)):
        return shorten(text, max_chars)
    shown = (
        piece if index in chosen else _GAP
        for index, piece in enumerate(pieces)
        if index in chosen or index - 1 in chosen or index == 0
    )
    return "".join(shown).replace(_GAP * 2, _GAP).rstrip()
