"""Prepares an OpenDocument text, spreadsheet or presentation."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import unescape

from lxml import etree

from ..pdf.geometry import Box, around
from ..symbol_fonts import in_font
from ..writing import write_table
from .fields import choice, tick_box
from .marks import (
    DELETIONS,
    RISES,
    TICKS_AND_BOXES,
    Edits,
    Look,
    are_alike,
    as_description,
    as_shown,
)
from .package import (
    Element,
    Package,
    ancestor,
    attribute,
    child,
    descendants,
    number,
    parse,
    remove,
    replace_with_text,
    resolve,
    tag_of,
    text_of,
)
from .slide_order import UNTITLED, overlap, put_in_reading_order
from .styled_trees import mark_within

_STYLE, _TEXT, _TABLE, _DRAW, _OFFICE, _PRESENTATION, _SVG = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("style", "text", "table", "drawing", "office", "presentation", "svg-compatible")
)
_MARGINS = ("header", "footer", "header-left", "footer-left", "header-first", "footer-first")
_POINTS = {"cm": 28.35, "mm": 2.835, "in": 72, "pt": 1, "pc": 12, "px": 0.75}
_SIGN = re.compile(r"[-−–(▲△▼]|\b(CR|DR)\b", re.IGNORECASE)
_STYLE_NAME = re.compile(rb'style-name="([^"]*)')
_LOOKS = (
    *("color", "display", "fill", "font-family", "font-name", "font-size", "visibility"),
    *("text-line-through-style", "text-line-through-type", "text-position"),
)
# Elements whose text, and the text that follows them, is part of a paragraph.
_RUNNING_TEXT = [_TEXT + name for name in ("p", "h", "span", "a", "s", "tab", "line-break")]
_WORKBOOK_SIGNS = (b"<draw:", b":annotation", b":deletion", b":visibility=", b':display="false"')
_UNSIGNED = re.compile(rb':value="-[^>]*><text:p>[^-(]')
_EMPTY_WORKBOOK = b"<office:body><office:spreadsheet/></office:body></office:document-content>"
_MAX_COLUMNS = 16_384


def prepare(package: Package, edits: Edits) -> None:
    if _is_plain_workbook(package):
        package.check("content.xml")
    else:
        _prepare_content(package, edits)
    _note_margins(package, edits)


def _is_plain_workbook(package: Package) -> bool:
    """Most need no change, and a tree of all their cells would be slow to build."""
    xml = package["content.xml"]
    head, _, cells = xml.partition(b"<office:body><office:spreadsheet")
    if not cells or any(sign in xml for sign in _WORKBOOK_SIGNS) or _UNSIGNED.search(cells):
        return False
    try:
        styles = _Styles(parse(head + _EMPTY_WORKBOOK), package.tree("styles.xml"))
    except etree.XMLSyntaxError:
        return False
    return not styles.unusual_in(cells)


def _prepare_content(package: Package, edits: Edits) -> None:
    with package.editing("content.xml") as root:
        body = child(root, "body")
        if body is None:
            return
        styles = _Styles(root, package.tree("styles.xml"))
        _leave_out(body, styles, edits, package["content.xml"])
        _write_out_fields(body)
        styles.mark(body, package["content.xml"])
        for label in body.iter(f"{_SVG}title", f"{_SVG}desc"):
            label.text = as_description(label.text or "")
        _write_out_bullets(body, styles)
        _restore_signs(body, package["content.xml"])
        _insert_charts(body, package, edits)
        _arrange_slides(body, styles)
        if child(body, "spreadsheet") is None:
            edits.texts += body.itertext(*_RUNNING_TEXT)
        else:  # anydoc reads only the cells.
            shapes = descendants(body, "frame", "custom-shape")
            edits.texts += (text_of(p) for shape in shapes for p in descendants(shape, "p"))


def _note_margins(package: Package, edits: Edits) -> None:
    for margin in descendants(package.tree("styles.xml"), *_MARGINS):
        # A spreadsheet's default header and footer hold only the sheet's name and "Page 1".
        typed = "".join(margin.itertext(*_RUNNING_TEXT))
        if attribute(margin, "display") != "false" and re.search(
            r"\w\w", typed.replace("Page", "")
        ):
            edits.left_out.append("page headers and footers")


def _points(length: str) -> float:
    return number(length) * _POINTS.get(length[-2:], 1)


def _paragraph(text: str) -> Element:
    paragraph = etree.Element(f"{_TEXT}p")
    paragraph.text = text
    return paragraph


class _Styles:
    def __init__(self, content: Element, shared: Element) -> None:
        holders = [child(shared, "styles"), child(content, "automatic-styles")]
        found = [each for holder in holders if holder is not None for each in holder]
        self.by_name = {style.get(f"{_STYLE}name", ""): style for style in found}
        self.by_name.pop("", None)  # the defaults, which have no name
        self._fonts = {
            attribute(face, "name"): attribute(face, "font-family")
            for root in (shared, content)
            for face in descendants(root, "font-face")
        }
        self.shared = shared
        self._is_workbook = child(content, "body", "spreadsheet") is not None
        self._settings: dict[str, dict[str, str]] = {}

    def settings(self, name: str) -> dict[str, str]:
        """What a style says about the look of text, with what it inherits."""
        if name not in self._settings:
            self._settings[name] = {}  # in case it is its own ancestor
            if (style := self.by_name.get(name)) is not None:
                own = {
                    key.rpartition("}")[2]: group.get(key, "")
                    for group in style
                    for key in group.keys()  # noqa: SIM118 (an element is no dict)
                    if key.endswith(_LOOKS)
                }
                if "color" in own:  # A parent's automatic colour does not outrank this one.
                    own.setdefault("use-window-font-color", "false")
                self._settings[name] = (
                    self.settings(style.get(f"{_STYLE}parent-style-name", "")) | own
                )
        return self._settings[name]

    def restyle(self, look: Look, element: Element) -> Look:
        tag = tag_of(element)
        if tag in ("note", "binary-data"):
            return Look(backdrop="")
        if attribute(element, "display") == "none" or attribute(element, "is-hidden") == "true":
            look = look._replace(is_hidden=True)
        if tag == "page" or (
            str(element.tag).startswith(_DRAW) and ancestor(element, "page") is None
        ):
            look = look._replace(backdrop=self._page_colour(element) if tag == "page" else "")
        elif str(element.tag).startswith(_DRAW) and _lies_on_another(element, self):
            look = look._replace(backdrop="")
        return self._styled(look, attribute(element, "style-name"))

    def _styled(self, look: Look, name: str) -> Look:
        if not (settings := self.settings(name)):
            return look
        get = settings.get
        position = get("text-position", "").partition(" ")[0]
        rise = RISES.get(position) or number(position)
        backdrop = get("background-color", "transparent")
        if (fill := get("fill", "none")) != "none":
            backdrop = get("fill-color", "") if fill == "solid" else ""
        size = get("font-size", "")
        inherited = "solid" if look.is_struck else "none"
        stroke = get("text-line-through-style") or get("text-line-through-type", inherited)
        return look._replace(
            font=self._fonts.get(get("font-name", ""), get("font-family", look.font)),
            points=number(size) if size.endswith("pt") else look.points,
            colour="" if get("use-window-font-color") == "true" else get("color", look.colour)[-6:],
            backdrop=look.backdrop if backdrop == "transparent" else backdrop[-6:],
            rise=(rise > 0) - (rise < 0) if position else look.rise,
            is_hidden=look.is_hidden or get("display") == "none" or get("visibility") == "hidden",
            # Outside workbooks, anydoc marks struck text itself.
            is_struck=self._is_workbook and stroke != "none",
        )

    def _page_colour(self, page: Element) -> str:
        name = attribute(page, "master-page-name")
        for master in descendants(self.shared, "master-page"):
            if attribute(master, "name") == name:
                is_bare = all(
                    attribute(s, "class") or tag_of(s) in ("notes", "forms", "theme")
                    for s in master
                )
                for style in descendants(self.shared, "style") if is_bare else ():
                    if attribute(style, "name") == attribute(master, "style-name") and len(style):
                        fill = attribute(style[0], "fill", "none")
                        colour = attribute(style[0], "fill-color")[-6:]
                        return {"none": Look().backdrop, "solid": colour}.get(fill, "")
        return ""

    def unusual_in(self, xml: bytes) -> set[str]:
        """The names of the styles that it uses, and whose text may need marks."""
        names = (unescape(name.decode(errors="replace")) for name in set(_STYLE_NAME.findall(xml)))
        used = {name: self._styled(Look(), name) for name in names}
        fills = {look.backdrop for look in used.values()}
        return {
            name
            for name, look in used.items()
            if not look.is_plain or any(are_alike(look.colour, fill) for fill in fills)
        }

    def mark(self, body: Element, xml: bytes) -> None:
        if unusual := self.unusual_in(xml):
            _spread_column_styles(body, unusual)
        hidden = {
            each for each in descendants(body, "section") if attribute(each, "display") == "none"
        }
        if unusual or hidden:
            keys = [f"{space}style-name" for space in (_TEXT, _TABLE, _DRAW, _PRESENTATION)]
            found = (
                element
                for element in body.iter(etree.Element)
                if element in hidden or not unusual.isdisjoint(map(element.get, keys))
            )
            mark_within(list(found), self.restyle)


def _spread_column_styles(body: Element, unusual: set[str]) -> None:
    """A cell with no style of its own has its column's."""
    for table in body.iter(f"{_TABLE}table"):
        columns = [each.get(f"{_TABLE}default-cell-style-name", "") for each in _columns(table)]
        if not unusual.isdisjoint(columns):
            for at, cell in _cells(table):
                if at < len(columns) and f"{_TABLE}style-name" not in cell.attrib:
                    cell.set(f"{_TABLE}style-name", columns[at])


def _repeats(element: Element) -> int:
    return max(int(number(element.get(f"{_TABLE}number-columns-repeated"), 1)), 1)


def _columns(table: Element) -> list[Element]:
    columns: list[Element] = []
    for column in table.iter(f"{_TABLE}table-column"):
        columns += [column] * min(_repeats(column), _MAX_COLUMNS - len(columns))
    return columns


def _cells(table: Element) -> Iterator[tuple[int, Element]]:
    """Each cell that has content, with the number of its column."""
    for row in table.iter(f"{_TABLE}table-row"):
        at = 0
        for cell in row:
            if len(cell):
                yield at, cell
            at += _repeats(cell)


def _leave_out(body: Element, styles: _Styles, edits: Edits, xml: bytes) -> None:
    def leave_out(elements: list[Element], what: str) -> None:
        edits.left_out += [what] * any(text_of(each).strip() for each in elements)
        for element in elements:
            remove(element)

    def is_folded(element: Element) -> bool:
        return element.get(f"{_TABLE}visibility", "visible") != "visible"

    leave_out(descendants(body, "annotation"), "comments")
    leave_out(descendants(body, "deletion"), DELETIONS)
    for unused in descendants(body, "tracked-changes", "ruby-text"):
        remove(unused)
    if (book := child(body, "spreadsheet")) is None:
        return
    for table in list(book.iterchildren(f"{_TABLE}table")):
        if styles.settings(attribute(table, "style-name")).get("display") == "false":
            leave_out([table], "hidden sheets")
        elif b":visibility=" in xml:
            hidden = [row for row in table.iter(f"{_TABLE}table-row") if is_folded(row)]
            columns = {at for at, column in enumerate(_columns(table)) if is_folded(column)}
            for at, cell in _cells(table) if columns else ():
                if columns.issuperset(range(at, at + min(_repeats(cell), _MAX_COLUMNS))):
                    hidden += cell
                    cell.attrib.pop(f"{_OFFICE}value-type", "")
            leave_out(hidden, "hidden rows or columns")


def _write_out_fields(body: Element) -> None:
    for field in descendants(body, "fieldmark", "fieldmark-start"):
        values = [(attribute(each, "name"), attribute(each, "value")) for each in field]
        if attribute(field, "type").endswith("FORMCHECKBOX"):
            replace_with_text(field, tick_box(("Checkbox_Checked", "true") in values))
        elif attribute(field, "type").endswith("FORMDROPDOWN"):
            entries = [value for name, value in values if name == "Dropdown_ListEntry"]
            at = int(number(dict(values).get("Dropdown_Selected")))
            replace_with_text(field, choice(entries, at))
    for field in descendants(body, "hidden-text"):
        is_hidden = attribute(field, "is-hidden") == "true"
        text = text_of(field) or attribute(field, "string-value")
        replace_with_text(field, as_shown(text, Look(is_hidden=is_hidden)))
    for form in descendants(body, "forms"):
        controls = {attribute(each, "id"): each for each in form.iter(etree.Element)}
        for place in descendants(body, "control"):
            control = controls.get(attribute(place, "control"))
            if control is not None and ancestor(place, "p") is not None:
                replace_with_text(place, _control_text(control))


def _control_text(control: Element) -> str:
    if tag_of(control) in ("checkbox", "radio"):
        state = attribute(control, "current-state") or attribute(control, "current-selected")
        return tick_box(state in ("checked", "true")) + attribute(control, "label")
    chosen = [each for each in control if attribute(each, "current-selected") == "true"]
    return ", ".join(attribute(each, "label") for each in chosen) or attribute(
        control, "current-value"
    )


def _write_out_bullets(body: Element, styles: _Styles) -> None:
    """A bullet that is a tick, a cross or a box says something about its item."""
    for listed in descendants(body, "list"):
        lists = [listed, *listed.iterancestors(f"{_TEXT}list")]
        name = next(filter(None, (attribute(each, "style-name") for each in lists)), "")
        style = styles.by_name.get(name) if name else None
        if style is None or len(style) < len(lists):
            continue
        level = style[len(lists) - 1]
        settings = child(level, "text-properties")
        font = attribute(settings, "font-family") or attribute(settings, "font-name")
        if (sign := in_font(attribute(level, "bullet-char"), font)) in TICKS_AND_BOXES:
            for item in listed:
                if (first := child(item, "p")) is not None:
                    first.text = f"{sign} {first.text or ''}"


def _restore_signs(body: Element, xml: bytes) -> None:
    """A format may show that a number is negative only by making it red."""
    if b':value="-' in xml:
        path = ".//*[starts-with(@o:value, '-')]/t:p[1][not(starts-with(., '-'))]"
        for shown in body.xpath(path, namespaces={"o": _OFFICE[1:-1], "t": _TEXT[1:-1]}):
            if re.search("[1-9]", text := text_of(shown)) and not _SIGN.search(text):
                shown.text = f"-{shown.text or ''}"


def _insert_charts(body: Element, package: Package, edits: Edits) -> None:
    for embedded in body.findall(f".//{_DRAW}object"):
        name = resolve("content.xml", attribute(embedded, "href"))
        content = child(package.tree(f"{name}/content.xml"), "body")
        frame = embedded.getparent()
        if content is None or frame is None:
            continue  # anydoc reads formulas, which have no body.
        if (chart := child(content, "chart")) is None:
            edits.left_out.append("embedded files")
            continue
        titles = descendants(chart, "title", "subtitle")
        parts = [f"Chart: {text_of(title).strip()}" for title in titles]
        rows = [
            [_chart_value(cell) for cell in row for _ in range(min(_repeats(cell), _MAX_COLUMNS))]
            for row in descendants(chart, "table-row")
        ]
        written = "\n\n".join([*parts, write_table(rows)])
        if ancestor(frame, "spreadsheet") is not None:
            edits.appendix.append(written)
            continue
        frame[:] = [etree.Element(f"{_DRAW}text-box")]
        frame[0].append(_paragraph(edits.insert(written)))


def _chart_value(cell: Element) -> str:
    text = " ".join(" ".join(map(text_of, descendants(cell, "p"))).split())
    return "" if attribute(cell, "value").lower() == "nan" else text


def _box(shape: Element) -> Box | None:
    if tag_of(shape) == "g":
        boxes = [box for box in map(_box, shape) if box]
        return around(boxes) if boxes else None
    left, top, width, height = (shape.get(_SVG + key) for key in ("x", "y", "width", "height"))
    if not (left and top and width and height):
        return None
    x, y = _points(left), _points(top)
    return Box(x, y, x + _points(width), y + _points(height))


def _lies_on_another(shape: Element, styles: _Styles) -> bool:
    """Whether a picture or a filled shape may be behind this one."""
    box = _box(shape)
    for other in shape.itersiblings(preceding=True):
        is_filled = styles.settings(attribute(other, "style-name")).get("fill", "none") != "none"
        if is_filled or (child(other, "text-box") is None and not text_of(other).strip()):
            under = _box(other)
            if str(other.tag).startswith(_DRAW) and not (box and under and not overlap(box, under)):
                return True
    return False


def _arrange_slides(body: Element, styles: _Styles) -> None:
    slides = body.findall(f"*/{_DRAW}page")
    sizes = descendants(styles.shared, "page-layout-properties")
    width, height = (
        max((_points(attribute(size, key)) for size in sizes), default=0) or 1e9
        for key in ("page-width", "page-height")
    )
    for slide in slides:
        for field in descendants(slide, "page-number"):
            remove(field)
        shapes = [shape for shape in slide if str(shape.tag).startswith(_DRAW)]
        boxes = {shape: box for shape in shapes if text_of(shape).strip() and (box := _box(shape))}
        unseen = [
            shape
            for shape in shapes
            if attribute(shape, "display") in ("none", "printer")
            or (shape in boxes and not overlap(boxes[shape], Box(0, 0, width, height)))
        ]
        mark_within(unseen, lambda look, _: look._replace(is_hidden=True))
        titles = [s for s in shapes if attribute(s, "class") == "title" and text_of(s).strip()]
        put_in_reading_order({shape: box for shape, box in boxes.items() if shape not in titles})
        if not titles and len(slides) > 1:
            titles = [etree.Element(f"{_DRAW}frame", {f"{_PRESENTATION}class": "title"})]
            etree.SubElement(titles[0], f"{_DRAW}text-box").append(_paragraph(UNTITLED))
        slide[:0] = titles[:1]
