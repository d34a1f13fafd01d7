"""Snapshots. Between calls, a guest's whole state is its memory.

A snapshot is that memory, whole, after the guest was set up.
"""

from __future__ import annotations

import os
from pathlib import Path

from mcp_search_exec import system

from ...protocol.messages import Build
from .machine import Machine


def load_snapshot(machine: Machine, build: Build, *, may_map: bool) -> None:
    with Path(build.snapshot).open("rb") as snapshot:
        size = os.fstat(snapshot.fileno()).st_size
        machine.grow_to(size)
        memory = machine.view(0, size)
        machine.snapshot_is_mapped = may_map and system.map_file_over(
            machine.address, size, snapshot.fileno()
        )
        if not machine.snapshot_is_mapped and snapshot.readinto(memory) != size:
            raise OSError(f"{build.snapshot} could not be read whole")
    if unused := machine.memory_bytes - size:  # in a machine that is being reused
        machine.write(size, bytes(unused))
    machine.snapshot_bytes = size
    machine.anchors = build.anchors
