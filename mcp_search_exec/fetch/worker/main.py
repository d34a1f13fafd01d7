"""The extraction process. Everything that takes time in proportion to a page's size runs here."""

from __future__ import annotations

import os
import re
import sys
import warnings
from contextlib import suppress
from dataclasses import asdict, replace
from typing import Any

from ...errors import FetchError
from ...processes.channel import Channel, Message
from ...text import scrub, shorten
from ..kinds import TEXT_KINDS, media_type
from ..outline import Heading, rank_headings
from ..page import Extracted, Models
from ..preview import Preview
from . import readers
from .previews import preview
from .query.answer import answer as answer_query
from .query.structure import read_landmarks
from .readers.pictures import find_words
from .readers.source import Source

_NO_PAGES = (
    'pages and view were ignored: they are for a PDF, or with view="image" for a Word, PowerPoint '
    "or Excel file."
)
_MAX_TITLE_CHARS = 200
_MARKDOWN = re.compile(r"(\.(mdx?|markdown)|/llms(-full)?\.txt)(\?|$)", re.IGNORECASE)
_PAGE_NUMBER = re.compile(r"Page \d+( \(recognised\))?")
# The converter takes a few frames for each level of a tree that may be 2,048 deep.
_RECURSION_LIMIT = 10_000


def extract(body: bytes, content_type: str, url: str, **options: Any) -> Extracted:
    """`options` are the other fields of `Source`."""
    source = Source(body=body, content_type=content_type, url=url, **options)
    page = readers.read(source)
    notes = [*page.notes, *source.notes]
    if source.raw and source.kind not in TEXT_KINDS:
        notes.insert(0, "This format has no readable source, so raw was ignored.")
    if source.kind != "pdf" and not page.images and (source.pages or source.view == "image"):
        notes.insert(0, _NO_PAGES)
    if "\ufffd" in page.text:
        notes.append("Characters that could not be decoded are shown as \ufffd.")
    title = shorten(" ".join(page.title.split()), _MAX_TITLE_CHARS)
    return replace(page, title=title, notes=notes, outline=_outline(page, source))


def _outline(page: Extracted, source: Source) -> list[Heading]:
    is_markdown = media_type(source.content_type) == "text/markdown" or _MARKDOWN.search(source.url)
    if page.is_verbatim and not is_markdown:  # In source code, # begins a comment.
        return []
    headings, _ = read_landmarks(page.text)
    named = [heading for heading in headings if not _PAGE_NUMBER.fullmatch(heading.title)]
    return rank_headings(named, len(page.text))


def _answer(job: Message, payload: bytes) -> tuple[Message, bytes]:
    try:
        task = job.pop("task")
        if task == "query":
            return {"result": answer_query(payload.decode(), **job)}, b""
        if task == "preview":
            return _preview_answer(preview(payload, **job))
        if task == "words":
            return {"result": find_words(payload, Models(*job["models"]))}, b""
        page = extract(payload, **job)
    except FetchError as error:
        return {"error": str(error)}, b""
    # The pictures and then the text go as bytes, which the server need not parse.
    answer = {
        "result": asdict(replace(page, text="", images=())),
        "images": [(image.mime_type, len(image.data)) for image in page.images],
    }
    return answer, b"".join([*(image.data for image in page.images), scrub(page.text).encode()])


def _preview_answer(made: Preview) -> tuple[Message, bytes]:
    answer = {"result": asdict(replace(made, picture=None))}
    if made.picture is None:
        return answer, b""
    return {**answer, "picture": made.picture.mime_type}, made.picture.data


def main() -> None:
    channel = Channel()
    sys.setrecursionlimit(_RECURSION_LIMIT)
    warnings.simplefilter("ignore")  # libraries' remarks on pages would fill the server's log
    with suppress(MemoryError):  # The server reports a worker that is gone.
        while True:
            job, payload = channel.receive()
            channel.send(*_answer(job, payload))
    os._exit(1)
