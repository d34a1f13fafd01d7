"""The style that a page gives its elements on a desktop's screen, by their attributes and its own
<style> sheets. The sheets that it links to are not downloaded.
"""

from __future__ import annotations

import copy
import re
from collections.abc import Iterator
from functools import lru_cache

from lxml import etree
from lxml.html import HtmlElement

Style = dict[str, str]

_SCREEN_PIXELS = 1280
# What the frameworks whose sheets most pages link to mean by these classes.
_CLASSES = {
    **dict.fromkeys(("hidden", "d-none", "is-hidden"), "display:none"),
    "invisible": "visibility:hidden",
    **dict.fromkeys(
        ("sr-only", "visually-hidden", "visuallyhidden", "screen-reader-text"), "clip:rect(0,0,0,0)"
    ),
}
# A class such as `md:block` or `d-lg-flex`, which shows an element on wider screens.
_SHOWN_WHEN_WIDE = re.compile(r"(:|\bd-\w\w+-)(block|flex|grid|inline|table|contents|visible)")
_ATTRIBUTES = {"color": "color", "bgcolor": "background", "background": "background-image"}
_STYLING = frozenset(("style", "hidden", *_ATTRIBUTES))
_COMMENT = re.compile(r"/\*.*?(?:\*/|\Z)", re.DOTALL)
# A sheet without any of these cannot decide whether text is seen, and is not worth applying.
_ON_SIGHT = re.compile(
    "display|visibility|opacity|color|background|font|clip|overflow|position|indent|margin|transform",
    re.IGNORECASE,
)
_WIDTH = re.compile(
    r"\(\s*(min-width\s*:|max-width\s*:|width\s*[<>]=?)\s*(\d*\.?\d+)(px|r?em)\s*\)"
)
_MEDIA = re.compile(r"@media\b([^{};]{0,300})\{")
# A picture in a sheet would be copied to every element that it is on.
_EMBEDDED_FILE = re.compile(r"data:[\w/+.;=-]{1,80},[\w+/=]{100,}")
_NUMBER = "data-mcp-number"
_NUMBERED_STYLE = re.compile(rf' {_NUMBER}="(\d+)"(?: [^\s="]+="[^"]*")*? style="([^"]*)"')


class Styles:
    """Make this before the tree is tidied, which removes sheets and scripts."""

    def __init__(self, root: HtmlElement) -> None:
        sheet = "\n".join(
            root.xpath(
                "//style[not(@media) or @media='all' or @media='screen']"
                "[not(ancestor::noscript or ancestor::template or ancestor::svg)]/text()"
            )
        )
        self.is_complete = "@import" not in sheet and not root.xpath(
            "boolean(//link[contains(@rel, 'stylesheet')] | //script[contains(@src, 'tailwind')])"
        )
        self.may_change = root.find(".//script") is not None
        applied = _apply(_COMMENT.sub("", sheet), root) if _ON_SIGHT.search(sheet) else {}
        # Each element's declarations, from the weakest source to the strongest.
        self.declared: dict[HtmlElement, str] = {}
        for element in root.iter():
            implied = _read_classes(element.get("class"))
            if implied or element in applied or not _STYLING.isdisjoint(element.keys()):
                own = _COMMENT.sub("", element.get("style", ""))
                parts = (*_read_attributes(element), implied, applied.get(element, ""), own)
                self.declared[element] = ";".join(parts)

    def of(self, element: HtmlElement) -> Style:
        """What is declared for it, without what it inherits."""
        return _read_declarations(self.declared.get(element, ""))


def _read_attributes(element: HtmlElement) -> Iterator[str]:
    for name, value in element.items():
        if name == "hidden":
            yield "display:none"
        elif name in _ATTRIBUTES and value:
            yield f"{_ATTRIBUTES[name]}:{value}"


@lru_cache(maxsize=4096)
def _read_classes(classes: str | None) -> str:
    meanings = [_CLASSES[name] for name in (classes or "").split() if name in _CLASSES]
    return "" if meanings and _SHOWN_WHEN_WIDE.search(classes or "") else ";".join(meanings)


def _apply(sheet: str, root: HtmlElement) -> dict[HtmlElement, str]:
    """The library takes and gives HTML, so it gets a copy whose elements are numbered."""
    import css_inline

    numbered = copy.deepcopy(root)
    etree.strip_attributes(numbered, "style", _NUMBER)
    for number, element in enumerate(numbered.iter()):
        element.set(_NUMBER, str(number))
    etree.strip_elements(numbered, "script", "style", "link", "meta", "svg", "noscript")
    inliner = css_inline.CSSInliner(
        link_tags="remove",  # so that it never fetches anything
        extra_css=_MEDIA.sub(_on_a_desktop, _EMBEDDED_FILE.sub("data:", sheet)),
        media_type="screen",
        resolve_css_variables=True,
        keep_uninlined_css="none",
    )
    try:
        styled = inliner.inline(etree.tostring(numbered, method="html", encoding="unicode"))
    except css_inline.InlineError:
        return {}
    elements = {str(number): element for number, element in enumerate(root.iter())}
    found = _NUMBERED_STYLE.findall(styled)
    return {elements[number]: style for number, style in found if number in elements}


def _on_a_desktop(rule: re.Match[str]) -> str:
    """The library passes over any @media rule that asks about the screen, so this answers it."""

    def answer(test: re.Match[str]) -> str:
        pixels = float(test[2]) * (1 if test[3] == "px" else 16)
        is_minimum = "min" in test[1] or ">" in test[1]
        return "screen" if (pixels <= _SCREEN_PIXELS) == is_minimum else "print"

    queries = _WIDTH.sub(answer, rule[1].lower()).split(",")
    holds = any({*query.split()} <= {"only", "screen", "all", "and"} for query in queries)
    return "@media screen{" if holds else "@media print{"


@lru_cache(maxsize=1024)
def _read_declarations(text: str) -> Style:
    parts = sorted(text.lower().split(";"), key=lambda part: "!important" in part)
    pairs = (part.replace("!important", "").partition(":") for part in parts)
    return {name.strip(): value.strip() for name, colon, value in pairs if colon}
