"""The pictures that go back with the reply. The host makes them fit it."""

import io
import os
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from . import call

MAX_SIDE = 2000  # Model APIs shrink a larger picture, or refuse it.


@dataclass(eq=False)
class Picture:
    png: bytes


pictures: list[Picture] = []
shown_files: list[str] = []  # The host attaches any other picture file that was written.
_SUFFIXES = (".png", ".jpg", ".jpeg", ".gif", ".webp")
_MAX_UNPACKED = 5000
_unpacked: dict[str, object] = {}  # each one's version, by its path


def has_room() -> bool:
    limit = call.program.max_images
    if len(pictures) < limit:
        return True
    call.note(f"Only the first {limit} pictures are shown. Use subplots to show more.")
    return False


def encode(image: Any) -> bytes:
    buffer = io.BytesIO()
    image.save(buffer, "png", compress_level=2)
    return buffer.getvalue()


def leave_out(path: str) -> None:
    """Keep a picture that was only unpacked out of the reply, unless it is then changed."""
    if os.fsdecode(path).lower().endswith(_SUFFIXES) and len(_unpacked) < _MAX_UNPACKED:
        _unpacked[str(Path(os.fsdecode(path)).absolute())] = _version(path)


def _version(path: str) -> object:
    with suppress(OSError):
        status = Path(path).stat()
        return status.st_size, status.st_mtime_ns
    return None


def gathered() -> tuple[list[str], list[bytes]]:
    """The files that the host is not to attach, and this call's pictures as PNGs."""
    unchanged = [path for path, version in _unpacked.items() if _version(path) == version]
    return shown_files + unchanged, [picture.png for picture in pictures]


def clear() -> None:
    pictures.clear()
    shown_files.clear()
    _unpacked.clear()
