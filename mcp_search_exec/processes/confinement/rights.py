"""What a worker may use. Everything else is taken from it."""

from __future__ import annotations

import functools
import os
import sys
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from ... import system


class Rights(NamedTuple):
    """Besides these, a worker may read the program's own files and the system's libraries."""

    memory_bytes: int
    readable: Sequence[str] = ()
    writable: Sequence[str] = ()
    # Whether `writable` is all temporary folders of ours, which Windows may then relabel.
    writes_only_scratch: bool = False

    def stamp(self) -> object:
        """Changes when a folder is replaced. Rights cling to the old one, and cannot be widened."""
        return _mount_table().version(), *map(identity, (*self.readable, *self.writable))


def identity(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116 (pathlib is slow for every call)
    except OSError:
        return None
    return status.st_dev, status.st_ino


_mount_table = functools.cache(system.MountTable)


@functools.cache
def program_folders() -> list[Path]:
    """This package, Python's library and the installed packages.

    Not all of `sys.path`, which may hold the folder that the server was started in.
    """
    package, library = Path(__file__).parents[2], Path(os.__file__).parent
    folders = {package, library, Path(sys.base_exec_prefix, sys.platlibdir)}
    folders.update(
        Path(entry) for entry in os.environ.get("LD_LIBRARY_PATH", "").split(":") if entry
    )
    for entry in map(Path, sys.path):
        with suppress(OSError):
            for record in entry.glob("*.dist-info/METADATA"):
                # Some installers fill the folder with links to where each package really is.
                folders |= {entry, record.resolve().parents[1]}
    return sorted(folder for folder in folders if folder.is_absolute())
