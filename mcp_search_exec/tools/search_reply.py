"""The text of a `web_search` reply.

Only our own lines start at the margin. A result's text is one indented line, or quoted lines, so
it cannot pass for another result or for a note.
"""

from __future__ import annotations

import re
import sys
import time
from dataclasses import replace

from ..search.result import SearchResult, SearchResults
from ..search.results.cleaning import one_line
from ..search.results.excerpts import best_parts
from ..text import describe_duration, shorten

_INDENT = "   "
_QUOTE = f"{_INDENT}> "
_QUERY_CHARS = 100
_MIN_TEXT_CHARS = 20
_LABEL_CHARS = len("\n\nAnswer: ")  # the most that comes with any one text
_SNIPPET_CHARS_BESIDE_CONTENT = 200
_LIKE_OUR_OWN = re.compile(
    r"\d+\.\s|\d{4}[-\d]* - |https?://|>|(?:note|answer|error|page|found by)\s*:"
    r"|(?:no )?results (?:for|found)",
    re.IGNORECASE,
)


def render(found: SearchResults, first_number: int, max_chars: int) -> str:
    """Fit `max_chars` by cutting the longest texts first, and then by leaving out results."""
    lengths = _text_lengths(found)
    if sum(lengths) < max_chars and len(text := _lay_out(found, first_number)) <= max_chars:
        return text
    for shown in range(max(len(found.results), 1), 0, -1):
        fewer = _first_results(found, shown)
        if (room := max_chars - len(_lay_out(fewer, first_number, 0))) >= 0:
            break
    text = _lay_out(fewer, first_number, _fair_share(_text_lengths(fewer), room))
    # Ends on a whole line, because part of a URL would look like a URL.
    return text if len(text) <= max_chars else text[: max_chars + 1].rpartition("\n")[0]


def room_for_content(found: SearchResults, max_chars: int) -> int:
    """How many characters of page text a reply can take, with some kept for quoting it."""
    used = len(_lay_out(found, 1, _SNIPPET_CHARS_BESIDE_CONTENT)) + len(found.answer or "")
    return max(int((max_chars - used) * 0.95), max_chars // 4)


def _text_lengths(found: SearchResults) -> list[int]:
    texts = [found.answer, *(text for each in found.results for text in _texts(each, found.query))]
    return [len(text) for text in texts if text]


def _fair_share(lengths: list[int], room: int) -> int:
    """The longest that any text may be, if all are to fit in `room`."""
    room -= _LABEL_CHARS * len(lengths)
    for done, length in enumerate(sorted(lengths)):
        if length > (share := room // (len(lengths) - done)):
            return share
        room -= length
    return max(lengths, default=0)


def _first_results(found: SearchResults, shown: int) -> SearchResults:
    if shown >= len(found.results):
        return found
    note = f"Only {shown} of {len(found.results)} results fit; lower num_results and use page."
    return replace(found, results=found.results[:shown], notes=(*found.notes, note))


def _lay_out(found: SearchResults, first_number: int, text_chars: int = sys.maxsize) -> str:
    """The reply, with each answer, snippet and page text cut to `text_chars`."""
    blocks = ["\n".join([_heading(found), *(f"Note: {one_line(note)}" for note in found.notes)])]
    if answer := _cut(found.answer, text_chars):
        blocks.append(f"Answer: {answer}")
    for number, result in enumerate(found.results, first_number):
        blocks.append(_entry(number, result, found.query, text_chars))
    return "\n\n".join(blocks)


def _heading(found: SearchResults) -> str:
    remarks = [f"page {found.page}"] if found.page > 1 else []
    if found.cached_at:
        age_s = max(0.0, time.time() - found.cached_at.timestamp())
        remarks.append(f"cached, {describe_duration(age_s)} old")
    opening = "Results" if found.results else "No results found"
    heading = f'{opening} for "{shorten(found.query, _QUERY_CHARS)}" from {found.provider}'
    return f"{heading} ({', '.join(remarks)})" if remarks else heading


def _texts(result: SearchResult, query: str, max_chars: int = sys.maxsize) -> tuple[str, str]:
    """The snippet and the page text, each within `max_chars`."""
    snippet_chars, passages = max_chars, ""
    if result.content:
        snippet_chars = min(max_chars, _SNIPPET_CHARS_BESIDE_CONTENT)
        passages = "\n".join(_QUOTE + line for line in result.content.splitlines() if line.strip())
    snippet = _cut(
        best_parts(result.snippet, query, max(snippet_chars, _MIN_TEXT_CHARS)), snippet_chars
    )
    if not result.published and _LIKE_OUR_OWN.match(snippet):
        snippet = _cut(f'"{snippet}"', max_chars)
    return snippet, _cut(passages, max_chars)


def _entry(number: int, result: SearchResult, query: str, text_chars: int) -> str:
    snippet, passages = _texts(result, query, text_chars)
    size = f" ({result.width}x{result.height})" if result.width else ""
    details = [
        result.url,
        result.page_url and f"Page: {result.page_url}",
        result.found_by and f"Found by: {', '.join(result.found_by)}",
        " - ".join(filter(None, (result.published, snippet))),
    ]
    lines = [f"{number}. {result.title}{size}", *(f"{_INDENT}{line}" for line in details if line)]
    return "\n".join([*lines, passages] if passages else lines)


def _cut(text: str | None, max_chars: int) -> str:
    if not text or max_chars < min(len(text), _MIN_TEXT_CHARS):
        return ""
    return shorten(text, max_chars)
