"""The one pool of worker processes: started on demand, shared fairly, and stopped when idle."""

from __future__ import annotations

import asyncio
import logging
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass

import anyio

from ..background import Background
from . import check
from .bytecode import compile_modules
from .channel import Message
from .confinement.rights import Rights
from .fair_limiter import FairLimiter
from .worker import Worker, WorkerGoneError

logger = logging.getLogger(__name__)

# A sandbox worker serves one user, so a server with many users needs many more than run at once.
MAX_IDLE = 32


@dataclass(frozen=True)
class Kind:
    """Each kind has places of its own, since a program may wait for a page to be read."""

    module: str  # its `main()` is run
    at_once: int
    idle_s: float = 0
    keeps_one: bool = False  # whether the last one used stays, however long it is idle
    retire_after_bytes: int = 4 << 20  # Python keeps much of the memory that a large job took.


@dataclass(eq=False)
class PooledWorker:
    process: Worker
    kind: Kind
    rights: Rights
    stamp: object  # see `Rights.stamp`
    owner: str | None = None  # the only user whom it serves
    resident_state: str | None = None  # the session state that it still has in memory
    has_answered: bool = False


class Pool:
    def __init__(self, *, confine: bool = True) -> None:
        # Whether to confine workers that write files, and those that do not, once that is known.
        is_known = check.IS_TESTED_HERE or not confine
        self._confine = dict.fromkeys((True, False), confine) if is_known else {}
        self._trying = anyio.Lock()
        self._limiters: dict[Kind, FairLimiter] = {}
        self._idle: dict[PooledWorker, asyncio.TimerHandle] = {}  # the most recently used last
        self._tasks = Background()
        self._closed = False

    @asynccontextmanager
    async def lease(
        self,
        kind: Kind,
        user: str,
        rights: Rights,
        state: str | None = None,
        *,
        private: bool = False,
    ) -> AsyncIterator[PooledWorker]:
        """A worker with exactly these rights, if possible the one that holds `state`.

        Any exception kills it. Stop its process if it should not be used again. A `private` one
        only ever gets this user's private jobs, so that no one else's input can take it over.
        """
        if kind not in self._limiters:
            self._limiters[kind] = FairLimiter(kind.at_once)
        async with self._limiters[kind].place(user):
            worker = await self._pick(kind, rights, state, user if private else None)
            reusable = False
            try:
                yield worker
                reusable = worker.process.alive and kind.idle_s > 0 and not self._closed
            finally:
                if sources := worker.process.take_uncompiled():
                    self._tasks.start(compile_modules, sources)
                if reusable:
                    self._rest(worker)
                else:
                    await worker.process.stop()

    async def ask(
        self,
        kind: Kind,
        user: str,
        rights: Rights,
        job: Message,
        payload: bytes,
        limit_s: float,
        *,
        private: bool = False,
    ) -> tuple[Message, bytes]:
        """For workers that give one answer to each job. Raises TimeoutError or WorkerGoneError."""
        while True:
            async with self.lease(kind, user, rights, private=private) as worker:
                try:
                    with anyio.fail_after(limit_s):
                        await worker.process.send(job, payload)
                        answer = await worker.process.receive()
                except WorkerGoneError:
                    if not worker.has_answered:
                        raise
                    await worker.process.stop()
                    continue  # An earlier job may be to blame.
                worker.has_answered = True
                if len(payload) >= kind.retire_after_bytes:
                    await worker.process.stop()
                return answer

    async def _pick(
        self, kind: Kind, rights: Rights, state: str | None, owner: str | None
    ) -> PooledWorker:
        stamp, fit, wanted = rights.stamp(), [], (kind, rights, owner)
        for worker in [
            idle for idle in self._idle if (idle.kind, idle.rights, idle.owner) == wanted
        ]:
            if worker.process.alive and worker.stamp == stamp:
                fit.append(worker)
            else:
                self._retire(worker)
        if not fit:
            confine = await self._confines(writes=bool(rights.writable))
            process = await Worker.start(kind.module, rights if confine else None)
            return PooledWorker(process, kind, rights, stamp, owner)
        worker = ([worker for worker in fit if state and worker.resident_state == state] or fit)[-1]
        self._idle.pop(worker).cancel()
        return worker

    async def _confines(self, *, writes: bool) -> bool:
        async with self._trying:
            if writes not in self._confine:
                if fault := await check.why_confinement_fails(writes=writes):
                    logger.warning("Workers run unconfined, as a confined one fails: %s", fault)
                self._confine[writes] = not fault
        return self._confine[writes]

    def _rest(self, worker: PooledWorker) -> None:
        loop = asyncio.get_running_loop()
        self._idle[worker] = loop.call_later(worker.kind.idle_s, self._expire, worker)
        if len(self._idle) > MAX_IDLE:
            self._retire(next(iter(self._idle)))

    def _expire(self, worker: PooledWorker) -> None:
        """Retire it, and any of its kind that have been idle for longer."""
        peers = [idle for idle in self._idle if idle.kind == worker.kind]
        for peer in peers[: peers.index(worker) + 1]:
            if not (worker.kind.keeps_one and peer is peers[-1]):
                self._retire(peer)

    def _retire(self, worker: PooledWorker) -> None:
        self._idle.pop(worker).cancel()
        self._tasks.start(worker.process.stop)

    async def aclose(self) -> None:
        self._closed = True
        for worker in list(self._idle):
            self._retire(worker)
        await self._tasks.aclose()
