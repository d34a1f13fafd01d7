"""Sessions stored in SESSION_DIR. docs/sessions.md describes the format.

Only the server touches this folder. Every file is written under another name and then renamed.
"""

from __future__ import annotations

import hashlib
import json
import os
import re
import shutil
import time
from collections.abc import AsyncIterator, Iterator
from contextlib import ExitStack, asynccontextmanager, contextmanager, suppress
from pathlib import Path

import anyio
from anyio.to_thread import run_sync

from ... import system
from ...folders import replacing
from ...settings import PREFIX, Settings
from ..builds.preparation import Preparation
from ..protocol.messages import Build
from . import format_1
from .copies import Copy
from .pieces import adding_pieces, read_pieces
from .record import NEWEST_FORMAT, NewerFormatError, Record
from .session import REMEMBER_ENDS_S, Usage, choose_expired

MAX_IDLE_S = 30 * 86_400
_RECORD, _PIECES, _LOCK, _ENDED = "session.json", "pieces", "lock", "ended.txt"
# SESSION_DIR may be a folder that the user also keeps things in. Only these are ours to remove.
_OWNER, _SESSION = re.compile(r"owner-[0-9a-f]{32}"), re.compile(r"[0-9a-f]{32}")
_RETRY_S = 0.02
_LARGE_WRITE_PIECES = 64

# Notices that did not fit on the disk, by path: what the disk held then, and the newer content.
_Unwritten = dict[Path, tuple[bytes, bytes]]


def _digest(value: object) -> str:
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:32]


class SessionDirectory:
    label = "SESSION_DIR"

    def __init__(self, folder: Path, settings: Settings, *, is_remote: bool = False) -> None:
        self._folder = system.without_length_limit(str(folder))
        self._rights = format_1.rights_of(settings)
        self._is_remote = is_remote
        self._unwritten: _Unwritten = {}

    def session(self, user: str, name: str) -> SessionFolder:
        folder = self._folder / f"owner-{_digest(user)}" / _digest(name)
        return SessionFolder(folder, user, self._rights, self._unwritten, is_remote=self._is_remote)

    async def align_snapshot(self, preparation: Preparation, build: Build) -> Build:
        return build

    async def expire(self) -> None:
        for owner in await run_sync(_named, self._folder, _OWNER):
            with suppress(OSError):
                await run_sync(_expire, owner)


class SessionFolder:
    def __init__(
        self,
        folder: Path,
        user: str,
        rights: format_1.Rights,
        unwritten: _Unwritten,
        *,
        is_remote: bool,
    ) -> None:
        self._folder, self._user, self._rights = folder, user, rights
        self._unwritten = unwritten
        self._is_machines_user = not (user or is_remote)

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
        self._folder.mkdir(exist_ok=True)

    async def read(self) -> tuple[Record | None, str]:
        return await run_sync(self._read)

    def _read(self) -> tuple[Record | None, str]:
        if not ((self._folder / _RECORD).exists() or (self._folder / _ENDED).exists()):
            self._migrate()
        if encoded := _read(self._folder / _RECORD):
            record = Record.decode(encoded)
            usage = {self._folder: Usage(record.last_used, record.size)}
            if not (reason := choose_expired(usage, MAX_IDLE_S).get(self._folder)):
                return record, ""
            _end(self._folder, reason)
            return None, reason
        return None, _read(self._folder / _ENDED).decode(errors="replace")

    def _migrate(self) -> None:
        """Bring the session here from its folder in format 1, if it has one."""
        if not (found := self._find_format_1()):
            return
        old, rights = found
        if not (old / _RECORD).exists():
            _link_or_copy(old / _ENDED, self._folder / _ENDED)
            return
        with _try_lock(old) as locked:
            if not locked:
                raise OSError("a server of an earlier release is using this one")
            record = Record.decode(_read(old / _RECORD))
            record.holds_user_files |= format_1.may_have_had_mounts(rights)
            shutil.rmtree(self._folder / _PIECES, ignore_errors=True)  # from a stopped migration
            (self._folder / _PIECES).mkdir(exist_ok=True)
            for path in (*old.glob(f"{_PIECES}/*"), *old.glob("*.notice")):
                _link_or_copy(path, self._folder / path.relative_to(old))
            self._write_record(record)
            if rights is not None:  # Otherwise it may be another user's, so theirs stays too.
                _remove_contents(old)

    def _find_format_1(self) -> tuple[Path, format_1.Rights | None] | None:
        """Its folder, and the rights that it was made with if those can be told."""
        likely = format_1.likely_rights(self._rights)
        known = {f"owner-{_digest([self._user, rights])}": rights for rights in likely}
        found = []
        for owner in _named(self._folder.parents[1], _OWNER):
            folder, rights = owner / self._folder.name, known.get(owner.name)
            # A caller over HTTP gets only what is provably theirs. The machine's own user could
            # read the whole of SESSION_DIR anyway.
            if rights is not None or (self._is_machines_user and _is_format_1(folder)):
                for is_live, path in enumerate((folder / _ENDED, folder / _RECORD)):
                    with suppress(FileNotFoundError):
                        certainty = rights == self._rights, rights is not None
                        found.append(((is_live, certainty, path.stat().st_mtime), folder, rights))
        return max(found)[1:] if found else None

    def fetch(self, digests: list[str]) -> Iterator[bytes]:
        return read_pieces(self._folder / _PIECES, digests)

    async def write(self, record: Record, new_digests: set[str], copy: Copy) -> None:
        await run_sync(self._write, record, new_digests, copy)

    def _write(self, record: Record, new_digests: set[str], copy: Copy) -> None:
        with adding_pieces(self._folder / _PIECES, new_digests, copy):
            self._write_record(record)
        with suppress(OSError):  # The call is stored, whatever becomes of the tidying.
            (self._folder / _ENDED).unlink(missing_ok=True)
            if record.calls == 1 or len(new_digests) > _LARGE_WRITE_PIECES:
                _expire(self._folder.parent)

    def _write_record(self, record: Record) -> None:
        record.format = NEWEST_FORMAT
        with replacing(self._folder / _RECORD, durable=True) as file:
            file.write(record.encode())

    async def discard(self) -> None:
        await run_sync(self._discard)

    def _discard(self) -> None:
        _remove_contents(self._folder)
        # Without this, a namesake in format 1 would be taken for the session.
        with suppress(OSError):
            (self._folder / _ENDED).write_bytes(b"")

    async def read_notice(self, key: str) -> bytes:
        path = self._folder / f"{key}.notice"
        on_disk = await run_sync(_read, path)
        on_disk_then, newer = self._unwritten.get(path, (None, b""))
        return newer if on_disk == on_disk_then else on_disk

    async def write_notice(self, key: str, content: bytes) -> None:
        """With the disk full, this server still has the notice."""
        path = self._folder / f"{key}.notice"
        try:
            await run_sync(_replace, path, content)
            self._unwritten.pop(path, None)
        except OSError:
            self._unwritten[path] = await run_sync(_read, path), content


def _read(path: Path) -> bytes:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return b""


def _replace(path: Path, content: bytes) -> None:
    with replacing(path) as file:
        file.write(content)


def _is_format_1(folder: Path) -> bool:
    with suppress(OSError, ValueError, NewerFormatError):
        return Record.decode((folder / _RECORD).read_bytes()).format == 1
    return False


def _link_or_copy(source: Path, target: Path) -> None:
    try:
        os.link(source, target)
    except OSError:
        with replacing(target, durable=True) as file:
            file.write(source.read_bytes())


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


def _usage(folder: Path) -> Usage | None:
    """None if the folder holds nothing that is this release's to expire."""
    try:
        record = Record.decode((folder / _RECORD).read_bytes())
    except (FileNotFoundError, NewerFormatError):
        return None
    except ValueError:
        return Usage((folder / _RECORD).stat().st_mtime, 0)
    return Usage(record.last_used, record.size)


def _expire(owner: Path) -> None:
    usages = {}
    for folder in _named(owner, _SESSION):
        if usage := _usage(folder):
            usages[folder] = usage
        elif not (folder / _RECORD).exists() and _age_s(folder) > REMEMBER_ENDS_S:
            shutil.rmtree(folder, ignore_errors=True)
    for folder, reason in choose_expired(usages, MAX_IDLE_S).items():
        with _try_lock(folder) as locked:
            if locked and _usage(folder) == usages[folder]:
                _end(folder, reason)


def _age_s(folder: Path) -> float:
    return time.time() - folder.stat().st_mtime


def _end(folder: Path, reason: str) -> None:
    """Removing comes first, since a full disk has no room for the reason until then."""
    _remove_contents(folder)
    for notice in folder.glob("*.notice"):
        notice.unlink()
    with suppress(OSError):
        _replace(folder / _ENDED, reason.encode())


def _remove_contents(folder: Path) -> None:
    for path in (folder / _RECORD, *folder.glob("*.part")):
        path.unlink(missing_ok=True)
    shutil.rmtree(folder / _PIECES, ignore_errors=True)
