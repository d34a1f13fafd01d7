"""Finds out whether a client's app is running."""

from __future__ import annotations

import subprocess
from collections.abc import Iterable

from .. import system


def is_running(programs: Iterable[str]) -> bool:
    """False also where the system cannot be asked."""
    return any(map(_has_process, programs))


def _has_process(name: str) -> bool:
    command = system.command_to_list(name)
    try:
        listed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout
    except OSError:
        return False
    return name.lower().encode() in listed.lower()
