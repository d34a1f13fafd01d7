"""Describes each block by numbers and cues, for the scorer. Refit the scorer after any change."""

from __future__ import annotations

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import lru_cache
from itertools import accumulate

from lxml.html import HtmlElement

from .blocks import Block, Box, Layout
from .dom import HEADINGS
from .metadata import Metadata
from .story import Story
from .unseen import HIDDEN

Columns = dict[str, Sequence[float]]

_NAME_PART = re.compile(r"[A-Z]?[a-z]{2,}|[A-Z]{2,}")
_WORD = re.compile(r"[^\W\d]+|\d+|[$€£©?|%…]")
_STOPS = re.compile(r"[.!?](?:\s|$)|[。！？।؟]")
_COMMAS = re.compile("[,，、،;]")
_DIGITS = re.compile(r"\d")
_ENDS_SENTENCE = re.compile(r"""[.!?。！？।؟:]["'”’)]?$""")
_NAMING = ("class", "id", "role", "itemprop", "data-testid")
_TAG_GROUPS = {
    "p": ("p",),
    "h1": ("h1",),
    "heading": HEADINGS,
    "item": ("li", "dt", "dd"),
    "table": ("table",),
    "pre": ("pre",),
    "div": ("div",),
}
_REGIONS = {
    "main": ("main",),
    "article": ("article",),
    "nav": ("nav", "navigation", "menu", "search"),
    "aside": ("aside", "complementary"),
    "header": ("header", "banner"),
    "footer": ("footer", "contentinfo"),
    "form": ("form",),
    "dialog": ("dialog", "alertdialog"),
    "list": ("li",),
    "quote": ("blockquote",),
    "hidden": ("hidden",),
    "advertisement": ("ad", "ads", "advert", "advertisement", "sponsor", "sponsored", "promo"),
    "sidebar": ("sidebar", "rail", "widget"),
    "related": ("related", "recommended", "recommendations", "popular", "trending", "teaser"),
    "sharing": ("share", "sharing", "social", "newsletter", "subscribe", "signup"),
    "comments": ("comment", "comments", "reviews"),
    "byline": ("byline", "author", "meta", "date", "tags", "credit", "caption", "gallery"),
    "overlay": ("modal", "popup", "consent", "drawer", "dropdown"),
    "body text": ("entry", "prose", "richtext", "rte", "description", "story"),
}
_REGION_OF = {mark: region for region, marks in _REGIONS.items() for mark in marks}
_NAMED_REGIONS = frozenset(_REGION_OF) - {"main", "article", "form", "search", "li", "header"}
CLUTTER = ("advertisement", "sharing", "related", "comments")
_LEVELS = 4
_MAX_WORDS = 40


class Features:
    def __init__(self, layout: Layout, metadata: Metadata) -> None:
        self.blocks = layout.blocks
        self.boxes = [box for box in layout.boxes if box.end > box.first]
        self.story = Story(self.blocks, metadata)
        self._metadata = metadata
        self._sizes = [block.size for block in self.blocks]
        self._size_sums = _sums(self._sizes)
        self._levels = self._find_levels()
        self._peers = self._find_peers()
        self._peer_counts = Counter(self._peers)
        self._headings = self._find_headings()
        self.words = [_WORD.findall(block.text[:400].lower())[:_MAX_WORDS] for block in self.blocks]

    def names(self) -> Iterator[tuple[Box, frozenset[str]]]:
        """The words in each box's markup, such as `sidebar`, for the boxes that hold text."""
        return ((box, names_of(box.element)) for box in self.boxes)

    def measures(self) -> Columns:
        """What can be told from the page alone."""
        blocks, sizes, prose = self.blocks, self._sizes, self.story.prose
        links = [block.linked / (block.size or 1) for block in blocks]
        columns: Columns = {"size": sizes, "links": links, **self._texts(), **self._regions()}
        for name, tags in _TAG_GROUPS.items():
            columns[f"is {name}"] = [block.box.element.tag in tags for block in blocks]
        for level, boxes in enumerate(self._levels):
            columns[f"size of box {level}"] = [self._size(box) for box in boxes]
            columns[f"blocks in box {level}"] = [box.end - box.first for box in boxes]
            columns[f"images in box {level}"] = [
                box.images / (box.end - box.first) for box in boxes
            ]
            columns[f"controls in box {level}"] = [
                box.controls / (box.end - box.first) for box in boxes
            ]
        columns["peers"] = [self._peer_counts[peer] for peer in self._peers]
        columns["heading size"] = [sizes[at] if at >= 0 else 0 for at in self._headings]
        for name, values in (("size", sizes), ("links", links)):
            columns |= self.around(name, values)
        is_prose = [part / (size or 1) for part, size in zip(prose, sizes, strict=True)]
        columns |= self.around("prose", is_prose) | self.shares("prose", is_prose)
        columns |= self.story.measures(self.boxes)
        for name in ("topic", "cohesion"):
            columns |= self.around(name, columns[name])
        page = {"size": sum(sizes), "prose": sum(prose), **self._metadata.kinds}
        return columns | {f"page {name}": [value] * len(blocks) for name, value in page.items()}

    def around(self, name: str, values: Sequence[float]) -> Columns:
        """A value's mean over a block's neighbours, its boxes, and blocks of the same markup."""
        count, sizes = len(values), self._size_sums
        sums = _sums(value * size for value, size in zip(values, self._sizes, strict=True))

        def means(spans: Iterable[tuple[int, int]]) -> list[float]:
            return [(sums[to] - sums[at]) / (sizes[to] - sizes[at] or 1) for at, to in spans]

        columns: Columns = {
            f"{name} before": [0, *values[:-1]],
            f"{name} after": [*values[1:], 0],
            f"{name} of 5 before": means((at - 5 if at > 5 else 0, at) for at in range(count)),
            f"{name} of 5 after": means((at + 1, min(at + 6, count)) for at in range(count)),
            f"{name} of heading": [values[at] if at >= 0 else 0 for at in self._headings],
        }
        for level, boxes in enumerate(self._levels):
            columns[f"{name} in box {level}"] = means((box.first, box.end) for box in boxes)
        totals: defaultdict[int, float] = defaultdict(float)
        for peer, value in zip(self._peers, values, strict=True):
            totals[peer] += value
        peers = self._peer_counts
        columns[f"{name} of peers"] = [totals[peer] / peers[peer] for peer in self._peers]
        return columns

    def shares(self, name: str, values: Sequence[float]) -> Columns:
        """Where a block stands among the text that these values, from 0 to 1, pick out."""
        amounts = [value * size for value, size in zip(values, self._sizes, strict=True)]
        sums = _sums(amounts)
        total = sums[-1] or 1
        columns: Columns = {
            f"{name} so far": [before / total for before in sums[:-1]],
            f"{name} in all": [total] * len(values),
        }
        for level, boxes in enumerate(self._levels):
            columns[f"share of {name} in box {level}"] = [
                (sums[box.end] - sums[box.first]) / total for box in boxes
            ]
        of_peers: defaultdict[int, float] = defaultdict(float)
        for peer, amount in zip(self._peers, amounts, strict=True):
            of_peers[peer] += amount / total
        columns[f"share of {name} in peers"] = [of_peers[peer] for peer in self._peers]
        # The core is the innermost box that has most of that text. Each block is described by the
        # innermost box that holds both it and the core.
        held, density = {}, {}
        for box in self.boxes:
            amount = sums[box.end] - sums[box.first]
            if box.parent is None or amount > total / 2:
                held[box], density[box] = amount / total, amount / (self._size(box) or 1)
            else:
                held[box], density[box] = held[box.parent], density[box.parent]
        columns[f"share of {name} in common box"] = [held[block.box] for block in self.blocks]
        columns[f"{name} in common box"] = [density[block.box] for block in self.blocks]
        core = min(held.values())
        columns[f"in core of {name}"] = [held[block.box] - core for block in self.blocks]
        return columns

    def _size(self, box: Box) -> float:
        return self._size_sums[box.end] - self._size_sums[box.first]

    def _texts(self) -> Columns:
        blocks = self.blocks
        texts = [block.text for block in blocks]
        copies = Counter(texts)
        first = {text: at for at, text in reversed(list(enumerate(texts)))}
        columns: Columns = {
            "stressed": [block.stressed / (block.size or 1) for block in blocks],
            "in controls": [block.in_controls / (block.size or 1) for block in blocks],
            "pieces": [len(block.places) for block in blocks],
            "stops": [len(_STOPS.findall(text)) for text in texts],
            "commas": [len(_COMMAS.findall(text)) for text in texts],
            "digits": [len(_DIGITS.findall(text)) / (len(text) or 1) for text in texts],
            "ends a sentence": [bool(_ENDS_SENTENCE.search(text[-2:])) for text in texts],
            "is cut short": [text.rstrip("])").endswith(("…", "...")) for text in texts],
            "copies": [copies[text] for text in texts],
            "is a copy": [first[text] < at for at, text in enumerate(texts)],
            "position": [before / (self._size_sums[-1] or 1) for before in self._size_sums[:-1]],
        }
        for name in ("title", "description"):
            known = set(_WORD.findall(getattr(self._metadata, name).lower()))
            common = [len(known.intersection(words)) for words in self.words]
            columns[f"share of {name}"] = [count / (len(known) or 1) for count in common]
            columns[f"share in {name}"] = [
                count / (len(words) or 1) for count, words in zip(common, self.words, strict=True)
            ]
        return columns

    def _regions(self) -> Columns:
        """For each landmark, the share of the page's text in the nearest one around a block."""
        total = self._size_sums[-1] or 1
        regions: dict[Box | None, dict[str, float]] = {None: {}}
        for box in self.boxes:
            regions[box] = regions[box.parent]
            for region in regions_of(box.element):
                regions[box] = regions[box] | {region: self._size(box) / total}
        found = [regions[block.box] for block in self.blocks]
        columns: Columns = {
            f"in {name}": [each.get(name, 0) for each in found] for name in _REGIONS
        }
        for name in ("main", "article"):
            columns[f"page {name}"] = [max(columns[f"in {name}"])] * len(found)
        return columns

    def _find_levels(self) -> list[list[Box]]:
        """Each block's nearest boxes, without wrappers: each is at least twice the one before."""
        wider: dict[Box, Box] = {}
        for box in self.boxes:
            above = box.parent or box
            is_wider = above.end - above.first >= 2 * (box.end - box.first)
            wider[box] = above if is_wider else wider.get(above, above)
        boxes = [block.box for block in self.blocks]
        levels = [[box if box.end - box.first > 1 else wider[box] for box in boxes]]
        while len(levels) < _LEVELS:
            levels.append([wider[box] for box in levels[-1]])
        return levels

    def _find_peers(self) -> list[int]:
        """A number for each block, shared by those at the same path of tags and classes."""
        numbers: dict[tuple[int, object, str], int] = {}
        paths: dict[Box | None, int] = {None: -1}
        for box in self.boxes:
            kind = _DIGITS.sub("", box.element.get("class", "").strip().partition(" ")[0])
            paths[box] = numbers.setdefault(
                (paths[box.parent], box.element.tag, kind), len(numbers)
            )
        return [paths[block.box] for block in self.blocks]

    def _find_headings(self) -> list[int]:
        """The position of the heading that each block is under, or -1."""
        starts = (
            at if block.box.element.tag in HEADINGS else -1 for at, block in enumerate(self.blocks)
        )
        return list(accumulate(starts, max))


def regions_of(element: HtmlElement) -> list[str]:
    """What its tag, role and names make it, such as a sidebar."""
    marks = {str(element.tag), element.get("role", ""), "hidden" * _is_hidden(element)}
    named = _NAMED_REGIONS.intersection(names_of(element))
    return [_REGION_OF[mark] for mark in _REGION_OF.keys() & marks | named]


def is_named_as(box: Box, *regions: str) -> bool:
    """Whether it, or a wrapper around it alone, has a name of one of these regions."""
    if any(_REGION_OF.get(name) in regions for name in names_of(box.element)):
        return True
    above = box.parent
    if above is None or (above.first, above.end) != (box.first, box.end):
        return False
    return is_named_as(above, *regions)


def inline_names(block: Block) -> set[str]:
    return {name for element in block.inline[:5] for name in names_of(element)}


def names_of(element: HtmlElement) -> frozenset[str]:
    # The classes of <body> describe the page, and often list its sidebars.
    written = [] if element.tag == "body" else [element.get(name, "") for name in _NAMING]
    return _split_names(str(element.tag), " ".join(written))


@lru_cache(maxsize=4096)
def _split_names(tag: str, written: str) -> frozenset[str]:
    return frozenset([f"<{tag}>", *map(str.lower, _NAME_PART.findall(written[:200]))])


def _is_hidden(element: HtmlElement) -> bool:
    return element.get(HIDDEN) is not None or element.get("aria-hidden") == "true"


def _sums(values: Iterable[float]) -> list[float]:
    return [0, *accumulate(values)]
