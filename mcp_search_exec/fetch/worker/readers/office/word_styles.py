"""How the text of a Word document looks, by its own settings and its styles."""

from __future__ import annotations

from collections.abc import Iterator
from functools import cache

from ..symbol_fonts import is_symbol_font
from ..unseen import MIN_POINTS
from .marks import (
    MIN_RISE,
    RISES,
    WHITE,
    Look,
    are_alike,
)
from .package import (
    Element,
    Package,
    ancestor,
    attribute,
    child,
    descendants,
    number,
    sibling_tag,
    tag_of,
)

OFF = ("0", "false", "off")
_MAX_STYLE_DEPTH = 20
_BLACK = "000000"
_HIGHLIGHTS = {"white": WHITE, "black": _BLACK, "yellow": "FFFF00", "red": "FF0000"}
_BEHIND_TEXT = (b'behindDoc="1"', b"z-index:-")


def value_of(element: Element | None, *path: str) -> str:
    return attribute(child(element, *path), "val")


class Styles:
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
            style_id = value_of(style, "basedOn")
        return found

    def applying_to(self, element: Element | None, kind: str) -> list[Element | None]:
        """The settings of a run or paragraph (`kind` is r or p): its style's, then its own."""
        own = child(element, f"{kind}Pr")
        style = value_of(own, f"{kind}Style")
        return [*(child(each, f"{kind}Pr") for each in self.lineage(style) if style), own]

    def look_of(self, run: Element) -> Look:
        paragraph, cell = ancestor(run, "p"), ancestor(run, "tc")
        look = Look(backdrop=self.page_colour)
        if ancestor(run, "txbxContent") is not None:
            look = look._replace(backdrop="")
        if cell is not None:
            table = child(ancestor(cell, "tbl"), "tblPr")
            if any(
                descendants(style, "shd") for style in self.lineage(value_of(table, "tblStyle"))
            ):
                look = look._replace(backdrop="")
            look = _restyled(_restyled(look, table), child(cell, "tcPr"))
        inherited = self.lineage(value_of(paragraph, "pPr", "pStyle"))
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
                look = look._replace(is_hidden=value not in OFF)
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
                # Automatic text turns white on dark shading, but stays black under a highlight.
                colour = _BLACK if look.colour in ("", "auto") else look.colour
                look = look._replace(colour=colour, backdrop=_HIGHLIGHTS.get(value, ""))
            case "shd" if value not in ("clear", "nil", ""):  # a pattern
                look = look._replace(backdrop="")
            case "shd" if attribute(setting, "fill", "auto") != "auto":
                look = look._replace(backdrop=attribute(setting, "fill"))
    return look


def unusual_runs(root: Element, styles: Styles) -> Iterator[Element]:
    """Runs that may need a mark. Working out the look of every run would be slow."""
    val, ascii_font, fill = (sibling_tag(root, name) for name in ("val", "ascii", "fill"))
    fills = {WHITE, styles.page_colour, *(shade.get(fill, "") for shade in root.iter("{*}shd"))}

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
        return value not in ("baseline", *OFF)

    names = ("vanish", "vertAlign", "position", "color", "highlight", "sz", "rFonts")
    tags = [sibling_tag(root, name) for name in (*names, "rStyle", "pStyle")]

    def unusual_in(settings: Element) -> Iterator[bool]:
        for each in settings.iter(*tags[:-2]):
            yield is_unusual(str(each.tag), each.get(val) or each.get(ascii_font, ""))

    for setting in root.iter(*tags):
        if is_unusual(str(setting.tag), setting.get(val) or setting.get(ascii_font, "")):
            owner = ancestor(setting, "r", "p")
            if owner is not None and (tag_of(owner) == "r" or setting.tag == tags[-1]):
                yield from owner.iter(sibling_tag(root, "r"))
