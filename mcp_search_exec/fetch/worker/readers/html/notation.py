"""Puts into plain text what a page says by position or picture: formulas, powers and icons."""

from __future__ import annotations

import re

from lxml import etree
from lxml.html import HtmlElement

_HAS_TEXT = etree.XPath("boolean(.//text()[normalize-space()][not(ancestor::svg)])")
_LABELS = etree.XPath(
    "descendant-or-self::*/@*[name()='alt' or name()='aria-label' or name()='title']"
    " | descendant-or-self::svg/title/text()"
)
_FIELD_VALUES = etree.XPath(
    ".//input[not(@type) or @type='text' or @type='number']/@value | .//option[@selected]/text()"
)
# A field that cannot be edited, or that stands in a sentence, is there to show its value.
_SHOWN_FIELDS = (
    ".//input[normalize-space(@value)]"
    "[not(@type) or @type='text' or @type='number' or @type='date']"
    "[@readonly or @disabled or parent::p][not(ancestor::td or ancestor::th)]"
)
_ICONS = (
    ".//*[self::img[contains(@class, 'emoji')] or (self::span or self::i or self::svg)"
    " and @role='img' and not(ancestor::a or ancestor::button or @aria-hidden='true')]"
)
_ICON_FONT = re.compile(
    r"(?:^|\s)(?:fa|bi|mdi|glyphicon|icon|ti|ri|ion|la|pi|dashicons|lucide|ph|bx)-+(?:icon-)?"
    r"(?!(?:solid|regular|light|thin|duotone|sharp|brands|fw|lg|sm|xs|xl|\dx)\b)([a-z][a-z-]*)"
)
_TICKS = {
    "✓": re.compile(r"(^|-)(check|checkmark|tick|ok|yes|done)(-|$)"),
    "✗": re.compile(r"(^|-)(times|xmark|x|close|cross|remove|cancel|no|ban)(-|$)"),
}
_FORMULA_PICTURE = re.compile(r"/latex\b|mathtex|mimetex|codecogs|/math/render/", re.IGNORECASE)
_TEX = re.compile(r"(?<![\w:])\\[a-zA-Z]{2,}|[\^_]\{|\w\^\w|^\$[^$]+\$$")
_KATEX_SOURCES = (
    "ancestor-or-self::*[position() <= 3]/@*[name()='data-tex' or name()='data-latex'"
    " or name()='data-math' or name()='data-expr' or name()='data-formula']"
)
_UNREAD_FORMULA = "[a formula that could not be read]"
_NO_THICKNESS = re.compile(r"\s*0*\.?0+[a-z%]*\s*")
_TAGS_BY_STYLE = {
    "sup": re.compile(r"vertical-align:\s*super|\|(sup|superscript)$"),
    "sub": re.compile(r"vertical-align:\s*sub|\|subscript$"),
    "del": re.compile(r"text-decoration(-line)?:\s*line-through|[| ]line-through( |$)"),
}
_NOT_A_POWER = re.compile(r"\[.*|st|nd|rd|th|[®™*†]")
_WORD = re.compile(r"[^\W\d]{4}")
_SLASHES = ("/", "\u2044")
_ONE_TERM = re.compile(r"[\d.]+|[^\W\d]+|.|\([^()]*\)")
_EMPHASES = ("b", "strong", "i", "em", "var", "span", "small", "font")
_OPERATORS = {
    "mfrac": "/",
    **dict.fromkeys(("msup", "mover"), "^"),
    **dict.fromkeys(("msub", "munder"), "_"),
    **dict.fromkeys(("msubsup", "munderover"), "_^"),
}


def spell_out_formulas(body: HtmlElement) -> None:
    """Use a formula's TeX source: as plain text, the MathML of 1/2 would read 12."""
    for script in body.xpath(".//script[starts-with(@type, 'math/tex')]"):
        _replace_with_text(script, f"${script.text or ''}$")
    for formula in list(body.iter("math")):
        sources = formula.xpath(".//annotation[@encoding='application/x-tex']/text() | @alttext")
        wrappers = formula.xpath("ancestor::*[@class='katex' or contains(@class, 'mwe-math-el')]")
        text = f"${sources[-1].strip()}$" if sources else _linear(formula)
        _replace_with_text(wrappers[0] if sources and wrappers else formula, text)
    # These hold only the pieces that are drawn, with a fraction's lower half first.
    for drawn in body.xpath(".//span[@class='katex'][.//*[contains(@class, 'vlist')]]"):
        sources = drawn.xpath(_KATEX_SOURCES)
        _replace_with_text(drawn, f"${sources[-1].strip()}$" if sources else _UNREAD_FORMULA)


def _linear(formula: HtmlElement) -> str:
    tag = str(formula.tag)
    children = [child for child in formula if child.tag not in ("annotation", "annotation-xml")]
    parts = [_linear(child) for child in children]
    if tag in ("msqrt", "mroot"):
        return f"sqrt({''.join(parts)})" if tag == "msqrt" else f"root({', '.join(parts)})"
    if tag in ("mtable", "mtr"):
        return ("; " if tag == "mtable" else ", ").join(parts)
    if tag == "mfrac" and _NO_THICKNESS.fullmatch(formula.get("linethickness", "")):
        return " choose ".join(it if _ONE_TERM.fullmatch(it) else f"({it})" for it in parts)
    if tag == "mfenced":
        return formula.get("open", "(") + ", ".join(parts) + formula.get("close", ")")
    if (marks := _OPERATORS.get(tag)) and len(marks) + 1 == len(parts):
        grouped = [
            part
            if _ONE_TERM.fullmatch(part) and (len(child) < 2 or part[0] == "(")
            else f"({part})"
            for child, part in zip(children, parts, strict=True)
        ]
        return "".join(part + mark for part, mark in zip(grouped, [*marks, ""], strict=True))
    text, was_compound = (formula.text or "").strip(), False
    for child, part in zip(children, parts, strict=True):
        # Or else 2 and 1/2 would read 21/2.
        is_apart = was_compound or child.tag == "mfrac"
        text += f" {part}" if is_apart and text[-1:].isalnum() and part[:1].isalnum() else part
        was_compound = child.tag in _OPERATORS
    return text


def spell_out_symbols(body: HtmlElement) -> None:
    """Put into words the pictures that carry meaning: ticks, stars, formulas and checkboxes."""
    for image in list(body.iter("img")):
        if _is_formula(image):
            _replace_with_text(image, image.get("alt", ""))
    for box in body.xpath(".//input[@type='checkbox'][@disabled]"):
        _replace_with_text(box, "[x] " if "checked" in box.attrib else "[ ] ")
    for icon in body.xpath(_ICONS):
        if not _HAS_TEXT(icon) and (label := next(filter(str.strip, _LABELS(icon)), None)):
            _replace_with_text(icon, label)
    for cell in list(body.iter("td", "th")):
        if len(cell) and (values := _FIELD_VALUES(cell)):
            cell.text = " ".join([cell.text or "", *values, ""])
        elif len(cell) and not _HAS_TEXT(cell):
            labels = (label for child in cell for label in _LABELS(child))
            cell.text = next(filter(str.strip, labels), None) or _name_icons(cell)
    for icon in body.xpath(".//li/*[1][self::i or self::span or self::svg][@class]"):
        # Among a plan's features, a cross reverses the meaning of the words after it.
        if not _HAS_TEXT(icon) and _name_icons(icon) == "✗":
            _replace_with_text(icon, "✗ ")
    for field in body.xpath(_SHOWN_FIELDS):
        _replace_with_text(field, f" {field.get('value')} ")


def _is_formula(image: HtmlElement) -> bool:
    names, description = image.get("class", ""), image.get("alt", "")
    if "math" in names or "latex" in names:
        return True
    return bool(
        _TEX.search(description) or (description and _FORMULA_PICTURE.search(image.get("src", "")))
    )


def _name_icons(element: HtmlElement) -> str:
    """What the icons of a font show, going by their classes, such as `fa-check`."""
    classes = " ".join(part.get("class", "") for part in element.iter("i", "span", "svg"))
    return " ".join(
        next((sign for sign, names in _TICKS.items() if names.search(name)), f"[icon: {name}]")
        for name in _ICON_FONT.findall(classes)
    )


def mark_raised_and_lowered(body: HtmlElement) -> None:
    """Unmarked, 10 to the 6th would read 106, and with the wrong mark so would a footnote."""
    for span in body.xpath(".//span[@style or @class]"):
        looks = f"{span.get('style', '')}|{span.get('class', '')}".lower()
        span.tag = next(
            (tag for tag, style in _TAGS_BY_STYLE.items() if style.search(looks)), "span"
        )
    for element in reversed(list(body.iter("sup", "sub"))):
        if words := element.text_content().strip():
            opening, closing = (_raised if element.tag == "sup" else _lowered)(element, words)
            _enclose(element, opening, closing)


def _raised(element: HtmlElement, words: str) -> tuple[str, str]:
    before, after = _text_before(element), element.tail or ""
    if _NOT_A_POWER.fullmatch(words) or words in "$€£¥":
        return "", ""
    if not before[-1:].strip() and _WORD.match(words):  # a label in small print
        return "", ""
    links = element.xpath("(.//a | parent::a)[contains(@href, '#')]")
    if links and links[0].text_content().strip() == words:  # a footnote
        return "[", "]"
    if words.isdecimal() and after in _SLASHES:
        return " " if before[-1:].isdigit() else "", ""
    return _marks("^", words, after)


def _lowered(element: HtmlElement, words: str) -> tuple[str, str]:
    before, after = _text_before(element), element.tail or ""
    # H2O reads well without marks. Lowered text after a space is small print, not an index.
    is_count = words.isdecimal() and not before[-1:].isdigit() and not before.endswith("log")
    if is_count or not before[-1:].strip():
        return "", ""
    return _marks("_", words, after)


def _marks(sign: str, words: str, after: str) -> tuple[str, str]:
    is_clear = words.isalnum() and not re.match(r"[0-9A-Za-z]", after)
    return (sign, "") if is_clear else (f"{sign}(", ")")


def _text_before(element: HtmlElement) -> str:
    before = element.getprevious()
    if before is not None and before.tag == "sup" and not (before.tail or before.text_content()):
        before = before.getprevious()
    if before is None:
        parent = next(element.iterancestors())
        return parent.text or (_text_before(parent) if parent.tag in _EMPHASES else "")
    return before.tail or before.text_content()


def _enclose(element: HtmlElement, opening: str, closing: str) -> None:
    text = element.text or ""
    element.text = opening + text.lstrip() if opening else text
    if closing:
        element.tail = closing + (element.tail or "")


def _replace_with_text(element: HtmlElement, text: str) -> None:
    element.clear(keep_tail=True)
    element.tag, element.text = "span", text
