"""A page as a row of blocks, each kept or left out whole, and the boxes that hold them."""

from __future__ import annotations

import re
from dataclasses import dataclass, field

from lxml.html import HtmlElement

from .dom import BLOCKS
from .figures import FIGURE
from .tables import is_data_table
from .unseen import HIDDEN

_STRESSED = frozenset(("b", "strong", "em", "i"))
_CONTROLS = frozenset(("button", "label", "input", "textarea"))
_SYLLABLES = re.compile("[\u3000-\ud7af\uff00-\uffef]+")  # Chinese, Japanese and Korean


@dataclass(eq=False, slots=True)
class Box:
    """An element that holds the blocks from `first` up to `end`."""

    element: HtmlElement
    parent: Box | None
    first: int
    end: int = 0
    images: int = 0
    controls: int = 0
    is_hidden: bool = False


@dataclass(eq=False, slots=True)
class Block:
    """The text between two block boundaries, or a whole table, code listing or figure."""

    box: Box
    # The elements whose `text` or `tail` holds it.
    places: list[tuple[HtmlElement, str]] = field(default_factory=list)
    inline: list[HtmlElement] = field(default_factory=list)
    text: str = ""
    # Sizes are in letters, so that a sentence weighs about the same in any script.
    size: int = 0
    linked: int = 0
    stressed: int = 0
    in_controls: int = 0

    @property
    def is_figure(self) -> bool:
        return FIGURE in self.box.element.attrib

    @property
    def is_data(self) -> bool:
        """Whether it is code, or a table that is more than a way to set out links."""
        return self.box.element.tag in ("pre", "table") and 2 * self.linked < self.size

    def erase(self) -> None:
        for element, attribute in self.places:
            setattr(element, attribute, None)


class Layout:
    """The blocks in reading order, and the boxes with each before those inside it."""

    def __init__(self, body: HtmlElement) -> None:
        self.blocks: list[Block] = []
        self.boxes = [Box(body, None, 0)]
        self._open = Block(self.boxes[0])
        self._walk(body, self.boxes[0], frozenset(), whole=False)
        self._close(self.boxes[0])
        self.boxes[0].end = len(self.blocks)

    def _walk(self, element: HtmlElement, box: Box, within: frozenset[str], whole: bool) -> None:
        if element.text:
            self._add(element, "text", element.text, within)
        for child in element:
            tag = str(child.tag)
            box.images += tag == "img"
            box.controls += tag in _CONTROLS
            if tag in BLOCKS and not whole:
                self._enter(child, box, within)
            else:
                self._open.inline.append(child)
                is_telling = tag == "a" or tag in _STRESSED or tag in _CONTROLS
                self._walk(child, box, within | {tag} if is_telling else within, whole)
            if child.tail:
                self._add(child, "tail", child.tail, within)

    def _enter(self, element: HtmlElement, parent: Box, within: frozenset[str]) -> None:
        box = Box(element, parent, 0, is_hidden=parent.is_hidden or element.get(HIDDEN) is not None)
        self._close(box)
        box.first = len(self.blocks)
        self.boxes.append(box)
        self._walk(element, box, within, _is_one_block(element))
        self._close(parent)
        box.end = len(self.blocks)
        parent.images += box.images
        parent.controls += box.controls

    def _add(self, element: HtmlElement, attribute: str, text: str, within: frozenset[str]) -> None:
        if text.isspace():
            return
        block = self._open
        block.places.append((element, attribute))
        size = _count_letters(" ".join(text.split()))
        block.size += size
        if within:
            block.linked += size * ("a" in within)
            block.stressed += size * (not within.isdisjoint(_STRESSED))
            block.in_controls += size * (not within.isdisjoint(_CONTROLS))

    def _close(self, next_box: Box) -> None:
        block, self._open = self._open, Block(next_box)
        if block.size or block.is_figure:
            block.text = " ".join(" ".join(getattr(*place) for place in block.places).split())
            self.blocks.append(block)


def _count_letters(text: str) -> int:
    """A character that stands for a syllable counts as three."""
    return len(text) + (0 if text.isascii() else 2 * sum(map(len, _SYLLABLES.findall(text))))


def _is_one_block(element: HtmlElement) -> bool:
    """Part of a table or a listing would pass for all of it."""
    if element.tag == "table":
        return is_data_table(element)
    return element.tag == "pre" or FIGURE in element.attrib
