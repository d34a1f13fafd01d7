"""Finds a page's headline and the text under it, and describes each block by how it stands to them.

None of this depends on the language, nor on the names in the markup.
"""

from __future__ import annotations

import re
from collections.abc import Sequence
from itertools import accumulate

from .blocks import Block, Box
from .dom import HEADINGS
from .metadata import Metadata

# The first letters of a longer word, which its inflections share, or two Chinese characters.
_STEM = re.compile(r"([\u3040-\u9fff]{2}|[^\W\u3040-\u9fff]{4})[^\W\u3040-\u9fff]*")
_SYLLABLE_PAIR = re.compile(r"(?=([\u3040-\u9fff]{2}))")
_READ_CHARS = 400
_PROSE_SIZE = 60
_OPENING_SIZE = 300
_BLOCKS_TO_TEXT = 12  # from a headline, past its date and its buttons
_MAX_GAP = 4  # blocks between two paragraphs of the opening
_KINDS_WITH_PARTS = ("product", "listing", "thread")  # whose content is not all in one place
_CLEAR_LIKENESS = 1.8
_OPENING_PARAGRAPHS, _TOPIC_PARAGRAPHS = 5, 4


class Story:
    def __init__(self, blocks: Sequence[Block], metadata: Metadata) -> None:
        self._blocks = blocks
        self._stems = [_stems(block.text) for block in blocks]
        self._title = _stems(metadata.title)
        self._has_other_parts = any(metadata.kinds[kind] for kind in _KINDS_WITH_PARTS)
        unlinked = (block.size - block.linked for block in blocks)
        # Each block's size, if it reads as a paragraph.
        self.prose = [size if size >= _PROSE_SIZE else 0 for size in unlinked]
        self._sums = [0, *accumulate(self.prose)]
        candidates = (
            at
            for at, block in enumerate(blocks)
            if self._title & self._stems[at] or block.box.element.tag == "h1"
        )
        self._headline = max(candidates, key=self._likeness, default=0)
        self._box = self._find_box()
        under = range(max(self._headline, self._box.first), self._box.end)
        self.opening = [at for at in under if self.prose[at]][:_OPENING_PARAGRAPHS]
        self.span = range(min(self._headline, self._box.first), self._box.end)

    @property
    def is_clear(self) -> bool:
        """Whether the headline is the page's title, and has paragraphs under it."""
        if self._has_other_parts:
            return False
        has_text = sum(self.prose[at] for at in self.opening) >= _OPENING_SIZE
        return has_text and self._likeness(self._headline) >= _CLEAR_LIKENESS

    def measures(self, boxes: Sequence[Box]) -> dict[str, Sequence[float]]:
        blocks, sums, headline, story = self._blocks, self._sums, self._headline, self._box
        count, story_blocks = len(blocks), story.end - story.first or 1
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
        topic = self._title | self._stems[headline]
        opening = set[str]().union(*(self._stems[at] for at in self.opening[:_TOPIC_PARAGRAPHS]))
        told = topic | opening
        size = sums[story.end] - sums[story.first]
        linked = links[story.end] - links[story.first]
        page = {
            "headline's likeness": self._likeness(headline),
            "story's prose": size,
            "story's share": size / (sums[-1] or 1),
            "story's links": linked / (size + linked or 1),
            "story's mean block": size / story_blocks,
            "story's topic": len(topic & opening) / (len(topic) or 1),
        }
        return {
            "blocks from headline": [at - headline for at in range(count)],
            "prose from headline": [before - sums[headline] for before in sums[:-1]],
            "links from headline": [before - links[headline] for before in links[:-1]],
            "links after story": [max(0, before - links[story.end]) for before in links[:-1]],
            "share of prose in box with headline": [with_headline[block.box] for block in blocks],
            "box with story": [with_story[block.box] / story_blocks for block in blocks],
            "topic": [len(topic & own) / (len(own) + 2) for own in self._stems],
            "cohesion": [len(told & own) / (len(own) + 2) for own in self._stems],
            **{name: [value] * count for name, value in page.items()},
        }

    def _likeness(self, at: int) -> float:
        """How much a block looks like the page's headline, up to about 2.7."""
        block, own = self._blocks[at], self._stems[at]
        common, tag = len(self._title & own), block.box.element.tag
        overlap = common / (len(self._title | own) or 1) + common / (len(own) + 2)
        rank = 0.5 if tag == "h1" else 0.25 if tag in HEADINGS else 0
        # A title is repeated in trails and in lists of links, with no text under it.
        below = self._sums[min(at + _BLOCKS_TO_TEXT, len(self._blocks))] - self._sums[at + 1]
        return (
            overlap + rank + 0.3 * (below >= _OPENING_SIZE) - 0.3 * block.linked / (block.size or 1)
        )

    def _find_box(self) -> Box:
        """The innermost one around the first paragraphs after the headline."""
        sums, first = self._sums, self._headline + 1
        paragraphs: list[int] = []
        for at in range(first, len(self._blocks)):
            told = sums[at] - sums[first]
            is_after_gap = told >= _OPENING_SIZE and at > paragraphs[-1] + _MAX_GAP
            if told >= 2 * _OPENING_SIZE or is_after_gap:
                break
            if self.prose[at]:
                paragraphs.append(at)
        # A lead or a caption may come first, in a box of its own.
        main = [at for at in paragraphs if sums[at + 1] - sums[first] >= _OPENING_SIZE]
        main = main or paragraphs[:1] or [self._headline]
        box = self._blocks[main[0]].box
        while box.parent and (box.end <= main[-1] or _is_one_paragraph(box)):
            box = box.parent
        return box


def _stems(text: str) -> set[str]:
    text = text[:_READ_CHARS].lower()
    return {*_STEM.findall(text), *(() if text.isascii() else _SYLLABLE_PAIR.findall(text))}


def _is_one_paragraph(box: Box) -> bool:
    """Not a lone cell or <div>, in which older pages put all their text."""
    return box.end - box.first < 2 and box.element.tag not in ("div", "td", "table", "article")
