"""Chooses a page's main content from its blocks' scores."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from itertools import accumulate, groupby
from statistics import fmean

from .blocks import Block, Box, Layout
from .dom import HEADINGS, LISTS
from .features import CLUTTER, is_named_as
from .story import Story

# The lowest score that keeps a block: on a page where the scorer is in doubt, and where it is sure.
# The first is lower, since lost content does more harm than clutter.
_KEEP_FROM = (0.2, 0.62)
_CERTAINTY = (0.55, 1.0)
# A few words missing from the middle of a text save little, and may be its key fact.
_KEEP_IN_GAP_FROM = 0.12
_MAX_GAP_SIZE = 200
_KEEP_SHORT_FROM = 0.3
_MAX_SHORT_SIZE = 100
_KEEP_STRAY_FROM = 0.5
_STRAY_SHARE = 0.7  # of the story's own score
_NEAR_BLOCKS = 3
_MIN_POSTS = 3
_MIN_KEPT_OF_POSTS = 0.6
_KEEP_DATA_FROM = 0.1
_KEEP_HEADING_FROM = 0.05
_SENTENCE_SIZE = 50
_MAX_BLOCKS_TO_BODY = 15
_MAX_MEAN_ITEM_BLOCKS = 1.5


def choose(layout: Layout, story: Story, chances: Sequence[float]) -> list[bool]:
    """Whether to keep each block."""
    blocks = layout.blocks
    chances = _without_strays(blocks, story, chances)
    keep_from = _threshold(blocks, chances)
    chances = _even_out_lists(layout, chances)
    kept = [
        chance >= (_KEEP_DATA_FROM if block.is_data else keep_from)
        for block, chance in zip(blocks, chances, strict=True)
    ]
    texts = [at for at, block in enumerate(blocks) if not block.is_figure]
    stretches = [list(stretch) for _, stretch in groupby(texts, kept.__getitem__)]
    for stretch in stretches[1:-1]:
        if not kept[stretch[0]] and sum(blocks[at].size for at in stretch) <= _MAX_GAP_SIZE:
            for at in stretch:
                kept[at] = chances[at] >= _KEEP_IN_GAP_FROM
    _keep_short_neighbours(blocks, chances, kept)
    _keep_posts(layout, kept)
    for at, block in enumerate(blocks):
        if kept[at] and block.size < _SENTENCE_SIZE and is_named_as(block.box, "advertisement"):
            kept[at] = False
    _keep_lead(blocks, kept)
    _keep_figures(blocks, kept)
    for at in reversed(range(len(blocks) - 1)):
        if kept[at + 1] and blocks[at].box.element.tag in HEADINGS and not blocks[at].linked:
            kept[at] |= chances[at] >= _KEEP_HEADING_FROM
    return kept


def _without_strays(blocks: list[Block], story: Story, chances: Sequence[float]) -> Sequence[float]:
    """Away from a clear story, a block must score nearly as well as the story does.

    All scores are low on a page whose language and markup the scorer does not know.
    """
    if not story.is_clear:
        return chances
    sizes = [story.prose[at] for at in story.opening]
    own = fmean([chances[at] for at in story.opening], sizes)
    least = min(_KEEP_STRAY_FROM, _STRAY_SHARE * own)
    near = range(story.span.start - _NEAR_BLOCKS, story.span.stop + _NEAR_BLOCKS + 1)
    return [
        chance if chance >= least or at in near or blocks[at].box.element.tag == "pre" else 0
        for at, chance in enumerate(chances)
    ]


def _threshold(blocks: list[Block], chances: Sequence[float]) -> float:
    """Certainty is the best F1 that the scores, taken as chances, promise for any threshold."""
    ranked = sorted(zip(chances, (block.size for block in blocks), strict=True), reverse=True)
    right = list(accumulate(chance * size for chance, size in ranked))
    given = accumulate(size for _, size in ranked)
    certainty = max(2 * a / (b + right[-1] + 1) for a, b in zip(right, given, strict=True))
    share = max(0, certainty - _CERTAINTY[0]) / (_CERTAINTY[1] - _CERTAINTY[0])
    return _KEEP_FROM[0] + share * (_KEEP_FROM[1] - _KEEP_FROM[0])


def _even_out_lists(layout: Layout, chances: Sequence[float]) -> list[float]:
    """Give the items of a plain list one score, since part of a list would pass for all of it."""
    evened = list(chances)
    for box in layout.boxes:
        if box.element.tag in LISTS and 1 < box.end - box.first <= _MAX_MEAN_ITEM_BLOCKS * len(
            box.element
        ):
            sizes = [block.size for block in layout.blocks[box.first : box.end]]
            parts = zip(sizes, evened[box.first : box.end], strict=True)
            mean = sum(size * chance for size, chance in parts) / (sum(sizes) or 1)
            evened[box.first : box.end] = [mean] * len(sizes)
    return evened


def _keep_short_neighbours(blocks: list[Block], chances: Sequence[float], kept: list[bool]) -> None:
    """A doubtful line just before or after the text costs little, and may be a date or warning."""
    beside = [False, *kept, False]
    for at, block in enumerate(blocks):
        if block.size <= _MAX_SHORT_SIZE and not block.linked and (beside[at] or beside[at + 2]):
            kept[at] |= chances[at] >= _KEEP_SHORT_FROM


def _keep_posts(layout: Layout, kept: list[bool]) -> None:
    """Keep all of a repeated part, such as a post's text, if most is kept: a reply may be short."""
    sizes = [0, *accumulate(block.size for block in layout.blocks)]
    kept_sizes = [0, *accumulate(b.size * k for b, k in zip(layout.blocks, kept, strict=True))]
    paths: dict[Box | None, int] = {None: 0}
    numbers: dict[tuple[object, ...], int] = {}
    alike: dict[int, list[Box]] = defaultdict(list)
    for box in layout.boxes:
        # Further classes tell odd from even posts, and the like.
        name = box.element.get("class", "").split()[:1]
        step = (paths[box.parent], box.element.tag, *name)
        paths[box] = numbers.setdefault(step, len(numbers) + 1)
        if name and box.first < box.end:
            alike[paths[box]].append(box)
    for boxes in alike.values():
        if len({box.parent for box in boxes}) == len(boxes) >= _MIN_POSTS:
            given = sum(kept_sizes[box.end] - kept_sizes[box.first] for box in boxes)
            whole = sum(sizes[box.end] - sizes[box.first] for box in boxes)
            for box in boxes:
                is_short = sizes[box.end] - sizes[box.first] <= _MAX_GAP_SIZE
                if is_short and given >= _MIN_KEPT_OF_POSTS * whole:
                    kept[box.first : box.end] = [True] * (box.end - box.first)


def _keep_lead(blocks: list[Block], kept: list[bool]) -> None:
    """Keep the first sentence between a headline and its text: training labels often omit it."""
    for headline in (at for at, block in enumerate(blocks) if block.box.element.tag == "h1"):
        following = range(headline + 1, min(len(blocks), headline + _MAX_BLOCKS_TO_BODY))
        prose = [
            at for at in following if blocks[at].size - 2 * blocks[at].linked >= _SENTENCE_SIZE
        ]
        body = next((at for at in prose if kept[at]), headline)
        for at in prose:
            is_aside = is_named_as(blocks[at].box, "byline", "overlay", *CLUTTER)
            if at < body and not (is_aside or blocks[at].in_controls or blocks[at].is_figure):
                kept[at] = True
                return


def _keep_figures(blocks: list[Block], kept: list[bool]) -> None:
    """A figure goes with the text around it."""
    is_text = [not block.is_figure for block in blocks]
    texts = [0, *accumulate(is_text)]
    sizes = [block.size * text for block, text in zip(blocks, is_text, strict=True)]
    all_sums = [0, *accumulate(sizes)]
    kept_sums = [0, *accumulate(size * keep for size, keep in zip(sizes, kept, strict=True))]
    beside = [False, *(keep for keep, text in zip(kept, is_text, strict=True) if text), False]
    for at, block in enumerate(blocks):
        if block.is_figure:
            box: Box = block.box
            while box.parent and texts[box.end] == texts[box.first]:
                box = box.parent
            is_among_kept = kept_sums[box.end] - kept_sums[box.first] >= (
                (all_sums[box.end] - all_sums[box.first]) / 2
            )
            kept[at] = is_among_kept and (beside[texts[at]] or beside[texts[at] + 1])
