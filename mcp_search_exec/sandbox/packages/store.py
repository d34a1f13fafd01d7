"""Installed packages on disk, in CACHE_DIR/packages.

A bundle's name has a hash of its content, so nothing that is installed later can change what a name
means. Its bytecode is a second zip file, and a record says which bundles some requirements resolved
to. All are written in a staging folder and renamed into place, so a stopped or concurrent install
leaves nothing half done.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import tempfile
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from pathlib import Path
from typing import NamedTuple

import anyio

from ... import system
from .places import packages_folder

MAX_BYTES = 500 << 20
_ABANDONED_S = 3600
# CACHE_DIR may hold things of the user's, even a `packages` folder of their own.
_OURS = re.compile(r"[\w.+!-]+-[\da-f]{16}\.(?:zip|json|[\da-f]{8}\.bytecode)|staging-\w{8}")


class Package(NamedTuple):
    name: str
    version: str
    bundle: str  # the file's name, less `.zip`

    @property
    def file(self) -> str:
        return f"{self.bundle}.zip"


class Resolution(NamedTuple):
    packages: list[Package]
    notes: list[str]
    made_at: float


class Store:
    def __init__(self, cache_dir: Path) -> None:
        self.folder = packages_folder(cache_dir)

    def entries(self) -> list[Path]:
        return [path for path in self.folder.glob("*") if _OURS.fullmatch(path.name)]

    def bundles(self) -> list[Path]:
        return [path for path in self.entries() if path.suffix == ".zip"]

    def has(self, name: str) -> bool:
        """Also marks the file as in use, unless the cache is read-only."""
        with suppress(OSError):
            os.utime(self.folder / name)
        return (self.folder / name).is_file()

    def find(self, key: object) -> Resolution | None:
        record = _record_name(key)
        try:
            packages, notes, made_at = json.loads((self.folder / record).read_bytes())
            found = Resolution([Package(*fields) for fields in packages], notes, float(made_at))
        except (OSError, ValueError, TypeError):
            return None
        names = [record, *(package.file for package in found.packages)]
        return found if all(map(self.has, names)) else None

    @asynccontextmanager
    async def staging(self) -> AsyncIterator[Path]:
        folder = await anyio.to_thread.run_sync(self.new_staging)
        try:
            yield folder
        finally:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(remove, folder)

    def new_staging(self) -> Path:
        system.make_private_folder(self.folder)
        return Path(tempfile.mkdtemp(prefix="staging-", dir=self.folder))

    def publish(self, key: object, resolution: Resolution, staging: Path) -> None:
        """Take the bundles from `staging`, and then record the resolution."""
        self.take([package.file for package in resolution.packages], staging)
        record = staging / _record_name(key)
        record.write_text(json.dumps(resolution), encoding="utf-8")
        record.replace(self.folder / record.name)

    def take(self, names: list[str], staging: Path) -> None:
        """Move in those that are missing. Windows cannot replace one that a worker has open."""
        for name in names:
            if not self.has(name):
                (staging / name).replace(self.folder / name)
        self._prune()

    def _prune(self) -> None:
        """Remove the least recently used beyond the size bound, and what stopped installs left."""
        entries = []
        for path in self.entries():
            with suppress(OSError):
                status = path.stat()
                entries.append((status.st_mtime, status.st_size, path))
        total = 0
        for used_at, size, path in sorted(entries, reverse=True):
            if path.suffix:
                total += size
            if total > MAX_BYTES if path.suffix else time.time() - used_at > _ABANDONED_S:
                remove(path)


def _record_name(key: object) -> str:
    return f"record-{hashlib.sha256(repr(key).encode()).hexdigest()[:16]}.json"


def remove(path: Path) -> None:
    if path.is_dir():
        shutil.rmtree(system.without_length_limit(str(path)), ignore_errors=True)
    else:
        with suppress(OSError):  # Windows keeps a file that a worker has open.
            path.unlink()
