"""One replica's copy of a session's folder: listing it by content, and making it match a listing.

These functions block. A guest cannot make links, so its folder holds only files and folders.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import time
import zlib
from collections.abc import Iterable, Mapping
from pathlib import Path

# By relative path: a file's SHA-256 and modification time, or None for a folder.
Listing = dict[str, tuple[str, int] | None]

# A file changed this recently may change again within one tick of the file system's clock.
_SETTLE_NS = 2 * 10**9
_MAX_FILE_BYTES = 5 << 30


class DamagedError(Exception):
    """What Redis gave is not what was stored."""


def unpack(packed: bytes | None, sha256: str) -> bytes:
    try:
        content = zlib.decompressobj().decompress(packed or b"", _MAX_FILE_BYTES)
    except zlib.error as error:
        raise DamagedError from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise DamagedError
    return content


def pack(path: Path) -> bytes:
    return zlib.compress(path.read_bytes(), level=1)


def digests(listing: Listing) -> set[str]:
    return {entry[0] for entry in listing.values() if entry}


class Copy:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._settled: dict[str, tuple[tuple[int, ...], str]] = {}
        self.version: str | None = None  # the stored version that it is known to match

    def scan(self) -> Listing:
        listing: Listing = {}
        known, self._settled, now = self._settled, {}, time.time_ns()
        for path in self._folder.rglob("*"):
            name, status = path.relative_to(self._folder).as_posix(), path.lstat()
            if path.is_dir():
                listing[name] = None
                continue
            mark = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            known_mark, digest = known.get(name, ((), ""))
            if known_mark != mark:
                with path.open("rb") as file:
                    digest = hashlib.file_digest(file, "sha256").hexdigest()
            if now - max(status.st_ctime_ns, status.st_mtime_ns) > _SETTLE_NS:
                self._settled[name] = mark, digest
            listing[name] = digest, status.st_mtime_ns
        return listing

    def pack(self, listing: Listing, wanted: Iterable[str]) -> dict[str, bytes]:
        """The compressed contents that have these digests."""
        names = {entry[0]: name for name, entry in listing.items() if entry}
        return {digest: pack(self._folder / names[digest]) for digest in wanted}

    def update(self, current: Listing, target: Listing, packed: Mapping[str, bytes | None]) -> None:
        """Go from `current` to `target`, given the contents that `missing` names."""
        for name in sorted(current, reverse=True):
            if current[name] is None and target.get(name, ()) is not None:
                shutil.rmtree(self._folder / name)
            elif current[name] and _digest(current, name) != _digest(target, name):
                (self._folder / name).unlink()
        for name, entry in sorted(target.items()):
            path = self._folder / name
            if not Path(os.path.normpath(path)).is_relative_to(self._folder):
                raise DamagedError
            (path.parent if entry else path).mkdir(parents=True, exist_ok=True)
            if entry and entry != current.get(name):
                digest, modified_ns = entry
                if digest != _digest(current, name):
                    path.write_bytes(unpack(packed[digest], digest))
                os.utime(path, ns=(modified_ns, modified_ns))

    def erase(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)


def missing(current: Listing, target: Listing) -> set[str]:
    """The digests of the files that `target` has, and `current` does not have in that place."""
    return {
        entry[0] for name, entry in target.items() if entry and entry[0] != _digest(current, name)
    }


def _digest(listing: Listing, name: str) -> str | None:
    entry = listing.get(name)
    return entry[0] if entry else None
