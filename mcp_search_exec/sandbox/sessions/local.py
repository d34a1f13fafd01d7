"""Sessions kept in this server's temporary folder, for as long as it runs."""

from __future__ import annotations

import os
import secrets
import stat
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from dataclasses import dataclass, field
from pathlib import Path

import anyio
from cachetools import LRUCache

from ..builds.preparation import Preparation
from ..protocol.messages import Build
from ..scratch import Scratch, remove_folder
from .session import (
    FILES,
    Notices,
    Session,
    Usage,
    choose_expired,
    expiry_note,
    name_files,
    walk,
)

_REMEMBERED_EXPIRIES = 10_000
_CHECKED_WITHOUT_A_THREAD = 20


@dataclass
class _Slot:
    # Not a lock, which only the task that took it may release.
    turn: anyio.Semaphore = field(default_factory=lambda: anyio.Semaphore(1, fast_acquire=True))
    callers: int = 0
    session: Session | None = None
    # What the last call left in `files/`, and whether each is a folder.
    entries: dict[str, bool] = field(default_factory=dict)
    notices: dict[str, bytes] = field(default_factory=dict)

    async def read_notice(self, key: str) -> bytes:
        return self.notices.get(key, b"")

    async def write_notice(self, key: str, content: bytes) -> None:
        self.notices[key] = content

    def take_stock(self, session: Session) -> None:
        self.entries = {}
        with suppress(OSError):
            found, session.size = walk(session.folder)
            for name, status in found.items():
                if name.startswith(f"{FILES}/"):
                    self.entries[name] = stat.S_ISDIR(status.st_mode)

    def report_removals(self, session: Session) -> None:
        """Systems delete old files from the temporary folder, even while a server runs."""
        gone = [name for name in self.entries if not os.path.lexists(session.folder / name)]
        if gone:
            session.files_version = secrets.token_hex(8)
        if files := [name for name in gone if not self.entries[name]]:
            session.untold.append(
                "Something removed these files from the server's temporary folder since the last "
                f"call: {name_files(files)}. Make them again if you need them."
            )


class LocalSessions:
    saves_before_reply = False

    def __init__(self, scratch: Scratch, *, checks_files: bool = True) -> None:
        """Without `checks_files`, the caller measures each folder and notices what it has lost."""
        self._checks_files = checks_files
        self._scratch = scratch
        self._slots: dict[str, dict[str, _Slot]] = {}  # by user and name
        self._expired: LRUCache[tuple[str, str], str] = LRUCache(_REMEMBERED_EXPIRIES)

    async def align_snapshot(self, preparation: Preparation, build: Build) -> Build:
        return build

    def notices(self, user: str, name: str) -> Notices:
        return self._slots.get(user, {}).get(name) or _Slot()

    async def expire(self) -> None:
        for session in [session for user in self._slots for session in self._evict(user)]:
            await remove_folder(session.folder)

    @asynccontextmanager
    async def open(self, user: str, name: str, *, reset: bool) -> AsyncIterator[Session]:
        stale = self._evict(user)
        slots = self._slots.setdefault(user, {})
        slot = slots.get(name) or slots.setdefault(name, _Slot())
        slot.callers += 1
        if slot.session and slot.session.next_call:
            slot.session.next_call.set()
        try:
            async with slot.turn:
                if slot.session and slot.session.size and not slot.session.folder.is_dir():
                    self._expired[user, name] = "something removed its temporary folder"
                    slot.session = None
                if slot.session and reset:
                    stale.append(slot.session)
                    slot.session = None
                if slot.session is None:
                    folder = self._scratch.new_path_in(await self._scratch.folder_of(user))
                    slot.session = Session(name, Path(folder))
                    if (reason := self._expired.pop((user, name), None)) and not reset:
                        slot.session.untold = [expiry_note(reason)]
                elif len(slot.entries) <= _CHECKED_WITHOUT_A_THREAD:
                    slot.report_removals(slot.session)
                else:
                    await anyio.to_thread.run_sync(slot.report_removals, slot.session)
                try:
                    yield slot.session
                finally:
                    if self._checks_files:
                        with anyio.CancelScope(shield=True):
                            await anyio.to_thread.run_sync(slot.take_stock, slot.session)
        finally:
            slot.callers -= 1
            if not slot.callers and not (slot.session and slot.session.calls):
                del slots[name]
            for session in stale + self._evict(user):
                await remove_folder(session.folder)

    def _evict(self, user: str) -> list[Session]:
        """Take out the sessions that are past a limit, unless a call has or awaits them."""
        slots, now = self._slots.get(user, {}), time.time()
        sessions = {name: slot.session for name, slot in slots.items() if slot.session}
        usages = {
            name: Usage(now if slots[name].callers else session.last_used, session.size)
            for name, session in sessions.items()
        }
        evicted = []
        for name, reason in choose_expired(usages).items():
            if not slots[name].callers:
                del slots[name]
                self._expired[user, name] = reason
                evicted.append(sessions[name])
        return evicted
