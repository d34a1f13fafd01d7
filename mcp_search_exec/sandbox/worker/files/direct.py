"""Reads large files and lists folders without wasmtime, which gives each step to another thread.

This is only a faster way to what wasmtime has already opened. It follows no link at all, and
wherever it fails in a mount, wasmtime does the work.
"""

from __future__ import annotations

import os
from contextlib import suppress
from pathlib import Path
from typing import BinaryIO

from mcp_search_exec.folders import open_within, scan_within

from .volume import Kind, Stat

_JUNCTION_TAG = 0xA0000003  # Windows's other kind of link to a folder


def open_same_file(folder: Path, path: str, opened: Stat) -> BinaryIO | None:
    with suppress(OSError, ValueError):
        file = open_within(folder, path, buffering=0)
        status = os.fstat(file.fileno())
        if (status.st_size, status.st_mtime_ns) == (opened.size, opened.modified_ns):
            return file
        file.close()
    return None


def list_folder(folder: Path, path: str) -> dict[str, Kind]:
    """Raises OSError or ValueError."""
    with scan_within(folder, path) as entries:
        return {_readable(entry.name): _kind(entry) for entry in entries}


def _readable(name: str) -> str:
    return name if name.isascii() else os.fsencode(name).decode("utf-8", "replace")


def _kind(entry: os.DirEntry[str]) -> Kind:
    if entry.is_file(follow_symlinks=False):
        return Kind.FILE
    if entry.is_symlink() or _is_junction(entry):
        return Kind.LINK
    return Kind.DIRECTORY if entry.is_dir(follow_symlinks=False) else Kind.OTHER


def _is_junction(entry: os.DirEntry[str]) -> bool:
    return getattr(entry.stat(follow_symlinks=False), "st_reparse_tag", 0) == _JUNCTION_TAG
