"""Sessions that outlive the server, in SESSION_DIR or in Redis.

Code works on a copy in the temporary folder. Before a call the copy is made to match what is
stored, and before the reply what differs is stored.
"""

from __future__ import annotations

import errno
import secrets
from collections.abc import AsyncIterator, Iterator
from contextlib import AbstractAsyncContextManager, asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path
from typing import Protocol

import anyio
from anyio.from_thread import check_cancelled
from anyio.to_thread import run_sync
from cachetools import LRUCache

from ...errors import SandboxError
from ..builds.preparation import Preparation
from ..protocol.messages import Build
from ..scratch import Scratch
from .copies import Copy, Listing, digests
from .local import LocalSessions
from .record import HISTORY, NewerFormatError, Record
from .session import FILES, Notices, Session, expiry_note, name_files, not_stored

_SESSIONS_TRACKED = 10_000
_STORE_CANCELLED_S = 5


class Stored(Notices, Protocol):
    """One session in a `Storage`. Every method raises OSError if the storage fails."""

    def hold(self) -> AbstractAsyncContextManager[None]:
        """Keep other servers out, until this is left or the server dies."""
        ...

    async def read(self) -> tuple[Record | None, str]:
        """The record, or else why the session ended, if known. Raises as `Record.decode` does."""
        ...

    def fetch(self, digests: list[str]) -> Iterator[bytes]:
        """Called in a worker thread. A piece that is gone comes as empty."""
        ...

    async def write(self, record: Record, new_digests: set[str], copy: Copy) -> None:
        """Add the new pieces, replace the record in one step, then drop the unused pieces."""
        ...

    async def discard(self) -> None:
        """Remove the record and the pieces. This needs no free space."""
        ...


class Storage(Protocol):
    label: str  # its name in a reply

    def session(self, user: str, name: str) -> Stored: ...

    async def align_snapshot(self, preparation: Preparation, build: Build) -> Build: ...

    async def expire(self) -> None: ...


@dataclass
class _Seen:
    """What this server last knew the storage to hold of a session."""

    copy: Copy
    origin: str = ""
    calls: int = 0
    listing: Listing = field(default_factory=dict)


class PersistentSessions:
    saves_before_reply = True

    def __init__(self, storage: Storage, scratch: Scratch) -> None:
        self._storage = storage
        # It keeps this server's calls in order, and its copies bounded.
        self._local = LocalSessions(scratch, checks_files=False)
        self._seen: LRUCache[Path, _Seen] = LRUCache(_SESSIONS_TRACKED)

    async def align_snapshot(self, preparation: Preparation, build: Build) -> Build:
        try:
            return await self._storage.align_snapshot(preparation, build)
        except OSError as error:
            raise unavailable(error) from error

    def notices(self, user: str, name: str) -> Notices:
        return self._storage.session(user, name)

    async def expire(self) -> None:
        await self._local.expire()
        with suppress(OSError):
            await self._storage.expire()

    @asynccontextmanager
    async def open(self, user: str, name: str, *, reset: bool) -> AsyncIterator[Session]:
        stored = self._storage.session(user, name)
        try:
            async with self._local.open(user, name, reset=False) as session, stored.hold():
                seen = self._seen.setdefault(session.folder, _Seen(Copy(session.folder)))
                await self._load(stored, session, seen, reset)
                calls = session.calls
                try:
                    yield session
                except BaseException:
                    if session.calls != calls:  # A cancelled call's files stay.
                        with (
                            anyio.move_on_after(_STORE_CANCELLED_S, shield=True),
                            suppress(SandboxError),
                        ):
                            await _store(stored, session, seen)
                    raise
                if session.calls:
                    await _store(stored, session, seen)
        except OSError as error:
            raise unavailable(error) from error

    async def _load(self, stored: Stored, session: Session, seen: _Seen, reset: bool) -> None:
        label = self._storage.label
        try:
            record, reason = await stored.read()
        except ValueError:
            record, reason = None, f"its copy in {label} was damaged"
        except NewerFormatError:
            if not reset:
                raise SandboxError(
                    f'Session "{session.name}" was stored in {label} by a newer release of this '
                    "server. The code did not run. Upgrade the server, or use another session."
                ) from None
            record, reason = None, ""
        if reset:
            await stored.discard()
        elif record:
            await self._resume(stored, session, seen, record)
            return
        elif seen.calls and not reason:
            reason = f"{label} lost it"
        seen.origin, seen.calls, seen.listing = secrets.token_hex(8), 0, {}
        await run_sync(seen.copy.erase)
        blank = Session(session.name, session.folder, seen.origin)
        for name in HISTORY:
            setattr(session, name, getattr(blank, name))
        session.untold = [expiry_note(reason)] if reason and not reset else []

    async def _resume(self, stored: Stored, session: Session, seen: _Seen, record: Record) -> None:
        label, lost = self._storage.label, []
        # Looked at every time, since the system may have removed old files from the copy.
        if (current := await run_sync(seen.copy.scan)) != record.listing:
            session.files_version = secrets.token_hex(8)
            lost = await run_sync(seen.copy.update, current, record.listing, stored.fetch)
        seen.listing = {name: file for name, file in record.listing.items() if name not in lost}
        for name in HISTORY:
            setattr(session, name, getattr(record, name))
        if lost:
            files = name_files([name for name in lost if name.startswith(f"{FILES}/")])
            harm = f"these files are gone: {files}" if files else "variables were lost"
            session.untold.append(f"Because its copy in {label} was damaged, {harm}.")
        if record.origin == seen.origin and session.calls < seen.calls:
            session.untold.append(
                f"{label} lost its latest data, so variables and files went back from the end of "
                f"call {seen.calls} to the end of call {session.calls}."
            )
        else:
            seen.origin, seen.calls = record.origin, session.calls


async def _store(stored: Stored, session: Session, seen: _Seen) -> None:
    try:
        listing = await run_sync(seen.copy.scan, check_cancelled)
        session.size = seen.copy.size
        history = {name: getattr(session, name) for name in HISTORY}
        record = Record.model_construct(name=session.name, listing=listing, **history)
        await stored.write(record, digests(listing) - digests(seen.listing), seen.copy)
    except OSError as error:
        advice = "; `reset` frees what it takes" if error.errno == errno.ENOSPC else ""
        raise not_stored(f"{error}{advice}") from error
    seen.calls = session.calls


def unavailable(error: OSError) -> SandboxError:
    return SandboxError(
        f"Sessions are unavailable: {error}. The code did not run. Try again shortly, or call "
        "without a session."
    )
