"""SVG as a picture, drawn by resvg."""

from __future__ import annotations

import base64
import re
from collections.abc import Mapping, Sequence

import resvg_py
from lxml import etree

from mcp_search_exec.errors import FetchError
from mcp_search_exec.text import name_some, shorten

from ..readers.pictures import MAX_PIXELS
from .typefaces import generic_family

_CSS_DPI = 96
_MAX_LINKS = 100
_LENGTH = re.compile(r"\s*([\d.]+(?:e[+-]?\d+)?)\s*([a-z%]*)", re.IGNORECASE)
_PIXELS_PER = {"in": 96, "cm": 37.8, "mm": 3.78, "pt": 4 / 3, "pc": 16, "em": 16, "%": 0}
_IN_THE_FILE = re.compile(r"#[\w-]+\Z|data:[^,#]*,")
_NAMESPACE = "http://www.w3.org/2000/svg"


def draw_svg(
    body: bytes, dpi: float, fonts: Sequence[str], linked: Mapping[str, bytes]
) -> tuple[bytes, list[str], list[str]]:
    """A PNG picture, the links that `linked` lacks, and notes."""
    try:
        parser = etree.XMLParser(resolve_entities="internal", huge_tree=True)
        root = etree.fromstring(body.lstrip(), parser)
    except etree.XMLSyntaxError as error:
        raise FetchError(f"The SVG is not valid XML: {shorten(str(error.msg), 200)}.") from error
    if root.tag == "svg":  # Inside HTML it needs no namespace, so people leave that out.
        root.set("xmlns", _NAMESPACE)
    unread = _embed_links(root, linked)
    if _area(root) * (dpi / _CSS_DPI) ** 2 > MAX_PIXELS:
        raise FetchError("The SVG is too large to draw. Lower its width and height, or dpi.")
    sans = generic_family("sans")
    try:
        picture = resvg_py.svg_to_bytes(
            etree.tostring(root, encoding="unicode"),
            dpi=_CSS_DPI,
            zoom=dpi / _CSS_DPI,
            font_dirs=list(fonts),
            font_family=sans,
            sans_serif_family=sans,
            serif_family=generic_family("serif"),  # also for any family that is not installed
            monospace_family=generic_family("mono"),
            cursive_family=sans,
            fantasy_family=sans,
        )
    except MemoryError:
        raise
    except BaseException as error:  # A Rust panic is not an Exception.
        raise FetchError(f"The SVG cannot be drawn: {shorten(str(error), 200)}.") from error
    lost = [f"linked pictures ({name_some(unread)})"] if unread else []
    if root.find(".//{*}foreignObject") is not None:
        lost.append("the HTML in foreignObject, which needs the SVG to be inside an HTML file")
    if sans is None and root.find(".//{*}text") is not None:
        lost.append("its text, since this machine has no fonts")
    notes = [f"Not complete. Left out: {'; '.join(lost)}."] if lost else []
    return picture, unread[:_MAX_LINKS], notes


def _embed_links(root: etree._Element, linked: Mapping[str, bytes]) -> list[str]:
    """resvg would read any path from the host's disk, so it gets none. Gives those left out."""
    unread: dict[str, None] = {}
    for element in root.iter("{*}image", "{*}feImage"):
        for key, link in element.items():
            if not key.endswith("href") or _IN_THE_FILE.match(link):
                continue
            if link in linked:  # resvg tells the format from the content, if this is the type.
                element.set(
                    key, f"data:text/plain;base64,{base64.b64encode(linked[link]).decode()}"
                )
            else:
                unread[link] = None
                del element.attrib[key]
    return list(unread)


def _area(root: etree._Element) -> float:
    """In CSS pixels, roughly. The limit on memory stops whatever this misjudges."""
    view = ["0", "0", *re.split(r"[\s,]+", root.get("viewBox", "").strip())][-2:]
    area = 1.0
    for side, in_view in zip(("width", "height"), view, strict=True):
        area *= _pixels(root.get(side, "")) or _pixels(in_view)
    return area


def _pixels(length: str) -> float:
    found = _LENGTH.match(length)
    try:
        return float(found[1]) * _PIXELS_PER.get(found[2].lower(), 1) if found else 0
    except ValueError:
        return 0
