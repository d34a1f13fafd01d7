"""Sessions keep variables and files, and say so whenever they could not."""

import re
import shutil
import sys
import time
from functools import partial
from pathlib import Path

import anyio
import psutil
import pytest

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.sandbox import exchange
from mcp_search_exec.sandbox.sessions import local
from mcp_search_exec.sandbox.sessions import session as session_module
from tests.support.client import connect
from tests.support.sandbox import NewWorkers, until

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

SPIN = "\nwhile True: pass"


@pytest.fixture(scope="module", params=[True, False], ids=["mapped", "copied"])
async def server(request):
    """With one worker, a call in any other session pushes a session out to its checkpoint."""
    async with connect(workers=1, map_images=request.param, output_dir="off") as connection:
        yield connection


@pytest.fixture
def python(server, request):
    return partial(server.python, session=request.node.name[-90:])


async def push_out(server):
    await server.python("1", session="another")


def result(reply):
    return re.search(r"result:\n(.*)", reply.text)[1]


async def test_a_reply_says_whether_the_session_is_new(server):
    first = await server.python("n = 20", session="told")
    await server.python("1 / 0", session="told")
    third = await server.python("n + 1", session="told")

    assert first.text.endswith('notes:\nSession "told" is new.')
    assert re.fullmatch(
        r'result:\n21\n\nnotes:\nSession "told": call 3, last used \d+ s ago\.', third.text
    )


async def test_an_idle_session_resumes_from_its_checkpoint(server, python):
    await python("import random, pandas as pd\nrandom.seed(1)\nbig = pd.Series(range(3 * 10**6))")
    await push_out(server)
    await python("big[0] = 5")
    await push_out(server)

    assert result(await python("int(big.sum()), random.random()")) == (
        "(4499998500005, 0.13436424411240122)"
    )


async def test_languages_share_a_sessions_files_but_not_its_variables(server):
    await server.python("x = 1; open('a.txt', 'w').write('from python')", session="both")
    await server.call("execute_code", code="let y: number = 2", language="ts", session="both")

    javascript = await server.javascript(
        "console.log(typeof x, y, require('fs').readFileSync('a.txt', 'utf8'))", session="both"
    )

    assert javascript.text.startswith("stdout:\nundefined 2 from python\n")
    assert result(await server.python("x", session="both")) == "1"


async def test_calls_to_one_session_queue_in_order():
    printed = {}

    async def increment(order):
        printed[order] = (await server.python("c += 1; print(c)", session="c")).text.split()[1]

    async with connect() as server:
        await server.python("c = 0", session="c")
        async with anyio.create_task_group() as calls:
            for order in range(1, 9):
                calls.start_soon(increment, order)

    assert printed == {order: str(order) for order in range(1, 9)}


async def test_a_time_out_rolls_variables_back_and_keeps_files(python):
    await python("n = 1")
    await python("n = 41")

    stopped = await python("n = 0; open('kept', 'w').write('yes')" + SPIN, timeout_s=0.5)

    assert "Python variables were rolled back to the end of call 2" in stopped.text
    assert result(await python("n + 1, open('kept').read()")) == "(42, 'yes')"


async def test_reset_empties_variables_and_files(python):
    await python("n = 1; open('a', 'w')")

    reply = await python("import os; 'n' in dir(), os.listdir()", reset=True)

    assert result(reply) == "(False, [])"
    assert reply.text.endswith("is new.")


async def test_an_open_file_carries_on_across_a_restore(server, python):
    await python("out = open('a', 'w'); out.write('one ')")
    await python("open('b', 'w').write('xyz'); source = open('b', 'rb', 0); source.read(1)")
    await push_out(server)

    reply = await python("out.write('two'); out.close(); open('a').read(), source.read()")

    assert result(reply) == "('one two', b'yz')"


@pytest.mark.parametrize(
    "meanwhile",
    [
        "f.write('rolled back'); f.flush()",
        "f.close(); os.remove('a')",
        "f.close(); os.remove('a'); open('a', 'w').write('another file')",
        "os.rename('a', 'moved'); open('a', 'w').write('another file')",
    ],
)
async def test_a_file_left_open_never_writes_into_another(python, meanwhile):
    if "os." in meanwhile and sys.platform == "win32":
        pytest.skip("Windows does not remove or rename a file that is open")
    await python("import os; f = open('a', 'w'); raw = os.open('a', os.O_WRONLY)", reset=True)
    await python(meanwhile + SPIN, timeout_s=0.5)

    reply = await python(
        """
others = [open(name, 'a') for name in 'bcd']
for write in (lambda: (f.write('STALE'), f.flush()), lambda: os.write(raw, b'STALE')):
    try:
        write()
        print('wrote')
    except (OSError, ValueError):
        pass
[name for name in os.listdir() if 'STALE' in open(name).read()]"""
    )

    assert reply.text.startswith("result:\n[]")
    assert "Open again what was left open and has changed since: /work/a." in reply.text


async def test_an_earlier_calls_stream_settings_do_not_last(python):
    await python("import sys\nsys.stdin.reconfigure(encoding='latin-1')")
    await python("sys.stdout.reconfigure(encoding='ascii', errors='strict')")

    assert (await python("print(input())", stdin="é")).text.startswith("stdout:\né\n")


async def test_a_finalizer_that_hangs_after_the_reply_costs_only_that_calls_variables():
    hanging = """import sys
class Stream:
    def __del__(self):
        print("unheard")
        while True: pass
n, sys.stdin = 2, Stream()"""
    async with connect(workers=1) as server:
        await server.python("n = 1", session="s")
        assert not (await server.python(hanging, session="s")).is_error
        after = await server.python("n", session="s")

    assert after.text.startswith("result:\n1\n")
    assert "variables from call 2 could not be restored" in after.text


async def test_the_monotonic_clock_never_runs_backwards(server, python):
    await python("import time; before = time.monotonic()")
    await push_out(server)

    assert result(await python("0 < time.monotonic() - before < 300")) == "True"


@pytest.fixture
async def watched(tmp_path):
    """A server, a call that spins in a session, and the way to know that it has begun."""
    workers = NewWorkers()
    async with connect(workers=1, writable_mounts=tmp_path) as server:
        await server.python("n = 41", session="s")
        signal = f"import time; time.sleep(0.5); open('/mnt/{tmp_path.name}/on', 'w')"
        yield server, f"n = 0; print('begun'); {signal}{SPIN}", (tmp_path / "on").exists, workers


async def test_a_cancelled_call_is_rolled_back_and_the_next_reply_says_so(watched):
    server, code, has_begun, _ = watched
    async with anyio.create_task_group() as call:
        call.start_soon(partial(server.python, code, session="s"))
        await until(has_begun)
        call.cancel_scope.cancel()

    reply = await server.python("n + 1", session="s")

    assert result(reply) == "42"
    assert (
        "Call 2 was cancelled. Python variables were rolled back to the end of call 1" in reply.text
    )


async def test_killing_a_worker_fails_only_that_call(watched):
    server, code, has_begun, workers = watched

    async def kill():
        await until(has_begun)
        for worker in workers():
            worker.kill()

    async with anyio.create_task_group() as tasks:
        tasks.start_soon(kill)
        killed = await server.python(code, session="s")

    assert killed.is_error
    assert killed.text.startswith("stdout:\nbegun\n\nerror:\nThe sandbox process died")
    assert "no file that this call wrote was delivered" in killed.text
    assert "rolled back to the end of call 1" in killed.text
    assert result(await server.python("n + 1", session="s")) == "42"


@pytest.mark.parametrize("harm", ["flipped byte", "cut short", "deleted"])
async def test_a_damaged_checkpoint_is_reported_and_never_misread(tmp_path, harm):
    async with connect(workers=1, TMPDIR=tmp_path, TEMP=tmp_path) as server:
        await server.javascript("let n = 41", session="s")
        await push_out(server)
        [checkpoint] = min(tmp_path.glob("*/*/*/checkpoints/javascript")).iterdir()
        data = bytearray(checkpoint.read_bytes())
        data[-5000] ^= 1
        checkpoint.write_bytes(data if harm == "flipped byte" else data[:-5000])
        if harm == "deleted":
            checkpoint.unlink()

        reply = await server.javascript("typeof n === 'undefined'", session="s")

    assert result(reply) == "true"
    assert "variables from call 1 could not be restored, so this call began with none" in reply.text


@pytest.mark.parametrize(
    ("limit", "value", "reason"),
    [
        ("MAX_SESSIONS_PER_USER", 2, "only the 2 most recent sessions are kept"),
        ("MAX_BYTES_PER_USER", 1, "sessions may take 0 GB in all, and the largest go first"),
        ("MAX_IDLE_S", 0, "it was unused for 0 s"),
    ],
)
async def test_the_caller_of_an_expired_session_is_told(monkeypatch, limit, value, reason):
    monkeypatch.setattr(session_module, limit, value)
    async with Toolbox(Settings(workers=1)) as tools:
        for name in ("oldest", "second", "third"):
            await tools.execute("n = 1", session=name)

        run = await tools.execute("'n' in dir()", session="oldest")

    assert run.result == "False"
    assert run.notes == (
        'Session "oldest" is new.',
        f"The earlier session of this name expired ({reason}); its variables and files are gone.",
    )


async def test_a_session_that_a_temp_cleaner_removed_is_reported(tmp_path):
    async with connect(workers=1, TMPDIR=tmp_path, TEMP=tmp_path) as server:
        await server.python("open('a', 'w').close()", session="s")
        await push_out(server)
        shutil.rmtree(next(tmp_path.rglob("a")).parents[2])

        reply = await server.python("open('b', 'w').write('42')", session="s")

    assert result(reply) == "2"
    assert "something removed its temporary folder" in reply.text


@pytest.fixture
def temporary(tmp_path, monkeypatch):
    """The temporary folder of a Toolbox in this process."""
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path))
    return tmp_path


def js(tools, code, **options):
    return tools.execute(code, language="js", session="s", **options)


async def settle(tools):
    """With one worker, this is answered only once the last call's checkpoint is saved."""
    await tools.execute("1", language="js")


@pytest.mark.parametrize("removed", ["files/work/a", "files"])
async def test_files_that_a_temp_cleaner_removed_are_reported_once(temporary, removed, monkeypatch):
    take_stock, counts = local._Slot.take_stock, []
    monkeypatch.setattr(local._Slot, "take_stock", lambda *both: counts.append(take_stock(*both)))
    async with Toolbox(Settings(workers=1, output_dir="off")) as tools:
        await js(tools, "var n = 41, fs = require('fs'); fs.writeFileSync('a', '')")
        await js(tools, "fs.writeFileSync('b', '')")
        await js(tools, "fs.unlinkSync('b')")
        await until(lambda: len(counts) == 3)  # The files are listed after each reply.
        [path] = temporary.glob(f"*/*/*/{removed}")
        (shutil.rmtree if path.is_dir() else Path.unlink)(path)

        told = await js(tools, "fs.writeFileSync('c', '1'); n + +fs.readFileSync('c', 'utf8')")
        after = await js(tools, "n")

    assert told.result == "42"
    assert "removed these files from the server's temporary folder" in told.notes[1]
    assert ": /work/a. " in told.notes[1]
    assert len(after.notes) == 1


async def test_a_session_expires_though_its_user_never_returns(temporary, monkeypatch):
    monkeypatch.setattr(session_module, "MAX_IDLE_S", 1)
    async with Toolbox(Settings(output_dir="off")) as tools:
        await js(tools, "require('fs').writeFileSync('old', '')")
        [written] = temporary.rglob("old")

        await until(lambda: not written.exists())

        assert "it was unused for 1 s" in (await js(tools, "1")).notes[1]


@pytest.mark.skipif(not hasattr(psutil, "RLIMIT_FSIZE"), reason="needs a limit on file size")
async def test_a_checkpoint_that_does_not_fit_is_reported_and_leaves_nothing(temporary):
    workers = NewWorkers()
    async with Toolbox(Settings(workers=1)) as tools:
        await js(tools, "var n = 41")
        await settle(tools)
        for worker in workers():
            worker.rlimit(psutil.RLIMIT_FSIZE, (4 << 20, psutil.RLIM_INFINITY))
        await js(tools, "var big = new Uint8Array(20e6).fill(7)")
        await settle(tools)
        assert not list(temporary.rglob("*.part"))
        for worker in workers():
            worker.rlimit(psutil.RLIMIT_FSIZE, (psutil.RLIM_INFINITY,) * 2)

        told = await js(tools, "n++")
        await tools.execute("1", language="js", session="another")
        restored = await js(tools, "big[19e6] * n")

    assert "variables of call 2 could not be saved" in told.notes[1]
    assert "(File too large)" in told.notes[1]
    assert (restored.result, len(restored.notes)) == ("294", 1)


@pytest.mark.parametrize("cancelled", [False, True])
async def test_the_reply_is_true_after_the_server_was_suspended(tmp_path, monkeypatch, cancelled):
    monkeypatch.setattr(exchange, "GRACE_S", 0.1)
    code = f"require('fs').writeFileSync('/mnt/{tmp_path.name}/on', '')"
    code += "; await new Promise(r => setTimeout(r, 300)); n = 2"
    replies = []

    async def call():
        replies.append(await js(tools, code, timeout_s=1.5))

    async with Toolbox(Settings(writable_mounts=[tmp_path])) as tools:
        await js(tools, "var n = 1")
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(call)
            await until((tmp_path / "on").exists)
            time.sleep(2)
            if cancelled:
                tasks.cancel_scope.cancel()
        replies.append(await js(tools, "n"))

    said_rolled_back = "rolled back to the end of call 1" in str(replies)
    assert (replies[-1].result, said_rolled_back) == (("1", True) if cancelled else ("2", False))


async def test_no_temporary_file_outlasts_its_call_or_its_server(tmp_path):
    async with connect(workers=1, TMPDIR=tmp_path, TEMP=tmp_path, output_dir="off") as server:
        await server.python("open('fresh.txt', 'w')")
        await server.python("open('kept.txt', 'w')", session="s")

        assert [path.name for path in tmp_path.rglob("*.txt")] == ["kept.txt"]

    assert list(tmp_path.iterdir()) == []


async def test_what_a_killed_server_left_is_removed_by_the_next(tmp_path):
    abandoned = tmp_path / "mcp-search-exec-run-abandoned"
    abandoned.mkdir()
    (abandoned / "locked").touch()
    async with connect(TMPDIR=tmp_path, TEMP=tmp_path) as first:
        await first.python("open('a', 'w').write('mine')", session="s")
        async with connect(TMPDIR=tmp_path, TEMP=tmp_path) as second:
            await second.python("1")

        assert not abandoned.exists()
        assert result(await first.python("open('a').read()", session="s")) == "'mine'"
