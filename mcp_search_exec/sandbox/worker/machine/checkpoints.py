"""Checkpoints: how a session's memory differs from the snapshot.

A checkpoint is a folder of layers, and each call adds one with the pages that it changed. A layer
is a line of JSON, then the pages, then a CRC-32 of both. It names the layers below it, and is never
changed once written, so a store can tell by its name whether it has it already.

A set of pages is an int, with a bit for each page.
"""

from __future__ import annotations

import json
import mmap
import zlib
from bisect import bisect_right
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass
from itertools import accumulate, zip_longest
from pathlib import Path
from typing import Any, NamedTuple

from xxhash import xxh3_128_digest

from mcp_search_exec import system
from mcp_search_exec.folders import replacing

from ...protocol.messages import Build, Turn
from .machine import Machine

FORMAT = 2
_PAGE_BYTES = 4096
_BLOCK_BYTES = 256 << 10  # what is compared at once, and the least that is mapped
_HASHED_BYTES = 64 << 10  # WebAssembly's page, by which memory grows
_DIGITS = bytes.maketrans(b"\0\1", b"01")

_Run = tuple[int, int]  # the start and size of neighbouring pages, in bytes


class UnusableCheckpointError(Exception):
    """The checkpoint is missing or damaged, or was taken against another snapshot."""


class _Header(NamedTuple):
    format: int
    snapshot_sha256: str
    call: int
    memory_bytes: int
    below: list[str]  # the other layers' names, the oldest first
    runs: list[_Run]
    descriptors: list[Any]


class _Hashes(NamedTuple):
    """Of memory as it was last saved. Hashing is far quicker than reading the layers back."""

    blocks: list[bytes]  # of all of it, where the system cannot say which pages were written
    pages: dict[int, bytes]  # by address. A saved page that has none is saved again if in doubt.


class Restored(NamedTuple):
    call: int
    lost_files: list[str]


@dataclass
class _Layer:
    path: Path
    starts: list[int]  # each run's place in memory
    offsets: list[int]  # and in the file, followed by the end of the last
    live: int  # the pages that no later layer holds

    @classmethod
    def of(cls, path: Path, header_bytes: int, runs: list[_Run], pages: int) -> _Layer:
        offsets = list(accumulate((size for _, size in runs), initial=header_bytes))
        return cls(path, [start for start, _ in runs], offsets, pages)

    def offset_of(self, address: int) -> int:
        run = bisect_right(self.starts, address) - 1
        return self.offsets[run] + address - self.starts[run]

    def is_worth_keeping(self, layer_count: int) -> bool:
        """If not, its live pages are written again, which bounds the layers' size and number."""
        live = self.live.bit_count()
        stored = (self.offsets[-1] - self.offsets[0]) // _PAGE_BYTES
        return live > max(stored // 2, 8 * layer_count)


class Checkpoint:
    """What has been saved of one machine, which began as a copy of the build's snapshot."""

    def __init__(self, machine: Machine, build: Build, folder: Path) -> None:
        self._machine, self._build, self._folder = machine, build, folder
        self._layers: list[_Layer] = []
        self._hashes = _Hashes([], {})

    def restore(self) -> Restored:
        """Lay the newest state in the folder over the machine. On failure, discard the machine."""
        try:
            top = max(path for path in self._folder.iterdir() if not path.suffix)
            with top.open("rb") as file:
                header = _Header(*json.loads(file.readline()))
            if header[:2] != (FORMAT, self._build.snapshot_sha256):
                raise UnusableCheckpointError
            self._machine.grow_to(header.memory_bytes)
            for name in (*header.below, top.name):
                self._add(self._read_layer(self._folder / name))
            if self._written_pages() is not None:
                for layer in self._layers:
                    self._map(layer)
            written, saved = self._written_pages(), self._saved_pages
            self._hashes = _Hashes([], self._hash_pages(saved & (written or saved)))
            return Restored(header.call, self._machine.descriptors.restore(header.descriptors))
        except (OSError, ValueError, TypeError, MemoryError) as error:
            raise UnusableCheckpointError from error

    def _read_layer(self, path: Path) -> _Layer:
        memory = self._machine.view(0, self._machine.memory_bytes)
        with path.open("rb") as file:
            line = file.readline()
            runs, checksum = _Header(*json.loads(line)).runs, zlib.crc32(line)
            for start, size in runs:
                file.readinto(memory[start : start + size])
                checksum = zlib.crc32(memory[start : start + size], checksum)
            if file.read() != checksum.to_bytes(4):
                raise UnusableCheckpointError
        return _Layer.of(path, len(line), runs, self._pages(runs))

    def save(self, turn: Turn) -> None:
        """Raises OSError if it cannot, and the last checkpoint then stands."""
        written = self._written_pages()
        pages, hashes = self._changes_by_system(written) if written else self._changes_by_hashing()
        kept = []
        for layer in self._layers:
            if not layer.path.exists():  # Something has tidied the temporary folder.
                pages |= layer.live
        for layer in self._layers:
            remains = _Layer(layer.path, layer.starts, layer.offsets, layer.live & ~pages)
            if remains.is_worth_keeping(len(self._layers)):
                kept.append(remains)
            else:
                pages |= remains.live
        new = self._write_layer(turn, pages, [layer.path.name for layer in kept])
        self._layers, self._hashes = [*kept, new], hashes
        if written is not None:
            self._map(new)
        for path in set(self._folder.iterdir()) - {layer.path for layer in self._layers}:
            with suppress(OSError):
                path.unlink()

    def _write_layer(self, turn: Turn, pages: int, below: list[str]) -> _Layer:
        machine, runs = self._machine, _runs(pages)
        origin = FORMAT, self._build.snapshot_sha256, turn.number
        header = _Header(*origin, machine.memory_bytes, below, runs, machine.descriptors.save())
        line = json.dumps(header).encode()
        line += b" " * (-(len(line) + 1) % _PAGE_BYTES) + b"\n"  # Only aligned pages can be mapped.
        path = self._folder / f"{turn.number:010}-{turn.new_state}"
        self._folder.mkdir(parents=True, exist_ok=True)
        with replacing(path) as file:
            checksum = 0
            for piece in (memoryview(line), *(machine.view(*run) for run in runs)):
                file.write(piece)
                checksum = zlib.crc32(piece, checksum)
            file.write(checksum.to_bytes(4))
        return _Layer.of(path, len(line), runs, pages)

    def _add(self, new: _Layer) -> None:
        for layer in self._layers:
            layer.live &= ~new.live
        self._layers.append(new)

    def _written_pages(self) -> int | None:
        """Those written since they were mapped from a file. None where the system cannot say."""
        machine = self._machine
        if not (machine.snapshot_is_mapped and mmap.PAGESIZE == _PAGE_BYTES):
            return None
        flags = system.written_pages(machine.address, machine.memory_bytes)
        return int(flags.translate(_DIGITS)[::-1], 2) if flags else None

    def _map(self, layer: _Layer) -> None:
        """Back whole blocks of memory by the layer's file, so that they count as unwritten."""
        with layer.path.open("rb") as file:
            for start, size in _whole_blocks(_runs(layer.live)):
                address = self._machine.address + start
                system.map_file_over(address, size, file.fileno(), layer.offset_of(start))

    def _hash_blocks(self) -> list[bytes]:
        memory = self._machine.view(0, self._machine.memory_bytes)
        starts = range(0, len(memory), _HASHED_BYTES)
        return [xxh3_128_digest(memory[start : start + _HASHED_BYTES]) for start in starts]

    def _hash_pages(self, pages: int) -> dict[int, bytes]:
        memory = self._machine.view(0, self._machine.memory_bytes)
        return {
            at: xxh3_128_digest(memory[at : at + _PAGE_BYTES])
            for start, size in _runs(pages)
            for at in range(start, start + size, _PAGE_BYTES)
        }

    @property
    def _saved_pages(self) -> int:
        return sum(layer.live for layer in self._layers)  # No page is live in two layers.

    def _changes_by_system(self, written: int) -> tuple[int, _Hashes]:
        # Saved even if they are as before, since only saving gets them mapped again.
        whole = self._pages(list(_whole_blocks(_runs(written))))
        pages = self._hash_pages(written & ~whole)
        return whole | self._differing(pages), _Hashes([], pages)

    def _changes_by_hashing(self) -> tuple[int, _Hashes]:
        blocks, saved = self._hash_blocks(), self._saved_pages
        pairs = enumerate(zip_longest(blocks, self._hashes.blocks))
        differing = (index for index, (now, before) in pairs if now != before)
        doubtful = self._pages([(index * _HASHED_BYTES, _HASHED_BYTES) for index in differing])
        new = self._pages(list(self._unlike_snapshot(doubtful & ~saved)))
        pages = self._hash_pages(doubtful & saved | new)
        return self._differing(pages), _Hashes(blocks, self._hashes.pages | pages)

    def _differing(self, hashes: dict[int, bytes]) -> int:
        before = self._hashes.pages
        return self._pages([(at, _PAGE_BYTES) for at, it in hashes.items() if it != before.get(at)])

    def _unlike_snapshot(self, pages: int) -> Iterator[_Run]:
        """Those that differ from the snapshot, or from zeros beyond its end."""
        memory = self._machine.view(0, self._machine.memory_bytes)
        with Path(self._build.snapshot).open("rb", buffering=0) as file:
            for first, size in _runs(pages):
                file.seek(first)
                for start in range(first, first + size, _BLOCK_BYTES):
                    now = memory[start : min(start + _BLOCK_BYTES, first + size)]
                    before = file.read(len(now)).ljust(len(now), b"\0")
                    # `startswith` is a memcmp, where `==` on a memoryview goes byte by byte.
                    if not before.startswith(now):
                        for at in range(0, len(now), _PAGE_BYTES):
                            if not before.startswith(now[at : at + _PAGE_BYTES], at):
                                yield start + at, _PAGE_BYTES

    def _pages(self, runs: list[_Run]) -> int:
        digits = bytearray(b"0") * (self._machine.memory_bytes // _PAGE_BYTES)
        for start, size in runs:
            first, count = start // _PAGE_BYTES, size // _PAGE_BYTES
            digits[first : first + count] = b"1" * count
        return int(digits[::-1], 2)


def _runs(pages: int) -> list[_Run]:
    digits, runs, end = f"0{pages:b}"[::-1], [], 0
    while (start := digits.find("1", end)) >= 0:  # Several times as fast as a regular expression.
        end = digits.find("0", start)
        runs.append((start * _PAGE_BYTES, (end - start) * _PAGE_BYTES))
    return runs


def _whole_blocks(runs: list[_Run]) -> Iterator[_Run]:
    for start, size in runs:
        first, end = start + -start % _BLOCK_BYTES, (start + size) // _BLOCK_BYTES * _BLOCK_BYTES
        if first < end:
            yield first, end - first
