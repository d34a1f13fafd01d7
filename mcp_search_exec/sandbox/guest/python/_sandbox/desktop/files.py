"""Files that a call leaves open, and what libraries expect of a desktop's file system."""

import gc
import io
import os
import stat
from collections.abc import Callable
from contextlib import suppress
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote

from .. import call, pictures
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


@after_import("sqlite3")
def _patch_sqlite(sqlite3: ModuleType) -> None:
    """SQLite locks a database here by making a folder beside it."""

    def is_in_use() -> bool:
        for thing in gc.get_objects():
            with suppress(sqlite3.Error):
                if issubclass(type(thing), sqlite3.Connection) and thing.in_transaction:
                    return True
        return False

    @wrap(sqlite3, "connect")
    def connect_despite_locks(connect: Callable, database: Any, *args: Any, **options: Any) -> Any:
        name = os.fsdecode(database)
        is_uri = name.startswith("file:") and options.get("uri")
        path = Path(name.removeprefix("file:").partition("?")[0] if is_uri else name).absolute()
        if not path.is_file():
            return connect(database, *args, **options)
        lock = Path(f"{path}.lock")
        if _is_read_only(path) or _has_write_ahead_log(path):
            if (log := Path(f"{path}-wal")).is_file() and log.stat().st_size:
                call.note(
                    f"The latest changes to {path.name} are in {log.name}, and were not read."
                )
            return connect(f"file:{quote(str(path))}?immutable=1", *args, **options | {"uri": True})
        # Left by a call that was stopped. In a mount, it may be another sandbox's.
        if lock.is_dir() and not path.is_relative_to("/mnt") and not is_in_use():
            lock.rmdir()
        return connect(database, *args, **options)


def _has_write_ahead_log(path: Path) -> bool:
    """Such a log needs shared memory, so the database can only be read without it."""
    with path.open("rb") as database:
        return database.read(19)[18:] == b"\2"


def _is_read_only(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError:
        return True
    return False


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
