"""Names the folder of each call's outputs, and says what goes first when a user has too much.

An output's name is its call's folder and then its path, as in `2026-03-01_091500_a1b2c3/sum.xlsx`.
"""

from __future__ import annotations

import os
import re
import secrets
import time
from collections.abc import Iterator
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

MAX_BYTES = 1 << 30
# Models save reports in /tmp too, so only a file this large is taken for scratch work.
LARGE_BYTES = 20 << 20
# Folders that the first release made in a session have a second tag.
CALL_FOLDER = re.compile(r"\d{4}-\d\d-\d\d_\d{6}(_[0-9a-f]{6}){1,2}")


class Output(NamedTuple):
    name: str
    size: int
    modified: float
    source: str = ""  # the path at which code wrote it; empty for an upload

    @property
    def call(self) -> str:
        return self.name.partition("/")[0]

    @property
    def path(self) -> str:
        return self.name.partition("/")[2]

    @property
    def rank(self) -> float:
        """The lowest goes first. What the user can spare is below 0, with the largest lowest.

        The rest follow by age, and go only where the quota is firm.
        """
        is_scratch = self.source.startswith("/tmp/") and self.size >= LARGE_BYTES
        return self.spare_rank if is_scratch else self.modified

    @property
    def spare_rank(self) -> float:
        """Its rank once its session has written a newer version."""
        return -1 - self.size


class SessionId(NamedTuple):
    name: str
    origin: str  # tells it from an earlier session of the same name


class Pruned(NamedTuple):
    removed: list[Output]
    total_bytes: int  # what is left


def new_call_name() -> str:
    return f"{time.strftime('%Y-%m-%d_%H%M%S')}_{secrets.token_hex(3)}"


def list_outputs(root: Path) -> Iterator[Output]:
    """The ordinary files in the call folders of one user, whoever wrote them. Follows no link."""
    pending = [""]
    while pending:
        below = pending.pop()
        with suppress(OSError), os.scandir(f"{root}/{below}") as entries:
            for entry in entries:
                if entry.is_dir(follow_symlinks=False):
                    if below or CALL_FOLDER.fullmatch(entry.name):
                        pending.append(f"{below}{entry.name}/")
                elif below and entry.is_file(follow_symlinks=False):
                    status = entry.stat()
                    yield Output(below + entry.name, status.st_size, status.st_mtime)


def remove_empty_parents(root: Path, name: str) -> None:
    with suppress(OSError):
        for folder in Path(name).parents[:-1]:
            (root / folder).rmdir()
