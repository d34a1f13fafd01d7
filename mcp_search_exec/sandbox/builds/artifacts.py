"""Compiled modules and snapshots on disk.

A compiled module is native code, so the folder is private to the user. Each file is written once,
under a name of its own, and then a small record is put in place that points at it. A file whose
size or time differs from its record is never used.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import secrets
import time
from contextlib import suppress
from functools import cached_property
from pathlib import Path
from typing import Any, NamedTuple

from ... import system
from ...folders import replacing, write_private
from ..packages.places import packages_folder
from ..protocol.messages import Build, Compiler
from .guests import COMPILED, Guest

# Raise this when the engine's settings, or what a guest sees of WASI, change.
FORMAT = 1
COMPILERS: tuple[Compiler, ...] = ("cranelift", "winch")  # the better first
_STALE_S = 7 * 86_400
_ABANDONED_S = 3600
# CACHE_DIR may hold things of the user's, even a `sandbox` folder of their own.
_OURS = re.compile(
    rf"(?:{'|'.join(COMPILED)})"
    r"(?:-[\w-]+-[\da-f]{16}\.(?:json|[\da-f]{8}\.(?:bin|part))|\.\w+\.lock)"
)


def cached_files(cache_dir: Path) -> list[Path]:
    """Every file that any release's sandbox has put in the cache."""
    return sorted(path for path in cache_dir.glob("sandbox/*") if _OURS.fullmatch(path.name))


class Artifact(NamedTuple):
    path: Path
    size: int
    modified_ns: int
    details: dict[str, Any]

    def is_intact(self) -> bool:
        try:
            status = self.path.stat()
        except OSError:
            return False
        return (status.st_size, status.st_mtime_ns) == (self.size, self.modified_ns)


class Prepared(NamedTuple):
    build: Build
    artifacts: list[Artifact]

    def is_intact(self) -> bool:
        return all(artifact.is_intact() for artifact in self.artifacts)


class Artifacts:
    """One guest's share of the cache."""

    def __init__(self, cache_dir: Path, guest: Guest, guest_dir: Path | None) -> None:
        self.folder = cache_dir / "sandbox"
        self.guest = guest
        self.guest_dir = guest_dir

    @cached_property
    def files(self) -> dict[str, Path]:
        return self.guest.locate(self.guest_dir)

    @cached_property
    def snapshot_key(self) -> str:
        hashes = [file.sha256 for file in self.guest.files.values()]
        return self._key("snapshot", *hashes, self.guest.source_digest(), *self._lent_versions)

    @property
    def starter_key(self) -> str:
        """A snapshot without the libraries, which serves while the full one is being made."""
        return self.snapshot_key.replace("-snapshot-", "-starter-")

    @cached_property
    def _lent_versions(self) -> list[str]:
        from ..packages.bundles import lent_distributions

        lent = lent_distributions() if self.guest.is_lent_packages else []
        return [f"{package['Name']} {package['Version']}" for package in (d.metadata for d in lent)]

    def lent_key(self, *, compiled: bool) -> str:
        """The lent packages' bundle. One without bytecode serves the starter snapshot."""
        label = "lent" if compiled else "lent-sources"
        return self._key(label, self.guest.files["main"].sha256, *self._lent_versions)

    @cached_property
    def _machine(self) -> str:
        from importlib import metadata

        return f"{metadata.version('wasmtime')} {system.describe_cpu()}"

    def module_key(self, name: str, compiler: str) -> str:
        source = self.guest.files[name].sha256 + self.guest.patch_digest
        return self._key(f"{name}-{compiler}", source, self._machine)

    def _key(self, label: str, *inputs: str) -> str:
        digest = hashlib.sha256(repr((FORMAT, inputs)).encode()).hexdigest()
        return f"{self.guest.name}-{label}-{digest[:16]}"

    def find(self, key: str) -> Artifact | None:
        record = self.folder / f"{key}.json"
        try:
            name, *fields = json.loads(record.read_bytes())
            artifact = Artifact(self.folder / Path(name).name, *fields)
        except (OSError, ValueError, TypeError):
            return None
        with suppress(OSError):
            os.utime(record)  # still in use, so not to be pruned
        return artifact if artifact.is_intact() else None

    def find_snapshot(self, key: str) -> Artifact | None:
        match snapshot := self.find(key):
            case Artifact(details={"sha256": str(), "anchors": dict()}):
                return snapshot
        return None

    def find_modules(self) -> tuple[Compiler, dict[str, Artifact]] | None:
        """The best compiler whose work is all there, and that work."""
        for compiler in COMPILERS:
            found = {
                name: artifact
                for name in self.guest.modules
                if (artifact := self.find(self.module_key(name, compiler)))
            }
            if len(found) == len(self.guest.modules):
                return compiler, found
        return None

    def find_lent(self) -> Artifact | None:
        return self.find(self.lent_key(compiled=True)) or self.find(self.lent_key(compiled=False))

    def find_build(self, snapshot_key: str | None = None) -> Prepared | None:
        system.make_private_folder(self.folder)
        compiled, snapshot = (
            self.find_modules(),
            self.find_snapshot(snapshot_key or self.snapshot_key),
        )
        if compiled is None:
            return None
        compiler, modules = compiled
        paths = {name: str(module.path) for name, module in modules.items()}
        if not self.guest.has_snapshot:
            build = Build(self.guest.name, compiler, paths, {}, "", "", {})
            return Prepared(build, [*modules.values()])
        if snapshot is None:
            return None
        files = {name: str(path) for name, path in self.files.items()}
        files["packages"] = str(packages_folder(self.folder.parent))
        artifacts = [snapshot, *modules.values()]
        if self.guest.is_lent_packages:
            lent = self.find_lent() if snapshot_key else self.find(self.lent_key(compiled=True))
            if lent is None:
                return None
            files["lent"] = str(lent.path)
            artifacts.append(lent)
        build = Build(
            self.guest.name,
            compiler,
            paths,
            files,
            str(snapshot.path),
            snapshot.details["sha256"],
            snapshot.details["anchors"],
        )
        return Prepared(build, artifacts)

    def publish(self, key: str, content: bytes | bytearray | memoryview, **details: Any) -> None:
        system.make_private_folder(self.folder)
        path = self.folder / f"{key}.{secrets.token_hex(4)}.bin"
        write_private(path, content)
        # Set the time to an even second, which archives and container layers do not round. Put it
        # in the past, so that any later write changes it.
        sealed = int(time.time()) // 2 * 2 - 2
        os.utime(path, (sealed, sealed))
        record = [path.name, len(content), path.stat().st_mtime_ns, details]
        with replacing(self.folder / f"{key}.json") as file:
            file.write(json.dumps(record).encode())
        self._remove_files(key, keep=path)

    def publish_snapshot(
        self, memory: bytes | memoryview, anchors: dict[str, Any], key: str | None = None
    ) -> None:
        sha256 = hashlib.sha256(memory).hexdigest()
        self.publish(key or self.snapshot_key, memory, sha256=sha256, anchors=anchors)

    def discard(self, key: str) -> None:
        with suppress(OSError):
            (self.folder / f"{key}.json").unlink()
        self._remove_files(key)

    def _remove_files(self, key: str, keep: Path | None = None) -> None:
        for path in self.folder.glob(f"{key}.*.bin"):
            if path != keep:
                with suppress(OSError):  # Windows keeps a file that another server has open.
                    path.unlink()

    def prune(self) -> None:
        """Remove what no release has used for a week, and what a stopped build left behind."""
        now = time.time()
        for path in cached_files(self.folder.parent):
            key = path.name.partition(".")[0]
            with suppress(OSError):
                age_s = now - path.stat().st_mtime
                if path.suffix == ".json":
                    if age_s > _STALE_S:
                        self.discard(key)
                elif path.suffix != ".lock" and age_s > _ABANDONED_S:
                    record = self.folder / f"{key}.json"
                    if not record.exists() or path.name.encode() not in record.read_bytes():
                        path.unlink()
