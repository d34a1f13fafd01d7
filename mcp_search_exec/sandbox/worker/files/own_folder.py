"""The sandbox's own folder, which holds /work and /tmp, as a volume.

Unlike a mount it holds no link, since neither a guest nor the server makes or moves one there. So
a path without `..` cannot lead out, and goes straight to the system. Through wasmtime, which gives
each step to another thread, small files and databases take several times as long.
"""

from __future__ import annotations

import errno
import os
import stat
import time
from collections.abc import Callable
from pathlib import Path
from typing import Any, TypeVar

from . import direct
from .names import host_misreads
from .volume import Errno, FileError, Handle, HostFolder, Kind, Mode, Stat

T = TypeVar("T")

_MAX_READ_BYTES = 1 << 20
_EVERY_OPEN = getattr(os, "O_BINARY", 0) | getattr(os, "O_NOFOLLOW", 0)
_KINDS = {stat.S_IFREG: Kind.FILE, stat.S_IFDIR: Kind.DIRECTORY, stat.S_IFLNK: Kind.LINK}
_ERRNOS = {getattr(errno, each.name): each for each in Errno} | {errno.EDQUOT: Errno.ENOSPC}
# WASI's flags for setting a time. The next bit above each means "to now".
_SET_ACCESSED, _SET_MODIFIED = 1, 4


def _ask(function: Callable[..., T], *arguments: Any, **options: Any) -> T:
    """Make a system call, whose failure the guest is told about."""
    try:
        return function(*arguments, **options)
    except OSError as error:
        raise FileError(_ERRNOS.get(error.errno, Errno.EIO)) from None
    except (ValueError, OverflowError):
        raise FileError(Errno.EINVAL) from None


def _stat_of(status: os.stat_result) -> Stat:
    kind, inode = _KINDS.get(stat.S_IFMT(status.st_mode), Kind.OTHER), status.st_ino % (1 << 64)
    return Stat(kind, status.st_size, max(status.st_mtime_ns, 0), inode, status.st_nlink)


class _OpenFolder(Handle):
    """Holds nothing open, which Windows could not do."""

    def __init__(self, found: Stat) -> None:
        self._stat = found

    def stat(self) -> Stat:
        return self._stat


class _OpenFile(Handle):
    """`opened` holds it until it is closed."""

    def __init__(self, descriptor: int, opened: set[Handle]) -> None:
        self._descriptor, self._opened = descriptor, opened
        opened.add(self)

    def stat(self) -> Stat:
        return _stat_of(_ask(os.fstat, self._descriptor))

    def read(self, offset: int, size: int) -> bytes:
        _ask(os.lseek, self._descriptor, offset, os.SEEK_SET)
        return _ask(os.read, self._descriptor, min(size, _MAX_READ_BYTES))

    def write(self, offset: int, data: memoryview) -> int:
        _ask(os.lseek, self._descriptor, offset, os.SEEK_SET)
        return _ask(os.write, self._descriptor, data)

    def resize(self, size: int) -> None:
        _ask(os.ftruncate, self._descriptor, size)

    def close(self) -> None:
        if self in self._opened:
            self._opened.remove(self)
            descriptor, self._descriptor = self._descriptor, -1  # The system will use it again.
            _ask(os.close, descriptor)


class OwnFolder(HostFolder):
    """Nothing is made until a guest first looks inside."""

    writable = True

    def __init__(self, at: str) -> None:
        self.at = at
        self._is_made = False
        self._opened: set[Handle] = set()

    def _on_host(self, path: str) -> str:
        if host_misreads(path) or ".." in path.split("/"):
            raise FileError(Errno.ENOENT)
        if not path.isascii():
            _ask(path.encode)  # refuses a lone surrogate
        if not self._is_made:
            for name in "work", "tmp":
                _ask(Path(self.at, name).mkdir, parents=True, exist_ok=True)
            self._is_made = True
        return f"{self.at}{os.sep}{path.replace('/', os.sep)}"

    def stat(self, path: str, follow_links: bool = True) -> Stat:
        return _stat_of(_ask(os.lstat, self._on_host(path)))

    def open(self, path: str, mode: Mode) -> Handle:
        if mode.directory:
            return self._open_folder(path, mode)
        flags = _EVERY_OPEN | mode.create * os.O_CREAT | mode.exclusive * os.O_EXCL
        if mode.write or mode.truncate:
            flags |= (os.O_RDWR if mode.read else os.O_WRONLY) | mode.truncate * os.O_TRUNC
        try:
            return _OpenFile(_ask(os.open, self._on_host(path), flags, 0o666), self._opened)
        except FileError as error:
            # This is how Windows refuses to open a folder.
            if error.errno is Errno.EACCES and self.stat(path).kind is Kind.DIRECTORY:
                return self._open_folder(path, mode)
            raise

    def _open_folder(self, path: str, mode: Mode) -> Handle:
        if (found := self.stat(path)).kind is not Kind.DIRECTORY:
            raise FileError(Errno.ENOTDIR)
        if mode.changes:
            raise FileError(Errno.EISDIR)
        return _OpenFolder(found)

    def list(self, path: str) -> dict[str, Kind]:
        self._open_folder(path, Mode())
        return _ask(direct.list_folder, Path(self.at), path)

    def make_directory(self, path: str) -> None:
        _ask(os.mkdir, self._on_host(path))

    def remove(self, path: str, *, directory: bool) -> None:
        _ask(os.rmdir if directory else os.unlink, self._on_host(path))

    def rename(self, old: str, new: str) -> None:
        _ask(os.replace, self._on_host(old), self._on_host(new))

    def set_times(self, path: str, accessed_ns: int, modified_ns: int, flags: int) -> None:
        before, now = _ask(os.lstat, self._on_host(path)), time.time_ns()

        def chosen(flag: int, given: int, unchanged: int) -> int:
            return given if flags & flag else now if flags & flag << 1 else unchanged

        accessed = chosen(_SET_ACCESSED, accessed_ns, before.st_atime_ns)
        modified = chosen(_SET_MODIFIED, modified_ns, before.st_mtime_ns)
        _ask(os.utime, self._on_host(path), ns=(accessed, modified))

    def close(self) -> None:
        for file in [*self._opened]:
            file.close()
        self._is_made = False
