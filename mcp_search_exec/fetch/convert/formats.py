"""Which formats can be converted to which."""

from __future__ import annotations

from pathlib import PurePosixPath

from ...errors import InputError

MODERN = ("docx", "pptx", "xlsx")
# Each Office format, and the modern one that holds the same kind of document.
OFFICE = {
    **dict.fromkeys(("docx", "docm", "dotx", "doc", "odt", "rtf"), "docx"),
    **dict.fromkeys(("pptx", "pptm", "potx", "ppsx", "ppt", "odp"), "pptx"),
    **dict.fromkeys(("xlsx", "xlsm", "xltx", "xls", "ods"), "xlsx"),
}
_TARGETS = {
    **{source: ("pdf", "png", modern) for source, modern in OFFICE.items()},
    "pdf": ("png",),
    "svg": ("png",),
    "html": ("pdf", "png"),
}


def format_of(path: str) -> str:
    suffix = PurePosixPath(path).suffix.lower().removeprefix(".")
    return "html" if suffix == "htm" else suffix


def check_conversion(source: str, target: str) -> None:
    if source not in _TARGETS:
        raise InputError(
            f"{f'A .{source} file' if source else 'A file with no extension'} cannot be converted. "
            "Word, PowerPoint, Excel, OpenDocument, RTF, PDF, SVG and HTML files can. Write "
            "other content as HTML or with docx first; Pillow converts pictures."
        )
    if target not in _TARGETS[source]:
        raise InputError(
            f"The target of a .{source} file must end in "
            f"{' or '.join(f'.{name}' for name in _TARGETS[source])}. For its text, use "
            "documents.read."
        )
