"""RSS and Atom feeds."""

from __future__ import annotations

import io
import re
from collections.abc import Iterator
from dataclasses import replace
from typing import Any

from ...kinds import is_feed
from ...page import Extracted
from . import text
from .fragments import read_fragment
from .source import Source


def accepts(source: Source) -> bool:
    return not source.raw and is_feed(source.text)


def read(source: Source) -> Extracted:
    if source.plain:
        return replace(
            text.read(source), notes=["The feed is too large to format; this is its XML."]
        )
    import feedparser

    # Given bytes, feedparser would try them as a file's name.
    parsed = feedparser.parse(
        io.BytesIO(source.text.encode()),
        response_headers={
            "content-type": "application/xml; charset=utf-8",
            "content-location": source.url,
        },
        sanitize_html=False,
        resolve_relative_uris=False,
    )
    if not any("title" in entry or "summary" in entry for entry in parsed.entries):
        return text.read(source)
    title = " ".join(_written(parsed.feed.get("title_detail"), source).split())
    parts = [title and f"# {title}", _written(parsed.feed.get("subtitle_detail"), source)]
    parts += [part for entry in parsed.entries for part in _entry(entry, source)]
    notes = [f"This is a feed with {len(parsed.entries)} entries. raw=true gives all its fields."]
    if parsed.bozo:
        notes.append("The feed's XML is faulty, so entries may be missing.")
    return Extracted("\n\n".join(filter(None, parts)), title, notes, routine=notes[:1])


def _entry(entry: Any, source: Source) -> Iterator[str]:
    yield f"## {' '.join(_written(entry.get('title_detail'), source).split()) or 'Untitled'}"
    authors = ", ".join(author["name"] for author in entry.get("authors", ()) if "name" in author)
    files = [link.get("href") for link in entry.get("enclosures", ())]
    date = entry.get("published") or entry.get("updated")
    yield "\n".join(filter(None, (date, authors, entry.get("link"), *files)))
    bodies = [*entry.get("content", ()), entry.get("summary_detail")]
    yield _written(max(bodies, key=lambda body: len(body["value"]) if body else 0), source)


def _written(detail: Any, source: Source) -> str:
    value: str = detail["value"] if detail else ""
    is_markup = re.search("[<&]", value) and "html" in detail["type"]
    return read_fragment(value, detail.get("base") or source.url) if is_markup else value
