"""Chooses the passages of a text that match a query.

The definitions of the names in it come first. BM25 then ranks the sections, and their sentences
too, so that the room goes to the evidence and not to the rest of its section.
"""

from __future__ import annotations

import re
from bisect import bisect_right
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import chain, pairwise

from ....ranking import Query, fold, terms_of
from .definitions import Definition, find_definitions
from .phrases import find_phrase, quoted_phrases
from .selection import Selection
from .structure import Structure

_SECTION_CHARS = 1_500
_MIN_SPLIT_CHARS = 40  # any less would split the words that are sought
_MIN_SHARE_OF_BEST = 0.4
# Sentences are ranked in the best sections only, up to this many times the room.
_SHORTLIST = 12
# Shares of the room: for definitions, for those of words that may not be meant as names, and for a
# table or list around any match but the best.
_DEFINITIONS_SHARE, _UNSURE_SHARE, _SERIES_SHARE = 0.9, 0.2, 0.3
_MAX_PHRASES_TRIED = 2_000
_NUMBERING = re.compile(r"^[\d.]+\s")
_INTRODUCES = re.compile(r"[:：]\s*\Z")


@dataclass(frozen=True)
class Passages:
    text: str
    sections_left_out: int
    is_weak: bool
    absent_words: list[str]
    phrases: dict[str, tuple[int, int]]  # how often each is there, and how often it is shown


class Finder:
    """Ranks a text's sections from `start` on. `choose` may then be called for any room."""

    def __init__(
        self,
        text: str,
        query: str,
        max_chars: int,
        start: int = 0,
        anchors: Mapping[str, int] | None = None,
    ) -> None:
        self._page = page = Structure(text)
        self._query = Query(query)
        self._hits = {phrase: find_phrase(text, phrase, start) for phrase in quoted_phrases(query)}
        size = max(_MIN_SPLIT_CHARS, min(_SECTION_CHARS, max_chars * 2 // 3))
        sections = [section for section in page.sections(size) if section.stop > start]
        self._is_weak = False
        self._scores = self._rank(sections)
        self._definitions = [
            found
            for found in find_definitions(page, self._query.words, anchors or {})
            if found.span.stop > start and (not self._hits or self._has_hit(found.span))
        ]
        self._named = [section for section in self._scores if self._is_named(section)]
        self._sentences = self._rank_sentences(_SHORTLIST * max_chars)

    def choose(self, max_chars: int, *, labelled: bool = True) -> Passages:
        chosen = Selection(self._page, max_chars, labelled=labelled)
        self._add_definitions(chosen, self._definitions)
        parts = [*self._named, *self._sentences]
        for rank, part in enumerate(self._with_hits_first(parts)):
            # The best match may have all the room for its table or list.
            most = int(_SERIES_SHARE * max_chars) if rank else None
            if not any(chosen.add(whole, most) for whole in self._with_series(part)):
                chosen.add(part)
        text = chosen.write()
        if parts and not text:  # There is no room even for one sentence with its label.
            text = f"[…]\n{self._page.text[parts[0].start : parts[0].stop]}"[:max_chars].rstrip()
        is_defined = any(found.is_sure for found in self._definitions)
        return Passages(
            text,
            sum(not chosen.touches(section) for section in self._scores),
            not text or (self._is_weak and not is_defined and not self._hits),
            self._query.absent_words(),
            {
                phrase: (len(hits), sum(map(chosen.covers, hits)))
                for phrase, hits in self._hits.items()
            },
        )

    def _rank(self, sections: list[range]) -> dict[range, float]:
        """The sections that match, best first, with their scores."""
        page, query = self._page, self._query
        counts = {
            one: query.count(page.text[one.start : one.stop], self._title_of(one))
            for one in sections
        }
        query.weigh(counts.values())
        mean_size = sum(map(len, sections)) / max(1, len(sections))
        scores = {one: query.score(held, len(one) / mean_size) for one, held in counts.items()}
        if self._hits:
            matching = [one for one in sections if self._has_hit(one)]
        else:
            floor = _MIN_SHARE_OF_BEST * max(scores.values(), default=0)
            matching = [one for one in sections if counts[one] and scores[one] >= floor]
        self._is_weak = not any(query.is_well_met(counts[one]) for one in matching)
        return {one: scores[one] for one in sorted(matching, key=lambda one: -scores[one])}

    def _title_of(self, section: range) -> str:
        page = self._page
        return page.term_at(section.start) or " ".join(page.trail_at(section.start)[-1:])

    def _has_hit(self, span: range) -> bool:
        for hits in self._hits.values():
            at = bisect_right(hits, span.start, key=lambda hit: hit.stop)
            if at < len(hits) and hits[at].start < span.stop:
                return True
        return False

    def _is_named(self, section: range) -> bool:
        """Whether its heading, or a line of its own as a PDF's heading is, says just the query."""
        text = self._page.text[section.start : section.stop]
        if text.startswith("#"):
            title = _NUMBERING.sub("", self._title_of(section))
            if set(terms_of(title)) == self._query.terms:
                return True
        lines = (_NUMBERING.sub("", line) for line in fold(text).split("\n")[:-1] if line)
        return any(line.strip("`*") == self._query.whole for line in lines)

    def _rank_sentences(self, max_chars: int) -> list[range]:
        """Those of the best sections, best first."""
        shortlist = []
        for section in self._scores:
            if max_chars > 0:
                shortlist.append(section)
                max_chars -= len(section)
        shortlist.sort(key=lambda section: section.start)
        parts = [(part, one) for one in shortlist for part in self._page.sentences(one)]
        spans = [part for part, _ in parts]
        counts = [self._query.count(self._page.text[span.start : span.stop]) for span in spans]
        mean_size = sum(map(len, spans)) / max(1, len(spans))
        # Sentences are neighbours only where no text lies between their sections.
        gaps = [at + 1 for at, (a, b) in enumerate(pairwise(spans)) if a.stop != b.start]
        in_context = chain.from_iterable(
            self._query.score_in_context(spans[low:high], counts[low:high], mean_size)
            for low, high in pairwise([0, *gaps, len(spans)])
        )
        scores = {
            span: self._scores[section] + score
            for (span, section), score in zip(parts, in_context, strict=True)
        }
        return sorted(spans, key=lambda span: -scores[span])

    def _add_definitions(self, chosen: Selection, definitions: Sequence[Definition]) -> None:
        """The names share the room, and one with a short definition leaves more for the rest."""
        firsts = {found.name: found for found in reversed(definitions)}.values()
        kept_back = int((1 - _DEFINITIONS_SHARE) * chosen.room)
        unsure_chars = int(_UNSURE_SHARE * chosen.room)
        sure = sorted((it for it in firsts if it.is_sure), key=lambda it: len(it.span))
        for done, found in enumerate(sure):
            rivals = len(sure) - done
            # A name's other definitions need some room too.
            others = sum(it.name == found.name for it in definitions) - 1
            share = (chosen.room - kept_back) // rivals // min(1 + others, 3)
            chosen.add_start(found.span, share)
        others_left = [it for it in definitions if it.is_sure and it not in sure]
        for done, found in enumerate(others_left):
            chosen.add_start(found.span, (chosen.room - kept_back) // (len(others_left) - done))
        for found in sure:
            chosen.add_start(found.span, len(found.span) + chosen.room - kept_back)
        for found in [it for it in firsts if not it.is_sure][:2]:
            chosen.add_start(found.span, unsure_chars)

    def _with_hits_first(self, parts: list[range]) -> Iterator[range]:
        """Each quoted phrase comes whole with its sentences, before any text around them."""
        starts = sorted(part.start for part in self._sentences)
        by_start = {part.start: part for part in self._sentences}
        widened: dict[range, range] = {}
        for hits in self._hits.values():
            for hit in hits[:_MAX_PHRASES_TRIED]:
                ends = (bisect_right(starts, at) - 1 for at in (hit.start, hit.stop - 1))
                first, last = (by_start[starts[max(0, at)]] for at in ends)
                if hit.start in first and hit.stop - 1 in last:
                    widened[first] = range(first.start, last.stop)
        yield from (widened[part] for part in parts if part in widened)
        yield from parts

    def _with_series(self, part: range) -> Iterator[range]:
        """The part with the whole table or list that it is in, or that it introduces."""
        page = self._page
        if _INTRODUCES.search(page.text, max(part.start, part.stop - 10), part.stop):
            for series in page.series_at(part.stop)[:1]:
                yield range(part.start, series.stop)
        for series in page.series_at(part.start)[:1]:
            yield range(series.start, max(series.stop, part.stop))
