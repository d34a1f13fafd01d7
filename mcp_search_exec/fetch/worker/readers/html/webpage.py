"""An HTML page as Markdown: its main content if that can be found, and otherwise all of it."""

from __future__ import annotations

import html
import re
from dataclasses import replace

from lxml.html import HtmlElement

from mcp_search_exec.errors import FetchError
from mcp_search_exec.fetch.page import Extracted
from mcp_search_exec.fetch.urls import for_message

from . import anchors, dom, shells
from .left_out import describe_left_out
from .main_content import main_content
from .markdown import to_markdown
from .metadata import Metadata, read_metadata
from .plain import strip_tags
from .regions import count_prose, drop_navigation, without_furniture

# Formatting takes time and memory for each element.
MAX_TAGS = 100_000

_WHOLE_PAGE = "No main content stood out; this is the whole page."
_EMBEDDED = "The page shows little without its scripts; this includes the data embedded in it."
_SHORT_PAGE_CHARS = 500
_MAX_FRAMES = 20


def read_html(source: str, url: str, *, full: bool = False, rendered: bool = False) -> Extracted:
    """With `full`, nothing that a reader would see is left out. `rendered`: its scripts ran."""
    root = dom.parse(source) if source.count("<") - source.count("</") <= MAX_TAGS else None
    if root is None:
        return as_plain_text(source)
    # lxml makes an element's object anew for each pass over the tree, unless one is still held.
    _held = list(root.iter())
    metadata, body = read_metadata(root, url), dom.body_of(root)
    has_scripts, data = shells.has_scripts(root), shells.embedded_scripts(root)
    asks_for_scripts = shells.asks_for_scripts(root)
    frames = _note_on_frames(root, url)
    anchors.mark_targets(body)
    dom.tidy(root, url)
    if not full:
        drop_navigation(body)
    page = without_furniture(body)
    chars = dom.count_text(page)
    if chars < _SHORT_PAGE_CHARS and count_prose(body) > 4 * _SHORT_PAGE_CHARS:
        # The content is inside a menu or a sidebar, perhaps because a tag was never closed.
        return _written(body, metadata, [] if full else [_WHOLE_PAGE])
    if shells.is_challenge(metadata.title, page, chars):
        raise FetchError(
            "The site answered with a check for robots, not the page. Try another source."
        )
    is_nearly_empty = chars < shells.NEARLY_EMPTY_CHARS and not rendered
    if is_nearly_empty and metadata.redirect:
        return Extracted("", redirect=metadata.redirect)
    is_blank = shells.is_placeholder(page, chars) and not frames
    is_waiting = is_blank or shells.is_waiting(page, chars, asks_for_scripts)
    unfinished = (has_scripts and (is_waiting or is_nearly_empty)) or (bool(data) and is_waiting)

    if unfinished and is_blank and not full:
        read = Extracted("", metadata.title, metadata.notes, routine=metadata.routine)
    elif full or not chars:
        read = _written(body, metadata, frames)
    elif chars < _SHORT_PAGE_CHARS:
        # On a small site, the sidebar or the footer may say more than the page.
        is_less = count_prose(body) > 2 * chars
        notes = [describe_left_out(dom.count_text(body) - chars)] if is_less else []
        read = _written(page, metadata, [*frames, *notes])
    elif main := main_content(body, metadata):
        read = _written(main.element, metadata, [*frames, *main.notes])
        read = replace(read, left_out=main.left_out)
    else:
        read = _written(page, metadata, [*frames, _WHOLE_PAGE])
    embedded = shells.embedded_text(data) if unfinished or is_nearly_empty else ""
    if len(embedded) > (0 if unfinished else shells.NEARLY_EMPTY_CHARS):
        text = f"{read.text}\n\n{embedded}".lstrip()
        read = replace(read, text=text, notes=[*read.notes, _EMBEDDED], data_chars=len(embedded))
    return replace(read, unfinished=unfinished)


def _written(element: HtmlElement, metadata: Metadata, notes: list[str]) -> Extracted:
    targets = anchors.place_marks(element)
    text, offsets = anchors.take_marks(to_markdown(element), targets)
    notes = [*metadata.notes, *notes]
    return Extracted(text, metadata.title, notes, anchors=offsets, routine=metadata.routine)


def _note_on_frames(root: HtmlElement, url: str) -> list[str]:
    """Of a frameset. An <iframe> is named in the text, where it stands."""
    addresses = (dom.absolute(url, link) for link in root.xpath("//frame/@src"))
    frames = [for_message(each) for each in dict.fromkeys(addresses) if each and each[:4] == "http"]
    more = f", and {len(frames) - _MAX_FRAMES} more" if len(frames) > _MAX_FRAMES else ""
    listed = " , ".join(frames[:_MAX_FRAMES]) + more
    return [f"The page shows others in frames; fetch them for its content: {listed}"] * bool(frames)


def as_plain_text(source: str) -> Extracted:
    title = re.search(r"<title>([^<]*)", source, re.IGNORECASE)
    note = "The page is too large or too deeply nested to format; this is all its text, plain."
    return Extracted(strip_tags(source), html.unescape(title[1]) if title else "", [note])
