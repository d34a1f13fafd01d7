"""HTML within another format, such as a feed's entry."""

from __future__ import annotations

import re


def read_fragment(markup: str, url: str, *, is_mail: bool = False) -> str:
    """All of it as Markdown. Its headings go two levels down, under those of the outer format."""
    if not markup:
        return ""
    from .html import dom
    from .html.markdown import to_markdown

    root = dom.parse(f"<html><body>{markup}")
    if root is None:
        return " ".join(re.sub(r"<[^<>]*>", " ", markup).split())
    dom.tidy(root, url, is_mail=is_mail)
    for heading in list(root.iter("h1", "h2", "h3", "h4", "h5")):
        heading.tag = f"h{min(int(str(heading.tag)[1]) + 2, 6)}"
    return to_markdown(dom.body_of(root))
