"""Sessions stored in SESSION_DIR. docs/sessions.md describes the format.

Only the server touches this folder. Every file is written under another name and then renamed.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import secrets
import shutil
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from ...settings import PREFIX, Settings
from .. import system
from ..builds.preparation import Preparation
from ..protocol.messages import Build
from .copies import Copy, digests
from .record import NewerFormatError, Record
from .session import REMEMBER_ENDS_S, reason_to_expire

_RECORD, _PIECES, _LOCK, _ENDED = "session.json", "pieces", "lock", "ended.txt"
# SESSION_DIR may be a folder that the user also keeps things in. Only these are ours to remove.
_OWNER, _SESSION = re.compile(r"owner-[0-9a-f]{32}"), re.compile(r"[0-9a-f]{32}")
_RETRY_S = 0.02
_RENAME_TRIES = 50
_LARGE_WRITE_PIECES = 64


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


def _rights(settings: Settings) -> dict[str, object]:
    """What code may reach. A session may hold what it read, so it stays with the same rights.

    Defaults are left out, so that a new setting does not hide the sessions stored before it.
    """
    web_is_off_anyway = bool(settings.mounts or settings.writable_mounts) and not settings.code_web
    rights = {
        "mounts": sorted(map(os.path.realpath, settings.mounts)),
        "writable_mounts": sorted(map(os.path.realpath, settings.writable_mounts)),
        "code_web": None if web_is_off_anyway else settings.code_web,
        "web_tools_off": sorted({"web_search", "fetch_page"}.difference(settings.tools)),
        "fetch_allow": sorted(settings.fetch_allow),
        "code_post": settings.code_post or None,
    }
    return {name: value for name, value in rights.items() if value not in (None, [])}


class SessionDirectory:
    label = "SESSION_DIR"

    def __init__(self, folder: Path, settings: Settings) -> None:
        self._folder = system.without_length_limit(str(folder))
        self._rights = _rights(settings)

    def session(self, user: str, name: str) -> SessionFolder:
        owner = self._folder / f"owner-{_digest([user, self._rights])}"
        return SessionFolder(owner / _digest(name))

    async def align_snapshot(self, preparation: Preparation, build: Build) -> Build:
        return build

    async def expire(self) -> None:
        for owner in await run_sync(_named, self._folder, _OWNER):
            await run_sync(_expire, owner)


class SessionFolder:
    def __init__(self, folder: Path) -> None:
        self._folder = folder

    @asynccontextmanager
    async def hold(self) -> AsyncIterator[None]:
        with ExitStack() as held:
            try:
                await run_sync(self._create)
                while not held.enter_context(_try_lock(self._folder)):
                    held.close()
                    await anyio.sleep(_RETRY_S)
            except OSError as error:
                advice = f"{PREFIX}SESSION_DIR must be a folder that this server can write"
                raise OSError(f"{advice} ({error})") from error
            yield

    def _create(self) -> None:
        system.make_private_folder(self._folder.parent)
        (self._folder / _PIECES).mkdir(parents=True, exist_ok=True)

    async def read(self) -> tuple[bytes, str]:
        if record := await run_sync(_read, self._folder / _RECORD):
            return record, ""
        return b"", (await run_sync(_read, self._folder / _ENDED)).decode(errors="replace")

    def fetch(self, digests: list[str]) -> Iterator[bytes]:
        return (_read(self._folder / _PIECES / digest) for digest in digests)

    async def write(self, record: Record, new_digests: set[str], copy: Copy) -> None:
        await run_sync(self._write, record, new_digests, copy)

    def _write(self, record: Record, new_digests: set[str], copy: Copy) -> None:
        pieces, needed = self._folder / _PIECES, digests(record.listing)
        pieces.mkdir(exist_ok=True)
        present = {piece.name for piece in pieces.iterdir()}
        added = new_digests | (needed - present)
        try:
            for digest in added:
                anyio.from_thread.check_cancelled()
                _replace(pieces / digest, copy.read(digest))
            _replace(self._folder / _RECORD, record.encode())
        except BaseException:
            for digest in added - present:  # With the disk full, the space must come back.
                (pieces / digest).unlink(missing_ok=True)
            raise
        with suppress(OSError):  # The call is stored, whatever becomes of the tidying.
            for unused in (*(pieces / name for name in present - needed), self._folder / _ENDED):
                unused.unlink(missing_ok=True)
            if record.calls == 1 or len(added) > _LARGE_WRITE_PIECES:
                _expire(self._folder.parent)

    async def read_notice(self, key: str) -> bytes:
        return await run_sync(_read, self._folder / f"{key}.notice")

    async def write_notice(self, key: str, content: bytes) -> None:
        await run_sync(_replace, self._folder / f"{key}.notice", content, False)


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""


def _replace(path: Path, content: bytes, through_to_disk: bool = True) -> None:
    unfinished = path.with_name(f"{secrets.token_hex(8)}.part")
    try:
        with unfinished.open("xb") as file:
            file.write(content)
            if through_to_disk:
                file.flush()
                os.fsync(file.fileno())
        for _ in range(_RENAME_TRIES):
            with suppress(PermissionError):  # Windows refuses while anything is reading the file.
                unfinished.replace(path)
                return
            time.sleep(_RETRY_S)
        unfinished.replace(path)
    except OSError:
        unfinished.unlink(missing_ok=True)
        raise


@contextmanager
def _try_lock(folder: Path) -> Iterator[bool]:
    from filelock import FileLock, Timeout

    lock = FileLock(folder / _LOCK, thread_local=False, blocking=False)
    with suppress(Timeout):
        lock.acquire()
    try:
        yield lock.is_locked
    finally:
        lock.release()


def _named(folder: Path, pattern: re.Pattern[str]) -> list[Path]:
    return [path for path in folder.iterdir() if pattern.fullmatch(path.name)]


def _usage(folder: Path) -> tuple[float, int] | None:
    """When a session was last used, and its size. None if it is not this release's to expire."""
    try:
        record = Record.decode((folder / _RECORD).read_bytes())
    except (FileNotFoundError, NewerFormatError):
        return None
    except ValueError:
        return (folder / _RECORD).stat().st_mtime, 0
    return record.last_used, record.size


def _expire(owner: Path) -> None:
    """End one owner's sessions that are too old, then the oldest while there are too many."""
    usages = []
    for folder in _named(owner, _SESSION):
        if usage := _usage(folder):
            usages.append((usage, folder))
        elif not (folder / _RECORD).exists() and _age_s(folder) > REMEMBER_ENDS_S:
            shutil.rmtree(folder, ignore_errors=True)
    count, total_bytes = len(usages), sum(size for (_, size), _ in usages)
    for usage, folder in sorted(usages):
        reason = reason_to_expire(usage[0], count, total_bytes)
        if reason is None:
            return
        with _try_lock(folder) as locked:
            if locked and _usage(folder) == usage:
                _end(folder, reason)
                count, total_bytes = count - 1, total_bytes - usage[1]


def _age_s(folder: Path) -> float:
    return time.time() - folder.stat().st_mtime


def _end(folder: Path, reason: str) -> None:
    _replace(folder / _ENDED, reason.encode())
    for path in (folder / _RECORD, *folder.glob("*.notice"), *folder.glob("*.part")):
        path.unlink()
    shutil.rmtree(folder / _PIECES, ignore_errors=True)
