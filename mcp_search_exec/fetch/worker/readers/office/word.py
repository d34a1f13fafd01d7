"""Prepares a Word document: whatever anydoc would drop or misread becomes plain text."""

from __future__ import annotations

from collections.abc import Callable

from lxml import etree

from ..symbol_fonts import in_font
from .charts import mark_descriptions, paragraphs_of, write_chart
from .fields import choice, field_text, tick_box
from .marks import (
    DELETIONS,
    TICKS_AND_BOXES,
    Edits,
    as_shown,
)
from .package import (
    Element,
    Package,
    ancestor,
    attribute,
    child,
    descendants,
    link_id,
    number,
    remove,
    sibling_tag,
    tag_of,
    text_of,
)
from .word_styles import OFF, Styles, unusual_runs, value_of

_KEEPS_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}
_DRAWN_TEXT = "{http://schemas.openxmlformats.org/drawingml/2006/main}t"


def prepare(package: Package, edits: Edits, read_embedded: Callable[[bytes], str]) -> None:
    """`read_embedded` gives the Markdown of a file of any format within the document."""
    main = package.first_linked("", "officeDocument")
    styles = Styles(package, main)
    for name in (main, *package.linked(main, "footnotes", "endnotes")):
        with package.editing(name) as root:
            if deleted := descendants(root, "delText", "moveFrom"):
                edits.left_out += [DELETIONS] * any(map(text_of, deleted))
            for unused in descendants(root, "del", "moveFrom", "rt"):
                _remove_unused(unused)
            _write_out_characters(root)
            _write_out_fields(root)
            _mark_runs(root, styles)
            _join_drop_caps(root)
            mark_descriptions(root)
            _write_out_bullets(root, package, main, styles)
            _insert_parts(root, package, name, edits, read_embedded)
            edits.texts += _texts(root)
        for diagram in package.linked(name, "diagramData"):
            edits.texts += paragraphs_of(package.tree(diagram))
    margins = package.linked(main, "header", "footer")
    if any(text.text for name in margins for text in descendants(package.tree(name), "t")):
        edits.left_out.append("page headers and footers")


def _text(like: Element, text: str) -> Element:
    made = etree.Element(sibling_tag(like, "t"), _KEEPS_SPACES)
    made.text = text
    return made


def _run(like: Element, text: str) -> Element:
    run = etree.Element(sibling_tag(like, "r"))
    run.append(_text(like, text))
    return run


def _texts(root: Element) -> list[str]:
    """Without the copies that a file keeps for older programs."""
    tags = (sibling_tag(root, "t"), _DRAWN_TEXT, "{*}textpath")  # The last is WordArt.
    copies = {text for old in descendants(root, "Fallback") for text in old.iter(*tags)}
    return [each.text or each.get("string", "") for each in root.iter(*tags) if each not in copies]


def _remove_unused(element: Element) -> None:
    """A deletion, or the reading above a word. A deletion in a row's settings is the row's."""
    parent = element.getparent()
    row = ancestor(element, "tr") if parent is not None and tag_of(parent) == "trPr" else None
    remove(element if row is None else row)


def _write_out_characters(root: Element) -> None:
    for ruby in descendants(root, "ruby"):
        if (holder := ancestor(ruby, "r")) is not None:
            for run in descendants(ruby, "r"):
                holder.addprevious(run)
        remove(ruby)
    for element in descendants(root, "sym", "noBreakHyphen"):
        text = "-"
        if tag_of(element) == "sym":
            try:
                text = in_font(chr(int(attribute(element, "char"), 16)), attribute(element, "font"))
            except (ValueError, OverflowError):
                text = ""
            text = text if text.isprintable() or "\ue000" <= text <= "\uf8ff" else "\ufffd"
        # Flagged, so that the run's own font is not applied to it as well.
        element.addprevious(written := _text(element, text or "\ufffd"))
        written.set("drawn", "")
        remove(element)


def _write_out_fields(root: Element) -> None:
    for simple in descendants(root, "fldSimple"):
        if not text_of(simple).strip() and (text := field_text(attribute(simple, "instr"))):
            simple.addprevious(_run(simple, text))
    open_fields: list[tuple[Element, list[str]]] = []
    has_result = False
    for part in descendants(root, "fldChar", "instrText"):
        kind = attribute(part, "fldCharType")
        if kind == "begin":
            open_fields.append((part, []))
        elif open_fields and not kind:
            open_fields[-1][1].append(part.text or "")
        elif open_fields and kind == "end":
            start, instruction = open_fields.pop()
            text = _form_value(child(start, "ffData")) or field_text("".join(instruction))
            run = ancestor(part, "r")
            if text and run is not None:
                has_result = has_result and bool(text_of(child(run.getprevious(), "t")))
                run.addnext(_run(part, "" if has_result else text))
        has_result = kind == "separate"


def _form_value(form: Element | None) -> str:
    if (box := child(form, "checkBox")) is not None:
        state = child(box, "checked")
        default = value_of(box, "default") or "0"
        return tick_box((default if state is None else value_of(state)) not in OFF)
    if (menu := child(form, "ddList")) is not None:
        entries = [value_of(entry) for entry in descendants(menu, "listEntry")]
        return choice(entries, int(number(value_of(menu, "result") or value_of(menu, "default"))))
    return ""


def _mark_runs(root: Element, styles: Styles) -> None:
    for run in dict.fromkeys(unusual_runs(root, styles)):
        if texts := list(run.iterchildren("{*}t")):
            look = styles.look_of(run)
            if _is_drop_cap(ancestor(run, "p")):
                look = look._replace(rise=0)
            for text in texts:
                own = look._replace(font="") if "drawn" in text.attrib else look
                text.text = as_shown(text.text or "", own)


def _is_drop_cap(paragraph: Element | None) -> bool:
    return attribute(child(paragraph, "pPr", "framePr"), "dropCap") in ("drop", "margin")


def _join_drop_caps(root: Element) -> None:
    """Word keeps a large first letter in a paragraph of its own."""
    for frame in descendants(root, "framePr"):
        letter = ancestor(frame, "p")
        rest = None if letter is None else next(letter.itersiblings("{*}p"), None)
        if letter is not None and rest is not None and _is_drop_cap(letter):
            _prepend(rest, "".join(map(text_of, descendants(letter, "t"))))
            remove(letter)


def _prepend(paragraph: Element, text: str) -> None:
    paragraph.insert(int(child(paragraph, "pPr") is not None), _run(paragraph, text))


def _write_out_bullets(root: Element, package: Package, main: str, styles: Styles) -> None:
    """A bullet that is a tick, a cross or a box says something about its item."""
    if next(root.iter("{*}numPr", "{*}pStyle"), None) is None:
        return
    numbering = package.tree(package.first_linked(main, "numbering"))
    telling = {
        level: bullet
        for level in descendants(numbering, "lvl")
        if (bullet := _bullet(level)) in TICKS_AND_BOXES
    }
    if not telling:
        return
    abstract = {attribute(a, "abstractNumId"): a for a in descendants(numbering, "abstractNum")}
    bullets = {
        (attribute(each, "numId"), attribute(level, "ilvl")): telling.get(level)
        for each in descendants(numbering, "num")
        for holder in (abstract.get(value_of(each, "abstractNumId"), each), each)
        for level in descendants(holder, "lvl")
    }
    for paragraph in descendants(root, "p"):
        lists = [child(settings, "numPr") for settings in styles.applying_to(paragraph, "p")]
        listed = next((each for each in reversed(lists) if each is not None), None)
        if sign := bullets.get((value_of(listed, "numId"), value_of(listed, "ilvl") or "0")):
            _prepend(paragraph, f"{sign} ")


def _bullet(level: Element) -> str:
    text = value_of(level, "lvlText")
    is_one_sign = len(text) == 1
    return in_font(text, attribute(child(level, "rPr", "rFonts"), "ascii")) if is_one_sign else ""


def _insert_parts(
    root: Element, package: Package, name: str, edits: Edits, read_embedded: Callable[[bytes], str]
) -> None:
    for element in descendants(root, "chart", "altChunk"):
        if not (link := package.links(name).get(link_id(element))):
            continue
        if tag_of(element) == "altChunk":
            paragraph = etree.Element(sibling_tag(root, "p"))
            paragraph.append(_run(root, edits.insert(read_embedded(package[link.target]))))
            element.addprevious(paragraph)
        elif (run := ancestor(element, "r")) is not None:
            run.addnext(_run(root, edits.insert(write_chart(package.tree(link.target)))))
        remove(element)
