"""Runs a package manager, within limits of time and disk."""

from __future__ import annotations

import subprocess
from collections.abc import Mapping, Sequence
from pathlib import Path

import anyio

from ...folders import folder_bytes
from ...processes.tether import run_tethered
from .failures import InstallError

MAX_DOWNLOAD_BYTES = 500 << 20  # unpacked, with the manager's own copy
_MAX_S = 300
_MEASURE_EVERY_S = 0.5


async def run_manager(
    command: Sequence[str], folder: Path, environment: Mapping[str, str]
) -> subprocess.CompletedProcess[bytes]:
    """The command must keep all that it downloads inside `folder`."""

    async def is_too_large() -> bool:
        return await anyio.to_thread.run_sync(folder_bytes, folder) > MAX_DOWNLOAD_BYTES

    async def cancel_when_too_large(scope: anyio.CancelScope) -> None:
        while not await is_too_large():
            await anyio.sleep(_MEASURE_EVERY_S)
        scope.cancel()

    done = None
    with anyio.move_on_after(_MAX_S) as time_limit:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(cancel_when_too_large, tasks.cancel_scope)
            done = await run_tethered(command, folder, environment)
            tasks.cancel_scope.cancel()
    if time_limit.cancelled_caught:
        raise InstallError(f"the package index gave no answer within {_MAX_S} s.")
    if done is None or await is_too_large():
        raise InstallError(f"it takes more than {MAX_DOWNLOAD_BYTES >> 21} MB unpacked.")
    return done
