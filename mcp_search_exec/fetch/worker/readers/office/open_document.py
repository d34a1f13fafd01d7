"""Prepares an OpenDocument text, spreadsheet or presentation."""

from __future__ import annotations

import re

from lxml import etree

from ..pdf.geometry import Box
from ..symbol_fonts import in_font
from ..writing import write_table
from .fields import choice, tick_box
from .marks import (
    DELETIONS,
    TICKS_AND_BOXES,
    Edits,
    Look,
    as_description,
    as_shown,
)
from .number_formats import DATE, write_stored
from .open_document_styles import (
    DRAW,
    MAX_COLUMNS,
    OFFICE,
    PRESENTATION,
    SVG,
    TABLE,
    TEXT,
    Styles,
    box_of,
    cells_of,
    columns_of,
    points,
    repeats,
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

_MARGINS = ("header", "footer", "header-left", "footer-left", "header-first", "footer-first")
_SIGN = re.compile(r"[-−–(▲△▼]|\b(CR|DR)\b", re.IGNORECASE)
# Elements whose text, and the text that follows them, is part of a paragraph.
_RUNNING_TEXT = [TEXT + name for name in ("p", "h", "span", "a", "s", "tab", "line-break")]
_WORKBOOK_SIGNS = (b"<draw:", b":annotation", b":deletion", b":visibility=", b':display="false"')
_UNSIGNED = re.compile(rb':value="-[^>]*><text:p>[^-(]')
# A cell that shows nothing of its value. Many formats leave out zeros, which hides nothing.
_BLANKED = re.compile(rb'value="(?!0?")[^>]*><text:p/>')
_VALUES = [OFFICE + kind + "value" for kind in ("", "string-", "date-", "time-", "boolean-")]
_EMPTY_WORKBOOK = b"<office:body><office:spreadsheet/></office:body></office:document-content>"


def prepare(package: Package, edits: Edits) -> None:
    if _is_plain_workbook(package):
        package.check("content.xml")
    else:
        _prepare_content(package, edits)
    _note_margins(package, edits)


def _is_plain_workbook(package: Package) -> bool:
    """Most need no change, and a tree of all their cells would be slow to build."""
    xml = package["content.xml"]
    head, _, cells = xml.partition(b"<office:body>")
    if not cells.startswith(b"<office:spreadsheet"):
        return False
    if any(sign in xml for sign in _WORKBOOK_SIGNS) or _UNSIGNED.search(cells) or _has_blanked(xml):
        return False
    try:
        styles = Styles(parse(head + _EMPTY_WORKBOOK), package.tree("styles.xml"))
    except etree.XMLSyntaxError:
        return False
    return not styles.unusual_in(cells)


def _has_blanked(xml: bytes) -> bool:
    return b'"><text:p/>' in xml and bool(_BLANKED.search(xml))


def _prepare_content(package: Package, edits: Edits) -> None:
    with package.editing("content.xml") as root:
        body = child(root, "body")
        if body is None:
            return
        styles = Styles(root, package.tree("styles.xml"))
        _leave_out(body, styles, edits, package["content.xml"])
        _write_out_fields(body)
        _insert_charts(body, package, edits)
        styles.mark(body, package["content.xml"])
        for label in body.iter(f"{SVG}title", f"{SVG}desc"):
            label.text = as_description(label.text or "")
        _write_out_bullets(body, styles)
        _restore_signs(body, package["content.xml"])
        _mark_blanked(body, package["content.xml"])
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


def _paragraph(text: str) -> Element:
    paragraph = etree.Element(f"{TEXT}p")
    paragraph.text = text
    return paragraph


def _leave_out(body: Element, styles: Styles, edits: Edits, xml: bytes) -> None:
    def leave_out(elements: list[Element], what: str) -> None:
        edits.left_out += [what] * any(text_of(each).strip() for each in elements)
        for element in elements:
            remove(element)

    def is_folded(element: Element) -> bool:
        return element.get(f"{TABLE}visibility", "visible") != "visible"

    leave_out(descendants(body, "annotation"), "comments")
    leave_out(descendants(body, "deletion"), DELETIONS)
    for unused in descendants(body, "tracked-changes", "ruby-text"):
        remove(unused)
    if (book := child(body, "spreadsheet")) is None:
        return
    for table in list(book.iterchildren(f"{TABLE}table")):
        if styles.settings(attribute(table, "style-name")).get("display") == "false":
            leave_out([table], "hidden sheets")
        elif b":visibility=" in xml:
            hidden = [row for row in table.iter(f"{TABLE}table-row") if is_folded(row)]
            columns = {at for at, column in enumerate(columns_of(table)) if is_folded(column)}
            for at, cell in cells_of(table) if columns else ():
                if columns.issuperset(range(at, at + min(repeats(cell), MAX_COLUMNS))):
                    hidden += cell
                    cell.attrib.pop(f"{OFFICE}value-type", "")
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


def _write_out_bullets(body: Element, styles: Styles) -> None:
    """A bullet that is a tick, a cross or a box says something about its item."""
    for listed in descendants(body, "list"):
        lists = [listed, *listed.iterancestors(f"{TEXT}list")]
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
        for shown in body.xpath(path, namespaces={"o": OFFICE[1:-1], "t": TEXT[1:-1]}):
            if re.search("[1-9]", text := text_of(shown)) and not _SIGN.search(text):
                shown.text = f"-{shown.text or ''}"


def _mark_blanked(body: Element, xml: bytes) -> None:
    """Where a format such as `;;;` shows nothing, anydoc gives the stored value."""
    for cell in body.iter(f"{TABLE}table-cell") if _has_blanked(xml) else ():
        value = next(filter(None, map(cell.get, _VALUES)), "0")
        if value != "0" and len(cell) == 1 and not (cell[0].text or len(cell[0])):
            cell[0].text = as_shown(value, Look(is_hidden=True))


def _insert_charts(body: Element, package: Package, edits: Edits) -> None:
    for embedded in body.findall(f".//{DRAW}object"):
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
            [_chart_value(cell) for cell in row for _ in range(min(repeats(cell), MAX_COLUMNS))]
            for row in descendants(chart, "table-row")
        ]
        if descendants(chart, "date-scale"):  # Its dates are stored as counts of days.
            rows = [[write_stored(row[0], DATE, False), *row[1:]] for row in rows if row]
        written = "\n\n".join([*parts, write_table(rows)])
        if ancestor(frame, "spreadsheet") is not None:
            edits.appendix.append(written)
            continue
        frame[:] = [etree.Element(f"{DRAW}text-box")]
        frame[0].append(_paragraph(edits.insert(written)))


def _chart_value(cell: Element) -> str:
    text = " ".join(" ".join(map(text_of, descendants(cell, "p"))).split())
    return "" if attribute(cell, "value").lower() == "nan" else text


def _arrange_slides(body: Element, styles: Styles) -> None:
    slides = body.findall(f"*/{DRAW}page")
    sizes = descendants(styles.shared, "page-layout-properties")
    width, height = (
        max((points(attribute(size, key)) for size in sizes), default=0) or 1e9
        for key in ("page-width", "page-height")
    )
    for slide in slides:
        for field in descendants(slide, "page-number"):
            remove(field)
        shapes = [shape for shape in slide if str(shape.tag).startswith(DRAW)]
        boxes = {
            shape: box for shape in shapes if text_of(shape).strip() and (box := box_of(shape))
        }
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
            titles = [etree.Element(f"{DRAW}frame", {f"{PRESENTATION}class": "title"})]
            etree.SubElement(titles[0], f"{DRAW}text-box").append(_paragraph(UNTITLED))
        slide[:0] = titles[:1]
