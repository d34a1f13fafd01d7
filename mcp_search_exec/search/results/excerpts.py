"""Chooses the sentences of a provider's long excerpt that match the query."""

from __future__ import annotations

import math
import re
from collections.abc import Iterator
from itertools import accumulate

from ...text import cut, shorten

_GAP = "… "
_PIECE_CHARS = 300
_MIN_PIECE_CHARS = 40
_MAX_TERMS = 32
# Words are compared by their beginnings, so that "install" finds "installation".
_STEM_CHARS = 6
# A sentence that follows a match often holds the answer, without repeating the question.
_SHARE_OF_PREVIOUS, _SHARE_OF_NEXT = 0.3, 0.15
# Once a piece that scores below this share of the best does not fit, the choice is complete.
_MINOR_SHARE = 0.1
# Thai, kana, Han and Hangul, where spaces do not separate words.
_UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af"
_TERM = re.compile(rf"(?=([{_UNSPACED}]{{2}}))|([^\W{_UNSPACED}]+)")
_SENTENCE_END = re.compile(r"[.!?…] +|[。！？\n]\s*")


def best_parts(text: str, query: str, max_chars: int) -> str:
    """At most `max_chars` of the text, in its own order, with an ellipsis at each gap."""
    if len(text) <= max_chars:
        return text
    pieces = list(_pieces(text, max(_MIN_PIECE_CHARS, min(_PIECE_CHARS, max_chars // 2))))
    scores = _scores(pieces, query)
    best = max(scores)
    chosen, room = set(), max_chars - len(_GAP)
    for index in sorted(range(len(pieces)), key=lambda index: -scores[index]):
        if (cost := len(pieces[index]) + len(_GAP)) <= room:
            chosen.add(index)
            room -= cost
        elif scores[index] <= _MINOR_SHARE * best:
            break
    if not (chosen and best):
        return shorten(text, max_chars)
    shown = (
        piece if index in chosen else _GAP
        for index, piece in enumerate(pieces)
        if index in chosen or index - 1 in chosen or index == 0
    )
    return "".join(shown).replace(_GAP * 2, _GAP).rstrip()


def _pieces(text: str, max_chars: int) -> Iterator[str]:
    """Sentences, with the long ones split."""
    start = 0
    for stop in (*(end.end() for end in _SENTENCE_END.finditer(text)), len(text)):
        while start < stop:
            end = stop if stop - start <= max_chars else cut(text, start, max_chars)
            yield text[start:end]
            start = end


def _scores(pieces: list[str], query: str) -> list[float]:
    """Rare and long terms count for most, and a match also lifts the pieces around it."""
    held = [_terms(piece) for piece in pieces]
    own = [0.0] * len(pieces)
    for term in list(_terms(query))[:_MAX_TERMS]:
        holders = [index for index, terms in enumerate(held) if term in terms]
        is_small_word = term.isascii() and term.isalpha() and len(term) < 4
        for index in holders:
            own[index] += math.log(1 + len(pieces) / len(holders)) / (3 if is_small_word else 1)
    forward = accumulate(own, lambda before, score: score + _SHARE_OF_PREVIOUS * before)
    backward = accumulate(reversed(own), lambda after, score: score + _SHARE_OF_NEXT * after)
    return [a + b - score for a, b, score in zip(forward, [*backward][::-1], own, strict=True)]


def _terms(text: str) -> dict[str, None]:
    """Word stems and, in unspaced scripts, pairs of characters; in order and without repeats."""
    return dict.fromkeys(
        pair or word.removesuffix("s")[:_STEM_CHARS] or word
        for pair, word in _TERM.findall(text.casefold())
    )
