"""The ZIP of XML parts that Office since 2007, OpenDocument and EPUB all use."""

from __future__ import annotations

import io
import posixpath
import re
import zipfile
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from typing import NamedTuple, TypeAlias
from urllib.parse import unquote
from xml.parsers import expat

from lxml import etree

Element: TypeAlias = etree._Element

ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
MAX_BYTES = 100 << 20
_MAX_TREE_BYTES = 40 << 20  # a tree takes over ten times as much memory
_MEDIA = re.compile(r".*\.(png|jpe?g|gif|tiff?|bmp|webp|[ew]mf|mp[34]|wav|[ot]tf|woff2?)", re.I)
_NUMBER = re.compile(r"-?\d{1,15}(\.\d+)?|-?\.\d+")
_PARSER = etree.XMLParser(
    resolve_entities=False, huge_tree=True, remove_comments=True, remove_pis=True, collect_ids=False
)


class Link(NamedTuple):
    kind: str  # the last word of the relationship's type, such as "chart"
    target: str  # a part's name, or an address outside the package


class Package:
    """Raises one of `ZIP_ERRORS` if the ZIP is damaged."""

    def __init__(self, body: bytes) -> None:
        self._body, self._zip = body, zipfile.ZipFile(io.BytesIO(body))
        self.sizes = {entry.filename: entry.file_size for entry in self._zip.infolist()}
        self.unpacked_bytes = sum(n for name, n in self.sizes.items() if not _MEDIA.fullmatch(name))
        self.is_damaged = False
        self.is_partly_unchecked = False
        self._parts: dict[str, bytes] = {}
        self._changed: set[str] = set()
        self._trees: dict[str, Element | None] = {}
        self._links: dict[tuple[str, bytes], dict[str, Link]] = {}

    def __getitem__(self, name: str) -> bytes:
        """A part that is missing is empty."""
        if name not in self._parts:
            self._parts[name] = b""
            if name in self.sizes:
                with self._zip.open(name) as part:
                    self._parts[name] = part.read(min(self.sizes[name], MAX_BYTES))
        return self._parts[name]

    def __setitem__(self, name: str, part: bytes) -> None:
        self._parts[name] = part
        self._changed.add(name)

    def stream(self, name: str, piece_bytes: int) -> Iterator[bytes]:
        if name in self.sizes:
            with self._zip.open(name) as part:
                yield from iter(lambda: part.read(min(piece_bytes, self.sizes[name])), b"")

    def named(self, pattern: str) -> list[str]:
        """The parts whose names match, and that are not empty."""
        return [
            name for name in filter(re.compile(pattern).fullmatch, self.sizes) if self.sizes[name]
        ]

    def tree(self, name: str) -> Element:
        """A part that is missing, damaged or too large has an empty tree."""
        root = self._parse(name)
        return etree.Element("empty") if root is None else root

    @contextmanager
    def editing(self, name: str) -> Iterator[Element]:
        yield self.tree(name)
        if (root := self._parse(name)) is not None:
            edited = etree.tostring(root, encoding="utf-8")
            if not self[name].endswith(edited):
                self[name] = edited

    def check(self, name: str) -> None:
        """Look for damage in a part that needs no tree."""
        try:
            if self[name]:
                expat.ParserCreate().Parse(self[name], True)
        except (expat.ExpatError, ValueError, LookupError):
            self.is_damaged = True

    def links(self, name: str) -> dict[str, Link]:
        folder, slash, file = name.rpartition("/")
        listing = f"{folder}{slash}_rels/{file}.rels"
        if (key := (folder, self[listing])) in self._links:  # Many slides have the same links.
            return self._links[key]
        links = self._links[key] = {}
        for link in self.tree(listing):
            target = link.get("Target", "")
            if link.get("TargetMode") != "External":
                target = resolve(name, target)
            links[link.get("Id", "")] = Link(link.get("Type", "").rpartition("/")[2], target)
        return links

    def linked(self, name: str, *kinds: str) -> list[str]:
        """The parts of these kinds that a part refers to. The package itself is named ""."""
        return [link.target for link in self.links(name).values() if link.kind in kinds]

    def first_linked(self, name: str, kind: str) -> str:
        return next(iter(self.linked(name, kind)), "")

    def pack(self, replacements: dict[str, bytes] | None = None) -> bytes:
        """The file with its changed parts appended, and listed in place of the old ones."""
        changed = {name: self._parts[name] for name in self._changed} | (replacements or {})
        changed.pop("", None)
        if not changed:
            return self._body
        with zipfile.ZipFile(packed := io.BytesIO(self._body), "a") as copy:
            copy.filelist = [entry for entry in copy.filelist if entry.filename not in changed]
            copy.NameToInfo.clear()
            for name, part in changed.items():
                copy.writestr(name, part)
        return packed.getvalue()

    def _parse(self, name: str) -> Element | None:
        if name not in self._trees:
            self._trees[name] = None
            if len(self[name]) > _MAX_TREE_BYTES:
                self.is_partly_unchecked = True
            elif self[name]:
                try:
                    self._trees[name] = parse(self[name])
                except etree.XMLSyntaxError:
                    self.is_damaged = True
        return self._trees[name]


def parse(xml: bytes) -> Element:
    return etree.fromstring(xml, _PARSER)


def resolve(name: str, reference: str) -> str:
    """The part that a reference in the named part leads to."""
    path = posixpath.join("/", posixpath.dirname(name), unquote(reference))
    return posixpath.normpath(path).lstrip("/")


# Names are matched without their namespaces, which differ between Office's two XML dialects.


def tag_of(element: Element) -> str:
    return str(element.tag).rpartition("}")[2]


def child(element: Element | None, *path: str) -> Element | None:
    for name in path:
        if element is None:
            break
        element = next(element.iterchildren("{*}" + name), None)
    return element


def descendants(element: Element, *names: str) -> list[Element]:
    return list(element.iter(["{*}" + name for name in names]))


def ancestor(element: Element, *names: str) -> Element | None:
    return next(element.iterancestors(*("{*}" + name for name in names)), None)


def attribute(element: Element | None, name: str, default: str = "") -> str:
    if element is None:
        return default
    ending = "}" + name
    for key in element.keys():  # noqa: SIM118 (an element is no dict)
        if key == name or key.endswith(ending):
            return element.get(key, default)
    return default


def link_id(element: Element | None) -> str:
    """The `r:id` by which an element names one of its part's links."""
    items = () if element is None else element.items()
    return next((value for key, value in items if key.endswith("}id")), "")


def number(text: str | None, default: float = 0) -> float:
    """The number with which a value such as "12pt" begins."""
    found = _NUMBER.match(text or "")
    return float(found[0]) if found else default


def text_of(element: Element | None) -> str:
    return "" if element is None else "".join(element.itertext())


def sibling_tag(element: Element, name: str) -> str:
    """A tag in the element's own namespace."""
    return str(element.tag).removesuffix(tag_of(element)) + name


def remove(element: Element) -> None:
    """Unlike lxml's own, this keeps the text that follows the element."""
    replace_with_text(element, "")


def replace_with_text(element: Element, text: str) -> None:
    parent, before = element.getparent(), element.getprevious()
    if parent is None:
        return
    text += element.tail or ""
    if before is None:
        parent.text = (parent.text or "") + text
    else:
        before.tail = (before.tail or "") + text
    parent.remove(element)
