"""Takes a short call's page faults ahead of need. They would be a third of its time in a guest."""

from __future__ import annotations

import mmap

from mcp_search_exec import system

from .machine import Machine

_CALLS_TO_LEARN_FROM = 4
_MAX_PAGES_OF_A_SHORT_CALL = 600


class UsualPages:
    """The pages of one mapped snapshot that the first few short calls wrote. Only Linux says."""

    def __init__(self) -> None:
        self._offsets: list[int] = []
        self._calls = 0

    def learn(self, used: Machine) -> None:
        if self._calls == _CALLS_TO_LEARN_FROM or not used.snapshot_is_mapped:
            return
        flags = system.written_pages(used.address, used.snapshot_bytes)
        if flags and flags.count(1) <= _MAX_PAGES_OF_A_SHORT_CALL:
            self._offsets = [page * mmap.PAGESIZE for page, flag in enumerate(flags) if flag]
            self._calls += 1

    def touch(self, spare: Machine) -> None:
        """Write each page's own first byte, so that the system makes its private copy now."""
        memory = spare.view(0, spare.snapshot_bytes)
        for offset in self._offsets:
            memory[offset] = memory[offset]
