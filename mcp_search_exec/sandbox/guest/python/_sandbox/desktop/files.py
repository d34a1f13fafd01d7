"""Files that a call leaves open, and what libraries expect of a desktop's file system."""

import gc
import io
import stat
from collections.abc import Callable
from types import ModuleType
from typing import Any

from .. import pictures
from ..hooks import after_import, wrap


def flush_all() -> list[str]:
    """Gives a note for each file that could not be written."""
    notes = {}
    buffered = (io.TextIOWrapper, io.BufferedWriter, io.BufferedRandom)
    for file in [thing for thing in gc.get_objects() if issubclass(type(thing), buffered)]:
        try:
            file.flush()
        except ValueError:  # It is closed.
            pass
        except OSError as error:
            name = getattr(file, "name", "A file")
            notes[name] = f"{name} was left open and could not be written ({error.strerror})."
    return list(notes.values())


@after_import("tempfile")
def _patch_tempfile(tempfile: ModuleType) -> None:
    """As on Windows itself: a host there cannot remove a file while it is open."""
    tempfile.TemporaryFile = tempfile.NamedTemporaryFile


def _with_usual_permissions(mode: int) -> int:
    """Files have none here, and an archive that said so would unpack as files nobody can read."""
    return mode | (0o755 if stat.S_ISDIR(mode) else 0o644)


@after_import("zipfile")
def _patch_zipfile(zipfile: ModuleType) -> None:
    describe = zipfile.ZipInfo.from_file.__func__

    def from_file(cls: type, *args: Any, **options: Any) -> Any:
        member = describe(cls, *args, **options)
        member.external_attr |= _with_usual_permissions(member.external_attr >> 16) << 16
        return member

    zipfile.ZipInfo.from_file = classmethod(from_file)

    @wrap(zipfile.ZipFile, "_extract_member")
    def extract_unseen(extract: Callable, *args: Any, **options: Any) -> Any:
        pictures.leave_out(path := extract(*args, **options))
        return path


@after_import("tarfile")
def _patch_tarfile(tarfile: ModuleType) -> None:
    @wrap(tarfile.TarFile, "_extract_member")
    def extract_unseen(
        extract: Callable, archive: Any, member: Any, path: str, *args: Any, **options: Any
    ) -> None:
        extract(archive, member, path, *args, **options)
        pictures.leave_out(path)

    @wrap(tarfile.TarFile, "gettarinfo")
    def describe_as_readable(describe: Callable, *args: Any, **options: Any) -> Any:
        if member := describe(*args, **options):
            member.mode = _with_usual_permissions(member.mode)
        return member
