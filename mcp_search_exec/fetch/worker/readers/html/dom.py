"""Parses HTML into a tidy tree, making up for the ways in which libxml2 is not a browser."""

from __future__ import annotations

import re
from contextlib import suppress
from functools import cache, partial
from urllib.parse import urljoin

from lxml import etree
from lxml.html import HtmlElement, HTMLParser

from . import figures, manuals, notation, unseen
from .styles import Styles

MAX_DEPTH = 2048  # libxml2's limit
HEADINGS = ("h1", "h2", "h3", "h4", "h5", "h6")
JSON_LD = "//script[@type='application/ld+json']/text()"
LISTS = ("ul", "ol")
BLOCKS = frozenset(
    (
        *HEADINGS,
        *("address", "article", "aside", "blockquote", "body", "caption", "center", "dd"),
        *("details", "dialog", "div", "dl", "dt", "fieldset", "figcaption", "figure", "footer"),
        *("form", "header", "hgroup", "hr", "legend", "li", "main", "menu", "nav", "ol", "p"),
        *("pre", "section", "summary", "table", "tbody", "td", "tfoot", "th", "thead", "tr", "ul"),
    )
)

_HEAD_TAGS = ("title", "base", "link", "meta", "script", "style", "noscript", "template")
_NOT_TEXT = (
    *_HEAD_TAGS,
    *("svg", "canvas", "iframe", "video", "audio", "noembed", "select", "datalist", "rp", "rt"),
)
_CONTROL = re.compile("[\x00-\x08\x0b\x0c\x0e-\x1f\ufdd0\ufdd1\ufffe\uffff]")
_CONTROL_REFERENCE = re.compile(
    r"&#(?:0*(?:[1-8]|1[124-9]|2\d|3[01]|6553[45])(?!\d)"
    r"|x0*(?:[1-8bcef]|1[\da-f]|fff[ef])(?![\da-f]));?",
    re.IGNORECASE,
)
_SOFT_HYPHEN = re.compile("\xad|&shy;|&#173;")  # unseen, but a query would miss the word
_DOCUMENT_END = re.compile(r"</(?:body|html)\s*>", re.IGNORECASE)
# Line numbers and the like would run into the text.
_NOT_CONTENT = (
    ".//td[@class='gutter' or @class='rouge-gutter gl' or @class='listing_lines'][..//pre]",
    # A copy for the eye, beside the one for screen readers.
    ".//span[@aria-hidden='true'][preceding-sibling::*[1][contains(@class, 'offscreen')]"
    "[normalize-space()]]",
    ".//span[@class='mw-editsection']",
    *(f".//{tag}[@class='linenos' or @class='lineno']" for tag in ("span", "td")),
    ".//pre//span[@class='ln' or @class='line-number' or contains(@class, 'linenumber')]",
    ".//pre//button",
)
_KEEPS_LINES = re.compile(r"white-?space(:\s*|-)pre-(wrap|line)")
_TABLE_ROLES = {"table": "table", "grid": "table", "row": "tr", "cell": "td", "gridcell": "td"}
_TABLE_ROLES |= {"columnheader": "th", "rowheader": "th"}
_BOXES = ("span", "a", "label", "time", "small", "data", "button")
_RUNNING_TEXT = ("p", *HEADINGS)
_CODE_LINES = (
    ".//*[self::br or self::div or self::p or self::li or self::span[@class='line' or @data-line]]"
)
_MIN_FALLBACK_CHARS = 500
_ROUTE = re.compile(r"[/!]+\w")
_PERMALINK_LABELS = ("¶", "#", "§", "◆", "🔗", "\u200b", "\uf0c1")


def parse(source: str) -> HtmlElement | None:
    """The tree, or None if the page is nested too deep to parse."""
    # libxml2 drops what follows </html>, and lxml cannot move text that has control characters.
    source = _DOCUMENT_END.sub("", _CONTROL_REFERENCE.sub(" ", _CONTROL.sub(" ", source)))
    source = _SOFT_HYPHEN.sub("", source)
    parser = HTMLParser(encoding="utf-8", huge_tree=True, remove_comments=True, remove_pis=True)
    # The usual lookup, which gives forms classes of their own, calls Python for every element.
    parser.set_element_class_lookup(etree.ElementDefaultClassLookup(element=HtmlElement))
    root = etree.fromstring(source.encode("utf-8", "replace") + b"<body>", parser)
    if any(error.type_name == "ERR_RESOURCE_LIMIT" for error in parser.error_log):
        return None
    body = body_of(root)
    # With no <body> tag, elements that libxml2 does not know, such as <main>, stay in the head.
    strays = [child for child in root.iterfind("head/*") if child.tag not in _HEAD_TAGS]
    if strays:
        strays[-1].tail, body.text = (strays[-1].tail or "") + (body.text or ""), None
        body[:0] = strays
    body.extend(list(body.itersiblings()))
    return root


def body_of(root: HtmlElement) -> HtmlElement:
    body = root.find("body")
    return etree.SubElement(root, "body") if body is None else body


def tidy(root: HtmlElement, url: str, *, is_mail: bool = False) -> None:
    """Leave in the body only its text, with absolute links and a mark on what is hidden."""
    body = body_of(root)
    base = absolute(url, root.xpath("string(head/base/@href)")) or url
    resolve = cache(partial(absolute, base))  # Menus repeat their links.
    _place_streamed_blocks(body)
    _show_fallbacks(body)
    _unmask_addresses(body)
    styles = Styles(root)
    figures.mark_frames(body, resolve)
    notation.spell_out_formulas(body)
    _restore_structure(body)
    if is_manual := manuals.is_generated(body):
        manuals.restore_structure(body)
    notation.spell_out_symbols(body)
    for shadow in body.xpath(".//template[@shadowrootmode]"):
        shadow.tag = "div"
    etree.strip_elements(body, *_NOT_TEXT, with_tail=False)
    for path in _NOT_CONTENT:
        for extra in body.xpath(path):
            extra.drop_tree()
    unseen.mark_hidden(body, styles, is_mail=is_mail)
    notation.mark_raised_and_lowered(body)
    for block in body.xpath(".//*[self::code[not(ancestor::pre)] or self::div[@style]]"):
        if _is_preformatted(block):
            block.tag = "pre"
    for block in list(body.iter("pre")):
        _flatten_code(block)
    _keep_line_breaks(body)
    if is_manual:
        manuals.mark_signatures(body)
    figures.mark_pictures(body, resolve)
    for anchor in body.xpath(".//a[not(@href)][@name or @id]"):
        anchor.tag = "span"  # a place to link to, whose text is no link
    ids = cache(lambda: set(body.xpath(".//@id")))
    for link in body.xpath(".//a[@href]"):
        written = link.attrib.pop("href")
        target = resolve(written) or url
        place, _, fragment = target.partition("#")
        if "#" in written and link.text_content().strip() in _PERMALINK_LABELS:
            link.drop_tree()
        elif place != url.partition("#")[0] or (_ROUTE.match(fragment) and fragment not in ids()):
            link.set("href", target)  # Any other link into the same page leads nowhere new.
    _part_neighbours(body)


def absolute(base: str, link: str) -> str | None:
    with suppress(ValueError):
        url = urljoin(base, link.strip())
        if not url.lower().startswith(("javascript:", "data:", "vbscript:")):
            return url
    return None


def count_text(element: HtmlElement) -> int:
    return sum(map(len, element.text_content().split()))


def integer(element: HtmlElement, attribute: str, default: int) -> int:
    value = element.get(attribute)
    return int(value) if value and re.fullmatch(r"\s*-?[0-9]{1,9}\s*", value) else default


def _show_fallbacks(body: HtmlElement) -> None:
    """Forums put the whole thread in <noscript>, for readers that run no scripts."""
    for fallback in body.iter("noscript"):
        if count_text(fallback) > _MIN_FALLBACK_CHARS and fallback.find(".//p") is not None:
            fallback.tag = "div"


def _unmask_addresses(body: HtmlElement) -> None:
    """Cloudflare hides all that looks like an e-mail address, such as `package@1.2.3`."""
    for masked in body.xpath(".//*[@data-cfemail]"):
        with suppress(ValueError):
            key, *hidden = bytes.fromhex(masked.get("data-cfemail"))
            if (address := bytes(byte ^ key for byte in hidden).decode()).isprintable():
                masked.clear(keep_tail=True)
                masked.tag, masked.text = "span", address
    for link in body.xpath(".//a[contains(@href, '/cdn-cgi/l/email-protection')]"):
        link.tag = "span"


def _restore_structure(body: HtmlElement) -> None:
    """Give the usual tags to what a browser shows as a table, a sublist or plain lines."""
    for table in body.xpath(".//div[@role='table' or @role='grid'][not(.//table)]"):
        for part in table.iter():
            part.tag = _TABLE_ROLES.get(part.get("role", ""), part.tag)
    for table in body.xpath(".//table[.//td[contains(@class, 'blob-code')]][not(.//th)]"):
        lines = table.xpath(".//td[contains(@class, 'blob-code')]")
        code = "\n".join(line.text_content().strip("\n") for line in lines)
        table.clear(keep_tail=True)
        table.tag, table.text = "pre", code
    for sublist in list(body.iter(*LISTS)):
        if (item := sublist.getprevious()) is not None and item.tag == "li":
            item.append(sublist)
    for block in body.iter("textarea", "xmp"):
        if "\n" in block.text_content().strip():
            block.tag = "pre"


def _keep_line_breaks(body: HtmlElement) -> None:
    """Posts and comments often keep their author's line breaks by a style, not by <br>."""
    for block in body.xpath(
        ".//*[contains(@style, 'pre-') or contains(@class, 'whitespace-pre-')]"
    ):
        looks = f"{block.get('style', '')} {block.get('class', '')}"
        has_blocks = any(inner.tag in BLOCKS for inner in block.iterdescendants())
        if not _KEEPS_LINES.search(looks) or has_blocks or block.xpath("ancestor-or-self::pre"):
            continue
        for part in list(block.iter()):
            if "\n" in (part.text or ""):
                part.text, *lines = (part.text or "").split("\n")
                part[:0] = [_after_break(part, line) for line in lines]
            if part is not block and "\n" in (part.tail or ""):
                part.tail, *lines = (part.tail or "").split("\n")
                for line in reversed(lines):
                    part.addnext(_after_break(part, line))


def _after_break(neighbour: HtmlElement, line: str) -> HtmlElement:
    line_break = neighbour.makeelement("br")
    line_break.tail = line
    return line_break


def _part_neighbours(body: HtmlElement) -> None:
    """Space out what only a style sheet keeps apart, lest 4.5 and 120 read 4.5120."""
    for box in body.iter(*_BOXES):
        following = box.getnext()
        if box.tail or following is None or following.tag not in _BOXES:
            continue
        left, right = box.text_content()[-1:], following.text_content()[:1]
        if not (left.isalnum() and right.isalnum()) or box.xpath("ancestor::code"):
            continue
        # Word processors split words between spans, but only in running text.
        is_new_word = left.isascii() and (right.isdigit() or right.isupper() or box.tag != "span")
        in_prose = next(box.iterancestors(*_RUNNING_TEXT), None) is not None
        if (left + right).isdigit() or (is_new_word and not in_prose):
            box.tail = " "


def _place_streamed_blocks(body: HtmlElement) -> None:
    """Do what React's inline scripts would: move each late, hidden block into its place."""
    slots = {slot.get("id"): slot for slot in body.iter("template")}
    for block in body.xpath(".//*[@hidden][contains(@id, 'S:')]"):
        prefix, _, number = block.attrib.pop("id").rpartition("S:")
        del block.attrib["hidden"]
        slot = slots.get(f"{prefix}B:{number}", slots.get(f"{prefix}P:{number}"))
        if slot is not None and block not in slot.iterancestors():
            slot.addprevious(block)


def _is_preformatted(element: HtmlElement) -> bool:
    """Whether a style sheet, rather than <pre>, keeps this element's line breaks."""
    if element.tag == "div":
        return bool(re.search(r"white-space:\s*pre\s*(;|$)", element.get("style", "")))
    text = element.text_content().strip()
    if "\n" not in text or element.getprevious() is not None or element.getnext() is not None:
        return False
    block = next(element.iterancestors(*BLOCKS))
    return block.text_content().strip() == text


def _flatten_code(block: HtmlElement) -> None:
    """Reduce a highlighted block to its lines, and record its language."""
    nearby = [*block.iterchildren("code"), block, *list(block.iterancestors())[:2]]
    classes = " ".join(element.get("class", "") for element in nearby)
    language = re.search(r"\b(?:language|lang|highlight-source|highlight)-([\w+#]+)", classes)
    for line in reversed(block.xpath(_CODE_LINES)):
        is_ended = line.text_content().endswith("\n") or (line.tail or "").startswith("\n")
        if line.tag == "span" and line.xpath("following-sibling::node()[1][self::br]"):
            continue
        if line.tag == "br" or not is_ended:
            line.tail = "\n" + (line.tail or "")
    block.text = block.text_content()
    del block[:]
    if language and language[1] not in ("default", "none", "text"):
        block.set("data-language", language[1])
