"""Scores text against a query by BM25, for a page's passages and a search result's snippet."""

from __future__ import annotations

import math
import re
import unicodedata
from collections import Counter
from collections.abc import Collection, Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import pairwise

from .text import cut

Counts = Counter[str]

LINK = re.compile(r"\[([^\[\]]*)\]\([^\s)]{0,2000}\)")

_K1, _B = 1.2, 0.5
_HEADING_WEIGHT = 2
_MAX_QUERY_TERMS = 64
# A sentence is scored with this many neighbours on each side, since they often hold the answer.
_REACHES = (0, 1, 3)
# Words that begin alike are mostly related, in any language that inflects their ends.
_PREFIX_CHARS = 5
_PREFIX_WEIGHT = 0.5
# A long question has many words that its answer lacks.
_ENOUGH_RARE_WORDS = 2.5

# Thai, kana, Han and Hangul, where spaces do not mark off words.
UNSPACED = "\u0e00-\u0e7f\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af\uf900-\ufaff\U00020000-\U0003134f"
# These two are compiled when first used, since their large ranges would slow the launch.
_WORD = rf"([{UNSPACED}]+)|((?:[^\W{UNSPACED}]|[\u0900-\u0963\u0970-\u0dff])+)"
_SENTENCE_END = r"""\n+|[.!?…।؟]["'”’)]? +(?![a-z])|[。！？]"""
_JSON_ESCAPE = re.compile(r"\\u([0-9a-fA-F]{4})")
_ACCENT = re.compile("[\u0300-\u036f]")
_SUFFIX = re.compile(r"(?<=\w{3})(?:ations?|ing|ed|ies|es|e|y|(?<!s)s)$")
_HYPHENATED = re.compile(r"\b([^\W\d]++)-([^\W\d]++)")
_COMPOUND_NAME = re.compile(r"\w[_.]\w", re.ASCII)
_STOP_WORDS = frozenset(
    re.findall(
        r"\w+",
        "a an and are as at be by can do does for from how i in is it of on or that the this to "
        "was what when where which who why with",
    )
)


class Query:
    """Count its terms in each part of a text, `weigh` them by those counts, and then score."""

    def __init__(self, typed: str) -> None:
        self.words = key_words(typed)
        self.terms = set(list(dict.fromkeys(terms_of(typed)))[:_MAX_QUERY_TERMS])
        self.whole = fold(typed.strip(" \"'?"))
        self._prefixes = set(filter(None, map(_prefix, self.terms)))
        self._found: Counts = Counter()
        self._parts = 0
        self._rarity: dict[str, float] = {}

    def count(self, body: str, heading: str = "") -> Counts:
        # A word may be split at the end of a PDF's line, or be spelled both ways, as e-mail is.
        joined = " ".join(map("".join, _HYPHENATED.findall(body))) if "-" in body else ""
        terms = _split(f"{body} {joined} {f'{heading} ' * _HEADING_WEIGHT}")
        counts = Counter(term for term in terms if term in self.terms)
        if self._prefixes:
            starts = (term[:_PREFIX_CHARS] for term in terms)
            counts.update(f"{start}*" for start in starts if start in self._prefixes)
        # The query as typed counts as one more term, which also finds "C++" or "==".
        is_one_term = self.terms == {_stem(self.whole)}
        if self.whole and not is_one_term and (times := fold(body).count(self.whole)):
            counts[f'"{self.whole}"'] = times
        return counts

    def weigh(self, parts: Collection[Counts]) -> None:
        """A term counts for more, the fewer parts it is in."""
        self._found, self._parts = Counter(term for counts in parts for term in counts), len(parts)
        self._rarity = {
            term: self._weight(term) * (_PREFIX_WEIGHT if term.endswith("*") else 1)
            for term in self._found
        }

    def score(self, counts: Counts, relative_size: float) -> float:
        damping = _K1 * (1 - _B + _B * relative_size)
        return sum(self._rarity.get(term, 0) * n / (n + damping) for term, n in counts.items())

    def score_in_context(
        self, sentences: Sequence[range], counts: Sequence[Counts], mean_size: float
    ) -> list[float]:
        """A score for each of a run of sentences, from its own terms and its neighbours'."""
        scores = [0.0] * len(sentences)
        for at in range(len(sentences)):
            for reach in _REACHES:
                low, high = max(0, at - reach), min(len(sentences), at + reach + 1)
                if held := list(filter(None, counts[low:high])):
                    size = (sentences[high - 1].stop - sentences[low].start) / (2 * reach + 1)
                    scores[at] += self.score(sum(held[1:], held[0]), size / mean_size)
        return scores

    def is_well_met(self, counts: Counts) -> bool:
        """Whether these counts hold half of the query's weight, or several of its rare words."""
        if not self.terms or f'"{self.whole}"' in counts:
            return True
        rarest = math.log((self._parts + 2) / 1.5)
        weights = {term: min(rarest, self._weight(term)) for term in self.terms}
        held = sum(weight for term, weight in weights.items() if _is_in(term, counts))
        return held >= min(sum(weights.values()) / 2, _ENOUGH_RARE_WORDS * rarest)

    def absent_words(self) -> list[str]:
        """Those that no part has, in any form. Part of a name such as `a_b` is not enough."""
        absent = []
        for word in self.words:
            found = [_is_in(term, self._found) for term in self.terms.intersection(terms_of(word))]
            if found and not (all(found) if _COMPOUND_NAME.search(word) else any(found)):
                absent.append(word)
        return absent

    def _weight(self, term: str) -> float:
        return math.log((self._parts + 1) / (self._found[term] + 0.5))


def sentences(
    text: str, part: range, max_chars: int, unbroken: Iterable[range] = ()
) -> Iterator[range]:
    """Sentences and lines, with the long ones split. None ends within a span that is `unbroken`."""
    ends = [
        found.end() for found in re.compile(_SENTENCE_END).finditer(text, part.start, part.stop)
    ]
    spans = list(unbroken)
    breaks = [end for end in ends if not any(span.start < end < span.stop for span in spans)]
    for start, end in pairwise([part.start, *breaks, part.stop]):
        is_whole = any(start <= span.start < end and len(span) > max_chars for span in spans)
        while start < end:
            stop = end if is_whole or end - start <= max_chars else cut(text, start, max_chars)
            yield range(start, stop)
            start = stop


def key_words(text: str) -> list[str]:
    """Without words such as "the", unless there are no others."""
    words = text.split()
    return [word for word in words if word.lower() not in _STOP_WORDS] or words


def terms_of(query: str) -> list[str]:
    return _split(" ".join(key_words(query)), alone=False)


def fold(text: str) -> str:
    """Without case or accents."""
    text = _JSON_ESCAPE.sub(lambda escape: chr(int(escape[1], 16)), text)
    if text.isascii():
        return text.lower()
    decomposed = unicodedata.normalize("NFKD", text.casefold())
    return unicodedata.normalize("NFC", _ACCENT.sub("", decomposed))


def _split(text: str, *, alone: bool = True) -> list[str]:
    """Stemmed words; in unspaced scripts, pairs of characters and, with `alone`, each one too."""
    terms: list[str] = []
    for unspaced, word in re.findall(_WORD, fold(LINK.sub(r"\1", text))):
        if word:
            terms.append(_stem(word))
            if "_" in word:
                terms += map(_stem, filter(None, word.split("_")))
        else:
            terms += (unspaced[at : at + 2] for at in range(len(unspaced) - 1))
            if alone or len(unspaced) == 1:
                terms += unspaced
    return terms


def _is_in(term: str, counts: Counts) -> bool:
    return term in counts or f"{_prefix(term)}*" in counts


def _prefix(term: str) -> str:
    return term[:_PREFIX_CHARS] if len(term) >= _PREFIX_CHARS and term.isalpha() else ""


@lru_cache(maxsize=1 << 16)
def _stem(word: str) -> str:
    return _SUFFIX.sub("", word)
