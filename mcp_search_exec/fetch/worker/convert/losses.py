"""Holds a PDF against the file that it was made from, and names what it lacks."""

from __future__ import annotations

import re
import unicodedata
from collections import Counter
from collections.abc import Sequence

from mcp_search_exec.text import name_some, shorten

from ...page_ranges import describe_pages
from .contents import Contents
from .drawn import LAST_LATIN, Drawn, look_at
from .features import EMPTY_CONTENTS

# Letters that a PDF gives back as they were typed. Scripts that join or reorder theirs do not.
_WORD = re.compile(
    r"[\u3040-\u30ff\u3400-\u9fff\uac00-\ud7af]|[a-z\xdf-\xf6\xf8-\u024f\u0370-\u052f]+|[0-9]+"
)
_MAX_SEARCHED_WORDS = 2000
_LEADER = "......"  # shows that the engine has filled in a table of contents by itself


def describe_losses(contents: Contents, pdf: bytes, known: Sequence[str] = ()) -> list[str]:
    """Notes for the caller. `known` are the losses that the engine is known to have had."""
    drawn, lost, notes = look_at(pdf), list(known), []
    if words := _missing_words(contents.paragraphs, drawn.text):
        lost.insert(0, _describe_words(words, contents.paragraphs))
    if letters := _missing_characters(contents.paragraphs, drawn):
        lost.append(f"characters that no font here may have ({name_some(letters, 8)})")
    if EMPTY_CONTENTS in contents.features and _LEADER not in drawn.text:
        lost.append(EMPTY_CONTENTS)
    if cut := next(filter(str.strip, drawn.cut_text), None):
        lost.append(f'text that its cell or frame cuts off, as in "{shorten(cut.strip(), 40)}"')
    if contents.numbers and drawn.text.count("##") > "".join(contents.paragraphs).count("##"):
        lost.append("numbers that show as ###, since their columns are too narrow")
    elif 2 * len(re.findall(r"\d+", drawn.text)) < contents.numbers:
        lost.append("most of the numbers")
    if (pictures := len(contents.bitmaps) - drawn.pictures) > 0:
        lost.append(f"pictures ({pictures})")
    if contents.linked_pictures:
        lost.append(f"pictures that are only linked ({name_some(contents.linked_pictures, 2)})")
    if lost:
        notes.append(f"Not complete. In the file, but not in what was drawn: {'; '.join(lost)}.")
    if drawn.text_over_edge and contents.has_fixed_pages:
        notes.append(f"Text runs off the edge of {describe_pages(drawn.text_over_edge)}.")
    # A cropped picture is in the PDF whole, and only its hidden part may be beyond the edge.
    if drawn.pictures_over_edge and contents.has_fixed_pages and not contents.has_cropped_pictures:
        notes.append(f"A picture runs off the edge of {describe_pages(drawn.pictures_over_edge)}.")
    if wrapped := _wrapped(contents.unwrapped, drawn.text):
        notes.append(
            f'"{shorten(wrapped, 40)}" is drawn wrapped, but its box is set not to wrap: Office '
            "shows one line, which may run off the page."
        )
    if contents.unprinted:
        notes.append(f"Left out, as in print: {', '.join(contents.unprinted)}.")
    return notes


def _words(text: str) -> list[str]:
    return _WORD.findall(unicodedata.normalize("NFKC", text).casefold())


def _missing_words(paragraphs: Sequence[str], text: str) -> Counter[str]:
    """Counted, so that a lost paragraph shows even if other paragraphs have all of its words."""
    wanted, found = Counter(_words("\n".join(paragraphs))), _words(text)
    missing = wanted - Counter(found)
    # A word may be broken over two lines, or run into the next cell's.
    letters = "".join(found)
    for word in list(missing)[:_MAX_SEARCHED_WORDS]:
        missing[word] = wanted[word] - letters.count(word)
    return +missing


def _missing_characters(paragraphs: Sequence[str], drawn: Drawn) -> list[str]:
    """Letters and symbols that are drawn as empty boxes. The PDF's text may lack them too."""

    def characters(text: str) -> dict[str, None]:
        return dict.fromkeys(unicodedata.normalize("NFKC", text).casefold())

    shown = characters(drawn.text).keys() - drawn.boxes
    missing = (each for each in characters("".join(paragraphs)) if each not in shown)
    return [it for it in missing if it > LAST_LATIN and unicodedata.category(it) in ("Lo", "So")]


def _wrapped(paragraphs: Sequence[str], text: str) -> str | None:
    """The first of the paragraphs that is all there, but on no single line."""
    if not paragraphs:
        return None
    lines = "\n".join("".join(_words(line)) for line in text.splitlines())
    whole = lines.replace("\n", "")
    for paragraph in paragraphs[:_MAX_SEARCHED_WORDS]:
        if (letters := "".join(_words(paragraph))) not in lines and letters in whole:
            return paragraph
    return None


def _describe_words(missing: Counter[str], paragraphs: Sequence[str]) -> str:
    def share_missing(paragraph: str) -> float:
        words = _words(paragraph)
        return sum(word in missing for word in words) / (len(words) + 1)

    example = shorten(" ".join(max(paragraphs, key=share_missing).split()), 60)
    count = missing.total()
    return f'{count:,} word{"s" * (count > 1)}, as in "{example}"'
