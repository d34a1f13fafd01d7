"""A volume is a tree of files that can be shown to a guest at some path.

Paths within a volume are relative, use `/` and hold no `..`; its root is `.`.
"""

from __future__ import annotations

from enum import IntEnum
from typing import NamedTuple


class Errno(IntEnum):
    """WASI's error numbers."""

    EACCES = 2
    EBADF = 8
    EBUSY = 10
    EEXIST = 20
    EFBIG = 22
    EILSEQ = 25
    EINVAL = 28
    EIO = 29
    EISDIR = 31
    ELOOP = 32
    EMFILE = 33
    ENAMETOOLONG = 37
    ENODEV = 43
    ENOENT = 44
    ENOSPC = 51
    ENOSYS = 52
    ENOTDIR = 54
    ENOTEMPTY = 55
    ENOTSUP = 58
    EPERM = 63
    EROFS = 69
    ESPIPE = 70
    EXDEV = 75

    @classmethod
    def _missing_(cls, value: object) -> Errno:
        return cls.EIO


class FileError(Exception):
    """A file operation failed in a way that the guest is told about."""

    def __init__(self, errno: Errno) -> None:
        super().__init__(errno.name)
        self.errno = errno


class Kind(IntEnum):
    """WASI's file types."""

    OTHER = 0
    DIRECTORY = 3
    FILE = 4
    LINK = 7

    @classmethod
    def _missing_(cls, value: object) -> Kind:
        return cls.OTHER


class Stat(NamedTuple):
    kind: Kind
    size: int = 0
    modified_ns: int = 0
    inode: int = 0
    links: int = 1


class Mode(NamedTuple):
    """How a file is opened."""

    read: bool = True
    write: bool = False
    create: bool = False
    exclusive: bool = False
    truncate: bool = False
    append: bool = False
    directory: bool = False
    follow_links: bool = True

    @property
    def changes(self) -> bool:
        return self.write or self.create or self.truncate


class Handle:
    """An open file. As it stands here it is read-only and empty."""

    def stat(self) -> Stat:
        return Stat(Kind.FILE)

    def read(self, offset: int, size: int) -> bytes:
        return b""

    def write(self, offset: int, data: memoryview) -> int:
        raise FileError(Errno.EBADF)

    def resize(self, size: int) -> None:
        raise FileError(Errno.EBADF)

    def close(self) -> None:
        pass


class Volume:
    """Reading is all that every volume offers; `HostFolder` adds changes."""

    def stat(self, path: str, follow_links: bool = True) -> Stat:
        raise NotImplementedError

    def open(self, path: str, mode: Mode) -> Handle:
        raise NotImplementedError

    def list(self, path: str) -> dict[str, Kind]:
        raise FileError(Errno.ENOTDIR)

    def read_link(self, path: str) -> bytes:
        self.stat(path)
        raise FileError(Errno.EINVAL)


class HostFolder(Volume):
    """A folder on the host's disk."""

    writable: bool

    def make_directory(self, path: str) -> None:
        raise NotImplementedError

    def remove(self, path: str, *, directory: bool) -> None:
        raise NotImplementedError

    def rename(self, old: str, new: str) -> None:
        raise NotImplementedError

    def set_times(self, path: str, accessed_ns: int, modified_ns: int, flags: int) -> None:
        raise NotImplementedError

    def close(self) -> None:
        """Closes its open files too. It is opened anew if it is used again."""
