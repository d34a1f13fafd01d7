"""An old Office file given to a library for new ones gets an error that names what reads it."""

import os
from collections.abc import Callable
from contextlib import suppress
from types import ModuleType
from typing import Any

from ..hooks import after_import, wrap

_SIGNATURES = (b"\xd0\xcf\x11\xe0", b"{\\rt")
_OPEN_DOCUMENT = (".odt", ".odp")


def _explain_failures(package: type, modern: str) -> None:
    def open_package(original: Callable[[Any], Any], file: Any) -> Any:
        try:
            return original(file)
        except Exception as error:
            if _is_another_format(file):
                error.add_note(
                    f"This is not a .{modern} file, but an older or password-protected format. "
                    "documents.read(path) gives its text, after `import documents`. Where "
                    f"LibreOffice is installed, documents.convert makes a .{modern} of it."
                )
            raise

    wrap(package, "open")(open_package)


def _is_another_format(file: Any) -> bool:
    with suppress(OSError, ValueError, AttributeError):
        if isinstance(file, str | os.PathLike):
            with open(file, "rb") as opened:  # noqa: PTH123
                return opened.read(4) in _SIGNATURES or str(file).lower().endswith(_OPEN_DOCUMENT)
        file.seek(0)
        return file.read(4) in _SIGNATURES
    return False


@after_import("docx.package")
def _for_docx(module: ModuleType) -> None:
    _explain_failures(module.Package, "docx")


@after_import("pptx.package")
def _for_pptx(module: ModuleType) -> None:
    _explain_failures(module.Package, "pptx")
