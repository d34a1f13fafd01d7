"""LibreOffice, loaded into this process through LibreOfficeKit.

As a library it needs no other process and no socket, so the confinement of any worker holds for
it, and it stays loaded for the next file.
"""

from __future__ import annotations

import ctypes
import os
import shutil
from collections.abc import Sequence
from ctypes import CFUNCTYPE, POINTER, c_char_p, c_int, c_void_p
from functools import cache
from pathlib import Path
from typing import Any

from mcp_search_exec.errors import FetchError
from mcp_search_exec.processes.confinement import NETWORK, PROGRAMS, READING, WRITING, in_force

# Places in the tables of functions in LibreOfficeKit.h, which only ever grow at their ends.
_LOAD_WITH_OPTIONS = 4
_DESTROY_DOCUMENT, _SAVE_AS = 1, 2

# The file comes from untrusted code, so no macro runs and no link is followed.
_SETTINGS = (
    ("Common/Security/Scripting", "DisableMacrosExecution", "true"),
    ("Common/Security/Scripting", "MacroSecurityLevel", "3"),
    ("Common/Security/Scripting", "BlockUntrustedRefererLinks", "true"),
    ("Common/Security/Scripting", "DisableActiveContent", "true"),
    ("Writer/Content/Update", "Link", "2"),  # never
    ("Calc/Content/Update", "Link", "1"),  # never
    ("Common/Misc", "UseLocking", "false"),
    ("Common/Misc", "UseOpenCL", "false"),
)
_SETTING = (
    '<item oor:path="/org.openoffice.Office.{}">'
    '<prop oor:name="{}" oor:op="fuse"><value>{}</value></prop></item>'
)
_PROFILE = '<oor:items xmlns:oor="http://openoffice.org/2001/registry">{}</oor:items>'
# Without this, the kit hands a document's comments to the readers of its PDF.
_OPTIONS = {"pdf": b'{"ExportNotes":{"type":"boolean","value":"false"}}'}


class CannotOpenError(FetchError):
    pass


def require_confinement() -> None:
    stopped = {danger for dangers in in_force.values() for danger in dangers}
    if gaps := [gap for gap in (READING, WRITING, NETWORK, PROGRAMS) if gap not in stopped]:
        raise FetchError(f"It cannot be confined here: nothing stops {', '.join(gaps)}.")


class LibreOffice:
    def __init__(self, library: Path, folder: Path) -> None:
        for leftover in folder.iterdir():  # from an earlier worker
            shutil.rmtree(leftover, ignore_errors=True)
        self._documents, home, profile = folder / "documents", folder / "home", folder / "profile"
        for each in (self._documents, home, profile / "user"):
            each.mkdir(parents=True, exist_ok=True)
        settings = _PROFILE.format("".join(_SETTING.format(*setting) for setting in _SETTINGS))
        (profile / "user" / "registrymodifications.xcu").write_text(settings, encoding="utf-8")
        os.environ.update(dict.fromkeys(("TMPDIR", "TMP", "TEMP", "XDG_CACHE_HOME"), str(home)))
        os.environ["PATH"] = str(library.parent)  # where Windows looks for its other libraries
        try:
            begin = ctypes.CDLL(str(library)).libreofficekit_hook_2
        except (OSError, AttributeError) as error:
            raise FetchError(f"It could not be loaded: {error}.") from error
        begin.restype = c_void_p
        self._office = begin(os.fsencode(library.parent), _url(profile))
        if not self._office:
            raise FetchError("It did not start.")

    def convert(self, body: bytes, source: str, targets: Sequence[str]) -> list[bytes]:
        given = self._documents / f"document.{source}"
        made = {target: self._documents / f"made.{target}" for target in targets}
        try:
            given.write_bytes(body)
            # In a batch, any question to the user is answered with "Cancel".
            document = _call(self._office, _LOAD_WITH_OPTIONS, c_void_p, _url(given), b"Batch=true")
            if not document:
                raise CannotOpenError(
                    "LibreOffice cannot open the file. It is damaged or needs a password, or the "
                    "part of LibreOffice for this format is not installed."
                )
            unsaved = [
                target
                for target, path in made.items()
                if not _call(
                    document, _SAVE_AS, c_int, _url(path), target.encode(), _OPTIONS.get(target)
                )
            ]
            _call(document, _DESTROY_DOCUMENT, None)
            if unsaved:
                raise FetchError(f"LibreOffice could not save the file as .{unsaved[0]}.")
            return [path.read_bytes() for path in made.values()]
        except OSError as error:
            raise FetchError(f"The temporary folder cannot be used: {error.strerror}.") from error
        finally:
            for path in (given, *made.values()):
                path.unlink(missing_ok=True)


@cache
def start(library: str, folder: str) -> LibreOffice:
    return LibreOffice(Path(library), Path(folder))


def _call(instance: int, place: int, result: Any, *arguments: bytes | None) -> Any:
    """Call a method of one of the kit's objects, each of which begins with its table's address."""
    table = ctypes.cast(instance, POINTER(POINTER(c_void_p)))[0]
    method = CFUNCTYPE(result, c_void_p, *[c_char_p] * len(arguments))(table[place])
    return method(instance, *arguments)


def _url(path: Path) -> bytes:
    return Path(str(path).removeprefix("\\\\?\\")).as_uri().encode()
