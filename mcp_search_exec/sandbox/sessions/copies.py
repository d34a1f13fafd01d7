"""One server's copy of a session's folder: listing it by content, and making it match a listing.

Files are cut into pieces, so that a small change to a large file moves little. These functions
block. A worker writes the folder, so no link in it is followed, and only files and folders count.
"""

from __future__ import annotations

import hashlib
import os
import secrets
import shutil
import stat
import time
import zlib
from collections.abc import Callable, Iterator, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Annotated, BinaryIO, NamedTuple

from pydantic import Field

from ...folders import has_settled, open_within, parent_within, remove_within, version_of
from .session import CHECKPOINTS, walk

MAX_PIECE_BYTES = 2 << 20
_MIN_PIECE_BYTES = 256 << 10
_PAGE_BYTES = 4096


class File(NamedTuple):
    modified_ns: int
    pieces: list[Annotated[str, Field(pattern="^[0-9a-f]{64}$")]]  # each one's SHA-256


Listing = dict[str, File | None]  # by relative path; None for a folder
# Gives the content of each piece in turn. What is wrong or empty counts as lost.
Fetch = Callable[[list[str]], Iterator[bytes]]


class Piece(NamedTuple):
    name: str
    start: int
    size: int


def digests(listing: Listing) -> set[str]:
    return {digest for file in listing.values() if file for digest in file.pieces}


def _cut(file: BinaryIO, name: str) -> Iterator[tuple[str, Piece]]:
    """Where a piece ends depends on its last page, so pages that move along are cut as before."""
    digest, start, size = hashlib.sha256(), 0, 0
    while page := file.read(_PAGE_BYTES):
        digest.update(page)
        size += len(page)
        if size >= MAX_PIECE_BYTES or (size >= _MIN_PIECE_BYTES and zlib.crc32(page) % 64 == 0):
            yield digest.hexdigest(), Piece(name, start, size)
            digest, start, size = hashlib.sha256(), start + size, 0
    if size:
        yield digest.hexdigest(), Piece(name, start, size)


class Copy:
    def __init__(self, folder: Path) -> None:
        # A worker could put a link in place of the folder itself, though not of the one above it.
        self._root, self._prefix = folder.parent, f"{folder.name}/"
        self._folder = folder
        self._settled: dict[str, tuple[tuple[int, ...], list[tuple[str, Piece]]]] = {}
        self._pieces: dict[str, Piece] = {}
        self.size = 0  # at the last scan

    def scan(self, check_cancelled: Callable[[], None] = lambda: None) -> Listing:
        listing: Listing = {}
        settled, self._pieces, now = {}, {}, time.time_ns()
        found, self.size = walk(self._folder)
        for name, status in found.items():
            if stat.S_ISDIR(status.st_mode):
                listing[name] = None
                continue
            mark = version_of(status)
            known_mark, pieces = self._settled.get(name, ((), []))
            if known_mark != mark:
                with open_within(self._root, self._prefix + name) as file:
                    pieces = []
                    for piece in _cut(file, name):
                        check_cancelled()
                        pieces.append(piece)
            never_changes = name.startswith(f"{CHECKPOINTS}/")
            if never_changes or has_settled(status, now):
                settled[name] = mark, pieces
            self._pieces.update(pieces)
            listing[name] = File(status.st_mtime_ns, [digest for digest, _ in pieces])
        self._settled = settled
        return listing

    @property
    def pieces(self) -> Mapping[str, Piece]:
        """Those of the last scan, by digest, each file's together."""
        return self._pieces

    def read(self, digest: str) -> bytes:
        """A piece of the last scan."""
        name, start, size = self._pieces[digest]
        with open_within(self._root, self._prefix + name) as file:
            file.seek(start)
            return file.read(size)

    def update(self, current: Listing, target: Listing, fetch: Fetch) -> list[str]:
        """Go from the last scan, `current`, to `target`. Gives the files that are lost."""
        with suppress(FileExistsError):
            self._folder.mkdir(parents=True)
        changed = {n: file for n, file in target.items() if file and file != current.get(n)}
        # New files are put together first, since they may use pieces of those that they replace.
        made = self._assemble(changed, fetch)
        for name in sorted(current, reverse=True):
            if name not in target or target[name] != current[name]:
                with parent_within(self._root, self._prefix + name) as (parent, last):
                    (os.unlink if current[name] else os.rmdir)(last, dir_fd=parent)
        for name in sorted(target):
            if name in made:
                self._move(made[name], name)
            elif target[name] is None and current.get(name, True) is not None:
                with parent_within(self._root, self._prefix + name) as (parent, last):
                    os.mkdir(last, dir_fd=parent)
        return [name for name in changed if name not in made]

    def _assemble(self, files: dict[str, File], fetch: Fetch) -> dict[str, str]:
        """Gives the temporary name of each file that could be made."""
        needed = (digest for file in files.values() for digest in file.pieces)
        missing = dict.fromkeys(digest for digest in needed if digest not in self._pieces)
        arriving, made, partial = fetch(list(missing)), {}, []
        for name, file in files.items():
            temporary, whole = f"incoming-{secrets.token_hex(8)}", True
            with open_within(self._root, self._prefix + temporary, "xb") as output:
                for digest in file.pieces:
                    if digest in missing:
                        del missing[digest]
                        if hashlib.sha256(content := next(arriving)).hexdigest() == digest:
                            self._pieces[digest] = Piece(temporary, output.tell(), len(content))
                    elif digest in self._pieces:
                        content = self.read(digest)
                    if digest in self._pieces:
                        output.write(content)
                        output.flush()  # The same piece may be needed again.
                    else:
                        whole = False
            with parent_within(self._root, self._prefix + temporary) as (parent, last):
                times = file.modified_ns, file.modified_ns
                os.utime(last, ns=times, dir_fd=parent, follow_symlinks=parent is None)
            if whole:
                made[name] = temporary
            else:
                partial.append(temporary)
        for temporary in partial:
            remove_within(self._root, self._prefix + temporary)
        return made

    def _move(self, name: str, new_name: str) -> None:
        with (
            parent_within(self._root, self._prefix + name) as (source, old),
            parent_within(self._root, self._prefix + new_name) as (destination, new),
        ):
            os.replace(old, new, src_dir_fd=source, dst_dir_fd=destination)

    def erase(self) -> None:
        shutil.rmtree(self._folder, ignore_errors=True)
