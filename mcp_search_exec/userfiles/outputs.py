"""Keeps each user's outputs and uploads, and finds them again."""

from __future__ import annotations

import hashlib
import io
import os
import secrets
import sys
import time
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import partial
from pathlib import Path
from typing import BinaryIO, Protocol

import anyio
import platformdirs

from ..caller import Caller
from ..errors import InputError, ToolError
from ..folders import open_within, replacing, temporary_file
from ..settings import APP_NAME, PREFIX, Settings
from ..text import describe_size, name_some, shorten
from . import retention
from .links import LIFE_S, Link, resource_name, resource_uri
from .manifest import Entry, Manifest, copy_with_checksum
from .names import upload_name
from .retention import CALL_FOLDER, Output, SessionId

REMOTE_USERS = "users"
_KEY_FILE, _KEY_LOCK = "link-key", "link-key.lock"
_KEY_BYTES = 32
_NAMED_IN_A_NOTE, _MAX_UNTOLD_NOTES = 10, 5
_MAX_NAMESAKES = 20


class MirrorError(ToolError):
    """The replicas' shared store could not be used."""


class Mirror(Protocol):
    """Where replicas share outputs, and the key that signs links. Raises `MirrorError`."""

    async def key(self) -> bytes: ...

    async def put(
        self, owner: str, output: Output, content: BinaryIO, session: SessionId | None
    ) -> None: ...

    async def hold(self, owner: str, session: SessionId, held: dict[str, str | None]) -> None:
        """Record which output, if any, a session now has at each of these paths."""
        ...

    async def held(self, owner: str, session: str, path: str) -> Output | None: ...

    async def get(self, owner: str, name: str, target: BinaryIO) -> bool:
        """Whether it had the file."""
        ...

    async def outputs(self, owner: str) -> list[Output]: ...

    async def prune(self, owner: str, newest_call: str) -> list[Output]: ...


def default_output_dir(platform: str = sys.platform) -> Path:
    if platform == "win32":
        # Under a packaged app, a new folder in AppData lands where Explorer does not show it.
        return Path.home() / APP_NAME / "output"
    return platformdirs.user_data_path(APP_NAME, appauthor=False) / "output"


def output_dir(settings: Settings) -> Path | None:
    if isinstance(settings.output_dir, str):
        return None
    return settings.output_dir or default_output_dir()


def clear(root: Path) -> None:
    """Remove what the server wrote in an output folder and nobody has changed. Raises OSError."""
    users = root / REMOTE_USERS
    folders = [*users.glob("*/"), root]
    for name in _KEY_FILE, _KEY_LOCK:
        with suppress(FileNotFoundError, NotADirectoryError):
            (users / name).unlink()
    for folder in folders:
        Manifest(folder).clear()
    for folder in (*folders[:-1], users, root):
        with suppress(OSError):  # It is absent, or holds something of the user's.
            folder.rmdir()


def is_shared_by_a_mount(settings: Settings) -> bool:
    """Whether users over HTTP could read each other's files through a mount."""
    root = output_dir(settings)
    if root is None or not (len(settings.tokens) > 1 or settings.oauth_issuer):
        return False
    users = Path(os.path.realpath(root / REMOTE_USERS))
    mounts = map(Path, map(os.path.realpath, (*settings.mounts, *settings.writable_mounts)))
    return any(users.is_relative_to(mount) or mount.is_relative_to(users) for mount in mounts)


def owner_of(caller: Caller) -> str:
    """Empty for the user of this machine. Users over HTTP never share that one's folder."""
    if caller.origin is None:
        return ""
    return hashlib.sha256(caller.user.encode()).hexdigest()[:16]


def _newest_first(outputs: Sequence[Output]) -> list[Output]:
    unique = {output.name: output for output in outputs}
    return sorted(unique.values(), key=lambda output: (-output.modified, output.name))


class Outputs:
    def __init__(self, settings: Settings, mirror: Mirror | None = None) -> None:
        self.root = output_dir(settings)
        self.root_was_chosen = isinstance(settings.output_dir, Path)
        self.max_upload_bytes = settings.disk_mb << 20  # No sandbox could take more.
        self._is_shared = is_shared_by_a_mount(settings)
        self._public_url = settings.public_url
        self._mirror = mirror
        self.untold: dict[str, list[str]] = {}  # by owner, notes on what an upload pushed out

    def folder(self, owner: str) -> Path:
        if self.root is None:
            raise InputError(f"This server keeps no files, because {PREFIX}OUTPUT_DIR is off.")
        return self.root / REMOTE_USERS / owner if owner else self.root

    def _base(self, caller: Caller) -> str:
        return self._public_url or caller.origin or ""

    def save(self, owner: str, name: str, content: BinaryIO, source: str = "") -> Entry:
        """Copy a file in, to be given to `publish`. It appears whole or not at all. This blocks."""
        folder = self.folder(owner)
        target, call_folder = folder / name, folder / name.partition("/")[0]
        # On Windows, a name with a backslash or a drive in it could otherwise lead elsewhere.
        if not target.resolve().is_relative_to(call_folder.resolve()):
            raise OSError("its name is not allowed")
        while target.exists():  # /tmp/a and /work/tmp/a
            target = target.with_stem(target.stem + "_")
        try:
            call_folder.mkdir(mode=0o700, parents=True, exist_ok=True)
            target.parent.mkdir(parents=True, exist_ok=True)
            with replacing(target, permissions=0o666) as copy:
                checksum = copy_with_checksum(content, copy)
        except OSError:
            retention.remove_empty_parents(folder, name)
            raise
        status, name = target.stat(), target.relative_to(folder).as_posix()
        output = Output(name, status.st_size, status.st_mtime, source)
        return Entry(output, status.st_mtime_ns, checksum)

    async def publish(
        self,
        owner: str,
        saved: Sequence[Entry],
        session: SessionId | None = None,
        held: dict[str, str | None] | None = None,
    ) -> None:
        """Record one call's saved files, and share them with other replicas.

        `held` gives the output, if any, that the session now has at each path that changed.
        """
        folder = self.folder(owner)
        await anyio.to_thread.run_sync(Manifest(folder).add, saved, session, held or {})
        if self._mirror and owner:
            if session and held:
                await self._mirror.hold(owner, session, held)
            for output, *_ in saved:
                with (folder / output.name).open("rb") as content:
                    await self._mirror.put(owner, output, content, session)

    async def keep_within_quota(self, caller: Caller, newest_call: str) -> list[str]:
        """Gives notes on what was removed, or could not be. Only over HTTP is the quota firm."""
        owner, limit, notes = owner_of(caller), describe_size(retention.MAX_BYTES), []
        prune = partial(Manifest(self.folder(owner)).prune, newest_call, firm=bool(owner))
        removed, total_bytes = await anyio.to_thread.run_sync(prune)
        if self._mirror and owner:
            # A newer file is the user's for as long as Redis has it.
            removed = [output for output in removed if output.modified < time.time() - LIFE_S]
            removed += await self._mirror.prune(owner, newest_call)
        if names := [output.name for output in removed]:
            what = "then the oldest files" if owner else "and nothing else"
            notes.append(
                f"Outputs passed {limit}. Earlier versions and large files from /tmp go first, "
                f"{what}. Removed: {name_some(names, _NAMED_IN_A_NOTE)}."
            )
            if len(names) > _NAMED_IN_A_NOTE:
                notes[0] += f" The whole list is at {await self._list(caller, newest_call, names)}"
        if total_bytes > retention.MAX_BYTES and not owner:
            notes.append(
                f"Outputs take {describe_size(total_bytes)}, over the quota of {limit}, and "
                f"nothing more is removed. The user can free space in {self.root}."
            )
        return notes

    async def _list(self, caller: Caller, call: str, names: list[str]) -> str:
        text = io.BytesIO("".join(f"{name}\n" for name in names).encode("utf-8", "replace"))
        owner, name = owner_of(caller), f"{call}/removed-outputs.txt"
        entry = await anyio.to_thread.run_sync(self.save, owner, name, text, "(server)")
        await self.publish(owner, [entry])
        return await self.address(caller, entry.output.name)

    async def upload(self, caller: Caller, name: str, source: BinaryIO) -> str:
        """Keep a file that a user sent. Gives its link, or without HTTP its resource's URI."""
        if self._is_shared and caller.origin is not None:
            raise InputError(
                "This server takes no uploads, because every user could read them: "
                f"{PREFIX}OUTPUT_DIR overlaps a mount. Set it to a folder outside the mounts."
            )
        owner, name = owner_of(caller), f"{retention.new_call_name()}/{upload_name(name)}"
        entry = await anyio.to_thread.run_sync(self.save, owner, name, source)
        await self.publish(owner, [entry])
        # The answer is a bare link, so the user's next call is told.
        if notes := await self.keep_within_quota(caller, entry.output.call):
            self.untold[owner] = [*self.untold.get(owner, ()), *notes][-_MAX_UNTOLD_NOTES:]
        return resource_uri(name) if caller.origin is None else await self.address(caller, name)

    async def address(self, caller: Caller, name: str) -> str:
        """Where the caller finds one of their outputs: its path, or over HTTP its link."""
        path = self.folder(owner_of(caller)) / name
        return str(path) if caller.origin is None else (await self.links(caller, [path]))[0]

    async def links(self, caller: Caller, saved: Sequence[Path]) -> list[str]:
        """Signed links, for a caller over HTTP."""
        key, owner = await self._key(), owner_of(caller)
        names = (path.relative_to(self.folder(owner)).as_posix() for path in saved)
        return [Link.sign(key, owner, name).url(self._base(caller)) for name in names]

    async def check(self, link: Link) -> None:
        if self.root is None or not link.is_valid(await self._key()):
            raise InputError(
                f"This link is not valid: it was altered, or is over {LIFE_S // 3600} hours old. "
                "Use the whole link from a recent reply, or make or upload the file again."
            )

    async def name_of(self, caller: Caller, address: str) -> str | None:
        """The name of the caller's output at a link or a resource's URI, if it is one of those."""
        link = Link.find(address)
        if link is None:
            return resource_name(address)
        await self.check(link)
        if link.owner != owner_of(caller):
            raise InputError("This link is to another user's file. Upload a copy of your own.")
        return link.name

    def name_at(self, caller: Caller, path: Path) -> str | None:
        """The name of the caller's output at a resolved path of the host, if it is one."""
        with suppress(ValueError, IndexError, InputError):
            relative = path.relative_to(os.path.realpath(self.folder(owner_of(caller))))
            if CALL_FOLDER.fullmatch(relative.parts[0]):
                return relative.as_posix()
        return None

    async def open(self, owner: str, name: str) -> BinaryIO:
        """One of the owner's outputs, for reading. Raises `InputError` if there is none such."""
        folder = self.folder(owner)
        if CALL_FOLDER.fullmatch(name.partition("/")[0]):
            with suppress(OSError):
                return await anyio.to_thread.run_sync(open_within, folder, name)
            if self._mirror and owner and (copy := await self._from_mirror(owner, name)):
                return copy
        raise InputError(
            f"There is no file {shorten(name, 200)} among your outputs. It may have been removed "
            "to make room for newer ones; make or upload it again."
        )

    async def _from_mirror(self, owner: str, name: str) -> BinaryIO | None:
        assert self._mirror
        with ExitStack() as unless_found:
            copy = unless_found.enter_context(temporary_file())
            if not await self._mirror.get(owner, name, copy):
                return None
            copy.seek(0)
            unless_found.pop_all()
            return copy

    async def newest_first(self, owner: str) -> list[Output]:
        """All that is in the owner's call folders, recorded or not. This looks at every file."""
        if self.root is None:
            return []
        found = await anyio.to_thread.run_sync(list, retention.list_outputs(self.folder(owner)))
        return _newest_first(found + await self._shared(owner))

    async def uploads(self, owner: str, limit: int = 20) -> list[Output]:
        """The newest first."""
        found = await self._look_up(owner, lambda manifest: manifest.uploads(limit))
        found += [output for output in await self._shared(owner) if not output.source]
        return _newest_first(found)[:limit]

    async def named(self, owner: str, path: str) -> list[Output]:
        """The latest outputs and uploads that have this path in their folders, the newest first."""
        found = await self._look_up(owner, lambda manifest: manifest.named(path, _MAX_NAMESAKES))
        found += [output for output in await self._shared(owner) if output.path == path]
        return _newest_first(found)

    async def in_session(self, owner: str, session: str, path: str) -> Output | None:
        """The version that a session last wrote at this path, or was given through input_files."""
        if self._mirror and owner:
            return await self._mirror.held(owner, session, path)
        found = await self._look_up(owner, lambda manifest: manifest.in_session(session, path))
        return found[0] if found else None

    async def _look_up(self, owner: str, query: Callable[[Manifest], list[Output]]) -> list[Output]:
        if self.root is None:
            return []
        try:
            return await anyio.to_thread.run_sync(query, Manifest(self.folder(owner)))
        except OSError as error:
            raise InputError(f"{error}. Give the file's full path or link.") from None

    async def _shared(self, owner: str) -> list[Output]:
        return await self._mirror.outputs(owner) if self._mirror and owner else []

    async def _key(self) -> bytes:
        if self._mirror:
            return await self._mirror.key()
        return await anyio.to_thread.run_sync(self._key_on_disk)

    def _key_on_disk(self) -> bytes:
        """Beside the files, so that links outlive the server and work on any that shares them."""
        from filelock import FileLock

        path = self.folder("") / REMOTE_USERS / _KEY_FILE
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with FileLock(path.with_name(_KEY_LOCK)):
            path.touch(mode=0o600)
            if len(key := path.read_bytes()) != _KEY_BYTES:
                path.write_bytes(key := secrets.token_bytes(_KEY_BYTES))
        return key
