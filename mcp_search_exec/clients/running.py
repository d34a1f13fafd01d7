"""Finds out whether a client's app is running."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Iterable


def is_running(programs: Iterable[str]) -> bool:
    """False also where the system cannot be asked."""
    return any(map(_has_process, programs))


def _has_process(name: str) -> bool:
    if sys.platform == "win32":
        command = ["tasklist", "/NH", "/FI", f"IMAGENAME eq {name}.exe"]
    else:
        command = ["pgrep", "-l", "-x", name]
    try:
        listed = subprocess.run(command, stdin=subprocess.DEVNULL, capture_output=True).stdout
    except OSError:
        return False
    return name.lower().encode() in listed.lower()
