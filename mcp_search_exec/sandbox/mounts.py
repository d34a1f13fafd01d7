"""Names the folders that the user mounts in the sandbox, and checks them before each call."""

from __future__ import annotations

import logging
import os
import site
import sys
import tempfile
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path

import anyio

from ..client_files import PROJECT_FILES, user_files
from ..errors import SettingsError
from ..processes.confinement.rights import identity
from ..settings import PREFIX, Settings
from .protocol.messages import Mount

logger = logging.getLogger(__name__)

_MAX_WAIT_S = 5  # for a disk to spin up; a lost network drive may never answer


class Mounts:
    """A folder may be missing at launch, and may come and go as its drive does."""

    def __init__(self, settings: Settings) -> None:
        self._settings = settings
        self.all = read_mounts(settings)
        self._checked = {mount: identity(mount.folder) for mount in self.all}
        self._drives = {mount for mount in self.all if os.path.ismount(mount.folder)}
        for mount, found in self._checked.items():
            if found is None:
                logger.warning("%s", describe_missing(mount))

    async def now(self) -> list[Mount]:
        return [mount._replace(available=await self._is_available(mount)) for mount in self.all]

    async def _is_available(self, mount: Mount) -> bool:
        with anyio.move_on_after(_MAX_WAIT_S), suppress(OSError):
            return await anyio.to_thread.run_sync(self._check, mount, abandon_on_cancel=True)
        return False

    def _check(self, mount: Mount) -> bool:
        os.scandir(mount.folder).close()
        if (found := identity(mount.folder)) == self._checked[mount]:
            return True
        if os.path.ismount(mount.folder):
            self._drives.add(mount)
        elif mount in self._drives:
            return False  # This is the empty folder that the drive was attached to.
        if fault := next(_faults(Path(mount.folder), mount.writable, self._settings), None):
            logger.warning("%s is no longer mounted: %s.", mount.folder, fault)
            return False
        self._checked[mount] = found
        return True


def describe_missing(mount: Mount) -> str:
    setting = PREFIX + ("WRITABLE_MOUNTS" if mount.writable else "MOUNTS")
    return (
        f"{mount.as_given}, in {setting}, is unavailable. Connect its drive or allow access to "
        f"it, or fix the path (separate several with {os.pathsep!r})."
    )


def read_mounts(settings: Settings) -> list[Mount]:
    mounts: dict[str, Mount] = {}
    for writable, folders in ((False, settings.mounts), (True, settings.writable_mounts)):
        for given in folders:
            folder = Path(os.path.realpath(given))
            if fault := next(_faults(folder, writable, settings), None):
                setting = PREFIX + ("WRITABLE_MOUNTS" if writable else "MOUNTS")
                raise SettingsError(f"{setting} cannot mount {given}: {fault}.")
            name = given.name if given.name not in ("", "..") else folder.name or "drive"
            path, count = f"/mnt/{name}", 1
            while path in mounts and mounts[path].folder != str(folder):
                count += 1
                path = f"/mnt/{name}-{count}"
            mounts[path] = Mount(path, str(folder), writable, str(given))
    return list(mounts.values())


def _faults(folder: Path, writable: bool, settings: Settings) -> Iterator[str]:
    if os.path.isfile(folder):  # noqa: PTH113 (Path.is_file raises where access is denied)
        yield "it is not a folder. Mount the folder that holds it"
    if writable:
        for what, path in _guarded(folder):
            if _holds(folder, path):
                yield f"it holds {what}, which code must not change. Mount a narrower folder"
    elif any(_holds(other, folder) for other in settings.writable_mounts):
        yield "it lies in a writable mount, so it could not stay read-only. List it only once"
    if _holds(folder, settings.cache_dir) or _holds(settings.cache_dir, folder):
        yield f"it overlaps the cache, {settings.cache_dir}. Mount a narrower or another folder"
    if (kept := settings.session_dir) and (_holds(folder, kept) or _holds(kept, folder)):
        yield f"it overlaps {PREFIX}SESSION_DIR, {kept}. Mount a narrower or another folder"
    if _holds(folder, Path(tempfile.gettempdir())):
        yield "it holds every sandbox's temporary files. Mount a narrower folder"


def _guarded(folder: Path) -> Iterator[tuple[str, Path]]:
    """What would let code out of the sandbox, if it could write there."""
    yield "the home folder", Path.home()
    in_project = (project / name for project in (folder, folder.parent) for name in PROJECT_FILES)
    for path in (
        *(p for paths in user_files().values() for p in paths),
        *filter(Path.exists, in_project),
    ):
        yield f"a client's configuration ({path})", path
    for program in (sys.prefix, sys.base_prefix, str(Path(__file__).parents[1]), *sys.path):
        yield "this server's own program, or its import path", Path(program).absolute()
    for packages in (*map(Path, site.getsitepackages()), Path(__file__).parents[1]):
        if _holds(packages, folder):
            yield "part of this server's own program", folder


def _holds(folder: Path, path: Path) -> bool:
    """Whether `path`, which need not exist, is or lies in `folder`, however they are spelt."""
    # Both count: a link in the folder could be replaced, and so could what a link leads to.
    for spelling in (path, Path(os.path.realpath(path))):
        for ancestor in (spelling, *spelling.parents):
            with suppress(OSError):
                if ancestor.samefile(folder):
                    return True
    return False
