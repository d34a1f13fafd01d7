"""A worker that does a little of everything that workers do, and says how it is confined."""

from __future__ import annotations

import mmap
import os
from importlib import import_module
from pathlib import Path

from .channel import Channel
from .confinement import in_force, refused

# Imported only once confined: our own, Python's and an installed package's, with native code.
_LATE_IMPORTS = ("..text", "zlib", "pyexpat", "lxml.etree")


def main() -> None:
    channel = Channel()
    for name in _LATE_IMPORTS:
        import_module(name, __package__)
    Path.cwd()
    for folder in map(Path, channel.receive()[0]["writable"]):
        (inner := folder / str(os.getpid())).mkdir()
        (inner / "draft").write_bytes(os.urandom(8))
        with (inner / "draft").replace(inner / "file").open("r+b") as file:
            mmap.mmap(file.fileno(), 0).close()
        for path in inner.iterdir():
            path.unlink()
    channel.send({"in_force": in_force, "refused": refused})
    channel.receive()
