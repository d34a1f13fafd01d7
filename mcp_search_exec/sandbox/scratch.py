"""The temporary folder that holds one server's working folders and checkpoints."""

from __future__ import annotations

import hashlib
import itertools
import os
import shutil
import tempfile
from contextlib import ExitStack, suppress
from pathlib import Path

import anyio

from .. import system
from ..errors import SandboxError

_PREFIX = "mcp-search-exec-run-"
_LOCK = "in-use.lock"


async def remove_folder(folder: Path) -> None:
    with anyio.CancelScope(shield=True):
        await anyio.to_thread.run_sync(shutil.rmtree, folder, True)


class Scratch:
    """Locked while in use, so that a later server can remove what a killed one left."""

    def __init__(self) -> None:
        self._folder: Path | None = None
        self._users: dict[str, str] = {}
        self._numbers = itertools.count()
        self._creating = anyio.Lock()
        self._held = ExitStack()

    def new_path_in(self, folder: str) -> str:
        """A place for a folder, which is not made yet."""
        return f"{folder}{os.sep}{next(self._numbers)}"

    async def folder_of(self, user: str) -> str:
        """A folder that only this user's workers can reach."""
        if not os.path.isdir(self._users.get(user, "")):  # noqa: PTH112 (pathlib is slow)
            async with self._creating:
                self._users[user] = await anyio.to_thread.run_sync(self._create_for, user)
        return self._users[user]

    def _create_for(self, user: str) -> str:
        try:
            if not (self._folder and self._folder.is_dir()):
                self._folder = self._create()
            name = hashlib.sha256(user.encode("utf-8", "surrogatepass")).hexdigest()[:24]
            (self._folder / name).mkdir(exist_ok=True)
        except OSError as error:
            raise SandboxError(
                f"No temporary folder could be made ({error}). Set TMPDIR."
            ) from error
        return str(self._folder / name)

    def _create(self) -> Path:
        from filelock import FileLock

        folder = system.without_length_limit(tempfile.mkdtemp(prefix=_PREFIX))
        self._held.callback(shutil.rmtree, folder, True)
        self._held.enter_context(FileLock(folder / _LOCK, thread_local=False))
        (folder / "locked").touch()  # Until now, a neighbour must not take it for abandoned.
        for other in folder.parent.glob(f"{_PREFIX}*"):
            with suppress(OSError):  # It is in use, or another user's.
                if other != folder and not other.is_symlink() and (other / "locked").exists():
                    system.make_private_folder(other)
                    FileLock(other / _LOCK, blocking=False).acquire().lock.release()
                    shutil.rmtree(other)
        return folder

    async def aclose(self) -> None:
        if self._folder:
            with anyio.CancelScope(shield=True):
                await anyio.to_thread.run_sync(self._held.close)
