"""Prepares a PowerPoint file: its shapes in reading order, its charts, and its unseen text."""

from __future__ import annotations

import re
from collections.abc import Callable
from functools import cache, cached_property, partial
from html import escape

from ..pdf.geometry import Box
from ..symbol_fonts import PRIVATE_CODES, in_font
from .cell_styles import theme_colour
from .charts import mark_descriptions, paragraphs_of, write_chart
from .marks import TICKS_AND_BOXES, WHITE, Edits, Look, as_shown
from .package import (
    Element,
    Package,
    ancestor,
    attribute,
    child,
    descendants,
    link_id,
    number,
    parse,
    remove,
    sibling_tag,
    tag_of,
)
from .slide_order import UNTITLED, overlap, put_in_reading_order

_SHAPES = ("sp", "pic", "graphicFrame", "grpSp")
_FILLS = ("noFill", "solidFill", "gradFill", "blipFill", "pattFill", "grpFill")
_TITLES = ("title", "ctrTitle")
_MARGINS = ("sldNum", "dt", "ftr", "hdr")
# Every alternative begins with a quote, which makes the search several times quicker.
_UNUSUAL_RUN = re.compile(
    rb'"((?<=baseline=")-?[1-9]|(?<=sz=")1?\d\d?"|(?<=:sym typeface=")'
    rb"|Symbol|W\w+dings|Marlett|Zapf)"
)
_RUN_FILL = re.compile(rb"rPr[^<>]*+><\w+:(solidFill|noFill|ln)")
_ON = ("1", "true")


def prepare(package: Package, edits: Edits) -> None:
    main = package.first_linked("", "officeDocument")
    links, deck = package.links(main), package.tree(main)
    names = [
        link.target for each in descendants(deck, "sldId") if (link := links.get(link_id(each)))
    ]
    size = child(deck, "sldSz")
    page = Box(0, 0, number(attribute(size, "cx"), 1e9), number(attribute(size, "cy"), 1e9))
    # Many slides share a layout's shapes.
    own_box, inherited = cache(_own_box), cache(partial(_inherited_shapes, package))
    hidden_notes: list[str] = []
    for name in dict.fromkeys(names):
        with package.editing(name) as root:
            slide = _Slide(package, name, root, page, own_box, inherited)
            slide.prepare(edits, needs_title=len(names) > 1)
        hidden_notes += () if slide.is_shown else package.linked(name, "notesSlide")
    for name in package.named(r".*/notesSlides/[^/]+\.xml"):
        if name in hidden_notes or _UNUSUAL_RUN.search(package[name]):
            with package.editing(name) as root:
                for run in descendants(root, "r"):
                    _mark_run(run, Look(backdrop="", is_hidden=name in hidden_notes))


def _placeholder(shape: Element) -> Element | None:
    return child(shape[0], "nvPr", "ph") if len(shape) else None


def _inherited_shapes(package: Package, layout: str, index: str, role: str) -> list[Element]:
    """The shapes of a layout and of its master from which a placeholder takes its settings."""
    master = layout and package.first_linked(layout, "slideMaster")
    found: list[Element] = []
    for name, key, default, wanted in ((layout, "idx", "0", index), (master, "type", "body", role)):
        for other in descendants(package.tree(name), "ph"):
            if other.get(key, default) == wanted:
                found += other.iterancestors("{*}sp")
                break
    return found


def _has_text(shape: Element) -> bool:
    return any(shape.itertext("{*}t", with_tail=False))


def _own_box(shape: Element) -> Box | None:
    frame = child(next(shape.iterchildren("{*}spPr", "{*}grpSpPr"), shape), "xfrm")
    if frame is None:
        return None
    corner, extent = child(frame, "off"), child(frame, "ext")
    if corner is None or extent is None:
        return None
    left, top = number(corner.get("x")), number(corner.get("y"))
    return Box(left, top, left + number(extent.get("cx")), top + number(extent.get("cy")))


def _fill_of(settings: Element | None) -> Element | None:
    return next(
        (each for each in ([] if settings is None else settings) if tag_of(each) in _FILLS), None
    )


def _is_painted(shape: Element) -> bool:
    fill = _fill_of(child(shape, "spPr"))
    if tag_of(shape) != "sp" or fill is not None:
        return fill is None or tag_of(fill) != "noFill"
    return attribute(child(shape, "style", "fillRef"), "idx", "0") != "0"


def _mark_run(run: Element, look: Look) -> None:
    settings, text = child(run, "rPr"), child(run, "t")
    if text is None or not text.text:
        return
    if settings is not None and (len(settings) or settings.attrib):
        rise = number(settings.get("baseline"))
        look = look._replace(
            font=attribute(child(settings, "latin"), "typeface"),
            points=number(settings.get("sz"), 1000) / 100,
            rise=(rise > 0) - (rise < 0),
        )
        if font := attribute(child(settings, "sym"), "typeface"):
            text.text = PRIVATE_CODES.sub(lambda code: in_font(code[0], font), text.text)
    if not look.is_plain:
        text.text = as_shown(text.text, look)


class _Slide:
    def __init__(
        self,
        package: Package,
        name: str,
        root: Element,
        page: Box,
        own_box: Callable[[Element], Box | None],
        inherited: Callable[[str, str, str], list[Element]],
    ) -> None:
        self._own_box, self._inherited = own_box, inherited
        self._package, self._name, self._root, self._page = package, name, root, page
        self.is_shown = root.get("show") not in ("0", "false")
        self._xml = xml = package[name]
        self._has_unusual_runs = bool(_UNUSUAL_RUN.search(xml) or _RUN_FILL.search(xml))
        names = descendants(root, "cNvPr") if b" hidden=" in xml else []
        self._switched_off = {
            ancestor(each, *_SHAPES) for each in names if each.get("hidden") in _ON
        }
        self._is_animated = b"spTgt " in xml
        self._has_fills = b"solidFill" in xml

    @cached_property
    def _templates(self) -> tuple[str, str]:
        """The names of the slide's layout and of its master."""
        layout = self._package.first_linked(self._name, "slideLayout")
        return layout, layout and self._package.first_linked(layout, "slideMaster")

    def prepare(self, edits: Edits, *, needs_title: bool) -> None:
        tree = child(self._root, "cSld", "spTree")
        if tree is None:
            return
        if b"chart" in self._xml:
            self._insert_charts(tree, edits)
        if b" descr=" in self._xml or b" title=" in self._xml:
            mark_descriptions(tree)
        roles = {ancestor(mark, "sp"): mark.get("type") for mark in descendants(tree, "ph")}
        titles = [
            s for s, role in roles.items() if s is not None and role in _TITLES and _has_text(s)
        ]
        if needs_title and not titles:
            titles = [_text_shape(tree, UNTITLED, '<p:ph type="title"/>')]
            tree.insert(0, titles[0])
        # Not a formula's text, which anydoc writes as TeX.
        text_tag = sibling_tag(tree, "t").replace("presentationml", "drawingml")
        has_copies = b"Fallback" in self._xml
        for shape in descendants(tree, "sp", "graphicFrame"):
            if texts := list(shape.iter(text_tag)):
                self._mark_shape(shape)
                if roles.get(shape) in _MARGINS:
                    edits.left_out += ["page headers and footers"] * (roles[shape] != "sldNum")
                elif not has_copies or ancestor(shape, "Fallback") is None:
                    edits.texts += [text.text or "" for text in texts]
        if b"relIds" in self._xml:
            for diagram in self._package.linked(self._name, "diagramData"):
                edits.texts += paragraphs_of(self._package.tree(diagram))
        for group in (tree, *descendants(tree, "grpSp")):
            self._order(group, titles)

    def _insert_charts(self, tree: Element, edits: Edits) -> None:
        for chart in descendants(tree, "chart"):
            frame = ancestor(chart, "graphicFrame")
            link = self._package.links(self._name).get(link_id(chart))
            if frame is None or link is None:
                continue
            shape = _text_shape(tree, edits.insert(write_chart(self._package.tree(link.target))))
            if (place := child(frame, "xfrm")) is not None:
                shape.append(place)
            choices = ancestor(frame, "AlternateContent")
            (frame if choices is None else choices).addprevious(shape)
            remove(frame if choices is None else choices)

    def _order(self, group: Element, titles: list[Element]) -> None:
        shapes = list(filter(_has_text, group.iterchildren("{*}sp", "{*}graphicFrame", "{*}grpSp")))
        for title in titles:
            if title in shapes[1:]:
                shapes[0].addprevious(title)
        if len(others := [shape for shape in shapes if shape not in titles]) > 1:
            put_in_reading_order({shape: box for shape in others if (box := self._box(shape))})

    def _box(self, shape: Element) -> Box | None:
        """A placeholder that has not been moved stands where its layout or master puts it."""
        if box := self._own_box(shape):
            return box
        return next(filter(None, map(self._own_box, self._lineage(shape)[1:])), None)

    def _lineage(self, shape: Element) -> list[Element]:
        if (place := _placeholder(shape)) is None:
            return [shape]
        index, role = place.get("idx", "0"), place.get("type", "body")
        return [shape, *self._inherited(self._templates[0], index, role)]

    def _mark_shape(self, shape: Element) -> None:
        is_hidden = self._is_hidden(shape)
        backdrop = None
        for run in descendants(shape, "r", "fld") if is_hidden or self._has_unusual_runs else ():
            look = Look(is_hidden=is_hidden)
            settings = child(run, "rPr")
            if (fill := _fill_of(settings)) is not None and child(settings, "ln") is None:
                backdrop = self._backdrop(shape) if backdrop is None else backdrop
                is_clear = attribute(next(fill.iter("{*}alpha"), None), "val") == "0"
                look = Look(
                    colour=self._colour(fill),
                    backdrop=backdrop if child(settings, "highlight") is None else "",
                    is_hidden=is_hidden or is_clear or tag_of(fill) == "noFill",
                )
            _mark_run(run, look)
        for bullet in descendants(shape, "buChar") if b"buChar" in self._xml else ():
            font = attribute(child(bullet.getparent(), "buFont"), "typeface")
            sign = in_font(bullet.get("char", ""), font)
            first = child(ancestor(bullet, "p"), "r", "t")
            if sign in TICKS_AND_BOXES and first is not None:
                first.text = f"{sign} {first.text or ''}"

    def _is_hidden(self, shape: Element) -> bool:
        """Whether it is switched off, lies beside the slide, or is covered for good."""
        nested = [shape, *shape.iterancestors("{*}grpSp")]
        if not self.is_shown or not self._switched_off.isdisjoint(nested):
            return True
        box = self._own_box(nested[-1])
        if box is None or not (box.width and box.height):
            return False
        if self._is_animated:  # An animation may reveal it.
            return False
        later = nested[-1].itersiblings("{*}sp") if self._has_fills else ()
        covers = (_own_box(each) for each in later if _is_opaque(each))
        return not overlap(box, self._page) or any(_encloses(each, box) for each in covers if each)

    def _colour(self, fill: Element | None) -> str:
        """Empty for a colour that is not one plain shade."""
        if fill is None or len(fill) != 1 or len(fill[0]):
            return ""
        value = fill[0].get("val", "")
        if tag_of(fill[0]) != "schemeClr":
            return {"white": WHITE, "black": "000000"}.get(value, value)
        mapping = child(self._package.tree(self._templates[1]), "clrMap")
        for part in (self._package.tree(self._templates[0]), self._root):
            own = child(part, "clrMapOvr", "overrideClrMapping")
            mapping = mapping if own is None else own
        theme = self._package.tree(self._package.first_linked(self._templates[1], "theme"))
        return theme_colour(theme, attribute(mapping, value, value))

    def _backdrop(self, shape: Element) -> str:
        """The colour behind a shape's text, if that is certain."""
        for each in self._lineage(shape):
            if _is_painted(each):
                return self._colour(child(each, "spPr", "solidFill"))
        box = self._box(shape)
        if box is None or ancestor(shape, "grpSp") is not None:
            return ""
        layers = [self._root, *map(self._package.tree, self._templates)]
        for layer in layers:
            tree = child(layer, "cSld", "spTree")
            for other in () if tree is None else tree:
                if other is not shape and tag_of(other) in _SHAPES and _is_painted(other):
                    under = self._box(other)
                    if under is None or overlap(under, box):
                        return ""
        for layer in layers:
            if (background := child(layer, "cSld", "bg")) is not None:
                themed = child(background, "bgRef")
                is_plain = attribute(themed, "idx") == "1001"
                return self._colour(themed if is_plain else child(background, "bgPr", "solidFill"))
        return WHITE


def _is_opaque(shape: Element) -> bool:
    settings = child(shape, "spPr")
    fill = child(settings, "solidFill")
    is_upright = not attribute(child(settings, "xfrm"), "rot")
    is_rectangle = is_upright and attribute(child(settings, "prstGeom"), "prst") == "rect"
    return is_rectangle and fill is not None and not descendants(fill, "alpha")


def _encloses(outer: Box, inner: Box) -> bool:
    is_as_wide = outer.left <= inner.left and inner.right <= outer.right
    return is_as_wide and outer.top <= inner.top and inner.bottom <= outer.bottom


def _text_shape(tree: Element, text: str, placeholder: str = "") -> Element:
    slides = sibling_tag(tree, "")[1:-1]
    drawings = slides.replace("presentationml", "drawingml")
    return parse(
        f'<p:sp xmlns:p="{escape(slides)}" xmlns:a="{escape(drawings)}"><p:nvSpPr><p:nvPr>'
        f"{placeholder}</p:nvPr></p:nvSpPr><p:txBody><a:p><a:r><a:t>{text}</a:t></a:r></a:p>"
        "</p:txBody></p:sp>".encode()
    )
