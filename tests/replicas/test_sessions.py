"""Any replica continues any session, and none misreads or overwrites what another stored."""

import anyio
import pytest

from mcp_search_exec import SandboxError, Toolbox
from mcp_search_exec.replicas import link, lock
from mcp_search_exec.replicas.stored import StoredSession
from mcp_search_exec.sandbox import sandbox as service
from mcp_search_exec.sandbox.builds.artifacts import Artifacts
from mcp_search_exec.sandbox.builds.guests import JAVASCRIPT
from mcp_search_exec.sandbox.sessions import session as session_module
from tests.support.sandbox import borrow_build, until

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


def js(tools, code, session="s", **options):
    return tools.execute(code, language="js", session=session, **options)


async def test_replicas_take_turns_with_variables_files_and_open_files(replicas):
    async with replicas({}, {}) as (a, b):
        await a.execute("import os; n = 1; os.mkdir('d'); log = open('d/log', 'w')", session="s")
        for tools in (b, a, a, b):
            await tools.execute(
                "n += 1; log.write(str(n)); open('n', 'w').write(str(n))", session="s"
            )
        await a.execute("os.rename('n', 'm')", session="s")
        run = await b.execute(
            "n, open('d/log').read(), open('m').read(), os.listdir()", session="s"
        )
        emptied = await a.execute("import os; 'n' in dir(), os.listdir()", session="s", reset=True)

    assert run.result == "(5, '2345', '5', ['d', 'm'])"
    assert run.notes[0].startswith('Session "s": call 7')
    assert (emptied.result, emptied.notes) == ("(False, [])", ('Session "s" is new.',))


async def test_calls_on_two_replicas_never_overlap(replicas):
    async with replicas({}, {}) as (a, b):
        await js(a, "let n = 0")
        async with anyio.create_task_group() as calls:
            for tools in (a, b) * 10:
                calls.start_soon(js, tools, "n++")

        assert (await js(b, "n")).result == "20"


async def test_replicas_that_built_different_snapshots_settle_on_one(
    replicas, tmp_path, sandbox_cache
):
    async with Toolbox() as tools:
        await tools.execute("1", language="js")
    borrow_build(sandbox_cache, tmp_path / "other", "javascript")
    other = Artifacts(tmp_path / "other", JAVASCRIPT, None)
    snapshot = other.find(other.snapshot_key)
    other.publish_snapshot(snapshot.path.read_bytes() + bytes(1 << 16), snapshot.details["anchors"])

    async with replicas({}, {"cache_dir": tmp_path / "other"}) as (a, b):
        await js(a, "let n = 41")

        assert (await js(b, "n + 1")).result == "42"

    assert other.find(other.snapshot_key).details == snapshot.details


async def test_a_time_out_on_one_replica_is_rolled_back_on_the_other(replicas):
    async with replicas({}, {}) as (a, b):
        await js(a, "let n = 41")
        await js(a, "n = 0; require('fs').writeFileSync('f', '1'); for (;;);", timeout_s=0.5)

        assert (await js(b, "n + +require('fs').readFileSync('f', 'utf8')")).result == "42"


async def test_a_holder_whose_lock_has_lapsed_cannot_write(replicas, redis, tmp_path):
    (lent := tmp_path / "lent").mkdir()
    slow = """n = 1000; console.log("ran"); fs = require("fs");
        fs.writeFileSync("/mnt/lent/on", "");
        while (!fs.existsSync("/mnt/lent/go")) await new Promise(r => setTimeout(r, 10))"""

    async def overtake():
        await until((lent / "on").exists)
        redis.client.delete(redis.key("lock:*"), redis.key("holder:*"))
        await js(b, "n += 1")
        (lent / "go").touch()

    async with replicas({"writable_mounts": lent}, {}) as (a, b):
        await js(a, "var n = 41")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(overtake)
            late = await js(a, slow)

        assert (late.ok, late.stdout) == (False, "ran\n")
        assert "could not be stored: this server lost its hold on it" in late.error
        assert [(await js(tools, "n")).result for tools in (a, b)] == ["42", "42"]


@pytest.mark.parametrize("ends_in_the_pause", [False, True])
async def test_a_run_outlasts_a_pause_of_redis_that_is_longer_than_its_lock(
    replicas, redis, monkeypatch, tmp_path, ends_in_the_pause
):
    monkeypatch.setattr(lock, "LIFE_S", 0.5)
    monkeypatch.setattr(link, "_REPLY_S", 0.4)
    (lent := tmp_path / "lent").mkdir()
    slow = """var n = 42, fs = require("fs"); fs.writeFileSync("a", "kept");
        while (!fs.existsSync("/mnt/lent/go")) await new Promise(r => setTimeout(r, 10))"""
    async with replicas({"mounts": lent}, {}) as (a, b):
        await js(a, slow, background=True)
        redis.client.client_pause(1800)
        if ends_in_the_pause:
            (lent / "go").touch()
        await anyio.to_thread.run_sync(redis.client.ping)
        (lent / "go").touch()

        assert (await js(a, "")).ok
        assert (await js(b, "n + fs.readFileSync('a', 'utf8')")).result == "42kept"


async def test_a_long_call_keeps_its_lock(replicas, monkeypatch):
    monkeypatch.setattr(lock, "LIFE_S", 2)
    async with replicas({}) as [a]:
        assert (await js(a, "await new Promise(r => setTimeout(r, 3000))")).ok


@pytest.mark.parametrize("harmed", ["record", "contents"])
async def test_a_damaged_session_is_reported(replicas, redis, harmed):
    async with replicas({}, {}) as (a, b):
        await js(a, "let n = 41")
        key = redis.key("session:*")
        for name in redis.client.hkeys(key):
            if (name == b"record") == (harmed == "record"):
                redis.client.hset(key, name, redis.client.hget(key, name)[:-20])

        run = await js(b, "typeof n === 'undefined'")

    assert run.result == "true"
    assert "its copy in Redis was damaged" in run.notes[1]


async def test_everything_expires_and_the_caller_is_told(replicas, redis, monkeypatch):
    monkeypatch.setattr(session_module, "MAX_SESSIONS_PER_USER", 2)
    async with replicas({}, {}) as (a, b):
        for name in ("oldest", "second", "third"):
            await js(a, "let n = 1", session=name)
        crowded_out = await js(b, "typeof n === 'undefined'", session="oldest")
        assert all(redis.client.ttl(key) > 0 for key in redis.client.keys("*"))
        redis.client.delete(*redis.client.keys("*:session:*"))
        aged = await js(a, "typeof n === 'undefined'", session="third")

    assert (crowded_out.result, aged.result) == ("true", "true")
    assert "only the 2 most recent sessions are kept" in crowded_out.notes[1]
    assert "unused for 24 h" in aged.notes[1]


async def test_without_redis_fresh_calls_work_and_sessions_fail_clearly(replicas, redis, caplog):
    async with replicas({}) as [a]:
        await js(a, "let n = 41")
        redis.stop()

        assert (await js(a, "6 * 7", session=None)).result == "42"
        with pytest.raises(
            SandboxError, match="Sessions are unavailable: Redis cannot be"
        ) as raised:
            await js(a, "n")

    assert "canary" not in caplog.text + str(raised.value)


async def test_a_small_change_to_a_large_session_sends_little(replicas, redis):
    async with replicas({}, {}) as (a, b):
        await a.execute("import os; data = os.urandom(40 << 20)", session="s")
        before = redis.client.info()["total_net_input_bytes"]

        run = await b.execute("more = [0] * 1000; len(data)", session="s")

    assert run.result == str(40 << 20)
    assert redis.client.info()["total_net_input_bytes"] - before < 5 << 20


async def test_what_redis_itself_lost_is_reported(replicas, redis):
    async with replicas({}) as [a]:
        await js(a, "let n = 1")
        key = redis.key("session:*")
        snapshot = redis.client.dump(key)
        await js(a, "n = 2")
        redis.client.restore(key, 60_000, snapshot, replace=True)
        went_back = await js(a, "n")
        redis.client.flushall()
        emptied = await js(a, "typeof n === 'undefined'")

    assert (went_back.result, emptied.result) == ("1", "true")
    assert "went back from the end of call 2 to the end of call 1" in went_back.notes[1]
    assert "Redis lost it" in emptied.notes[1]


async def test_a_store_that_outlasts_the_call_fails_it_in_time(replicas, monkeypatch):
    async with replicas({"timeout_s": 1}) as [a]:
        await js(a, "let n = 1", timeout_s=30)
        with monkeypatch.context() as patch:
            patch.setattr(service, "CALL_DEADLINE_S", 0)
            patch.setattr(StoredSession, "upload", lambda *_: anyio.sleep_forever())
            arguments = {"code": "console.log(++n)", "language": "js", "session": "s"}
            reply = await a.call("execute_code", arguments)

        assert reply.is_error
        assert reply.text.startswith(
            "stdout:\n2\n\nerror:\nThe code ran, but the session could not"
        )
        assert (await js(a, "n", timeout_s=30)).result == "1"


async def test_a_background_run_is_followed_and_stopped_from_another_replica(replicas):
    async with replicas({}, {}) as (a, b):
        slow = "console.log('begun'); await new Promise(r => setTimeout(r, 2500)); var n = 42; n"
        started = await js(a, slow, background=True)
        ended = await js(b, "")
        await js(a, "for (;;) await new Promise(r => setTimeout(r, 100))", background=True)
        emptied = await js(b, "typeof n === 'undefined'", reset=True)

    assert (started.running, started.stdout + ended.stdout) == (True, "begun\n")
    assert (ended.running, ended.result, emptied.result) == (False, "42", "true")
