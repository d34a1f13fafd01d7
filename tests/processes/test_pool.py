"""How workers are shared between users, and given up."""

from contextlib import AsyncExitStack
from dataclasses import replace

import anyio
import pytest

from mcp_search_exec.processes import pool as pool_module
from mcp_search_exec.processes.confinement.rights import Rights
from mcp_search_exec.processes.fair_limiter import FairLimiter
from mcp_search_exec.processes.pool import Kind, Pool
from tests.support.sandbox import until

pytestmark = pytest.mark.anyio

KIND = Kind("mcp_search_exec.fetch.worker.main", at_once=2, idle_s=60, keeps_one=True)
RIGHTS = Rights(1 << 30)


@pytest.fixture
async def pool():
    pool = Pool()
    yield pool
    await pool.aclose()


async def test_a_user_who_holds_every_worker_delays_only_their_own_calls(pool):
    started = []

    async def call(user):
        async with pool.lease(KIND, user, RIGHTS):
            started.append(user)
            await done.wait()

    done = anyio.Event()
    async with anyio.create_task_group() as calls:
        for user in ("hog", "hog", "hog", "other"):
            calls.start_soon(call, user)
        await until(lambda: "other" in started and len(started) == 3)
        await anyio.wait_all_tasks_blocked()

        assert sorted(started) == ["hog", "hog", "other"]
        done.set()

    assert len(started) == 4


async def test_a_freed_worker_goes_to_the_user_with_the_fewest():
    limiter, started = FairLimiter(4), []

    async def call(user):
        async with limiter.place(user):
            started.append(user)

    async with anyio.create_task_group() as calls, AsyncExitStack() as held:
        for user in ("hog", "hog", "other"):
            await held.enter_async_context(limiter.place(user))
        async with limiter.place("hog"):
            for user in ("hog", "other"):
                calls.start_soon(call, user)
            await anyio.wait_all_tasks_blocked()
        await until(lambda: len(started) == 2)

    assert started == ["other", "hog"]


async def test_all_but_one_idle_worker_retire(pool):
    kind = replace(KIND, idle_s=0.01)
    async with pool.lease(kind, "", RIGHTS) as last, pool.lease(kind, "", RIGHTS) as first:
        pass

    await until(lambda: not first.process.alive)
    async with pool.lease(kind, "", RIGHTS) as next_one:
        assert next_one is last


async def test_one_kind_of_worker_never_waits_for_another(pool):
    one, other = replace(KIND, at_once=1), replace(KIND, at_once=1, keeps_one=False)
    with anyio.fail_after(30):
        async with pool.lease(one, "", RIGHTS) as first, pool.lease(other, "", RIGHTS) as second:
            assert first is not second


async def test_a_worker_is_reused_only_for_the_same_rights_to_the_same_folders(pool, tmp_path):
    async def worker_for(folder):
        async with pool.lease(KIND, "", RIGHTS._replace(writable=[str(folder)])) as worker:
            return worker

    (folder := tmp_path / "a").mkdir()
    first = await worker_for(folder)
    assert await worker_for(tmp_path) is not first
    assert await worker_for(folder) is first

    folder.rename(tmp_path / "old")
    folder.mkdir()

    assert await worker_for(folder) is not first
    await until(lambda: not first.process.alive)


async def test_the_longest_idle_worker_goes_when_too_many_are_idle(pool, monkeypatch):
    monkeypatch.setattr(pool_module, "MAX_IDLE", 1)
    async with pool.lease(KIND, "", RIGHTS) as last, pool.lease(KIND, "", RIGHTS) as first:
        pass

    await until(lambda: not first.process.alive)
    assert last.process.alive
