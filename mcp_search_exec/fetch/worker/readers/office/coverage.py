"""The general check: every piece of text in a file must be in what we give of it."""

from __future__ import annotations

import string
from collections.abc import Sequence

from .marks import ANY_MARK

# Markdown adds these, escapes them or changes their spacing, so they are not compared.
_IGNORED = (string.punctuation + string.whitespace).encode()
_DROPPED = ("\xa0", "\xad", "\u200b", "\u200c", "\u200d", "\u2060", "\ufeff", "\u2028", "\u2029")
_NEARBY_BYTES = 2000
_MIN_LANDMARK_BYTES = 12
_MAX_SEARCHED_BYTES = 1 << 30


def missing_from(markdown: str, texts: Sequence[str]) -> list[str]:
    """The texts that the Markdown lacks. They mostly come in order, so most searches are short."""
    written = _squeezed(markdown) if texts else b""
    missing = []
    at = searched = 0
    for text, wanted in zip(texts, _squeezed("\0".join(texts)).split(b"\0"), strict=False):
        found = written.find(wanted, at, at + len(wanted) + _NEARBY_BYTES)
        if found == at or (found > 0 and len(wanted) >= _MIN_LANDMARK_BYTES):
            at = found + len(wanted)
        elif found < 0 and searched < _MAX_SEARCHED_BYTES:
            searched += len(written)
            if (found := written.find(wanted)) >= 0:
                at = found + len(wanted) if len(wanted) >= _MIN_LANDMARK_BYTES else at
            elif _has_words(text) and not _has_all_words(written, text):
                missing.append(text.strip())
    return missing


def _squeezed(text: str) -> bytes:
    for char in _DROPPED:
        text = text.replace(char, "")
    return text.replace("<br>", "").encode(errors="replace").translate(None, _IGNORED)


def _has_words(text: str) -> bool:
    return any(char.isalnum() for char in text)


def _has_all_words(written: bytes, text: str) -> bool:
    """Whether it is there after all, with other spaces or marks than the file's."""
    plain = "".join(filter(str.isprintable, text))
    return plain != text and all(
        _squeezed(word) in written for word in ANY_MARK.sub(" ", text).split()
    )
