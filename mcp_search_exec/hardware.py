"""How large this machine is."""

from __future__ import annotations

import os
import sys
from contextlib import suppress
from pathlib import Path

# A container's limit, in the two versions of Linux's control groups.
_CONTAINER_LIMITS = ("/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes")


def memory_bytes() -> int:
    """The memory that this program may use at all, or 0 if the system does not say."""
    if sys.platform == "win32":
        import ctypes

        # MEMORYSTATUSEX: its own length comes first, and the physical memory second.
        status = (ctypes.c_uint64 * 8)(64)
        return status[1] if ctypes.windll.kernel32.GlobalMemoryStatusEx(status) else 0
    sizes = []
    with suppress(OSError, ValueError):
        sizes.append(max(os.sysconf("SC_PHYS_PAGES"), 0) * os.sysconf("SC_PAGE_SIZE"))
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):  # It is absent, or says "max".
            sizes.append(int(Path(path).read_text(encoding="ascii")))
    return min(sizes, default=0)
