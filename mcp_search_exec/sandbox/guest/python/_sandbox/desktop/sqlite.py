"""SQLite without a desktop's file locks, shared memory and time zones."""

import gc
import os
import re
import shutil
import sys
import time
from collections.abc import Callable
from contextlib import closing, suppress
from functools import lru_cache, partial
from pathlib import Path
from types import ModuleType
from typing import Any
from urllib.parse import quote, unquote

from ..hooks import after_import, wrap

_Function = Callable[..., Any]

_JOURNALS = ("-wal", "-journal")
_ZONE_MODIFIER = re.compile(r"""(?i)['"](localtime|utc)['"]""")
_TIME_FUNCTIONS = ("date", "time", "datetime", "julianday", "unixepoch", "strftime")


@after_import("sqlite3.dbapi2")
def _patch_connect(sqlite3: ModuleType) -> None:
    """SQLite locks a database here by making a folder beside it."""

    def is_in_use() -> bool:
        for thing in gc.get_objects():
            with suppress(sqlite3.Error):
                if issubclass(type(thing), sqlite3.Connection) and thing.in_transaction:
                    return True
        return False

    @wrap(sqlite3, "connect")
    def connect_despite_locks(connect: _Function, database: Any, *args: Any, **options: Any) -> Any:
        name = os.fsdecode(database)
        if name.startswith("file:") and options.get("uri"):
            name = unquote(name.removeprefix("file:").partition("?")[0])
        if not (path := Path(name).absolute()).is_file():
            return connect(database, *args, **options)
        if not (_is_read_only(path) or _has_write_ahead_log(path)):
            # Left by a call that was stopped. In a mount, it may be another sandbox's.
            lock = Path(f"{path}.lock")
            if lock.is_dir() and not path.is_relative_to("/mnt") and not is_in_use():
                lock.rmdir()
            connection = connect(database, *args, **options)
        elif any(size for size, _ in _versions(path)[1:]):
            connection = connect(":memory:", *args, **options)
            connection.deserialize(_with_journals(sqlite3, connect, path))
            connection.execute("pragma query_only = on")
        else:
            connection = connect(
                f"file:{quote(str(path))}?immutable=1", *args, **options | {"uri": True}
            )
        with suppress(sqlite3.Error):  # Views, triggers and defaults can ask for local time too.
            asking = (
                "select 1 from sqlite_master where sql like '%localtime%' or sql like '%''utc''%'"
            )
            if _execute(connection.cursor(), asking).fetchall():
                _give_local_time(sqlite3, connection)
        return connection

    # The types themselves are changed, as in clock.py.
    _execute = sqlite3.Cursor.execute
    for kind in sqlite3.Connection, sqlite3.Cursor:
        (attributes,) = gc.get_referents(vars(kind))
        for name in "execute", "executemany", "executescript":
            attributes[name] = _watching_for_local_time(sqlite3, attributes[name])
    sys._clear_internal_caches()
    if package := sys.modules.get("sqlite3"):
        vars(package)["connect"] = sqlite3.connect


def _has_write_ahead_log(path: Path) -> bool:
    """Such a log needs shared memory, so the database can only be read without it."""
    with path.open("rb") as database:
        return database.read(19)[18:] == b"\2"


def _is_read_only(path: Path) -> bool:
    try:
        os.close(os.open(path, os.O_RDWR))
    except OSError:
        return True
    return False


def _versions(path: Path) -> list[tuple[int, int]]:
    """The size and time of a database and of each of its journals."""
    files = (Path(f"{path}{suffix}") for suffix in ("", *_JOURNALS))
    return [(it.stat().st_size, it.stat().st_mtime_ns) if it.exists() else (0, 0) for it in files]


def _with_journals(sqlite3: ModuleType, connect: _Function, path: Path) -> bytes:
    """The present data. The journals are applied to a copy, as another program may be at work."""
    import tempfile

    with tempfile.TemporaryDirectory() as folder:
        before = _versions(path)
        for suffix in "", *_JOURNALS:
            with suppress(FileNotFoundError):
                shutil.copyfile(f"{path}{suffix}", f"{folder}/copy{suffix}")
        if _versions(path) != before:
            raise sqlite3.OperationalError(f"{path.name} changed while it was read. Connect again.")
        with closing(connect(f"{folder}/copy")) as copy:
            # With an exclusive lock, a log needs no shared memory.
            copy.executescript("pragma locking_mode = exclusive; pragma journal_mode = delete")
            data: bytes = copy.serialize()
            return data


def _watching_for_local_time(sqlite3: ModuleType, execute: _Function) -> _Function:
    """Only a connection that asks for local time gets the slower functions that know it."""

    def watch(owner: Any, sql: Any, /, *parameters: Any) -> Any:
        values = parameters[0] if parameters else ()
        values = (
            values.values()
            if type(values) is dict
            else values
            if type(values) in (tuple, list)
            else ()
        )
        if any(type(it) is str and it in ("localtime", "utc") for it in values) or _asks(sql):
            _give_local_time(sqlite3, getattr(owner, "connection", owner))
        return execute(owner, sql, *parameters)

    return watch


@lru_cache(maxsize=256)
def _asks(sql: object) -> bool:
    return isinstance(sql, str) and bool(_ZONE_MODIFIER.search(sql))


def _give_local_time(sqlite3: ModuleType, connection: Any) -> None:
    cursor = sqlite3.Cursor(connection)
    cursor.row_factory = None
    listed = "select 1 from pragma_function_list where name = 'unixepoch' and not builtin"
    if not cursor.execute(listed).fetchall():
        plain = sqlite3.Connection(":memory:", check_same_thread=False)
        for name in _TIME_FUNCTIONS:
            connection.create_function(
                name, -1, partial(_in_local_time, plain, name), deterministic=True
            )


def _in_local_time(plain: Any, name: str, *arguments: Any) -> Any:
    """SQLite's own function, with each change of zone given to it as a number of seconds."""

    def built_in(function: str, values: list[Any]) -> Any:
        marks = ",".join("?" * len(values))
        return plain.execute(f"select {function}({marks})", values).fetchone()[0]

    start = 1 if name == "strftime" else 0
    given = list(arguments)
    for at, modifier in enumerate(given[start + 1 :], start + 1):
        if (zone := str(modifier).lower()) in ("localtime", "utc"):
            if (seconds := built_in("unixepoch", given[start:at])) is None:
                return None
            if zone == "localtime":
                shift = time.localtime(seconds).tm_gmtoff
            elif (
                re.search(r"(?i)^now$|z$|:\d\d(\.\d+)? ?[+-]\d\d:\d\d$", str(given[start]))
                and "localtime" not in arguments[:at]
            ):
                shift = 0  # It is in UTC already.
            else:
                shift = int(time.mktime((*time.gmtime(seconds)[:8], -1))) - seconds
            given[at] = f"{shift} seconds"
    return built_in(name, given)
