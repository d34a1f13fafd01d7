"""Runs an outside program so that it ends with the server, even one that is killed."""

from __future__ import annotations

import subprocess
import sys
from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio
from anyio.abc import ByteReceiveStream

from .worker import CREATION_FLAGS

# The program's parent. Its standard input closes when the server lets go of it, or dies.
_TETHER = f"""
import os, subprocess, sys, threading
program = subprocess.Popen(sys.argv[1:], stdin=subprocess.DEVNULL, creationflags={CREATION_FLAGS})
threading.Thread(target=lambda: (os.read(0, 1), program.kill()), daemon=True).start()
os._exit(program.wait())
"""


async def run_tethered(
    command: Sequence[str], cwd: Path, env: Mapping[str, str]
) -> subprocess.CompletedProcess[bytes]:
    """Gives its status and output. When cancelled, this returns once the program has ended."""
    stdout, stderr = bytearray(), bytearray()
    with anyio.CancelScope(shield=True):
        tether = await anyio.open_process(
            [sys.executable, "-I", "-S", "-c", _TETHER, *command],
            cwd=cwd,
            env=env,
            creationflags=CREATION_FLAGS,
        )
    try:
        async with anyio.create_task_group() as reading:
            reading.start_soon(_collect, tether.stdout, stdout)
            reading.start_soon(_collect, tether.stderr, stderr)
        status = await tether.wait()
    finally:
        # Unshielded, this would kill the tether and leave the program running.
        with anyio.CancelScope(shield=True):
            await tether.aclose()
    return subprocess.CompletedProcess(command, status, bytes(stdout), bytes(stderr))


async def _collect(stream: ByteReceiveStream | None, into: bytearray) -> None:
    assert stream
    async for chunk in stream:
        into += chunk
