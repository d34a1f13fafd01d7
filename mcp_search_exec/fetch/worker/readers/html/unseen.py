"""Finds the text that a page holds but does not show, so that it can be marked as hidden."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache, lru_cache

from lxml.html import HtmlElement

from ..unseen import mark_hidden as write_hidden
from .styles import Style, Styles

# Marks a hidden element. The browser sets it too, on the pages that it renders.
HIDDEN = "data-mcp-hidden"

# Quick tests for declarations that may hide text. Only their elements are looked at closely.
_SUSPECT = re.compile(
    r"display:none|visibility:[hc]|clip(-path)?:|scale[xy]?\(0[,)]|(left|right|top|indent):-\d\d"
    r"|translate\w*\(-\d{3}|opacity\(0"
    r"|(opacity|size|font|height|width):([0-2](px|pt|r?em|%)?|0?\.[01]\w*)([;!/]|$)"
    r"|;color:(transparent|#\w{6}00|(rgb|hsl)a?\([^)]*[,/]0\))"
)
_LENGTH = re.compile(r"(-?\d*\.?\d+)(px|pt|r?em|%|v[wh]|)(?![\w.])")
_PIXELS = {"": 1, "px": 1, "pt": 4 / 3, "em": 16, "rem": 16, "%": 0.16, "vw": 12, "vh": 8}
_CLIPPED_AWAY = re.compile(r"rect\(([01](px)?[, ]*){4}\)|inset\((50|100)%\)|circle\(0(px|%)?\)")
_TRANSLATED = re.compile(r"translate[xy]?\((-\d+)px")
_OPAQUE_RGB = re.compile(r"rgba?\(\s*(\d+)[, ]+(\d+)[, ]+(\d+)\s*(?:[,/]\s*1\s*)?\)")
_SHRUNK_AWAY = re.compile(r"scale[xy]?\(0(, ?0)?\)")
_TRANSPARENT = re.compile(r"transparent|(rgb|hsl)a?\(([^,]+,){3}\s*0\s*\)|.*/\s*0\s*\)|#\w{6}00")
_ANIMATING = ("transform", "transition", "animation", "animation-name", "will-change")
_FOLDED = re.compile(
    r"(?<![a-z])(tabs?(?![a-z])|tabpane|tabbed|accordion|collaps|faq)", re.IGNORECASE
)
_PANELS = ("div", "section", "dd")
_MAX_INHERITING = 200  # elements
_OFF_SCREEN_PIXELS = -999
_MIN_FONT_PIXELS = 3
_MIN_OPACITY = 0.05
_MIN_CONTRAST = 12  # of 255, in any of red, green and blue
# Shorter text that is moved or clipped away is mostly a label for screen readers, or for an icon.
_LABEL_CHARS = 30
# Shorter text that is not displayed, within a line, is mostly a sort key or a code.
_KEY_CHARS = 20
_CELL_KEY_CHARS = 60


def mark_hidden(body: HtmlElement, styles: Styles, *, is_mail: bool = False) -> None:
    """Leave `HIDDEN` on the outermost hidden elements, and drop scraps such as sort keys.

    A mail has no sort keys or controls to label, so its short hidden text is marked too.
    """

    @cache
    def is_suspect(declarations: str) -> bool:
        text = ";" + "".join(declarations.lower().split())
        may_know_paper = styles.is_complete or "background" in text
        return bool(_SUSPECT.search(text)) or (may_know_paper and ";color:" in text)

    suspects = {element for element, text in styles.declared.items() if is_suspect(text)}
    suspects.update(body.xpath(f".//*[@{HIDDEN}]"), body.xpath(".//p[@aria-hidden='true']"))
    closed = set(body.xpath(".//dialog[not(@open)]"))
    suspects.update(closed)
    if not suspects:
        return
    opened_by_a_click = set(" ".join(body.xpath(".//@aria-controls")).split())
    page_chars = _count_chars(body) if styles.may_change else None
    settled: set[HtmlElement] = set()
    for element in [each for each in body.iterdescendants() if each in suspects]:
        if element in settled or not (chars := _count_chars(element)):
            continue
        was_rendered = element.attrib.pop(HIDDEN, None) is not None
        is_absent = was_rendered or element in closed or styles.of(element).get("display") == "none"
        if not (is_absent or _is_out_of_sight(element, styles, chars, is_mail)):
            continue
        # Pages hide their whole content until a script has run, and tabs until they are chosen.
        is_loading = not was_rendered and page_chars is not None and chars > page_chars / 2
        if is_loading or _is_folded(element, opened_by_a_click):
            continue
        for inner in element.iterdescendants():
            inner.attrib.pop(HIDDEN, None)
            settled.add(inner)
        if is_absent and not (was_rendered or is_mail) and _is_scrap(element, chars):
            element.drop_tree()
        else:
            _mark(element)


def _count_chars(element: HtmlElement) -> int:
    return len(" ".join(element.text_content().split()))


def _mark(element: HtmlElement) -> None:
    if element.tag in ("tr", "thead", "tbody", "tfoot"):
        for part in element:
            _mark(part)
    elif next(element.iterancestors("pre"), None) is not None:  # which will lose its elements
        element.text, element[:] = write_hidden(element.text_content()), []
    else:
        element.set(HIDDEN, "")


def _is_scrap(element: HtmlElement, chars: int) -> bool:
    """Sort keys and the like would run into the text, and say nothing."""
    if element.tag in ("td", "th"):
        return chars <= _CELL_KEY_CHARS and "colspan" not in element.attrib
    in_cell = element.xpath("parent::td or parent::th")
    if element.tag == "span":
        return chars <= (_CELL_KEY_CHARS if in_cell else _KEY_CHARS)
    return chars <= _KEY_CHARS and bool(element.xpath("parent::td/text()[normalize-space()]"))


def _is_folded(element: HtmlElement, controlled: set[str]) -> bool:
    """Whether it is a closed tab or accordion, which any reader can open."""
    if element.get("hidden") == "until-found" or element.get("id") in controlled:
        return True
    if _is_named_as_folded(element) or "answer" in element.get("class", "").split():
        return True
    # An unnamed panel comes after the question or the button that opens it.
    opener, group = element.getprevious(), element.getparent()
    if element.tag not in _PANELS or opener is None or group is None:
        return False
    is_button = opener.xpath("boolean((. | *)[@aria-expanded][not(@aria-controls)])")
    return (is_button and not element.xpath("ancestor::nav | ancestor::header")) or (
        opener.tag != "p" and _is_named_as_folded(group)
    )


def _is_named_as_folded(element: HtmlElement) -> bool:
    return bool(_FOLDED.search(f"{element.get('role', '')} {element.get('class', '')}"))


def _is_out_of_sight(element: HtmlElement, styles: Styles, chars: int, is_mail: bool) -> bool:
    style = styles.of(element)
    if style.get("visibility") in ("hidden", "collapse"):
        return not _fades_in(element, styles) and _is_inherited(element, "visibility", styles)
    if style.get("content-visibility") == "hidden":
        return True
    if _is_moved_away(style) or _is_cut_away(style):
        return is_mail or chars >= _LABEL_CHARS
    if element.get("aria-hidden") == "true" and chars >= _LABEL_CHARS:
        return True
    if _is_see_through(style):
        return not _fades_in(element, styles)
    if min(_pixels(style, "font-size"), _pixels(style, "font")) < _MIN_FONT_PIXELS:
        return _is_inherited(element, "font-size", styles)
    return _is_inkless(element, styles) and _is_inherited(element, "color", styles)


def _is_see_through(style: Style) -> bool:
    return _pixels(style, "opacity") < _MIN_OPACITY or "opacity(0)" in style.get("filter", "")


def _fades_in(element: HtmlElement, styles: Styles) -> bool:
    """Scripts that reveal a part as it is scrolled to find it by an attribute."""
    is_for_scripts = any(str(name).startswith("data-") for name in element.attrib)
    is_animated = any(name in styles.of(element) for name in _ANIMATING)
    return is_animated or (is_for_scripts and styles.may_change)


def _is_moved_away(style: Style) -> bool:
    shift = _TRANSLATED.search(style.get("transform", ""))
    if shift and float(shift[1]) <= _OFF_SCREEN_PIXELS and "transition" not in style:
        return True
    sides = ["text-indent", "margin-left", "margin-top"]
    if style.get("position") in ("absolute", "fixed", "relative"):
        sides += ["left", "top", "right"]
    return min(_pixels(style, side) for side in sides) <= _OFF_SCREEN_PIXELS


def _is_cut_away(style: Style) -> bool:
    if _CLIPPED_AWAY.match(style.get("clip") or style.get("clip-path", "")):
        return True
    if _SHRUNK_AWAY.match(style.get("transform", "")):
        return True
    # Padding gives a box of no height its shape, as around a video.
    is_padded = any(name.startswith("padding") and style[name] != "0" for name in style)
    sides = (_pixels(style, side) for side in ("width", "height", "max-width", "max-height"))
    overflow = style.get("overflow") or style.get("overflow-y")
    return overflow in ("hidden", "clip") and not is_padded and min(sides) <= 1


def _pixels(style: Style, name: str) -> float:
    length = _LENGTH.match(style.get(name, ""))
    if not length or (length[2] == "%" and "font" not in name and float(length[1])):
        return float("inf")
    return float(length[1]) * _PIXELS[length[2]]


def _is_inherited(element: HtmlElement, name: str, styles: Styles) -> bool:
    """Whether all its text takes this property from it. A grid's cells often set their own."""
    for count, inner in enumerate(element.iterdescendants()):
        if count > _MAX_INHERITING or name in styles.of(inner):
            return False
    has_own_text = element.xpath("boolean(text()[normalize-space()])")
    return bool(styles.is_complete or has_own_text or not element.xpath("boolean(.//@class)"))


def _is_inkless(element: HtmlElement, styles: Styles) -> bool:
    """Whether its text is transparent, or has the colour of what is known to lie behind it."""
    style = styles.of(element)
    colour = style.get("color", "")
    if not colour or any(re.search("clip|shadow|stroke", name) for name in style):
        return False
    if _TRANSPARENT.fullmatch(colour):
        return styles.is_complete or "class" not in element.attrib
    ink, paper = _read_colour(colour), _read_colour(_background(element, styles))
    if ink is None or paper is None:
        return False
    return all(abs(a - b) < _MIN_CONTRAST for a, b in zip(ink, paper, strict=True))


def _background(element: HtmlElement, styles: Styles) -> str:
    """Empty if a picture, or a sheet that was not read, may decide it."""
    for box in (element, *element.iterancestors()):
        style = styles.of(box)
        if "background-image" in style:
            return ""
        if colour := style.get("background-color") or style.get("background"):
            return colour
        if "position" in style or "dark" in style.get("color-scheme", "") or not styles.is_complete:
            return ""
    return "white"


@lru_cache(maxsize=256)
def _read_colour(written: str) -> tuple[int, ...] | None:
    if rgb := _OPAQUE_RGB.fullmatch(written):
        return tuple(int(part[:4]) for part in rgb.groups())
    if written:
        from PIL import ImageColor

        with suppress(ValueError):
            colour = ImageColor.getrgb(written)
            return colour if len(colour) == 3 else None
    return None
