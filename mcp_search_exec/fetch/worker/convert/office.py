"""Converts an Office file with the engine that is at hand, and checks the result."""

from __future__ import annotations

import io
import zipfile
import zlib
from collections.abc import Mapping, Sequence
from contextlib import suppress
from xml.parsers import expat

from mcp_search_exec.errors import FetchError
from mcp_search_exec.text import describe_size

from ...convert.formats import MODERN, OFFICE
from .contents import Contents, read_contents
from .features import LOST_BY_LIBREOFFICE

MAX_UNPACKED_BYTES = 400 << 20
MAX_XML_BYTES = 60 << 20  # Laid out, XML takes some 30 times its size in memory.
# Paragraphs and cells, for the built-in engine and for LibreOffice. More would fill the memory.
_MAX_PIECES = (100_000, 500_000)

_COMPOUND_FILE = b"\xd0\xcf\x11\xe0"
_ENCRYPTED = "EncryptedPackage".encode("utf-16-le")
_ZIP_ERRORS = (zipfile.BadZipFile, zlib.error, EOFError, OSError, RuntimeError, ValueError)
_XML_SUFFIXES = (".xml", ".rels")


class UnknownFormatError(FetchError):
    pass


def convert(
    body: bytes, target: str, fonts: Sequence[str], libreoffice: Sequence[str] | None
) -> tuple[bytes, list[str]]:
    """The converted file, and notes on what it lacks. `target` is "pdf" or a modern format."""
    source = _format_of(body)
    parts = _unpack(body) if body.startswith(b"PK") else {}
    if target not in ("pdf", OFFICE[source]):
        raise FetchError(f"The content is that of a .{source} file, which cannot become .{target}.")
    if target == source:
        return body, []
    if libreoffice and source not in MODERN:
        return _convert_old(body, parts, source, target, libreoffice)
    contents = read_contents(parts, _MAX_PIECES[bool(libreoffice)])
    if libreoffice:
        from .libreoffice import CannotOpenError, start

        # Distributions install Writer, Calc and Impress one by one, so one may be missing.
        with suppress(CannotOpenError):
            [pdf] = start(*libreoffice).convert(body, source, ["pdf"])
            return pdf, _libreoffice_losses(contents, pdf)
    if source not in MODERN:
        raise FetchError(
            f"A .{source} file can be converted or drawn only by LibreOffice, which is not in use "
            "here (`mcp-search-exec doctor` says why). fetch_page and documents.read give its text."
        )
    from .builtin import to_pdf

    return to_pdf(body, source, contents, fonts)


def _convert_old(
    body: bytes, parts: Mapping[str, bytes], source: str, target: str, libreoffice: Sequence[str]
) -> tuple[bytes, list[str]]:
    """A PDF is checked against LibreOffice's own copy of the file in the modern format."""
    from .libreoffice import start
    from .old_sizes import require_small

    require_small(source, body, parts, _MAX_PIECES[True])
    targets = list(dict.fromkeys([target, OFFICE[source]]))
    made = start(*libreoffice).convert(body, source, targets)
    if target != "pdf":
        return made[0], []
    pdf, modern = made
    try:
        contents = read_contents(_unpack(modern), _MAX_PIECES[True])
    except FetchError:
        return pdf, ["The result is too large to be checked for missing content."]
    return pdf, _libreoffice_losses(contents, pdf)


def _libreoffice_losses(contents: Contents, pdf: bytes) -> list[str]:
    from .losses import describe_losses

    return describe_losses(contents, pdf, sorted(contents.features & LOST_BY_LIBREOFFICE))


def _format_of(body: bytes) -> str:
    """By the content alone. LibreOffice would open anything else as plain text, and succeed."""
    import anydoc

    is_compound = body.startswith(_COMPOUND_FILE)
    if is_compound and _ENCRYPTED in body:
        raise FetchError("The file needs a password, so it cannot be converted.")
    source: str | None = anydoc.format_from_bytes(body)
    if source is None or source not in OFFICE:
        raise UnknownFormatError(
            "The file is damaged, or is not a Word, PowerPoint or Excel file."
            if body
            else "The file is empty. If code is writing it, close or save it first."
        )
    return "xls" if source == "xlsx" and is_compound else source


def _unpack(body: bytes) -> dict[str, bytes]:
    """Each part's content if it is XML, or else nothing. Both engines skip a broken part."""
    try:
        with zipfile.ZipFile(io.BytesIO(body)) as package:
            entries = package.infolist()
            markup = [entry for entry in entries if entry.filename.endswith(_XML_SUFFIXES)]
            _check_size(entries, MAX_UNPACKED_BYTES)
            _check_size(markup, MAX_XML_BYTES)
            parts = dict.fromkeys(package.namelist(), b"")
            # With the size given, an entry that lies about it is not unpacked any further.
            parts |= {at.filename: package.open(at).read(at.file_size) for at in markup}
    except _ZIP_ERRORS as error:
        raise FetchError("The file is damaged, so it cannot be converted.") from error
    if b"encryption-data" in parts.get("META-INF/manifest.xml", b""):
        raise FetchError("The file needs a password, so it cannot be converted.")
    for name, part in parts.items():
        try:
            if part:
                expat.ParserCreate().Parse(part, True)
        except (expat.ExpatError, ValueError, LookupError) as error:
            raise FetchError(f"The file is damaged: {name[:80]} is not XML ({error}).") from error
    return parts


def _check_size(entries: Sequence[zipfile.ZipInfo], max_bytes: int) -> None:
    if sum(entry.file_size for entry in entries) > max_bytes:
        raise FetchError(
            f"The file unpacks to over {describe_size(max_bytes)}, which is too much to convert. "
            "Save the part that matters as a file of its own."
        )
