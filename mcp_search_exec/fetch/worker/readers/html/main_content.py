"""Cuts a page down to its main content."""

from __future__ import annotations

from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from lxml.html import HtmlElement

from .blocks import Block, Box, Layout
from .dom import HEADINGS
from .features import CLUTTER, Features, is_named_as, regions_of
from .left_out import note_on_left_out, write_left_out
from .metadata import Metadata
from .regions import FURNITURE, landmarks
from .scorer import score
from .selection import choose

# On a page of more blocks, menus are a trifle, and scoring would take too long.
_MAX_SCORED_BLOCKS = 4_000
_MIN_SHARE = 0.1
_TRIFLE_SIZE = 100
_OPENING_CHARS = 80
_CORE_SHARE = 0.9
_PARAGRAPHS = ("p", "pre", "dt", "dd", "table", *HEADINGS)
_NOT_IN_A_BODY = frozenset(("nav", "sidebar", "footer", "overlay", *CLUTTER))
# A page with so few classes is a plain document, not a site's template around one.
_MAX_PLAIN_CLASSES = 25
_MIN_PLAIN_SHARE = 0.7
_MENU_SIZE = 400


class MainContent(NamedTuple):
    element: HtmlElement
    notes: list[str]
    left_out: str


def main_content(body: HtmlElement, metadata: Metadata) -> MainContent | None:
    """Empties the rest of `body`. None if nothing stands out."""
    layout = Layout(body)
    blocks = layout.blocks
    furniture = set(body.xpath(FURNITURE))
    is_furniture = [not outside for outside in _not_within(layout, furniture)]
    landmark = next(landmarks(body), None)
    is_huge = len(blocks) > _MAX_SCORED_BLOCKS
    chances = [0.0] * len(blocks)
    if is_huge or (landmark is not None and metadata.is_manual):
        # All of a manual's main element is wanted, down to its lists of links.
        outside = _not_within(layout, {body if landmark is None else landmark})
        kept = [not (out or aside) for out, aside in zip(outside, is_furniture, strict=True)]
    elif not blocks:
        return None
    else:
        chances = score(features := Features(layout, metadata))
        kept = choose(layout, features.story, chances)
        _drop_hidden_copies(blocks, kept)
        if metadata.is_manual or _is_plain_document(layout, kept):
            _keep_body(
                layout, features.story.span.start, kept, is_furniture, to_the_end=metadata.is_manual
            )
        _keep_trifles(blocks, kept, is_furniture)
    content = [block for block, aside in zip(blocks, is_furniture, strict=True) if not aside]
    prose = sum(block.size - block.linked for block in content)
    if _kept_sums(blocks, kept)[-1] <= _MIN_SHARE * prose:
        return None
    notes = note_on_left_out(layout, kept, is_furniture, chances)
    left_out = write_left_out(blocks, kept)
    _erase(layout, kept, furniture)
    return MainContent(body, notes, left_out)


def _kept_sums(blocks: Sequence[Block], kept: Sequence[bool]) -> list[int]:
    return [0, *accumulate(block.size * keep for block, keep in zip(blocks, kept, strict=True))]


def _drop_hidden_copies(blocks: Sequence[Block], kept: list[bool]) -> None:
    """Pages repeat their text unseen, for other screens and for search engines."""
    hidden = [at for at, block in enumerate(blocks) if kept[at] and block.box.is_hidden]
    if hidden:
        shown = (it for it, keep in zip(blocks, kept, strict=True) if keep and not it.box.is_hidden)
        openings = {block.text[:_OPENING_CHARS] for block in shown if block.size >= _OPENING_CHARS}
        for at in hidden:
            kept[at] = blocks[at].text[:_OPENING_CHARS] not in openings


def _is_plain_document(layout: Layout, kept: list[bool]) -> bool:
    """Whether it has little styling and little besides its text, as a manual written by hand."""
    classes = {box.element.get("class") for box in layout.boxes}
    if len(classes) > _MAX_PLAIN_CLASSES:
        return False
    # An old site sets its columns out with tables, and has few classes for that reason.
    is_text = [
        keep and not block.box.element.xpath("ancestor-or-self::td")
        for block, keep in zip(layout.blocks, kept, strict=True)
    ]
    whole = sum(block.size for block in layout.blocks)
    return _kept_sums(layout.blocks, is_text)[-1] >= _MIN_PLAIN_SHARE * (whole - _MENU_SIZE)


def _keep_body(
    layout: Layout, start: int, kept: list[bool], is_furniture: list[bool], *, to_the_end: bool
) -> None:
    """A manual has no clutter within its text, so keep the whole of the box that holds that.

    `start` is where its headline is. `to_the_end` also keeps the lists of links after the text,
    which are a chapter's contents.
    """
    sums = _kept_sums(layout.blocks, kept)
    if not sums[-1]:
        return
    holders = [it for it in layout.boxes if sums[it.end] - sums[it.first] >= _CORE_SHARE * sums[-1]]
    core: Box = holders[-1]
    while core.parent and core.first > start:
        core = core.parent
    apart = {box.element for box in layout.boxes if _is_apart(box)}
    is_text = _not_within(layout, apart - {box.element for box in holders})
    inside = range(core.first, core.end)
    first, last = (next(at for at in way if kept[at]) for way in (inside, reversed(inside)))
    for at in inside:
        block = layout.blocks[at]
        is_paragraph = block.box.element.tag in _PARAGRAPHS and block.linked < block.size
        if first <= at <= (core.end if to_the_end else last) or is_paragraph:
            kept[at] |= is_text[at] and not is_furniture[at]


def _is_apart(box: Box) -> bool:
    """Not a section, whose id is its heading's words, such as "related-objects"."""
    is_section = box.element.tag == "section" or "sect" in box.element.get("class", "")
    return not is_section and not _NOT_IN_A_BODY.isdisjoint(regions_of(box.element))


def _keep_trifles(blocks: list[Block], kept: list[bool], is_furniture: list[bool]) -> None:
    """Where only a few plain words would go, nothing is gained by the risk of being wrong."""
    doubtful = [
        at
        for at, block in enumerate(blocks)
        if not (kept[at] or is_furniture[at] or is_named_as(block.box, *CLUTTER))
        and (not block.linked or block.box.element.xpath("ancestor::main"))
    ]
    if sum(blocks[at].size for at in doubtful) <= _TRIFLE_SIZE:
        for at in doubtful:
            kept[at] = True


def _not_within(layout: Layout, elements: set[HtmlElement]) -> list[bool]:
    outside = [True] * len(layout.blocks)
    for box in layout.boxes:
        if box.element in elements:
            outside[box.first : box.end] = [False] * (box.end - box.first)
    return [
        is_outside and not (block.in_controls == block.size and elements.intersection(block.inline))
        for block, is_outside in zip(layout.blocks, outside, strict=True)
    ]


def _erase(layout: Layout, kept: list[bool], furniture: set[HtmlElement]) -> None:
    counts = [0, *accumulate(kept)]
    emptied = {
        box for box in layout.boxes if box.first < box.end and counts[box.first] == counts[box.end]
    }
    for block, keep in zip(layout.blocks, kept, strict=True):
        if not keep and block.box not in emptied:
            block.erase()
    for box in emptied:
        if box.parent not in emptied:
            box.element.clear(keep_tail=True)
    for button in furniture:
        if button.tag == "button":
            button.clear(keep_tail=True)
    first, last = kept.index(True), len(kept) - kept[::-1].index(True)
    for box in layout.boxes:
        if box.element.tag == "hr" and not (
            first < box.first < last and kept[box.first - 1] and kept[box.first]
        ):
            box.element.tag = "div"
