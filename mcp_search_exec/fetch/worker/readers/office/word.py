"""Prepares a Word document: whatever anydoc would drop or misread becomes plain text."""

from __future__ import annotations

from collections.abc import Callable, Iterator
from functools import cache

from lxml import etree

from ..symbol_fonts import in_font, is_symbol_font
from ..unseen import MIN_POINTS
from .charts import mark_descriptions, paragraphs_of, write_chart
from .fields import choice, field_text, tick_box
from .marks import (
    DELETIONS,
    MIN_RISE,
    RISES,
    TICKS_AND_BOXES,
    WHITE,
    Edits,
    Look,
    are_alike,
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

_KEEPS_SPACES = {"{http://www.w3.org/XML/1998/namespace}space": "preserve"}
_DRAWN_TEXT = "{http://schemas.openxmlformats.org/drawingml/2006/main}t"
_OFF = ("0", "false", "off")
_MAX_STYLE_DEPTH = 20
_BEHIND_TEXT = (b'behindDoc="1"', b"z-index:-")


def prepare(package: Package, edits: Edits, read_embedded: Callable[[bytes], str]) -> None:
    """`read_embedded` gives the Markdown of a file of any format within the document."""
    main = package.first_linked("", "officeDocument")
    styles = _Styles(package, main)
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


def _value(element: Element | None, *path: str) -> str:
    return attribute(child(element, *path), "val")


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
        default = _value(box, "default") or "0"
        return tick_box((default if state is None else _value(state)) not in _OFF)
    if (menu := child(form, "ddList")) is not None:
        entries = [_value(entry) for entry in descendants(menu, "listEntry")]
        return choice(entries, int(number(_value(menu, "result") or _value(menu, "default"))))
    return ""


class _Styles:
    def __init__(self, package: Package, main: str) -> None:
        self._package, self._name = package, package.first_linked(main, "styles")
        self._by_id: dict[str, Element] | None = None
        self.lineage = cache(self._lineage)
        page = attribute(child(package.tree(main), "background"), "color", WHITE)
        parts = (main, *package.linked(main, "header"))
        has_backdrop = any(sign in package[name] for name in parts for sign in _BEHIND_TEXT)
        self.page_colour = "" if has_backdrop else page

    def _lineage(self, style_id: str) -> list[Element]:
        """A style, after those that it is based on."""
        if self._by_id is None:
            styles = self._package.tree(self._name).iterchildren("{*}style")
            self._by_id = {attribute(style, "styleId"): style for style in styles}
        found: list[Element] = []
        while (style := self._by_id.get(style_id)) is not None and len(found) < _MAX_STYLE_DEPTH:
            found.insert(0, style)
            style_id = _value(style, "basedOn")
        return found

    def applying_to(self, element: Element | None, kind: str) -> list[Element | None]:
        """The settings of a run or paragraph (`kind` is r or p): its style's, then its own."""
        own = child(element, f"{kind}Pr")
        style = _value(own, f"{kind}Style")
        return [*(child(each, f"{kind}Pr") for each in self.lineage(style) if style), own]

    def look_of(self, run: Element) -> Look:
        paragraph, cell = ancestor(run, "p"), ancestor(run, "tc")
        look = Look(backdrop=self.page_colour)
        if ancestor(run, "txbxContent") is not None:
            look = look._replace(backdrop="")
        if cell is not None:
            table = child(ancestor(cell, "tbl"), "tblPr")
            if any(descendants(style, "shd") for style in self.lineage(_value(table, "tblStyle"))):
                look = look._replace(backdrop="")
            look = _restyled(_restyled(look, table), child(cell, "tcPr"))
        inherited = self.lineage(_value(paragraph, "pPr", "pStyle"))
        for settings in (
            *self.applying_to(paragraph, "p"),
            *(child(style, "rPr") for style in inherited),
            *self.applying_to(run, "r"),
        ):
            look = _restyled(look, settings)
        return look


def _restyled(look: Look, settings: Element | None) -> Look:
    for setting in () if settings is None else settings:
        value = attribute(setting, "val")
        match tag_of(setting):
            case "vanish":
                look = look._replace(is_hidden=value not in _OFF)
            case "vertAlign":
                look = look._replace(rise=RISES.get(value, 0))
            case "position" if abs(number(value)) >= MIN_RISE and not look.rise:
                look = look._replace(rise=1 if number(value) > 0 else -1)
            case "rFonts":
                look = look._replace(font=attribute(setting, "ascii", look.font))
            case "sz":
                look = look._replace(points=number(value, 20) / 2)
            case "color":
                look = look._replace(colour=value)
            case "highlight" if value != "none":
                look = look._replace(backdrop={"white": WHITE, "black": "000000"}.get(value, ""))
            case "shd" if value not in ("clear", "nil", ""):  # a pattern
                look = look._replace(backdrop="")
            case "shd" if attribute(setting, "fill", "auto") != "auto":
                look = look._replace(backdrop=attribute(setting, "fill"))
    return look


def _unusual_runs(root: Element, styles: _Styles) -> Iterator[Element]:
    """Runs that may need a mark. Working out the look of every run would be slow."""
    val, ascii_font, fill = (sibling_tag(root, name) for name in ("val", "ascii", "fill"))
    fills = {WHITE, styles.page_colour, *(shade.get(fill, "") for shade in root.iter("{*}shd"))}
    fills |= {"000000" for mark in root.iter("{*}highlight") if mark.get(val) == "black"}

    @cache
    def is_unusual(tag: str, value: str) -> bool:
        match tag.rpartition("}")[2]:
            case "color":
                return any(are_alike(value, each) for each in fills)
            case "sz":
                return number(value, 20) < 2 * MIN_POINTS
            case "rFonts":
                return is_symbol_font(value)
            case "rStyle" | "pStyle":
                runs = (child(style, "rPr") for style in styles.lineage(value))
                return any(any(unusual_in(each)) for each in runs if each is not None)
        return value not in ("baseline", *_OFF)

    names = ("vanish", "vertAlign", "position", "color", "sz", "rFonts", "rStyle", "pStyle")
    tags = [sibling_tag(root, name) for name in names]

    def unusual_in(settings: Element) -> Iterator[bool]:
        for each in settings.iter(*tags[:-2]):
            yield is_unusual(str(each.tag), each.get(val) or each.get(ascii_font, ""))

    for setting in root.iter(*tags):
        if is_unusual(str(setting.tag), setting.get(val) or setting.get(ascii_font, "")):
            owner = ancestor(setting, "r", "p")
            if owner is not None and (tag_of(owner) == "r" or setting.tag == tags[-1]):
                yield from owner.iter(sibling_tag(root, "r"))


def _mark_runs(root: Element, styles: _Styles) -> None:
    for run in dict.fromkeys(_unusual_runs(root, styles)):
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


def _write_out_bullets(root: Element, package: Package, main: str, styles: _Styles) -> None:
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
        for holder in (abstract.get(_value(each, "abstractNumId"), each), each)
        for level in descendants(holder, "lvl")
    }
    for paragraph in descendants(root, "p"):
        lists = [child(settings, "numPr") for settings in styles.applying_to(paragraph, "p")]
        listed = next((each for each in reversed(lists) if each is not None), None)
        if sign := bullets.get((_value(listed, "numId"), _value(listed, "ilvl") or "0")):
            _prepend(paragraph, f"{sign} ")


def _bullet(level: Element) -> str:
    text = _value(level, "lvlText")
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
