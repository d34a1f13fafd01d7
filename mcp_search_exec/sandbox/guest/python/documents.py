"""Read and convert documents.

    import documents

    text = documents.read("contract.doc")  # Markdown, from any format that fetch_page reads
    documents.convert("report.docx", "report.pdf")
    documents.convert("report.docx", "page.png")  # page-1.png, page-2.png, ...

Whatever a result lacks is named in the reply's notes.
"""

import os
import time
from pathlib import Path
from typing import Any

from _sandbox import door
from _sandbox.desktop import streams

__all__ = ["DocumentError", "convert", "read", "recognise"]

_Path = str | os.PathLike[str]


class DocumentError(OSError):
    """A file could not be read or converted."""


def read(path: _Path, *, pages: object = None) -> str:
    """The file's text as Markdown. Scans and photos are recognised. `pages` is like "2-5"."""
    return _ask_about(
        path, "document_read", _name(path), str(Path.cwd()), _pages(pages), _offset_s()
    )


def convert(
    source: _Path, target: _Path, *, dpi: float | None = None, pages: object = None
) -> list[str]:
    """Convert by the two extensions, and give the paths that were written.

    Word, PowerPoint and Excel files and HTML become .pdf or .png; PDF and SVG become .png.
    With LibreOffice, old formats also become .docx, .pptx or .xlsx. `dpi` and `pages` are for .png.
    """
    options = None if dpi is None else float(dpi), _pages(pages), _offset_s()
    return _ask_about(
        source, "document_convert", _name(source), _name(target), str(Path.cwd()), *options
    )


def recognise(picture: _Path | bytes, languages: str = "") -> dict[str, Any]:
    """{text, width, height, words} for one picture, in languages such as "eng+deu".

    A word is {text, left, top, width, height, confidence, line}, in pixels and percent.
    """
    data = picture if isinstance(picture, bytes | bytearray) else Path(picture).read_bytes()
    return _ask("document_recognise", data, languages)


def _ask_about(path: _Path, *request: object) -> Any:
    os.stat(path)  # noqa: PTH116 (so that a missing file raises the usual error, with its name)
    return _ask(*request)


def _ask(*request: Any) -> Any:
    streams.flush()
    answer = door.ask(*request)
    if "error" in answer:
        raise DocumentError(answer["error"])
    return answer["value"]


def _name(path: object) -> str:
    if not isinstance(path, str | os.PathLike):
        raise TypeError(f"documents takes a file's path, not {type(path).__name__}. Save it first.")
    if str(path).startswith(("http://", "https://")):
        raise DocumentError("documents takes a file's path. For a URL, use input_files.")
    return os.fsdecode(path)


def _pages(pages: object) -> str:
    if isinstance(pages, range | list | tuple):
        return ",".join(map(str, pages))
    return "" if pages is None else str(pages)


def _offset_s() -> int:
    return time.localtime().tm_gmtoff or 0
