"""The file operations behind the guest's node/fs.js."""

from __future__ import annotations

from contextlib import closing
from typing import Any

from ...files.volume import Errno, FileError, Kind, Mode
from ...machine.machine import Machine

_MAX_READ_BYTES = 1 << 20
_MAX_TEXT_BYTES = 1 << 23  # A longer file is read in pieces, and decoded by the guest.

_REASONS = {
    Errno.EACCES: "permission denied",
    Errno.EEXIST: "file already exists",
    Errno.EISDIR: "illegal operation on a directory",
    Errno.ENODEV: "no such device",
    Errno.ENOENT: "no such file or directory",
    Errno.ENOSPC: "no space left on device",
    Errno.ENOTDIR: "not a directory",
    Errno.ENOTEMPTY: "directory not empty",
    Errno.EROFS: "read-only file system",
    Errno.EXDEV: "cross-device link not permitted",
}


def reason_for(error: FileError) -> str:
    return _REASONS.get(error.errno, "operation not permitted")


def file_read(machine: Machine, path: str, offset: int, size: int) -> bytes:
    size = min(size, _MAX_READ_BYTES)
    data = bytearray()
    with closing(machine.files.open(path, Mode())) as handle:
        if handle.stat().kind is Kind.DIRECTORY:
            raise FileError(Errno.EISDIR)
        while len(data) < size and (chunk := handle.read(offset + len(data), size - len(data))):
            data += chunk
    return bytes(data)


def file_read_text(machine: Machine, path: str) -> str | None:
    if machine.files.stat(path).size > _MAX_TEXT_BYTES:
        return None
    return machine.files.read(path, _MAX_TEXT_BYTES).decode(errors="replace")


def file_write(machine: Machine, path: str, data: bytes, flag: str) -> None:
    if "x" in flag and machine.files.exists(path):
        raise FileError(Errno.EEXIST)
    machine.files.write(path, data, append=flag.startswith("a"))


def file_stat(machine: Machine, path: str, follow_links: bool) -> dict[str, Any]:
    found = machine.files.stat(path, follow_links)
    return {"kind": found.kind.name, "size": found.size, "mtimeMs": found.modified_ns / 1e6}


def file_kind(machine: Machine, path: str) -> str | None:
    try:
        return machine.files.stat(path, True).kind.name
    except FileError:
        return None


def file_list(machine: Machine, path: str) -> dict[str, str]:
    return {name: kind.name for name, kind in machine.files.list(path).items()}


def file_remove(machine: Machine, path: str, directory: bool) -> None:
    machine.files.remove(path, directory=directory)


def file_mkdir(machine: Machine, path: str) -> None:
    machine.files.make_directory(path)


def file_rename(machine: Machine, old: str, new: str) -> None:
    machine.files.rename(old, new)
