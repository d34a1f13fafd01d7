"""The record of the files that the server wrote in one user's output folder.

Only this module removes an output, and only one that still has the size, time and checksum that
were recorded. So a lost record costs space, never a file. Everything here blocks.
"""

from __future__ import annotations

import os
import zlib
from collections.abc import Iterator, Sequence
from contextlib import closing, contextmanager, suppress
from pathlib import Path
from typing import TYPE_CHECKING, Any, BinaryIO, NamedTuple

from ..folders import ENTRY_BYTES, open_within, parent_within, remove_within
from . import retention
from .retention import CALL_FOLDER, Output, Pruned, SessionId

if TYPE_CHECKING:
    from sqlite3 import Connection

FILE_NAME = ".manifest-1.sqlite3"
_LOCK_WAIT_S = 10
_CHECKED_AT_ONCE = 25
_CHUNK_BYTES = 1 << 20

# Triggers keep the total, and every query has an index, so that no call has to scan the files.
_SCHEMA = f"""
BEGIN IMMEDIATE;
CREATE TABLE IF NOT EXISTS files (
    name TEXT UNIQUE, size INT, modified REAL, source TEXT, modified_ns INT, checksum INT,
    path TEXT, session TEXT, origin TEXT, rank REAL
);
CREATE INDEX IF NOT EXISTS by_rank ON files (rank);
CREATE INDEX IF NOT EXISTS by_size ON files (size);
CREATE INDEX IF NOT EXISTS by_path ON files (path);
CREATE INDEX IF NOT EXISTS by_source ON files (source);
CREATE INDEX IF NOT EXISTS by_session ON files (origin, source);
CREATE TABLE IF NOT EXISTS total AS SELECT 0 AS bytes;
-- Which output each session has at each path, because it wrote that or was given it.
CREATE TABLE IF NOT EXISTS held (
    session TEXT, path TEXT, origin TEXT, name TEXT, PRIMARY KEY (session, path)
);
CREATE INDEX IF NOT EXISTS held_by_name ON held (name);
CREATE INDEX IF NOT EXISTS held_by_origin ON held (session, origin);
CREATE TRIGGER IF NOT EXISTS added AFTER INSERT ON files BEGIN
    UPDATE total SET bytes = bytes + new.size + {ENTRY_BYTES};
END;
CREATE TRIGGER IF NOT EXISTS removed AFTER DELETE ON files BEGIN
    UPDATE total SET bytes = bytes - old.size - {ENTRY_BYTES};
END;
PRAGMA user_version = 1;
COMMIT;
"""
_SELECT = "SELECT name, size, modified, source, modified_ns, checksum FROM files"


class Entry(NamedTuple):
    output: Output
    modified_ns: int
    checksum: int


def copy_with_checksum(source: BinaryIO, target: BinaryIO | None = None) -> int:
    checksum = 0
    while chunk := source.read(_CHUNK_BYTES):
        checksum = zlib.crc32(chunk, checksum)
        if target:
            target.write(chunk)
    return checksum


class Manifest:
    """Several servers may share the folder. Failures raise OSError."""

    def __init__(self, folder: Path) -> None:
        self._folder = folder
        self.path = folder / FILE_NAME

    def add(
        self, entries: Sequence[Entry], session: SessionId | None, held: dict[str, str | None]
    ) -> None:
        """Record one call. `held` gives the output, if any, that its session now has at a path."""
        if not (entries or any(held.values()) or self.path.exists()):
            return
        name, origin = session or (None, None)
        self._folder.mkdir(mode=0o700, parents=True, exist_ok=True)  # A replica may have none yet.
        with self._open() as database:
            for output, modified_ns, checksum in entries:
                versions = "WHERE origin = ? AND source = ? ORDER BY rowid DESC LIMIT 1"
                for older, *_ in _select(database, versions, origin, output.source):
                    _set_rank(database, older, older.spare_rank)
                row = (*output, modified_ns, checksum, output.path, name, origin, output.rank)
                database.execute("INSERT INTO files VALUES (?, ?, ?, ?, ?, ?, ?, ?, ?, ?)", row)
            if session:
                for differs in "<>":  # The index cannot serve `!=`.
                    earlier = f"DELETE FROM held WHERE session = ? AND origin {differs} ?"
                    database.execute(earlier, session)
                rows = [(name, path, origin, output) for path, output in held.items()]
                database.executemany("REPLACE INTO held VALUES (?, ?, ?, ?)", rows)

    def uploads(self, limit: int) -> list[Output]:
        return self._present("WHERE source = '' ORDER BY rowid DESC LIMIT ?", limit)

    def named(self, path: str, limit: int) -> list[Output]:
        return self._present("WHERE path = ? ORDER BY rowid DESC LIMIT ?", path, limit)

    def in_session(self, session: str, path: str) -> list[Output]:
        held = "WHERE name = (SELECT name FROM held WHERE session = ? AND path = ?)"
        return self._present(held, session, path)

    def _present(self, condition: str, *values: object) -> list[Output]:
        if not self.path.exists():
            return []
        with self._open() as database:
            entries = _select(database, condition, *values)
        return [output for output, *_ in entries if os.path.lexists(self._folder / output.name)]

    def prune(self, newest_call: str, *, firm: bool) -> Pruned:
        """Past the quota, remove what can be spared, and if it is `firm` then the oldest too."""
        removed = []
        with self._open() as database:
            if _total(database) > retention.MAX_BYTES:
                self._forget_missing(database)
            first = "WHERE rank < ? AND name NOT LIKE ? ORDER BY rank LIMIT 1"
            values = float("inf") if firm else 0, f"{newest_call}/%"
            while _total(database) > retention.MAX_BYTES and (
                found := _select(database, first, *values)
            ):
                output = found[0].output
                if self._is_last_version_again(database, output):
                    _set_rank(database, output, output.rank)
                    continue
                with suppress(OSError):  # A file that is in use or locked is left to the user.
                    if self._remove_if_unchanged(found[0]):
                        removed.append(output)
                _forget(database, found[0])
            return Pruned(removed, _total(database))

    def _is_last_version_again(self, database: Connection, output: Output) -> bool:
        """Whether it was superseded, but by nothing that the user still has and will keep.

        They may have deleted a worse draft, or a failed program may have left an empty file.
        """
        row = "SELECT rowid, origin, rank FROM files WHERE name = ?"
        position, origin, rank = database.execute(row, (output.name,)).fetchone()
        if rank == output.rank:
            return False
        newer = "WHERE origin = ? AND source = ? AND rowid > ? ORDER BY rowid DESC LIMIT ?"
        return not any(
            entry.output.size and entry.output.rank >= 0 and self._looks_unchanged(entry)
            for entry in _select(database, newer, origin, output.source, position, _CHECKED_AT_ONCE)
        )

    def _forget_missing(self, database: Connection) -> None:
        """What the user has removed or changed does not count. Samples, while that finds any."""
        largest = "ORDER BY size DESC LIMIT ?"
        some = "WHERE rowid >= (SELECT abs(random() % max(rowid)) FROM files) LIMIT ?"
        for sample in largest, some:
            while stale := [
                entry
                for entry in _select(database, sample, _CHECKED_AT_ONCE)
                if not self._looks_unchanged(entry)
            ]:
                for entry in stale:
                    _forget(database, entry)

    def clear(self) -> None:
        """Remove every unchanged file but the user's uploads, and then the record itself."""
        if self.path.exists():
            with self._open() as database:
                for entry in _select(database, "WHERE source != ''"):
                    self._remove_if_unchanged(entry)
            self.path.unlink()

    def _looks_unchanged(self, entry: Entry) -> bool:
        with suppress(OSError), parent_within(self._folder, entry.output.name) as (parent, name):
            status = os.stat(name, dir_fd=parent, follow_symlinks=False)
            return (status.st_size, status.st_mtime_ns) == (entry.output.size, entry.modified_ns)
        return False

    def _remove_if_unchanged(self, entry: Entry) -> bool:
        name = entry.output.name
        if not (CALL_FOLDER.fullmatch(entry.output.call) and self._looks_unchanged(entry)):
            return False
        # Some programs keep a file's time when they edit it, and some disks count in seconds.
        with open_within(self._folder, name) as file:
            is_same = copy_with_checksum(file) == entry.checksum
        if not (is_same and self._looks_unchanged(entry)):
            return False
        remove_within(self._folder, name)
        retention.remove_empty_parents(self._folder, name)
        return True

    @contextmanager
    def _open(self) -> Iterator[Connection]:
        """One transaction. Nothing stays open between calls, so the user may move the folder."""
        import sqlite3

        try:
            database = sqlite3.connect(self.path, timeout=_LOCK_WAIT_S, isolation_level=None)
            with closing(database):
                database.execute("PRAGMA synchronous = OFF")
                if not database.execute("PRAGMA user_version").fetchone()[0]:
                    database.executescript(_SCHEMA)
                database.execute("BEGIN IMMEDIATE")
                yield database
                database.execute("COMMIT")
        except sqlite3.Error as error:
            code = getattr(error, "sqlite_errorcode", 0) & 0xFF
            if code in (sqlite3.SQLITE_CORRUPT, sqlite3.SQLITE_NOTADB):
                self.path.unlink(missing_ok=True)  # The next call starts a new one.
            raise OSError(f"{FILE_NAME} cannot be used: {error}") from error


def _select(database: Connection, condition: str, *values: object) -> list[Entry]:
    rows: list[Any] = database.execute(f"{_SELECT} {condition}", values).fetchall()
    return [Entry(Output(*row[:-2]), *row[-2:]) for row in rows]


def _set_rank(database: Connection, output: Output, rank: float) -> None:
    database.execute("UPDATE files SET rank = ? WHERE name = ?", (rank, output.name))


def _total(database: Connection) -> int:
    return int(database.execute("SELECT bytes FROM total").fetchone()[0])


def _forget(database: Connection, entry: Entry) -> None:
    database.execute("DELETE FROM files WHERE name = ?", (entry.output.name,))
    database.execute("DELETE FROM held WHERE name = ?", (entry.output.name,))
