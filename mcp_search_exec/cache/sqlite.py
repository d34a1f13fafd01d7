"""The store on disk: one SQLite file, which several server processes may share."""

from __future__ import annotations

import asyncio
import os
import time
import zlib
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

from .store import KEEP_EXPIRED_S, Record, Stats, StoreError

if TYPE_CHECKING:
    from sqlite3 import Connection

T = TypeVar("T")

MAX_BYTES = 512 << 20
_FILE_NAME = "results-v1.sqlite3"
_ROW_OVERHEAD_BYTES = 200
_LOCK_WAIT_MS = 1000
_LOCK_WAIT_AFTER_FAULT_MS = 20

# Triggers keep the totals, so that no call has to scan the entries.
_SCHEMA = """
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS entries (
    namespace TEXT, key TEXT, stored_at REAL, expires_at REAL, size INT, checksum INT, data BLOB,
    UNIQUE (namespace, key)
);
CREATE INDEX IF NOT EXISTS by_expiry ON entries (expires_at);
CREATE TABLE IF NOT EXISTS totals (
    namespace TEXT PRIMARY KEY,
    entries INT DEFAULT 0, size INT DEFAULT 0, hits INT DEFAULT 0, misses INT DEFAULT 0
);
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON entries BEGIN
    INSERT INTO totals (namespace, entries, size) VALUES (new.namespace, 1, new.size)
    ON CONFLICT (namespace) DO UPDATE SET entries = entries + 1, size = size + new.size;
END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON entries BEGIN
    UPDATE totals SET entries = entries - 1, size = size - old.size
    WHERE namespace = old.namespace;
END;
PRAGMA user_version = 1;
COMMIT;
"""


class SqliteStore:
    """Opens its file on first use, and does all its work on one thread of its own."""

    def __init__(self, folder: Path, max_bytes: int = MAX_BYTES) -> None:
        self.path = folder / _FILE_NAME
        self._max_bytes = max_bytes
        # Touched by `clear`: a file's time is the one signal that is cheap enough for every hit.
        self._marker = folder / f"{_FILE_NAME}-generation"
        self._thread = ThreadPoolExecutor(1, thread_name_prefix="cache")
        self._connection: Connection | None = None
        self._opened_generation: object = None
        self._lock_wait_ms = _LOCK_WAIT_MS

    @property
    def files(self) -> list[Path]:
        """Every file that this store may have written."""
        suffixes = ("", "-wal", "-shm", "-journal")
        return [*(Path(f"{self.path}{suffix}") for suffix in suffixes), self._marker]

    def generation(self) -> object:
        try:
            return self._marker.stat().st_mtime_ns
        except OSError:
            return None

    async def read(self, namespace: str, key: str) -> Record | None:
        def select(database: Connection) -> Record | None:
            row = database.execute(
                "SELECT data, stored_at, expires_at, checksum FROM entries"
                " WHERE namespace = ? AND key = ?",
                (namespace, key),
            ).fetchone()
            # SQLite notices damage to its own structures, but not to the bytes of a value.
            intact = row and isinstance(row[0], bytes) and zlib.crc32(row[0]) == row[3]
            return Record(*row[:3]) if intact else None

        return await self._run(select)

    async def write(self, namespace: str, key: str, record: Record) -> None:
        def insert(database: Connection) -> None:
            size, checksum = len(record.data) + _ROW_OVERHEAD_BYTES, zlib.crc32(record.data)
            database.execute(
                "DELETE FROM entries WHERE namespace = ? AND key = ?", (namespace, key)
            )
            self._make_room(database, size)
            database.execute(
                "INSERT INTO entries VALUES (?, ?, ?, ?, ?, ?, ?)",
                (namespace, key, record.stored_at, record.expires_at, size, checksum, record.data),
            )

        if len(record.data) + _ROW_OVERHEAD_BYTES <= self._max_bytes:
            await self._run(insert)

    async def count(self, lookups: Mapping[str, Stats]) -> None:
        def add(database: Connection) -> None:
            database.executemany(
                "INSERT INTO totals (namespace, hits, misses) VALUES (?, ?, ?)"
                " ON CONFLICT (namespace)"
                " DO UPDATE SET hits = hits + excluded.hits, misses = misses + excluded.misses",
                [(name, stats.hits, stats.misses) for name, stats in lookups.items()],
            )

        await self._run(add)

    async def stats(self) -> dict[str, Stats]:
        def select(database: Connection) -> dict[str, Stats]:
            rows = database.execute("SELECT * FROM totals ORDER BY namespace")
            return {namespace: Stats(*figures) for namespace, *figures in rows}

        return await self._run(select) if os.path.lexists(self.path) else {}

    async def clear(self) -> None:
        def empty(database: Connection) -> None:
            database.executescript(
                "BEGIN IMMEDIATE; DELETE FROM entries; DELETE FROM totals; COMMIT;"
                "VACUUM; PRAGMA wal_checkpoint(TRUNCATE);"
            )
            now_ns = time.time_ns()
            os.utime(self._marker, ns=(now_ns, now_ns))

        if os.path.lexists(self.path):
            await self._run(empty)

    async def aclose(self) -> None:
        closing = self._thread.submit(self._close)
        self._thread.shutdown(wait=False)
        await asyncio.shield(asyncio.wrap_future(closing))

    def _make_room(self, database: Connection, size: int) -> None:
        """Drop a few long-expired entries, then those nearest to expiry until `size` fits."""
        drop = (
            "DELETE FROM entries WHERE rowid IN"
            " (SELECT rowid FROM entries WHERE expires_at < ? ORDER BY expires_at LIMIT ?)"
        )
        database.execute(drop, (time.time() - KEEP_EXPIRED_S, 16))
        used = "SELECT total(size) FROM totals"
        while database.execute(used).fetchone()[0] + size > self._max_bytes:
            if not database.execute(drop, (float("inf"), 1)).rowcount:
                break

    async def _run(self, action: Callable[[Connection], T]) -> T:
        return await asyncio.wrap_future(self._thread.submit(self._transact, action))

    def _transact(self, action: Callable[[Connection], T], *, may_rebuild: bool = True) -> T:
        import sqlite3

        try:
            with self._connect() as database:
                result = action(database)
                if database.in_transaction and self._lock_wait_ms != _LOCK_WAIT_MS:
                    self._lock_wait_ms = _LOCK_WAIT_MS
                    database.execute(f"PRAGMA busy_timeout = {_LOCK_WAIT_MS}")
            return result
        except (sqlite3.Error, OSError) as error:
            self._close()
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            # The plain SQLITE_ERROR here means that the tables are not ours.
            damaged = code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB, sqlite3.SQLITE_ERROR)
            if damaged and may_rebuild:
                for file in self.files:
                    with suppress(OSError):
                        file.unlink()
                return self._transact(action, may_rebuild=False)
            # A lock that outlasted one wait will outlast the next: don't delay every call.
            self._lock_wait_ms = _LOCK_WAIT_AFTER_FAULT_MS
            raise StoreError(f"{self.path} cannot be used ({error})") from error

    def _connect(self) -> Connection:
        import sqlite3

        if self._connection and self.generation() == self._opened_generation:
            return self._connection
        self._close()
        self.path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        for file in (self.path, self._marker):
            # SQLite gives its side files the main file's permissions.
            with suppress(FileExistsError):
                file.touch(mode=0o600, exist_ok=False)
        self._opened_generation = self.generation()
        self._connection = database = sqlite3.connect(
            self.path, timeout=self._lock_wait_ms / 1000, isolation_level="IMMEDIATE"
        )
        database.execute("PRAGMA synchronous = NORMAL")
        if not database.execute("PRAGMA user_version").fetchone()[0]:
            database.executescript(_SCHEMA)
        # This switch does not wait for a lock. The file works without it, and the next to open
        # it tries again.
        with suppress(sqlite3.OperationalError):
            database.execute("PRAGMA journal_mode = WAL")
        return database

    def _close(self) -> None:
        if self._connection:
            self._connection.close()
            self._connection = None
