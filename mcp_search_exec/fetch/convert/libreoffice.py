"""Finds the machine's LibreOffice, and says what a worker needs in order to load it."""

from __future__ import annotations

import shutil
from pathlib import Path
from typing import NamedTuple

from ... import system

# The library that has LibreOfficeKit's entry point, under its name in each kind of build.
_LIBRARIES = (
    *("libsofficeapp.so", "libmergedlo.so"),
    *("libsofficeapp.dylib", "libmergedlo.dylib"),
    *("sofficeapp.dll", "mergedlo.dll"),
)
# Where that library lies, from an installation's folder or from the folder of `soffice`.
_LIBRARY_FOLDERS = (".", "program", "../Frameworks", "Contents/Frameworks")
# Linux distributions keep parts of an installation here, behind links.
_OTHER_PARTS = ("/etc/libreoffice", "/var/lib/libreoffice", "/var/spool/libreoffice")


class Installation(NamedTuple):
    library: Path

    @property
    def folder(self) -> Path:
        return self.library.parents[1]

    @property
    def readable(self) -> tuple[str, ...]:
        return str(self.folder), *_OTHER_PARTS


def find_libreoffice(setting: str | Path) -> Installation | None:
    """The installation that OFFICE means, if it is there. Snaps and Flatpaks hide theirs."""
    if setting == "builtin":
        return None
    for place in system.usual_libreoffices() if setting == "auto" else [str(setting)]:
        path = Path(shutil.which(place) or place)
        if not path.is_absolute() and setting == "auto":
            continue  # Not on PATH, and the current folder is no place to load code from.
        path = path.resolve()
        folder = path.parent if path.is_file() else path
        for library in (folder / at / name for at in _LIBRARY_FOLDERS for name in _LIBRARIES):
            if library.is_file():
                return Installation(library.resolve())
    return None
