"""Says when a query may have failed because the page is in another language."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter

import chardet

from ....ranking import LINK, key_words

_SAMPLE_CHARS = 3_000
_MIN_LETTERS = 60
_MIN_FOREIGN_WORDS = 3
_CODE = re.compile(r"```.*?```|`[^`]*`|https?://\S+", re.DOTALL)


def note_on_language(text: str, query: str, absent_words: list[str]) -> str:
    """A few words do not show their language, so the query is judged by what the page lacks."""
    words = key_words(query)
    if 2 * len(absent_words) < len(words):
        return ""
    middle = max(0, len(text) // 2 - 2 * _SAMPLE_CHARS)
    sample = _CODE.sub(" ", LINK.sub(r"\1", text[middle : middle + 4 * _SAMPLE_CHARS]))
    sample = sample[:_SAMPLE_CHARS]
    own, asked = _script(sample), _script(query)
    if sum(map(str.isalpha, sample)) < _MIN_LETTERS or not asked or own == asked != "LATIN":
        return ""
    language = chardet.detect(sample.encode())["language"]
    # An English query is the usual one, and nothing sets it apart from the page's own words.
    is_all_absent = len(absent_words) == len(query.split()) >= _MIN_FOREIGN_WORDS
    if not language or (language == "en" and query.isascii() and not is_all_absent):
        return ""
    from babel import Locale

    name = Locale("en").languages.get(language, language)
    return f"The page seems to be in {name}. A query is not translated, so use that language."


def _script(text: str) -> str:
    """Such as LATIN or CYRILLIC, for most of its letters."""
    names = (unicodedata.name(letter, "").partition(" ")[0] for letter in text if letter.isalpha())
    counts = Counter(names)
    return max(counts, key=counts.__getitem__, default="")
