"""One replica's copy of a session's folder: listing it by content, and making it match a listing.

Files are cut into pieces, so that a small change to a large checkpoint moves little. These
functions block. A guest cannot make links, so its folder holds only files and folders.
"""

from __future__ import annotations

import hashlib
import os
import shutil
import time
import zlib
from collections.abc import Iterable, Iterator, Mapping
from pathlib import Path
from typing import NamedTuple

# A file changed this recently may change again within one tick of the file system's clock.
_SETTLE_NS = 2 * 10**9
_PAGE_BYTES = 4096
_MIN_PIECE_BYTES, _MAX_PIECE_BYTES = 256 << 10, 2 << 20


class DamagedError(Exception):
    """What Redis gave is not what was stored."""


class File(NamedTuple):
    modified_ns: int
    pieces: list[str]  # each one's SHA-256


Listing = dict[str, File | None]  # by relative path; None for a folder


class _Piece(NamedTuple):
    path: Path
    start: int
    size: int

    def read(self) -> bytes:
        with self.path.open("rb") as file:
            file.seek(self.start)
            return file.read(self.size)


def pack(content: bytes) -> bytes:
    # Trying a little first spares seconds on random numbers and on what is already compressed.
    sample = content[len(content) // 2 :][: 1 << 14]
    return zlib.compress(content, level=int(len(zlib.compress(sample, 1)) < 0.9 * len(sample)))


def unpack(packed: bytes | None, sha256: str, max_bytes: int = _MAX_PIECE_BYTES) -> bytes:
    try:
        content = zlib.decompressobj().decompress(packed or b"", max_bytes)
    except zlib.error as error:
        raise DamagedError from error
    if hashlib.sha256(content).hexdigest() != sha256:
        raise DamagedError
    return content


def digests(listing: Listing) -> set[str]:
    return {digest for file in listing.values() if file for digest in file.pieces}


def _cut(path: Path) -> Iterator[tuple[str, _Piece]]:
    """Where a piece ends depends on its last page, so pages that move along are cut as before."""
    digest, start, size = hashlib.sha256(), 0, 0
    with path.open("rb", buffering=1 << 20) as file:
        while page := file.read(_PAGE_BYTES):
            digest.update(page)
            size += len(page)
            if size >= _MAX_PIECE_BYTES or (
                size >= _MIN_PIECE_BYTES and zlib.crc32(page) % 64 == 0
            ):
                yield digest.hexdigest(), _Piece(path, start, size)
                digest, start, size = hashlib.sha256(), start + size, 0
    if size:
        yield digest.hexdigest(), _Piece(path, start, size)


class Copy:
    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self._incoming = folder.with_suffix(".incoming")
        self._settled: dict[str, tuple[tuple[int, ...], list[tuple[str, _Piece]]]] = {}
        self._pieces: dict[str, _Piece] = {}

    def scan(self) -> Listing:
        listing: Listing = {}
        known, self._settled, self._pieces, now = self._settled, {}, {}, time.time_ns()
        for path in self._folder.rglob("*"):
            name, status = path.relative_to(self._folder).as_posix(), path.lstat()
            if path.is_dir():
                listing[name] = None
                continue
            mark = (status.st_ino, status.st_size, status.st_mtime_ns, status.st_ctime_ns)
            known_mark, pieces = known.get(name, ((), []))
            if known_mark != mark:
                pieces = list(_cut(path))
            if now - max(status.st_ctime_ns, status.st_mtime_ns) > _SETTLE_NS:
                self._settled[name] = mark, pieces
            self._pieces.update(pieces)
            listing[name] = File(status.st_mtime_ns, [digest for digest, _ in pieces])
        return listing

    def send(self, wanted: Iterable[str]) -> list[str | bytes]:
        """Each of these pieces of the last scan: its digest, then its compressed content."""
        return [part for digest in wanted for part in (digest, pack(self._pieces[digest].read()))]

    def receive(self, packed: Mapping[str, bytes | None]) -> None:
        """Take pieces that `update` will need."""
        self._incoming.mkdir(parents=True, exist_ok=True)
        for digest, content in packed.items():
            content = unpack(content, digest)
            (self._incoming / digest).write_bytes(content)
            self._pieces[digest] = _Piece(self._incoming / digest, 0, len(content))

    def update(self, current: Listing, target: Listing) -> None:
        """Go from the last scan, `current`, to `target`."""
        self._incoming.mkdir(parents=True, exist_ok=True)
        # New files are put together first, since they may use pieces of those that they replace.
        made: dict[str, Path] = {}
        for name, file in target.items():
            if not Path(os.path.normpath(self._folder / name)).is_relative_to(self._folder):
                raise DamagedError
            if file and file != current.get(name):
                path = made[name] = self._incoming / f"file-{len(made)}"
                with path.open("wb") as output:
                    output.writelines(self._pieces[digest].read() for digest in file.pieces)
                os.utime(path, ns=(file.modified_ns, file.modified_ns))
        for name in sorted(current, reverse=True):
            if name not in target or target[name] != current[name]:
                remove = Path.unlink if current[name] else Path.rmdir
                remove(self._folder / name)
        self._folder.mkdir(parents=True, exist_ok=True)
        for name in sorted(target):
            if name in made:
                made[name].replace(self._folder / name)
            elif target[name] is None:
                (self._folder / name).mkdir(exist_ok=True)
        shutil.rmtree(self._incoming)

    def erase(self) -> None:
        for folder in (self._folder, self._incoming):
            shutil.rmtree(folder, ignore_errors=True)
