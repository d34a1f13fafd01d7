"""A whole office file: prepared, converted by anydoc, and checked for what is missing."""

from __future__ import annotations

import re
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress

import anydoc

from mcp_search_exec.errors import FetchError

from ....kinds import refusal
from ....page import Extracted
from ..failures import MAX_CHARS, damaged, locked, too_large
from ..fragments import read_fragment
from ..source import Source
from ..symbol_fonts import PRIVATE_CODES
from . import epub, open_document, powerpoint, rtf, word
from .coverage import missing_from
from .excel import Workbook
from .marks import DAMAGE, UNCHECKED, Edits
from .package import MAX_BYTES, ZIP_ERRORS, Package

Finish = Callable[[str], str]  # what a format does to anydoc's Markdown

_NAMES = {
    **dict.fromkeys(("doc", "docx"), "Word document"),
    **dict.fromkeys(("ppt", "pptx"), "PowerPoint file"),
    **dict.fromkeys(("odt", "ods", "odp"), "OpenDocument file"),
    "xlsx": "Excel workbook",
    "rtf": "RTF document",
    "epub": "EPUB book",
}
# anydoc gives a table that marks no header an empty one. Ours are headed by their first row.
_EMPTY_HEADER = re.compile(r"^\|(?:  \|)+\n(\|(?: --- \|)+)\n(\|.*)", re.MULTILINE)
# What is left out, the names of the parts that may hold it, and the pattern that finds it there.
_LEFT_OUT = (
    ("pictures", r".*/media/.+|Pictures/(?!TablePreview).+|.*[iI]mages?/.+", None),
    ("comments", r"(word|xl|ppt)/comments.*", rb"<(\w+:)?(comment|cm) "),
)
_OLD_DECK = (
    "the rows and columns of tables, charts, links, and the breaks before untitled slides",
    "In a file this old, raised, struck and hidden text and symbol fonts read as ordinary text.",
)
_UNMARKED = "Raised, struck and hidden text and symbol fonts could not be marked in this file."
_MAX_NESTING = 3


def read_document(body: bytes, depth: int = 0) -> Extracted:
    edits = Edits()
    with explained(body) as name:
        prepared, finish = prepare(body, edits, depth)
        text = anydoc.to_markdown_bytes(prepared, ocr="reject")
    if len(text) > MAX_CHARS:
        raise too_large(name)
    if missing := missing_from(text, edits.texts):
        edits.appendix += ["## Other text in the file", *missing]
        edits.notes.append("Some text could not be put in its place, and comes at the end.")
    text = finish(_EMPTY_HEADER.sub(r"\2\n\1", text) if "|  |\n" in text else text)
    text = edits.finish("\n\n".join([text.strip(), *edits.appendix])).strip()
    if not text.isascii() and PRIVATE_CODES.search(text):
        text = PRIVATE_CODES.sub("\ufffd", text)  # symbols of a font that is not known
    notes = list(dict.fromkeys(edits.notes))
    if left_out := "; ".join(dict.fromkeys(edits.left_out)):
        notes.insert(0, f"Left out: {left_out}. execute_code can open the file, from input_files.")
    return Extracted(text, notes=notes)


@contextmanager
def explained(body: bytes) -> Iterator[str]:
    """Turns anydoc's errors into ours. Gives what to call the file."""
    name = _NAMES.get(anydoc.format_from_bytes(body) or "", "Office file")
    if _is_locked(body):
        raise locked(name)
    try:
        yield name
    except anydoc.EncryptedError as error:
        raise locked(name) from error
    except anydoc.ResourceLimitError as error:
        raise too_large(name) from error
    except anydoc.UnsupportedError as error:
        raise refusal("a damaged Office file, or one of an unknown kind") from error
    except anydoc.ConvertError as error:
        raise damaged(name) from error


def prepare(body: bytes, edits: Edits, depth: int = 0) -> tuple[bytes, Finish]:
    """A copy that anydoc reads rightly."""
    kind = anydoc.format_from_bytes(body)
    if kind == "rtf":
        return rtf.prepare(body, edits), str
    if not body.startswith(b"PK"):
        return _prepare_binary(body, kind, edits)
    try:
        package = Package(body)
        if package.unpacked_bytes > MAX_BYTES or package.named(r"xl/workbook\.bin"):
            edits.left_out.append(UNCHECKED)
            edits.notes.append(_UNMARKED)
            return body, str
        finish = _prepare_package(package, kind, edits, depth)
        note_losses(package, edits)
        return package.pack(), finish
    except ZIP_ERRORS:
        edits.left_out.append(DAMAGE)
        edits.texts.clear()
        return body, str


def note_losses(package: Package, edits: Edits) -> None:
    edits.left_out[:0] = [
        what
        for what, names, sign in _LEFT_OUT
        if any(not sign or re.search(sign, package[name]) for name in package.named(names))
    ]
    if embedded := set(package.named(r".*/embeddings/.+")):
        charts = package.named(r".*/charts/[^/]+\.xml")  # Each comes with a workbook of its values.
        embedded -= {link.target for name in charts for link in package.links(name).values()}
    edits.left_out += ["embedded files"] * bool(embedded)
    edits.left_out += [DAMAGE] * package.is_damaged
    edits.notes += [_UNMARKED] * package.is_partly_unchecked


def _prepare_package(package: Package, kind: str | None, edits: Edits, depth: int) -> Finish:
    if kind == "xlsx":
        workbook = Workbook(package, edits)
        workbook.prepare()
        return workbook.with_drawings
    if kind == "docx":
        word.prepare(package, edits, lambda part: _read_embedded(part, edits, depth))
    elif kind == "pptx":
        powerpoint.prepare(package, edits)
    elif kind == "epub":
        epub.prepare(package, edits)
    else:
        open_document.prepare(package, edits)
    return str


def _prepare_binary(body: bytes, kind: str | None, edits: Edits) -> tuple[bytes, Finish]:
    from . import old_excel, old_word

    edits.left_out += [UNCHECKED, "page headers and footers"]
    if kind == "ppt":
        edits.left_out.append(_OLD_DECK[0])
        edits.notes.append(_OLD_DECK[1])
    try:
        if kind == "doc":
            return old_word.prepare(body, edits)
        if kind == "xlsx":
            edits.left_out.append("any text boxes and charts")
            if old_excel.needs_care(body):
                return prepare(old_excel.as_xlsx(body), edits)
    except Exception:  # olefile and xlrd raise all kinds. anydoc then judges the file.
        edits.notes.append(_UNMARKED)
    return body, str


def _read_embedded(part: bytes, edits: Edits, depth: int) -> str:
    """A document within a document. It may be Word's, RTF, a saved web page, HTML or text."""
    from .. import mail

    source = Source(body=part, content_type="", url="")
    with suppress(FetchError):
        if source.kind == "text" and not mail.accepts(source):
            return read_fragment(source.text, "") if "</" in source.text else source.text
        if depth < _MAX_NESTING:
            inner = mail.read(source) if source.kind == "text" else read_document(part, depth + 1)
            edits.notes += inner.notes
            return inner.text
    edits.left_out.append("embedded files")
    return ""


def _is_locked(body: bytes) -> bool:
    """The locks that anydoc takes for damage: Office's since 2007, and an EPUB's."""
    if not body.startswith(b"PK"):
        return "EncryptedPackage".encode("utf-16-le") in body
    if b"META-INF/encryption.xml" in body:
        with suppress(*ZIP_ERRORS):
            listed = next(Package(body).stream("META-INF/encryption.xml", 1 << 20), b"")
            return b"xmlenc#aes" in listed  # Fonts are often scrambled in another way.
    return False
