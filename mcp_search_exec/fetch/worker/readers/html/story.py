"""Describes each block by how it stands to the page's headline, and to the text under that.

None of this depends on the language, nor on the names in the markup.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate
from typing import NamedTuple

from .blocks import Block, Box
from .dom import HEADINGS

# The first letters of a longer word, which its inflections share, or two Chinese characters.
_STEM = re.compile(r"([\u3040-\u9fff]{2}|[^\W\u3040-\u9fff]{4})[^\W\u3040-\u9fff]*")
_SYLLABLE_PAIR = re.compile(r"(?=([\u3040-\u9fff]{2}))")
_READ_CHARS = 400
_OPENING_SIZE = 300
_MAX_GAP = 4  # blocks between two paragraphs of the opening


def stems(text: str) -> set[str]:
    text = text[:_READ_CHARS].lower()
    return {*_STEM.findall(text), *(() if text.isascii() else _SYLLABLE_PAIR.findall(text))}


class Story(NamedTuple):
    headline: int
    likeness: float  # of the headline to the page's title
    box: Box  # the innermost one around the first paragraphs after the headline


def find_story(
    blocks: Sequence[Block], held: Sequence[set[str]], prose: Sequence[float], title: set[str]
) -> Story:
    """`held` are each block's stems, and `prose` its size if it reads as a paragraph."""
    sums = [0, *accumulate(prose)]

    def likeness(at: int) -> float:
        block, common = blocks[at], len(title & held[at])
        tag = block.box.element.tag
        overlap = common / (len(title | held[at]) or 1) + common / (len(held[at]) + 2)
        rank = 0.5 if tag == "h1" else 0.25 if tag in HEADINGS else 0
        # A title is repeated in trails and in lists of links, with no text under it.
        is_above_text = sums[min(at + 12, len(blocks))] - sums[at + 1] >= _OPENING_SIZE
        return overlap + rank + 0.3 * is_above_text - 0.3 * block.linked / (block.size or 1)

    candidates = [
        at for at, block in enumerate(blocks) if title & held[at] or block.box.element.tag == "h1"
    ]
    headline = max(candidates, key=likeness, default=0)
    opening: list[int] = []
    for at in range(headline + 1, len(blocks)):
        told = sums[at] - sums[headline + 1]
        if told >= 2 * _OPENING_SIZE or (told >= _OPENING_SIZE and at > opening[-1] + _MAX_GAP):
            break
        if prose[at]:
            opening.append(at)
    # A lead or a caption may come first, in a box of its own.
    main = [at for at in opening if sums[at + 1] - sums[opening[0]] >= _OPENING_SIZE]
    main = main or opening[:1] or [headline]
    box = blocks[main[0]].box
    while box.parent and (box.end <= main[-1] or _is_one_paragraph(box)):
        box = box.parent
    return Story(headline, likeness(headline), box)


def _is_one_paragraph(box: Box) -> bool:
    """Not a lone cell or <div>, in which older pages put all their text."""
    return box.end - box.first < 2 and box.element.tag not in ("div", "td", "table", "article")


def measure_story(
    blocks: Sequence[Block], boxes: Sequence[Box], prose: Sequence[float], title: str
) -> dict[str, Sequence[float]]:
    held, topic = [stems(block.text) for block in blocks], stems(title)
    headline, likeness, story = find_story(blocks, held, prose, topic)
    count = len(blocks)
    sums = [0, *accumulate(prose)]
    links = [0, *accumulate(block.linked for block in blocks)]
    with_headline: dict[Box | None, float] = {None: 1}
    # How many blocks the innermost box holds that has both a block and the story.
    with_story: dict[Box | None, float] = {None: count}
    for box in boxes:
        share = (sums[box.end] - sums[box.first]) / (sums[-1] or 1)
        has_headline = box.first <= headline < box.end
        with_headline[box] = share if has_headline else with_headline[box.parent]
        has_story = box.first <= story.first and story.end <= box.end
        with_story[box] = box.end - box.first if has_story else with_story[box.parent]
    topic |= held[headline]
    opening = [held[at] for at in range(max(headline, story.first), story.end) if prose[at]][:4]
    told = topic.union(*opening)
    size = sums[story.end] - sums[story.first]
    linked = links[story.end] - links[story.first]
    page = {
        "headline's likeness": likeness,
        "story's prose": size,
        "story's share": size / (sums[-1] or 1),
        "story's links": linked / (size + linked or 1),
        "story's mean block": size / (story.end - story.first or 1),
        "story's topic": len(topic & set().union(*opening)) / (len(topic) or 1),
    }
    return {
        "blocks from headline": [at - headline for at in range(count)],
        "prose from headline": [before - sums[headline] for before in sums[:-1]],
        "links from headline": [before - links[headline] for before in links[:-1]],
        "links after story": [max(0, before - links[story.end]) for before in links[:-1]],
        "share of prose in box with headline": [with_headline[block.box] for block in blocks],
        "box with story": [with_story[it.box] / (story.end - story.first or 1) for it in blocks],
        "topic": [len(topic & own) / (len(own) + 2) for own in held],
        "cohesion": [len(told & own) / (len(own) + 2) for own in held],
        **{name: [value] * count for name, value in page.items()},
    }
