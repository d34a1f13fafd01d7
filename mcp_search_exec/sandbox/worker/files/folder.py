"""A folder that the user lends, as a volume.

Every path of a guest's goes to wasmtime's WASI, which keeps `..` and links from leading out of the
folder, without races. WASI can be called only from wasm, so each folder has an instance of a tiny
module that passes calls on.
"""

from __future__ import annotations

import functools
import struct
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

import wasmtime

from ..wasm import Instance, LinkedModule, new_engine
from . import direct
from .names import host_misreads
from .volume import Errno, FileError, Handle, HostFolder, Kind, Mode, Stat

# The WASI functions that we use, with their parameters: i for i32, I for i64.
_CALLS = {
    "fd_close": "i",
    "fd_filestat_get": "ii",
    "fd_filestat_set_size": "iI",
    "fd_pread": "iiiIi",
    "fd_pwrite": "iiiIi",
    "fd_readdir": "iiiIi",
    "path_create_directory": "iii",
    "path_filestat_get": "iiiii",
    "path_filestat_set_times": "iiiiIIi",
    "path_open": "iiiiiIIii",
    "path_readlink": "iiiiii",
    "path_remove_directory": "iii",
    "path_rename": "iiiiii",
    "path_unlink_file": "iii",
}
FILESTAT = struct.Struct("<QQB7xQQQQQ")
DIRENT = struct.Struct("<QQIB3x")
RIGHT_READ, RIGHT_WRITE = 1 << 1, 1 << 6
MAX_PATH_BYTES = 4096

_ROOT = 3  # the descriptor of the one preopened folder
# Where things lie in the passing module's memory.
_RESULT, _IOVEC, _PATH, _OTHER_PATH, _BUFFER = 0, 64, 4096, 8192, 1 << 16
_BUFFER_BYTES = 1 << 20
_LARGE_FILE_BYTES = 1 << 16


@functools.cache
def _passing_module() -> LinkedModule:
    imports, exports = [], []
    for name, letters in _CALLS.items():
        types = " ".join("i64" if letter == "I" else "i32" for letter in letters)
        signature = f"(param {types}) (result i32)"
        arguments = " ".join(f"(local.get {index})" for index in range(len(letters)))
        imports.append(f'(import "wasi_snapshot_preview1" "{name}" (func ${name} {signature}))')
        exports.append(f'(func (export "{name}") {signature} (call ${name} {arguments}))')
    memory = f'(memory (export "memory") {(_BUFFER + _BUFFER_BYTES) >> 16})'
    engine = new_engine("cranelift")
    text = f"(module {' '.join(imports)} {memory} {' '.join(exports)})"
    return LinkedModule(engine, wasmtime.Module(engine, text))


class _Wasi(Instance):
    def run(self, name: str, *arguments: int) -> int:
        """Call a WASI function, and give the 32-bit result that it may have stored."""
        if errno := self.call(name, *arguments):
            raise FileError(Errno(errno))
        return int.from_bytes(self.view(_RESULT, 4), "little")

    def path(self, path: str, at: int = _PATH) -> tuple[int, int]:
        # On Windows, wasmtime takes a `C:` in the middle of a path for that drive.
        if host_misreads(path):
            raise FileError(Errno.ENOENT)
        encoded = path.encode("utf-8", "surrogatepass")
        if len(encoded) > MAX_PATH_BYTES:
            raise FileError(Errno.ENAMETOOLONG)
        self.write(at, encoded)
        return at, len(encoded)

    def transfer(self, name: str, descriptor: int, offset: int, size: int) -> int:
        self.write(_IOVEC, struct.pack("<II", _BUFFER, size))
        return self.run(name, descriptor, _IOVEC, 1, offset, _RESULT)

    def stat(self, name: str, *arguments: int) -> Stat:
        self.run(name, *arguments, _RESULT)
        _, inode, kind, links, size, _, modified, _ = FILESTAT.unpack(self.view(_RESULT, 64))
        return Stat(Kind(kind), size, modified, inode, links)


class _OpenFile(Handle):
    def __init__(self, wasi: _Wasi, descriptor: int) -> None:
        self._wasi = wasi
        self.descriptor = descriptor

    def stat(self) -> Stat:
        return self._wasi.stat("fd_filestat_get", self.descriptor)

    def read(self, offset: int, size: int) -> bytes:
        count = self._wasi.transfer("fd_pread", self.descriptor, offset, min(size, _BUFFER_BYTES))
        return self._wasi.read(_BUFFER, count)

    def write(self, offset: int, data: memoryview) -> int:
        chunk = data[:_BUFFER_BYTES]
        self._wasi.write(_BUFFER, chunk)
        return self._wasi.transfer("fd_pwrite", self.descriptor, offset, len(chunk))

    def resize(self, size: int) -> None:
        self._wasi.run("fd_filestat_set_size", self.descriptor, size)

    def close(self) -> None:
        self._wasi.run("fd_close", self.descriptor)


class _LargeFile(_OpenFile):
    """Open for reading only. `readers` holds its second handle until that is closed."""

    def __init__(
        self, wasi: _Wasi, descriptor: int, reader: BinaryIO, readers: set[BinaryIO]
    ) -> None:
        super().__init__(wasi, descriptor)
        self._reader, self._readers = reader, readers
        readers.add(reader)

    def read(self, offset: int, size: int) -> bytes:
        try:
            self._reader.seek(offset)
            return self._reader.read(min(size, _BUFFER_BYTES))
        except (OSError, ValueError, OverflowError):
            return super().read(offset, size)

    def close(self) -> None:
        self._readers.discard(self._reader)
        self._reader.close()
        super().close()


class LentFolder(HostFolder):
    """Nothing is opened until a guest first looks inside."""

    def __init__(self, at: str, *, writable: bool) -> None:
        self._at = at
        self.writable = writable
        self._opened: _Wasi | None = None
        self._readers: set[BinaryIO] = set()
        self.available = True
        self.was_missed = False  # whether a guest looked inside while it was unavailable

    @functools.cached_property
    def path(self) -> Path:
        return Path(self._at)

    @property
    def _wasi(self) -> _Wasi:
        if self._opened is None:
            if not self.available:
                self.was_missed = True
                raise FileError(Errno.ENODEV)
            config = wasmtime.WasiConfig()
            try:
                config.preopen_dir(str(self.path), "/", self.writable)
            except (OSError, wasmtime.WasmtimeError) as error:
                self.was_missed = True
                raise FileError(Errno.ENOENT) from error
            self._opened = _Wasi(_passing_module(), wasi=config)
        return self._opened

    def stat(self, path: str, follow_links: bool = True) -> Stat:
        wasi = self._wasi
        return wasi.stat("path_filestat_get", _ROOT, follow_links, *wasi.path(path))

    def open(self, path: str, mode: Mode) -> _OpenFile:
        wasi = self._wasi
        flags = mode.create | mode.directory << 1 | mode.exclusive << 2 | mode.truncate << 3
        rights = mode.read * RIGHT_READ | mode.write * RIGHT_WRITE
        arguments = (_ROOT, mode.follow_links, *wasi.path(path), flags, rights, 0, 0, _RESULT)
        file = _OpenFile(wasi, wasi.run("path_open", *arguments))
        if mode.read and not (mode.changes or mode.directory):
            stat = file.stat()
            if stat.size > _LARGE_FILE_BYTES and (
                reader := direct.open_same_file(self.path, path, stat)
            ):
                return _LargeFile(wasi, file.descriptor, reader, self._readers)
        return file

    def list(self, path: str) -> dict[str, Kind]:
        folder = self.open(path, Mode(directory=True))
        entries, cookie, used = {}, 0, _BUFFER_BYTES
        try:
            with suppress(OSError, ValueError):
                return direct.list_folder(self.path, path)
            while used == _BUFFER_BYTES:
                used = self._wasi.run(
                    "fd_readdir", folder.descriptor, _BUFFER, _BUFFER_BYTES, cookie, _RESULT
                )
                block, at = self._wasi.read(_BUFFER, used), 0
                while at + DIRENT.size <= used:
                    following, _, length, kind = DIRENT.unpack_from(block, at)
                    at += DIRENT.size + length
                    if at <= used:  # else the entry is cut, and comes again in the next block
                        entries[block[at - length : at].decode("utf-8", "replace")] = Kind(kind)
                        cookie = following
        finally:
            folder.close()
        return {name: kind for name, kind in entries.items() if name not in (".", "..")}

    def read_link(self, path: str) -> bytes:
        wasi = self._wasi
        size = wasi.run("path_readlink", _ROOT, *wasi.path(path), _BUFFER, MAX_PATH_BYTES, _RESULT)
        return wasi.read(_BUFFER, size)

    def make_directory(self, path: str) -> None:
        self._wasi.run("path_create_directory", _ROOT, *self._wasi.path(path))

    def remove(self, path: str, *, directory: bool) -> None:
        name = "path_remove_directory" if directory else "path_unlink_file"
        self._wasi.run(name, _ROOT, *self._wasi.path(path))

    def rename(self, old: str, new: str) -> None:
        wasi = self._wasi
        wasi.run("path_rename", _ROOT, *wasi.path(old), _ROOT, *wasi.path(new, _OTHER_PATH))

    def set_times(self, path: str, accessed_ns: int, modified_ns: int, flags: int) -> None:
        place = (_ROOT, True, *self._wasi.path(path))
        self._wasi.run("path_filestat_set_times", *place, accessed_ns, modified_ns, flags)

    def close(self) -> None:
        while self._readers:
            self._readers.pop().close()
        if self._opened:
            self._opened.close()
            self._opened = None
