"""Word, PowerPoint, Excel, OpenDocument, RTF and EPUB files."""

from __future__ import annotations

from ....page import Extracted
from ..source import Source


def accepts(source: Source) -> bool:
    if source.kind == "zip":
        import anydoc

        return anydoc.format_from_bytes(source.body) is not None
    return source.kind == "ole" or (source.kind == "rtf" and not source.raw)


def read(source: Source) -> Extracted:
    from .document import read_document

    return read_document(source.body)
