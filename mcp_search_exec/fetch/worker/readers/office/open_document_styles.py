"""How an OpenDocument file looks: its styles, and where its cells and shapes stand."""

from __future__ import annotations

import re
from collections.abc import Iterator
from html import unescape

from lxml import etree

from ..pdf.geometry import Box, around
from .marks import (
    RISES,
    WHITE,
    Look,
    are_alike,
)
from .number_formats import meets
from .package import (
    Element,
    ancestor,
    attribute,
    child,
    descendants,
    number,
    tag_of,
    text_of,
)
from .slide_order import overlap
from .styled_trees import mark_within

STYLE, TEXT, TABLE, DRAW, OFFICE, PRESENTATION, SVG = (
    f"{{urn:oasis:names:tc:opendocument:xmlns:{name}:1.0}}"
    for name in ("style", "text", "table", "drawing", "office", "presentation", "svg-compatible")
)
_POINTS = {"cm": 28.35, "mm": 2.835, "in": 72, "pt": 1, "pc": 12, "px": 0.75}
_STYLE_NAME = re.compile(rb'style-name="([^"]*)')
_LOOKS = (
    *("color", "display", "fill", "font-family", "font-name", "font-size", "visibility"),
    *("text-line-through-style", "text-line-through-type", "text-position"),
)
MAX_COLUMNS = 16_384


def points(length: str) -> float:
    return number(length) * _POINTS.get(length[-2:], 1)


class Styles:
    def __init__(self, content: Element, shared: Element) -> None:
        holders = [child(shared, "styles"), child(content, "automatic-styles")]
        found = [each for holder in holders if holder is not None for each in holder]
        self.by_name = {style.get(f"{STYLE}name", ""): style for style in found}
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
                if number_format := style.get(f"{STYLE}data-style-name"):
                    own["format"] = number_format
                if "color" in own:  # A parent's automatic colour does not outrank this one.
                    own.setdefault("use-window-font-color", "false")
                self._settings[name] = (
                    self.settings(style.get(f"{STYLE}parent-style-name", "")) | own
                )
        return self._settings[name]

    def restyle(self, look: Look, element: Element) -> Look:
        tag = tag_of(element)
        if tag == "body":
            return Look(backdrop=self._paper_colour())
        if tag in ("note", "binary-data"):
            return Look(backdrop="")
        if attribute(element, "display") == "none" or attribute(element, "is-hidden") == "true":
            look = look._replace(is_hidden=True)
        if tag == "page" or (
            str(element.tag).startswith(DRAW) and ancestor(element, "page") is None
        ):
            look = look._replace(backdrop=self._page_colour(element) if tag == "page" else "")
        elif str(element.tag).startswith(DRAW) and _lies_on_another(element, self):
            look = look._replace(backdrop="")
        name = attribute(element, "style-name")
        look = self._styled(look, name)
        if value := element.get(f"{OFFICE}value"):
            colours = (c for when, c in self._format_colours(name) if meets(number(value), when))
            look = look._replace(colour=next(colours, "") or look.colour)
        return look

    def _format_colours(self, name: str) -> Iterator[tuple[str, str]]:
        """The condition and the colour of each section of a cell style's number format."""
        whole = self.settings(name).get("format", "")
        for rule in self.by_name[whole].iter(f"{STYLE}map") if whole in self.by_name else ():
            section = self.settings(attribute(rule, "apply-style-name"))
            yield attribute(rule, "condition"), section.get("color", "")[-6:]
        yield "", self.settings(whole).get("color", "")[-6:]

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

    def _paper_colour(self) -> str:
        for page in descendants(self.shared, "page-layout-properties"):
            is_filled = attribute(page, "fill", "none") != "none"
            if is_filled or attribute(page, "background-color") not in (
                "",
                "transparent",
                "#ffffff",
            ):
                return ""
        return Look().backdrop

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
            if not look.is_plain
            or any(are_alike(look.colour, fill) for fill in fills)
            or any(are_alike(colour, WHITE) for _, colour in self._format_colours(name))
        }

    def mark(self, body: Element, xml: bytes) -> None:
        if unusual := self.unusual_in(xml):
            _spread_column_styles(body, unusual)
        hidden = {
            each for each in descendants(body, "section") if attribute(each, "display") == "none"
        }
        if unusual or hidden:
            keys = [f"{space}style-name" for space in (TEXT, TABLE, DRAW, PRESENTATION)]
            found = (
                element
                for element in body.iter(etree.Element)
                if element in hidden or not unusual.isdisjoint(map(element.get, keys))
            )
            mark_within(list(found), self.restyle)


def _spread_column_styles(body: Element, unusual: set[str]) -> None:
    """A cell with no style of its own has its column's."""
    for table in body.iter(f"{TABLE}table"):
        columns = [each.get(f"{TABLE}default-cell-style-name", "") for each in columns_of(table)]
        if not unusual.isdisjoint(columns):
            for at, cell in cells_of(table):
                if at < len(columns) and f"{TABLE}style-name" not in cell.attrib:
                    cell.set(f"{TABLE}style-name", columns[at])


def repeats(element: Element) -> int:
    return max(int(number(element.get(f"{TABLE}number-columns-repeated"), 1)), 1)


def columns_of(table: Element) -> list[Element]:
    columns: list[Element] = []
    for column in table.iter(f"{TABLE}table-column"):
        columns += [column] * min(repeats(column), MAX_COLUMNS - len(columns))
    return columns


def cells_of(table: Element) -> Iterator[tuple[int, Element]]:
    """Each cell that has content, with the number of its column."""
    for row in table.iter(f"{TABLE}table-row"):
        at = 0
        for cell in row:
            if len(cell):
                yield at, cell
            at += repeats(cell)


def box_of(shape: Element) -> Box | None:
    if tag_of(shape) == "g":
        boxes = [box for box in map(box_of, shape) if box]
        return around(boxes) if boxes else None
    left, top, width, height = (shape.get(SVG + key) for key in ("x", "y", "width", "height"))
    if not (left and top and width and height):
        return None
    x, y = points(left), points(top)
    return Box(x, y, x + points(width), y + points(height))


def _lies_on_another(shape: Element, styles: Styles) -> bool:
    """Whether a picture or a filled shape may be behind this one."""
    box = box_of(shape)
    for other in shape.itersiblings(preceding=True):
        is_filled = styles.settings(attribute(other, "style-name")).get("fill", "none") != "none"
        if is_filled or (child(other, "text-box") is None and not text_of(other).strip()):
            under = box_of(other)
            if str(other.tag).startswith(DRAW) and not (box and under and not overlap(box, under)):
                return True
    return False
