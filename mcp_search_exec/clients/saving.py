"""Replaces a user's file atomically, after making a backup."""

from __future__ import annotations

import errno
import os
import shutil
import stat
from itertools import count
from pathlib import Path

from .. import system
from ..folders import replacing, write_private


def save(path: Path, content: bytes, *, previous: bytes | None) -> Path | None:
    """Keeps links, permissions and the owner. Returns the backup of `previous`, if there is one."""
    target = Path(os.path.realpath(path))
    exists = previous is not None
    if exists and not (os.access(target, os.W_OK) and target.stat().st_mode & stat.S_IWUSR):
        raise PermissionError(errno.EACCES, "Read-only file")
    target.parent.mkdir(parents=True, exist_ok=True)
    backup = None
    with replacing(target, durable=True) as file:  # At first private: these files hold keys.
        file.write(content)
        if previous is not None:
            file.flush()
            os.fsync(file.fileno())  # A full disk shows here, before a backup is left behind.
            _copy_access(target, Path(file.name))
            backup = _backup_path(path)
            write_private(backup, previous)
    return backup


def _backup_path(path: Path) -> Path:
    """Beside a link rather than its target, which is often in a repository of dotfiles."""
    names = (f"{path.name}.bak{number if number > 1 else ''}" for number in count(1))
    return next(backup for backup in map(path.with_name, names) if not os.path.lexists(backup))


def _copy_access(source: Path, destination: Path) -> None:
    system.copy_owner(source, destination)
    shutil.copymode(source, destination)
