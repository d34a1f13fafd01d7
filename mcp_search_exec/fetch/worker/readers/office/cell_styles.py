"""The styles of an Excel workbook: how each shows a cell's value."""

from __future__ import annotations

from typing import NamedTuple

from lxml import etree

from .marks import RISES, WHITE, Look
from .number_formats import BUILT_IN, NAMED_MONTHS, corrected, is_blank
from .package import Element, Package, attribute, child, descendants, number, sibling_tag, tag_of

_INDEXED = {"0": "000000", "1": WHITE, "8": "000000", "9": WHITE}
_THEME_ORDER = ("lt1", "dk1", "lt2", "dk2", *(f"accent{n}" for n in range(1, 7)))


class Style(NamedTuple):
    look: Look
    code: str  # the number format, as the file has it
    is_filled: bool

    def hides(self, *, is_text: bool) -> bool:
        """Whether the number format shows nothing. Only a fourth section applies to text."""
        return is_blank(self.code) and (not is_text or self.code.count(";") > 2)


class CellStyles:
    """Reads a workbook's styles, and corrects its number formats for anydoc."""

    def __init__(self, package: Package, workbook: str) -> None:
        self._package, self._theme = package, package.first_linked(workbook, "theme")
        with package.editing(package.first_linked(workbook, "styles")) as root:
            fonts = [self.look_of(font, Look()) for font in _members(root, "fonts")]
            fills = [self._fill(fill) for fill in _members(root, "fills")]
            stated = {f.get("numFmtId"): f.get("formatCode", "") for f in _members(root, "numFmts")}
            self.all: list[Style] = []
            for style in _members(root, "cellXfs"):
                font, fill = (int(number(style.get(name))) for name in ("fontId", "fillId"))
                look = fonts[font] if 0 <= font < len(fonts) else Look()
                backdrop = fills[fill] if 0 <= fill < len(fills) else None
                key = int(number(style.get("numFmtId")))
                if key in BUILT_IN:
                    stated.setdefault(str(key), BUILT_IN[key])
                code = stated.get(str(key), NAMED_MONTHS.get(key, ""))
                look = look._replace(backdrop=WHITE if backdrop is None else backdrop)
                self.all.append(Style(look, code, backdrop is not None))
            _store_formats(root, stated)

    def look_of(self, font: Element, cell: Look) -> Look:
        """`font` is a style's, or that of a run of text within a cell."""
        parts = {tag_of(part): part for part in font}
        return cell._replace(
            font=attribute(parts.get("name", parts.get("rFont")), "val"),
            points=number(attribute(parts.get("sz"), "val"), 10),
            colour=self._colour(parts.get("color")),
            rise=RISES.get(attribute(parts.get("vertAlign"), "val"), 0),
            is_struck="strike" in parts and attribute(parts["strike"], "val") not in ("0", "false"),
        )

    def _fill(self, fill: Element) -> str | None:
        pattern = child(fill, "patternFill")
        kind = "gradient" if pattern is None else pattern.get("patternType", "none")
        if kind == "none":
            return None
        return self._colour(child(pattern, "fgColor")) if kind == "solid" else ""

    def _colour(self, colour: Element | None) -> str:
        if colour is None or number(colour.get("tint")):
            return ""
        if "theme" not in colour.attrib:
            return colour.get("rgb", "")[-6:] or _INDEXED.get(colour.get("indexed", ""), "")
        at = int(number(colour.get("theme")))
        name = _THEME_ORDER[at] if 0 <= at < len(_THEME_ORDER) else ""
        return theme_colour(self._package.tree(self._theme), name) or WHITE * (at == 0)


def theme_colour(theme: Element, name: str) -> str:
    entry = child(theme, "themeElements", "clrScheme", name or "none")
    colours = [] if entry is None else descendants(entry, "srgbClr", "sysClr")
    return colours[0].get("lastClr") or colours[0].get("val", "") if colours else ""


def _members(root: Element, name: str) -> list[Element]:
    group = child(root, name)
    return [] if group is None else list(group)


def _store_formats(root: Element, codes: dict[str | None, str]) -> None:
    stored = {each.get("numFmtId"): each.get("formatCode") for each in _members(root, "numFmts")}
    if all(corrected(code) == stored.get(key) for key, code in codes.items()):
        return
    if (old := child(root, "numFmts")) is not None:
        root.remove(old)
    root.insert(0, formats := etree.Element(sibling_tag(root, "numFmts")))
    for key, code in codes.items():
        values = {"numFmtId": key or "", "formatCode": corrected(code)}
        etree.SubElement(formats, sibling_tag(root, "numFmt"), values)
