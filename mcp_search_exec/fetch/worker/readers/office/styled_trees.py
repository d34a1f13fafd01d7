"""Marks text in formats whose elements inherit their look: OpenDocument and EPUB."""

from __future__ import annotations

from collections.abc import Callable, Iterable
from functools import reduce

from .marks import Look, as_shown
from .package import Element

Restyle = Callable[[Look, Element], Look]


def mark_within(elements: Iterable[Element], restyle: Restyle) -> None:
    """`elements` are those that may need marks, in the document's order."""
    done: set[Element] = set()

    def mark(element: Element, outer: Look) -> None:
        done.add(element)
        look = restyle(outer, element)
        element.text = element.text and as_shown(element.text, look)
        for inner in element:
            if isinstance(inner.tag, str):
                mark(inner, look)
            inner.tail = inner.tail and as_shown(inner.tail, look)

    for element in elements:
        if element not in done:
            mark(element, reduce(restyle, reversed(list(element.iterancestors())), Look()))
