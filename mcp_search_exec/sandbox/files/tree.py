"""A guest's whole directory tree: volumes at fixed paths, and what a call changed in them."""

from __future__ import annotations

import posixpath
from collections.abc import Callable, Mapping, Sequence
from contextlib import closing, suppress
from pathlib import Path

from ..job import Mount
from .folder import Folder
from .library import children, fixed_stat
from .quota import ENTRY_BYTES, Quota, folder_bytes
from .volume import Errno, FileError, Handle, Kind, Mode, Stat, Volume

WORK = "/work"
TMP = "/tmp"
_MAX_DEPTH = 64  # Deeper trees defeat the host's own tools when they come to be deleted.


def absolute(path: str, base: str = WORK) -> str:
    """`..` is resolved by name alone, so it stops at the guest's root."""
    return "/" + posixpath.normpath(posixpath.join(base, path)).lstrip("/")


class _Scaffold(Volume):
    """The folders that lead to the volumes, such as `/` and `/mnt`."""

    def __init__(self, volumes: Mapping[str, Volume]) -> None:
        self._volumes = volumes

    def stat(self, path: str, follow_links: bool = True) -> Stat:
        self.list(path)
        return fixed_stat(path, Kind.DIRECTORY)

    def open(self, path: str, mode: Mode) -> Handle:
        return _OpenDirectory(self.stat(path))

    def list(self, path: str) -> dict[str, Kind]:
        ends = (at + "/" * isinstance(volume, Folder) for at, volume in self._volumes.items())
        if found := children(ends, path.rstrip("/") + "/"):
            return found
        raise FileError(Errno.ENOENT)


class _OpenDirectory(Handle):
    def __init__(self, stat: Stat) -> None:
        self._stat = stat

    def stat(self) -> Stat:
        return self._stat


class Tree:
    """Paths are the guest's, and relative ones start at /work. Failures raise `FileError`."""

    def __init__(self, library: Mapping[str, Volume]) -> None:
        self._volumes = dict(library)
        self._own: Folder | None = None
        self._own_quota = self._mount_quota = Quota(0)
        self.written: dict[str, None] = {}  # in order of first change

    def attach(self, folder: Path, mounts: Sequence[Mount]) -> None:
        """Add the sandbox's private folder, and those that the user lends."""
        self._own = Folder(folder, writable=True, create=("work", "tmp"))
        self._volumes[WORK] = self._volumes[TMP] = self._own
        for mount in mounts:
            self._volumes[mount.guest_path] = Folder(Path(mount.folder), writable=mount.writable)

    def begin_call(self, disk_bytes: int, unlinked_bytes: Callable[[], int]) -> None:
        def measure() -> int:
            return (folder_bytes(self._own.path) if self._own else 0) + unlinked_bytes()

        self._own_quota = Quota(disk_bytes, measure)
        self._mount_quota = Quota(disk_bytes)
        self.written = {}

    @property
    def filled_disk(self) -> bool:
        return self._own_quota.reached or self._mount_quota.reached

    def _locate(self, path: str) -> tuple[Volume, str]:
        path = root = absolute(path)
        if path.count("/") > _MAX_DEPTH:
            raise FileError(Errno.ENAMETOOLONG)
        while root and root not in self._volumes:
            root = root.rpartition("/")[0]
        if not root:
            return _Scaffold(self._volumes), path
        volume = self._volumes[root]
        # /work and /tmp are parts of one folder, so that files can be moved between them.
        return volume, path[1:] if volume is self._own else path[len(root) + 1 :] or "."

    def _locate_writable(self, path: str) -> tuple[Folder, str]:
        volume, inner = self._locate(path)
        if not (isinstance(volume, Folder) and volume.writable):
            self.stat(posixpath.dirname(absolute(path)))  # A missing parent is the better reason.
            raise FileError(Errno.EROFS)
        return volume, inner

    def _locate_movable(self, path: str) -> tuple[Folder, str]:
        if absolute(path) in self._volumes:
            raise FileError(Errno.EBUSY)
        return self._locate_writable(path)

    def charge(self, path: str, growth: int) -> None:
        """Record that a file is about to change, and to grow by so many bytes."""
        own = path.startswith((WORK + "/", TMP + "/"))
        (self._own_quota if own else self._mount_quota).charge(growth)
        self.written[path] = None

    def host_path(self, path: str) -> Path:
        """Where a file that the guest wrote lies on the host. For showing, not for opening."""
        folder, inner = self._locate_writable(path)
        return folder.path / inner

    def stat(self, path: str, follow_links: bool = True) -> Stat:
        volume, inner = self._locate(path)
        return volume.stat(inner, follow_links)

    def exists(self, path: str) -> bool:
        with suppress(FileError):
            return bool(self.stat(path, follow_links=False))
        return False

    def list(self, path: str) -> dict[str, Kind]:
        volume, inner = self._locate(path)
        return volume.list(inner)

    def read_link(self, path: str) -> bytes:
        volume, inner = self._locate(path)
        return volume.read_link(inner)

    def open(self, path: str, mode: Mode) -> Handle:
        volume, inner = self._locate_writable(path) if mode.changes else self._locate(path)
        creating = mode.create and not self.exists(path)
        if creating or mode.truncate:
            self.charge(absolute(path), ENTRY_BYTES * creating)
        return volume.open(inner, mode)

    def read(self, path: str, max_bytes: int) -> bytes:
        with closing(self.open(path, Mode())) as handle:
            stat = handle.stat()
            if stat.kind is Kind.DIRECTORY:
                raise FileError(Errno.EISDIR)
            if stat.size > max_bytes:
                raise FileError(Errno.EFBIG)
            data = bytearray()
            while chunk := handle.read(len(data), stat.size - len(data)):
                data += chunk
            return bytes(data)

    def write(self, path: str, data: bytes, *, append: bool = False) -> None:
        mode = Mode(read=False, write=True, create=True, truncate=not append)
        with closing(self.open(path, mode)) as handle:
            self.write_at(handle, absolute(path), handle.stat().size, memoryview(data))

    def write_at(self, handle: Handle, path: str, offset: int, data: memoryview) -> None:
        self.charge(path, offset + len(data) - handle.stat().size)
        done = 0
        while done < len(data):
            done += handle.write(offset + done, data[done:])

    def make_directory(self, path: str) -> None:
        if self.exists(path):
            raise FileError(Errno.EEXIST)
        folder, inner = self._locate_writable(path)
        self.charge(absolute(path), ENTRY_BYTES)
        folder.make_directory(inner)

    def remove(self, path: str, *, directory: bool = False) -> None:
        folder, inner = self._locate_movable(path)
        folder.remove(inner, directory=directory)

    def rename(self, old: str, new: str) -> None:
        old, new = absolute(old), absolute(new)
        (folder, source), (other, target) = self._locate_movable(old), self._locate_movable(new)
        if other is not folder:
            raise FileError(Errno.EXDEV)
        # A relative link that is moved points somewhere new, as if the guest had made it.
        if folder.stat(source, follow_links=False).kind is Kind.LINK:
            raise FileError(Errno.EPERM)
        folder.rename(source, target)
        moved = [new + path[len(old) :] for path in self.written if path.startswith(old + "/")]
        self.written.update(dict.fromkeys([new, *moved]))

    def set_times(self, path: str, accessed_ns: int, modified_ns: int, flags: int) -> None:
        folder, inner = self._locate_writable(path)
        folder.set_times(inner, accessed_ns, modified_ns, flags)

    def close(self) -> None:
        for volume in self._volumes.values():
            if isinstance(volume, Folder):
                volume.close()
