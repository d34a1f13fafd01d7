"""A guest's whole directory tree: volumes at fixed paths, and what a call changed in them."""

from __future__ import annotations

import io
import posixpath
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import closing, suppress

from mcp_search_exec.folders import ENTRY_BYTES, folder_bytes

from ...protocol.messages import Mount
from .folder import MAX_PATH_BYTES, LentFolder
from .host_paths import HOSTED_FOLDERS, HostPaths
from .library import OpenFile, children, fixed_stat
from .names import host_misreads, is_guarded
from .own_folder import OwnFolder
from .quota import Quota
from .volume import Errno, FileError, Handle, HostFolder, Kind, Mode, Stat, Volume

WORK = "/work"
TMP = "/tmp"
# Deeper or longer paths defeat the host's own tools when they come to be measured or deleted.
_MAX_DEPTH = 64
_MAX_PATH_BYTES = 512


def absolute(path: str, base: str = WORK) -> str:
    """`..` is resolved by name alone, so it stops at the guest's root."""
    if not path:
        raise FileError(Errno.ENOENT)
    if path[0] != "/":
        path = f"{base.rstrip('/')}/{path}"
    if "//" in path or "/." in path or path[-1] == "/":  # Most paths need none of this.
        return "/" + posixpath.normpath(path).lstrip("/")
    return path


def is_own(path: str) -> bool:
    """Whether an absolute path is in the sandbox's own folder, rather than in a lent one."""
    return path.startswith((WORK + "/", TMP + "/"))


def _check_length(path: str) -> None:
    if path.count("/") > _MAX_DEPTH or len(path.encode("utf-8", "replace")) > _MAX_PATH_BYTES:
        raise FileError(Errno.ENAMETOOLONG)


class _Scaffold(Volume):
    """The folders that lead to the volumes, such as `/` and `/mnt`."""

    def __init__(self, volumes: Mapping[str, Volume]) -> None:
        self._volumes = volumes

    def stat(self, path: str, follow_links: bool = True) -> Stat:
        self.list(path)
        return fixed_stat(path, Kind.DIRECTORY)

    def open(self, path: str, mode: Mode) -> Handle:
        return OpenFile(io.BytesIO(), self.stat(path))

    def list(self, path: str) -> dict[str, Kind]:
        ends = (at + "/" * isinstance(volume, HostFolder) for at, volume in self._volumes.items())
        folder = path.rstrip("/") + "/"
        if found := children(ends, folder) or children((f"{at}/" for at in HOSTED_FOLDERS), folder):
            return found
        raise FileError(Errno.ENOENT)


class Tree:
    """Paths are the guest's, and relative ones start at /work. Failures raise `FileError`."""

    def __init__(self, library: Mapping[str, Volume]) -> None:
        self._volumes = dict(library)
        self._own: OwnFolder | None = None
        self._mounts: dict[str, LentFolder] = {}
        self._host_paths = HostPaths((), ())
        self._own_quota = self._mount_quota = Quota(0)
        self._open_files: Callable[[], Sequence[Stat]] = tuple
        # The files that this call changed, in order. False for one whose folder was only renamed.
        self.written: dict[str, bool] = {}
        self.refused_growth: set[str] = set()  # those of them that could not be written whole
        self.filled_host_disk = False
        self.used_mounts = False  # whether any call has named a path in one
        self.refused_name = False  # whether it tried to write under one that the host cannot take

    def attach(self, folder: str, mounts: Sequence[Mount]) -> None:
        """Add the sandbox's private folder, and those that the user lends."""
        self._own = OwnFolder(folder)
        self._volumes[WORK] = self._volumes[TMP] = self._own
        for mount in mounts:
            lent = LentFolder(mount.folder, writable=mount.writable)
            lent.available = mount.available
            self._volumes[mount.guest_path] = self._mounts[mount.guest_path] = lent
        self._host_paths = HostPaths(mounts, self._volumes)

    def absolute(self, path: str, base: str = WORK) -> str:
        """The one spelling of a path, which may begin with a mount's path on the host."""
        return self._host_paths.translate(absolute(path, base))

    def is_mounted(self, path: str) -> bool:
        return any(f"{path}/".startswith(f"{root}/") for root in self._mounts)

    @property
    def missed_mounts(self) -> list[str]:
        """Those that this call tried to use while they were unavailable."""
        return [root for root, folder in self._mounts.items() if folder.was_missed]

    @property
    def written_under_two_names(self) -> list[str]:
        """The program takes each of these for two files, such as an upload and an output."""
        reached = self._host_paths.reached_through
        return [path for path in reached if len(reached[path]) > 1 and path in self.written]

    def release_mounts(self) -> None:
        """An open folder would stop its drive from ejecting, and follow it if it were renamed."""
        for folder in self._mounts.values():
            folder.close()
            folder.was_missed = False

    def begin_call(
        self, disk_bytes: int, open_files: Callable[[], Sequence[Stat]], input_bytes: int = 0
    ) -> None:
        """`input_bytes` is room in /work on top of the limit."""
        own_bytes = disk_bytes + input_bytes

        def measure() -> int:
            nameless = sum(stat.size for stat in open_files() if not stat.links)
            return nameless + (folder_bytes(self._own.at, own_bytes) if self._own else 0)

        self._open_files = open_files
        self._own_quota, self._mount_quota = Quota(own_bytes, measure), Quota(disk_bytes)
        self._host_paths.reached_through.clear()
        self.written, self.refused_growth, self.refused_name = {}, set(), False
        self.filled_host_disk = False

    @property
    def filled_disk(self) -> bool:
        return self._own_quota.reached or self._mount_quota.reached

    def _locate(self, path: str) -> tuple[Volume, str]:
        path = root = self.absolute(path)
        if len(path) > MAX_PATH_BYTES:
            raise FileError(Errno.ENAMETOOLONG)
        while root and root not in self._volumes:
            root = root.rpartition("/")[0]
        if not root:
            return _Scaffold(self._volumes), path
        volume = self._volumes[root]
        self.used_mounts |= root in self._mounts
        # /work and /tmp are parts of one folder, so that files can be moved between them.
        return volume, path[1:] if volume is self._own else path[len(root) + 1 :] or "."

    def _locate_writable(self, path: str) -> tuple[HostFolder, str]:
        path = self.absolute(path)
        volume, inner = self._locate(path)
        if not (isinstance(volume, HostFolder) and volume.writable):
            self.stat(posixpath.dirname(path))  # A missing parent is the better reason.
            raise FileError(Errno.EROFS)
        _check_length(path)
        if host_misreads(inner):
            self.refused_name = True
            raise FileError(Errno.EINVAL)
        if volume is not self._own and is_guarded(inner):
            raise FileError(Errno.EACCES)
        return volume, inner

    def _locate_movable(self, path: str) -> tuple[HostFolder, str]:
        if self.absolute(path) in self._volumes:
            raise FileError(Errno.EBUSY)
        return self._locate_writable(path)

    def _quota(self, path: str) -> Quota:
        return self._own_quota if is_own(path) else self._mount_quota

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
        if not (mode.create or mode.truncate):
            return volume.open(inner, mode)
        try:
            freed, creating = volume.stat(inner, follow_links=False).size, False
        except FileError:
            freed, creating = 0, mode.create
        if not (creating or mode.truncate):
            return volume.open(inner, mode)
        path = self.absolute(path)
        self._quota(path).charge(ENTRY_BYTES * creating)
        try:
            handle = volume.open(inner, mode)
        except FileError as error:
            self.filled_host_disk |= error.errno is Errno.ENOSPC
            raise
        self._quota(path).refund(freed)
        self.refused_growth.discard(path)
        self.written[path] = True
        return handle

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
            self.write_at(handle, self.absolute(path), handle.stat().size, memoryview(data))

    def write_at(self, handle: Handle, path: str, offset: int, data: memoryview) -> None:
        self._grow(handle, path, offset + len(data))
        done = 0
        try:
            while done < len(data):
                done += handle.write(offset + done, data[done:])
        except FileError as error:
            self.refused_growth.add(path)
            self.filled_host_disk |= error.errno is Errno.ENOSPC
            raise

    def resize(self, handle: Handle, path: str, size: int) -> None:
        freed = -self._grow(handle, path, size)
        handle.resize(size)
        self._quota(path).refund(max(freed, 0))

    def _grow(self, handle: Handle, path: str, size: int) -> int:
        """Charge for a file that is about to reach this size. Gives its growth."""
        stat = handle.stat()
        try:
            self._quota(path).charge(size - stat.size)
        except FileError:
            self.refused_growth.add(path)
            raise
        if stat.links:
            self.written[path] = True
        return size - stat.size

    def make_directory(self, path: str) -> None:
        if self.exists(path):
            raise FileError(Errno.EEXIST)
        folder, inner = self._locate_writable(path)
        self._quota(self.absolute(path)).charge(ENTRY_BYTES)
        folder.make_directory(inner)

    def remove(self, path: str, *, directory: bool = False) -> None:
        path = self.absolute(path)
        folder, inner = self._locate_movable(path)
        stat = folder.stat(inner, follow_links=False)
        folder.remove(inner, directory=directory)
        self.written.pop(path, None)
        if all(stat.inode != held.inode for held in self._open_files()):
            self._quota(path).refund(ENTRY_BYTES + (0 if directory else stat.size))

    def rename(self, old: str, new: str) -> None:
        old, new = self.absolute(old), self.absolute(new)
        (folder, source), (other, target) = self._locate_movable(old), self._locate_movable(new)
        if other is not folder:
            raise FileError(Errno.EXDEV)
        kind = folder.stat(source, follow_links=False).kind
        changes_depth = old.count("/") != new.count("/")
        moved = [("", kind), *self._walk(old)] if kind is Kind.DIRECTORY else [("", kind)]
        for below, its_kind in moved:
            _check_length(new + below)
            # A relative link that is moved up or down points somewhere new, as if it were made.
            if its_kind is Kind.LINK and (changes_depth or not below):
                raise FileError(Errno.EPERM)
        folder.rename(source, target)
        for below, its_kind in moved:
            was_written = self.written.pop(old + below, False)
            # The user's copy of /work needs the files under their new names. A mount has them.
            if its_kind is Kind.FILE and (was_written or not below or is_own(new)):
                self.written[new + below] = was_written or not below
            self.refused_growth.discard(new + below)
            if old + below in self.refused_growth:
                self.refused_growth.add(new + below)

    def _walk(self, folder: str) -> Iterator[tuple[str, Kind]]:
        """Everything below a folder, each as the rest of its path."""
        pending = [""]
        while pending:
            below = pending.pop()
            for name, kind in self.list(folder + below).items():
                yield f"{below}/{name}", kind
                if kind is Kind.DIRECTORY:
                    pending.append(f"{below}/{name}")

    def set_times(self, path: str, accessed_ns: int, modified_ns: int, flags: int) -> None:
        folder, inner = self._locate_writable(path)
        folder.set_times(inner, accessed_ns, modified_ns, flags)

    def close(self) -> None:
        for volume in self._volumes.values():
            if isinstance(volume, HostFolder):
                volume.close()
