"""Portable limits, for systems whose kernel does not set them for us."""

from __future__ import annotations

import faulthandler
import os
import threading
import time

from ... import system

_CHECK_EVERY_S = 0.25
_MAX_STALL_S = 60


def watch_memory(limit_bytes: int) -> bool:
    """End the process when it outgrows the limit. False where its size cannot be measured."""
    if system.peak_memory_bytes() is None:
        return False

    def watch() -> None:
        while (system.peak_memory_bytes() or 0) <= limit_bytes:
            time.sleep(_CHECK_EVERY_S)
        os._exit(1)

    threading.Thread(target=watch, daemon=True).start()
    return True


def watch_for_stalls(max_stall_s: float = _MAX_STALL_S) -> None:
    """End the process when no thread has been able to run for this long.

    A worker exits when its pipe closes, but the thread that notices needs the GIL. A parser can
    hold that for as long as a hostile page likes, and so outlive a server that was killed.
    """
    nowhere = os.open(os.devnull, os.O_WRONLY)

    def postpone_exit() -> None:
        while True:
            # faulthandler's timer is a C thread, which needs no GIL.
            faulthandler.dump_traceback_later(max_stall_s, exit=True, file=nowhere)
            time.sleep(max_stall_s / 4)

    threading.Thread(target=postpone_exit, daemon=True).start()
