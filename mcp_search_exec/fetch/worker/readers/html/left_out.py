"""The text outside a page's main content: whether to warn of it, and a copy for `query`."""

from __future__ import annotations

import re
from collections.abc import Sequence
from functools import cache

from ..unseen import mark_hidden
from ..writing import write_code
from .blocks import Block, Box, Layout
from .dom import HEADINGS
from .features import regions_of
from .unseen import HIDDEN

_SENTENCE_SIZE = 25
_PARAGRAPH_SIZE = 150
_GAP_SIZE = 80
# Each limit is a size, and a share of the text that was kept. The reply gets a note if this much
# of the text that was left out is likely to be content, by the scorer,
_DOUBTFUL = (120, 0.02)
# or if this much of it is prose that no markup identifies as clutter.
_UNEXPLAINED = (200, 0.08)
_CLUTTER = frozenset(
    (
        *("advertisement", "sharing", "related", "overlay", "dialog", "form", "byline"),
        *("nav", "header", "footer", "sidebar", "aside"),
    )
)
_ENDS_SENTENCE = re.compile(r"""[.!?。！？।؟]["'”’)]?$""")
_DOCUMENT = re.compile(r"\.(pdf|docx?|xlsx?|pptx?|od[tsp]|csv)($|[?#])", re.IGNORECASE)
_MAX_COPY_CHARS = 100_000


def note_on_left_out(
    layout: Layout, kept: list[bool], is_furniture: Sequence[bool], chances: Sequence[float]
) -> list[str]:
    """Only for prose, a table or code that may be content. On every page it would mean nothing."""
    blocks = layout.blocks
    said = {block.text for block, keep in zip(blocks, kept, strict=True) if keep}
    lost = [at for at, it in enumerate(blocks) if not (is_furniture[at] or it.text in said)]
    text = range(kept.index(True), len(kept) - kept[::-1].index(True))

    @cache
    def is_clutter(box: Box | None) -> bool:
        # A box around the whole text may have any name, such as "has-sidebar".
        if box is None or (box.first <= text.start and text.stop <= box.end):
            return False
        is_stowed = box.is_hidden and box.first not in text  # as a message that does not apply
        is_named = not _CLUTTER.isdisjoint(regions_of(box.element))
        return is_stowed or is_named or is_clutter(box.parent)

    def is_much(size: float, least: int, share: float) -> bool:
        return size >= max(least, share * sum(map(len, said)))

    sizes = {at: blocks[at].size - blocks[at].linked for at in lost if _may_matter(blocks[at])}
    unexplained = {at: size for at, size in sizes.items() if not is_clutter(blocks[at].box)}
    if (
        is_much(sum(chances[at] * size for at, size in sizes.items()), *_DOUBTFUL)
        or is_much(sum(unexplained.values()), *_UNEXPLAINED)
        or any(blocks[at].is_data or (at in text and sizes[at] > _GAP_SIZE) for at in unexplained)
        or any(_links_to_document(blocks[at]) and not is_clutter(blocks[at].box) for at in lost)
    ):
        return [describe_left_out(sum(map(len, {blocks[at].text for at in lost})))]
    return []


def describe_left_out(chars: int) -> str:
    return f'{chars} characters of likely clutter left out. For the whole page, pass view="full".'


def write_left_out(blocks: Sequence[Block], kept: Sequence[bool]) -> str:
    """As simple Markdown, without the blocks that are mostly links."""
    parts = []
    for block, keep in zip(blocks, kept, strict=True):
        element = block.box.element
        if keep or 2 * block.linked >= block.size:
            continue
        text = write_code(element.text_content()) if element.tag == "pre" else block.text
        if block.box.is_hidden or any(it.get(HIDDEN) is not None for it in block.inline):
            text = mark_hidden(block.text)
        parts.append(f"## {text}" if element.tag in HEADINGS else text)
    return "\n\n".join(parts)[:_MAX_COPY_CHARS]


def _links_to_document(block: Block) -> bool:
    return any(_DOCUMENT.search(element.get("href", "")) for element in block.inline)


def _may_matter(block: Block) -> bool:
    plain = block.size - block.linked
    is_prose = plain >= (_SENTENCE_SIZE if _ENDS_SENTENCE.search(block.text) else _PARAGRAPH_SIZE)
    return is_prose or block.is_data
