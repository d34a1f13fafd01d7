"""Puts a call's input files into its working folder."""

from __future__ import annotations

import os
import shutil
import time
from collections.abc import Mapping, Sequence
from contextlib import suppress
from pathlib import Path, PurePosixPath
from typing import BinaryIO, NamedTuple

from ..errors import InputError
from ..folders import folder_bytes, has_settled, open_within, replacing, version_of
from ..settings import PREFIX
from ..text import describe_size
from .inputs import Input

REPLACING = ", replacing the old one"
_NAMED = 10
_CHUNK_BYTES = 1 << 20


class Placed(NamedTuple):
    """An input that a sandbox was given."""

    size: int
    # The original's version and then the copy's, when they were last seen to be the same.
    versions: tuple[int, ...] = ()


def input_bytes(placed: Mapping[str, Placed], disk_bytes: int) -> int:
    """The room that a sandbox has on top of its disk limit, so that inputs do not use that up."""
    return min(sum(each.size for each in placed.values()), disk_bytes)


def place(inputs: Sequence[Input], folder: Path, disk_bytes: int, placed: dict[str, Placed]) -> str:
    """`folder` holds the sandbox's `work`, and `placed` its inputs so far. These are added.

    Gives a note that says where each file is. Blocks.
    """
    work, described = folder / "work", []
    names = names_in_work(inputs)
    new = {
        name: Placed(file.content.seek(0, os.SEEK_END))
        for name, file in zip(names, inputs, strict=True)
    }
    try:
        work.mkdir(parents=True, exist_ok=True)
        old = {name: (work / name).lstat().st_size for name in names if (work / name).exists()}
        growth = sum(each.size for each in new.values()) - sum(old.values())
        room = disk_bytes + input_bytes(placed | new, disk_bytes)
        if growth > 0 and folder_bytes(folder) + growth > room:
            raise InputError(
                f"With input_files, the sandbox would hold over {describe_size(room)}. Use a "
                f"new session, or raise {PREFIX}DISK_MB."
            )
        for file, name in zip(inputs, names, strict=True):
            same = _if_same(file.content, folder, name, placed.get(name))
            if not same:
                with replacing(work / name, within=folder.parent) as copy:
                    file.content.seek(0)
                    shutil.copyfileobj(file.content, copy, _CHUNK_BYTES)
            placed[name] = same or new[name]
            remark = ", already there" if same else REPLACING * (name in old)
            described.append(f"/work/{name} ({describe_size(new[name].size)}{remark})")
    except OSError as error:
        raise InputError(
            f"input_files could not be put in /work ({error.strerror}), so the code did not run. "
            "Use a new session, or free some disk space."
        ) from None
    more = len(described) - _NAMED
    return f"Input: {', '.join(described[:_NAMED])}{f' and {more} more in /work' * (more > 0)}."


def names_in_work(inputs: Sequence[Input]) -> list[str]:
    """All differ, even with case ignored, as most disks on Windows and macOS ignore it."""
    given = {file.name.casefold() for file in inputs}
    taken: dict[str, str] = {}
    for file in inputs:
        name, path, count = file.name, PurePosixPath(file.name), 1
        while name.casefold() in taken or (count > 1 and name.casefold() in given):
            count += 1
            name = f"{path.stem}-{count}{path.suffix}"
        taken[name.casefold()] = name
    return list(taken.values())


def _if_same(original: BinaryIO, folder: Path, name: str, known: Placed | None) -> Placed | None:
    """Whether /work already has this very file. Models often name an input again in every call."""
    now_ns = time.time_ns()
    with suppress(OSError), open_within(folder.parent, f"{folder.name}/work/{name}") as copy:
        ours, theirs = os.fstat(copy.fileno()), os.fstat(original.fileno())
        same = Placed(ours.st_size, version_of(theirs) + version_of(ours))
        if same == known:
            return same
        if ours.st_size != theirs.st_size:
            return None
        original.seek(0)
        while chunk := original.read(_CHUNK_BYTES):
            if chunk != copy.read(_CHUNK_BYTES):
                return None
        settled = has_settled(ours, now_ns) and has_settled(theirs, now_ns)
        return same if settled else Placed(ours.st_size)
    return None
