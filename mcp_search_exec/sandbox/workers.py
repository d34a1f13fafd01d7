"""The sandbox's workers, and what each may touch."""

from __future__ import annotations

from contextlib import AbstractAsyncContextManager, suppress

from ..processes.confinement.rights import Rights
from ..processes.pool import Kind, Pool, PooledWorker
from ..settings import Settings
from .packages.places import packages_folder
from .protocol.messages import Job

_IDLE_S = 20
# Beside a running guest and a resting session: spare guests, stacks, and host calls' libraries.
_OVERHEAD_MB = 1280


class Workers:
    def __init__(self, settings: Settings, pool: Pool) -> None:
        self._pool = pool
        self._kind = Kind(f"{__package__}.worker.main", settings.workers, _IDLE_S, keeps_one=True)
        self._memory_bytes = (2 * settings.memory_mb + _OVERHEAD_MB) << 20
        self._packages = packages_folder(settings.cache_dir)
        shared = (
            settings.cache_dir / "sandbox",
            self._packages,
            settings.guest_dir,
        )
        self._shared = [str(folder) for folder in shared if folder]

    def lease(self, user: str, job: Job) -> AbstractAsyncContextManager[PooledWorker]:
        """A worker that has served nobody else. It can write only this user's files and mounts."""
        readable, writable = self._shared.copy(), [job.scratch]
        for mount in job.mounts:
            if mount.available:
                (writable if mount.writable else readable).append(mount.folder)
        # A worker can be granted only a folder that exists, and the user may delete this one.
        with suppress(OSError):
            self._packages.mkdir(mode=0o700)
        rights = Rights(self._memory_bytes, readable, writable, len(writable) == 1)
        state = job.turn.expected_state if job.turn else None
        return self._pool.lease(self._kind, user, rights, state)
