"""The pieces of one session in SESSION_DIR. Everything here blocks.

A piece is a file named by its SHA-256, or lies in a pack: a line of JSON that lists digests and
sizes, and then those pieces. Each file costs a flush to disk, so most pieces are packed.
"""

from __future__ import annotations

import json
import secrets
from collections.abc import Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from pathlib import Path

from anyio.from_thread import check_cancelled

from ...folders import replacing
from .copies import MAX_PIECE_BYTES, Copy, Piece
from .session import CHECKPOINTS

_PACK = ".pack"
_MAX_LOOSE_PER_CALL = 16
_PACK_BYTES = 32 << 20

_Contents = Mapping[str, tuple[int, int]]  # each piece's start and size in a file, by its digest


def read_pieces(folder: Path, digests: Sequence[str]) -> Iterator[bytes]:
    """A piece that is gone comes as empty."""
    places = {
        digest: (name, *place)
        for name, contents in _list_files(folder).items()
        for digest, place in contents.items()
    }
    for digest in digests:
        if digest not in places:
            yield b""
            continue
        name, start, size = places[digest]
        with (folder / name).open("rb") as file:
            file.seek(start)
            yield file.read(size)


@contextmanager
def adding_pieces(folder: Path, new_digests: Collection[str], copy: Copy) -> Iterator[None]:
    """Store every piece of the copy's last scan, for a record that the block then writes.

    Afterwards the files that are no longer needed are removed, or on failure those just added.
    """
    folder.mkdir(exist_ok=True)
    needed, before = copy.pieces, _list_files(folder)
    kept = [name for name, held in before.items() if _is_worth_keeping(held, needed, new_digests)]
    stored = {digest for name in kept for digest in before[name]}
    files = _arrange({digest: piece for digest, piece in needed.items() if digest not in stored})
    unused = files.keys() - before.keys()
    try:
        for name, pieces in files.items():
            check_cancelled()
            with replacing(folder / name, durable=True) as file:
                if name.endswith(_PACK):
                    file.write(json.dumps(list(pieces.items())).encode() + b"\n")
                file.writelines(map(copy.read, pieces))
        yield
        unused = before.keys() - kept - files.keys()
    finally:
        for name in unused:
            with suppress(OSError):
                (folder / name).unlink()


def _is_worth_keeping(held: _Contents, needed: Collection[str], new: Collection[str]) -> bool:
    # A piece that the server takes for new may be one that it found damaged here.
    if any(digest in new for digest in held):
        return False
    live_bytes = sum(size for digest, (_, size) in held.items() if digest in needed)
    return 2 * live_bytes > sum(size for _, size in held.values())


def _arrange(pieces: Mapping[str, Piece]) -> dict[str, dict[str, int]]:
    """The files to write, each with the sizes of its pieces.

    A checkpoint is soon replaced, so it shares no pack with files, which would be copied each time.
    """
    variables: dict[str, int] = {}
    files: dict[str, int] = {}
    for digest, (name, _, size) in pieces.items():
        (variables if name.startswith(f"{CHECKPOINTS}/") else files)[digest] = size
    if len(files) > _MAX_LOOSE_PER_CALL:
        return _pack(variables) | _pack(files)
    return _pack(variables) | {digest: {digest: size} for digest, size in files.items()}


def _pack(sizes: Mapping[str, int]) -> dict[str, dict[str, int]]:
    packs: dict[str, dict[str, int]] = {}
    room = 0
    for digest, size in sizes.items():
        if size > room:
            pack = packs[secrets.token_hex(8) + _PACK] = {}
            room = _PACK_BYTES
        pack[digest] = size
        room -= size
    return packs


def _list_files(folder: Path) -> dict[str, _Contents]:
    if not folder.is_dir():
        return {}
    return {
        path.name: _read_index(path) if path.suffix == _PACK else {path.name: (0, MAX_PIECE_BYTES)}
        for path in folder.iterdir()
    }


@lru_cache(256)  # A pack never changes, and its name is never used again.
def _read_index(pack: Path) -> _Contents:
    with pack.open("rb") as file:
        line = file.readline(_PACK_BYTES)
    contents, start = {}, len(line)
    with suppress(ValueError, TypeError):  # The pieces of a damaged pack count as gone.
        for digest, size in json.loads(line):
            contents[digest] = start, size
            start += size
    return contents
