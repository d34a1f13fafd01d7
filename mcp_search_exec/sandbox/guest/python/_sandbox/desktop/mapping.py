"""`mmap`, for reading. WebAssembly cannot map a file, so the map is a copy of it."""

import io
import os
from collections.abc import Iterator
from types import ModuleType
from typing import Any, Self

from ..hooks import after_import


class _Copy(bytes):
    """Like a read-only map, it is both a buffer and a file."""

    _file: io.BytesIO

    def __new__(cls, content: bytes) -> Self:
        copy = super().__new__(cls, content)
        copy._file = io.BytesIO(content)
        return copy

    def __getattr__(self, name: str) -> Any:
        if name not in ("read", "readline", "seek", "seekable", "tell", "close", "closed", "flush"):
            raise AttributeError(f"a read-only map has no attribute {name!r}")
        return getattr(self._file, name)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.close()

    def size(self) -> int:
        return len(self)

    def find(self, sub: Any, start: Any = None, end: Any = None) -> int:
        return super().find(sub, self.tell() if start is None else start, end)

    def rfind(self, sub: Any, start: Any = None, end: Any = None) -> int:
        return super().rfind(sub, self.tell() if start is None else start, end)

    def __iter__(self) -> Iterator[bytes]:  # type: ignore[override]
        return (self[at : at + 1] for at in range(len(self)))


@after_import("mmap")
def _patch_mmap(module: ModuleType) -> None:
    def map_for_reading(
        cls: type, fileno: int, length: int, *, access: int = 0, offset: int = 0, **options: object
    ) -> _Copy:
        if access != module.ACCESS_READ and options.get("prot") != 1:  # PROT_READ
            raise OSError("mmap is unavailable, except with access=mmap.ACCESS_READ")
        return _Copy(os.pread(fileno, length or os.fstat(fileno).st_size - offset, offset))

    module.mmap.__new__ = staticmethod(map_for_reading)
