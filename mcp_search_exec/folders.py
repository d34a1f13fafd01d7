"""Measures folders, replaces files whole, and opens files in folders that code may have written."""

from __future__ import annotations

import errno
import os
import secrets
import stat
import time
from collections.abc import Iterator
from contextlib import contextmanager, nullcontext, suppress
from pathlib import Path, PurePath
from typing import Any, BinaryIO, Literal, cast

# What an empty file or folder costs, so that their number is bounded too.
ENTRY_BYTES = 4096
# Windows cannot open a file relative to an open folder.
HOLDS_FOLDERS_OPEN = os.open in os.supports_dir_fd
# Without O_NONBLOCK, opening a named pipe would wait for ever.
_PLAIN_FILE = getattr(os, "O_NOFOLLOW", 0) | getattr(os, "O_NONBLOCK", 0)
_MAX_STEM_CHARS = 60  # With its suffix, a name stays under 255 bytes in any script.
_RENAME_TRIES, _RENAME_PAUSE_S = 50, 0.02
# A file that changed this recently may change again and keep its time. Some disks count in seconds.
_FINE_TICK_NS, _COARSE_TICK_NS = 50 * 10**6, 2 * 10**9


def folder_bytes(folder: Path | str, unreadable_bytes: int = 0) -> int:
    """The space that a folder's contents take. Links are not followed."""
    total, pending = 0, [folder]
    while pending:
        try:
            with suppress(FileNotFoundError), os.scandir(pending.pop()) as entries:
                for entry in entries:
                    total += ENTRY_BYTES
                    if entry.is_dir(follow_symlinks=False):
                        pending.append(entry.path)
                    else:
                        total += entry.stat(follow_symlinks=False).st_size
        except OSError:
            total += unreadable_bytes
    return total


def version_of(status: os.stat_result) -> tuple[int, ...]:
    """What differs once a file is changed or replaced, provided that it `has_settled`."""
    return status.st_dev, status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns


def has_settled(status: os.stat_result, now_ns: int) -> bool:
    """`now_ns` is from before the status was taken."""
    tick_ns = _FINE_TICK_NS if status.st_mtime_ns % 10**9 else _COARSE_TICK_NS
    return now_ns - max(status.st_ctime_ns, status.st_mtime_ns) > tick_ns


def temporary_file() -> BinaryIO:
    """A file that is gone once the caller closes it."""
    import tempfile

    file: Any = tempfile.TemporaryFile()  # noqa: SIM115
    return cast(BinaryIO, file)  # On Windows it is a wrapper, with the same methods.


def write_private(path: Path, content: bytes | bytearray | memoryview) -> None:
    """Write a new file through to the disk. Only its owner may read it."""
    with open(path, "xb", opener=lambda name, flags: os.open(name, flags, 0o600)) as file:
        file.write(content)
        file.flush()
        os.fsync(file.fileno())


@contextmanager
def replacing(
    path: Path, *, within: Path | None = None, permissions: int = 0o600, durable: bool = False
) -> Iterator[BinaryIO]:
    """A new file that takes the place of `path` when the block ends, or on an error is removed.

    No link is followed below the folder `within`. If `durable`, it is flushed to the disk first.
    """
    place = parent_within(within, path.relative_to(within).as_posix()) if within else None
    with place or nullcontext((None, str(path))) as (parent, target):
        unfinished = PurePath(target).with_name(
            f"{path.stem[:_MAX_STEM_CHARS]}.{secrets.token_hex(4)}.part"
        )

        def opener(name: str, flags: int) -> int:
            return os.open(name, flags, permissions, dir_fd=parent)

        try:
            with open(unfinished, "xb", 1 << 20, opener=opener) as file:
                yield file
                if durable:
                    file.flush()
                    os.fsync(file.fileno())
            for _ in range(_RENAME_TRIES):
                with suppress(PermissionError):  # Windows refuses while anything reads the target.
                    os.replace(unfinished, target, src_dir_fd=parent, dst_dir_fd=parent)
                    return
                time.sleep(_RENAME_PAUSE_S)
            os.replace(unfinished, target, src_dir_fd=parent, dst_dir_fd=parent)
        except BaseException:
            with suppress(OSError):
                os.unlink(unfinished, dir_fd=parent)
            raise


def open_within(
    folder: Path, relative: str, mode: Literal["rb", "xb"] = "rb", buffering: int = -1
) -> BinaryIO:
    """Open an ordinary file below `folder`, following no link on the way. Raises OSError."""
    with parent_within(folder, relative) as (parent, name):

        def opener(path: str, flags: int) -> int:
            return os.open(path, flags | _PLAIN_FILE, 0o600, dir_fd=parent)

        file = open(name, mode, buffering, opener=opener)  # noqa: SIM115 (the caller closes it)
    if not stat.S_ISREG(os.fstat(file.fileno()).st_mode):
        file.close()
        raise OSError(errno.EINVAL, "it is not an ordinary file")
    return file


@contextmanager
def scan_within(folder: Path, relative: str) -> Iterator[Iterator[os.DirEntry[str]]]:
    """The entries of `folder` (for ".") or of a folder below it, following no link on the way."""
    any_entry = "entry" if relative == "." else f"{relative}/entry"
    with (
        parent_within(folder, any_entry) as (parent, path),
        os.scandir(PurePath(path).parent if parent is None else parent) as entries,
    ):
        yield entries


def remove_within(folder: Path, relative: str) -> None:
    with parent_within(folder, relative) as (parent, name):
        os.unlink(name, dir_fd=parent)


@contextmanager
def parent_within(folder: Path, relative: str) -> Iterator[tuple[int | None, str]]:
    """The open folder that holds a file and the file's name, or else None and its whole path."""
    parts = relative.split("/")
    if any(part in ("", "..") or PurePath(part).name != part or "\0" in part for part in parts):
        raise OSError(errno.EINVAL, "its name is not allowed")
    if not HOLDS_FOLDERS_OPEN:
        path = Path(os.path.realpath(folder), *parts)
        if Path(os.path.realpath(path)) != path:
            raise OSError(errno.ELOOP, "it is reached through a link")
        yield None, str(path)
        return
    flags = os.O_RDONLY | getattr(os, "O_DIRECTORY", 0)
    parent = os.open(folder, flags)
    try:
        for part in parts[:-1]:
            above, parent = parent, os.open(part, flags | _PLAIN_FILE, dir_fd=parent)
            os.close(above)
        yield parent, parts[-1]
    finally:
        os.close(parent)
