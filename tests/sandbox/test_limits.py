"""Time, memory, output and disk limits, and what a busy server does."""

import re
import sys

import anyio
import pytest

from mcp_search_exec import Toolbox
from mcp_search_exec.processes import worker as workers
from mcp_search_exec.sandbox import exchange
from mcp_search_exec.sandbox.sandbox import MAX_QUEUED_PER_USER
from tests.support.client import connect
from tests.support.http import Response
from tests.support.sandbox import NewWorkers, until

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", 'print("step 1", end="")\nwhile True: pass'),
        ("python", 'print("step 1")\nimport time; time.sleep(600)'),
        (
            "python",
            'print("step 1")\nwhile True:\n try: sum(range(10**9))\n except BaseException: 0',
        ),
        ("javascript", 'console.log("step 1"); for (;;) {}'),
        ("javascript", 'console.log("step 1"); setInterval(() => {}, 0)'),
        ("javascript", 'console.log("step 1"); await new Promise(r => setTimeout(r, 600e3))'),
    ],
)
async def test_a_time_out_keeps_the_output_and_names_the_limit(server, language, code):
    reply = await server.call("execute_code", code=code, language=language, timeout_s=0.7)

    assert reply.is_error
    assert reply.text == (
        "stdout:\nstep 1\n\nerror:\n"
        "Timed out: stopped at the time limit of 0.7 s. Do less, or raise timeout_s (up to 45). "
        "With background=true, code may run for 900 s."
    )
    assert (
        await server.call("execute_code", code="6 * 7", language=language)
    ).text == "result:\n42"


@pytest.mark.parametrize(
    ("language", "code"),
    [
        ("python", "print('before')\na = []\nwhile True: a.append(bytearray(10**6))"),
        ("javascript", "console.log('before'); a = []; for (;;) a.push(new Uint8Array(1e6))"),
    ],
)
async def test_running_out_of_memory_names_the_limit(language, code):
    async with connect(memory_mb=300) as server:
        reply = await server.call("execute_code", code=code, language=language)

    assert reply.is_error
    assert reply.text.startswith("stdout:\nbefore\n")
    assert "300 MB" in reply.text


async def test_long_output_keeps_both_ends_and_counts_the_rest(server):
    reply = await server.python('for i in range(10**5): print(i, "é漢🙂")\nprint("END")')

    head, omitted, tail = re.fullmatch(
        r"stdout:\n(.*)\[\.\.\. ([\d,]+) characters left out \.\.\.\]\n(.*)", reply.text, re.DOTALL
    ).groups()
    whole = "".join(f"{i} é漢🙂\n" for i in range(10**5)) + "END"
    assert len(reply.text) <= 8000
    assert whole.startswith(head)
    assert whole.endswith(tail)
    assert len(head) + int(omitted.replace(",", "")) + len(tail) == len(whole)


async def test_an_error_is_not_crowded_out_by_output():
    async with connect(max_chars=2000) as server:
        reply = await server.python(
            "import sys\nprint('o' * 10**5)\nprint('e' * 10**5, file=sys.stderr)\n1 / 0"
        )

    assert len(reply.text) <= 2000
    assert reply.text.endswith("ZeroDivisionError: division by zero")


async def test_endless_output_leaves_the_worker_no_larger():
    workers = NewWorkers()
    async with connect() as server:
        await server.python("print('x' * 10**6)")
        before = sum(worker.memory_info().rss for worker in workers())
        reply = await server.python("for _ in range(300): print('x' * 10**6)")
        after = sum(worker.memory_info().rss for worker in workers())

    assert "characters left out" in reply.text
    assert after - before < 100 << 20


async def test_oversized_code_is_refused_unrun(server):
    reply = await server.python("print(1)#" + "x" * (1 << 20))

    assert (reply.is_error, reply.text) == (
        True,
        "code is over the limit of 1 MB. Pass data as stdin, or in a file.",
    )


async def test_large_code_arrives_unchanged(server):
    reply = await server.python("#" + "x" * 300_000 + '\nlen("a\\nb"), len(r"a\\nb")')

    assert reply.text == "result:\n(3, 4)"


async def test_ping_and_search_are_answered_while_every_worker_spins(serve, tmp_path):
    hit = {"title": "Found", "url": "https://example.org/", "content": "text"}
    tavily = serve(lambda _: Response({"results": [hit]}))
    spin = "open('/mnt/{}/{}', 'w').close()\nwhile True: pass"
    settings = {"workers": 2, "writable_mounts": tmp_path, "tavily_base_url": tavily.url}
    async with connect(**settings) as server, anyio.create_task_group() as spinners:
        for name in "ab":
            spinners.start_soon(server.python, spin.format(tmp_path.name, name))
        await until(lambda: len(list(tmp_path.iterdir())) == 2)

        with anyio.fail_after(20):  # well before the guests' 30 s are up
            await server.client.session.send_ping()
            found = await server.call("web_search", query="anything")
        spinners.cancel_scope.cancel()

    assert "Found" in found.text


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_cancelling_a_call_frees_its_worker(tmp_path, era):
    async with connect(era=era, workers=1, writable_mounts=tmp_path) as server:
        async with anyio.create_task_group() as call:
            code = f"import time\nopen('/mnt/{tmp_path.name}/on', 'w').close()\ntime.sleep(600)"
            call.start_soon(server.python, code)
            await until((tmp_path / "on").exists)
            call.cancel_scope.cancel()

        with anyio.fail_after(20):
            assert (await server.python("6 * 7")).text == "result:\n42"


async def test_a_full_queue_says_busy_and_the_queued_calls_still_run(tmp_path):
    replies = []

    async def call(code):
        replies.append(await server.python(code))

    gate = f"/mnt/{tmp_path.name}/open"
    waiting = f"import os, time\nwhile not os.path.exists({gate!r}): time.sleep(0.02)\n1"
    async with (
        connect(workers=1, writable_mounts=tmp_path) as server,
        anyio.create_task_group() as calls,
    ):
        for _ in range(1 + MAX_QUEUED_PER_USER + 3):
            calls.start_soon(call, waiting)
        await until(lambda: len(replies) == 3)
        (tmp_path / "open").touch()

    busy = "The sandbox is busy: 64 calls are already waiting. "
    busy += "The code did not run; try again shortly."
    assert [reply.text for reply in replies] == [busy] * 3 + ["result:\n1"] * 65


FILL_THE_DISK = {
    "one file": "f = open('{at}a', 'wb')\nwhile True: f.write(bytes(10**5))",
    "many files": "for i in range(10**6): open(f'{at}{{i}}', 'w').close()",
    "many folders": "for i in range(10**6): os.mkdir(f'{at}{{i}}')",
    "a hole": "f = open('{at}a', 'wb', 0); f.seek(10**9); f.write(b'x')",
    "truncation": "open('{at}a', 'wb').truncate(10**9)",
    "pwrite": "os.pwrite(os.open('{at}a', os.O_WRONLY | os.O_CREAT), b'x', 10**9)",
    "nameless files": (
        "kept = []\nfor i in range(50):\n f = open('{at}a', 'wb', 0); os.remove('{at}a')\n"
        " kept.append(f); f.write(bytes(10**6))"
    ),
}


@pytest.fixture(scope="module")
async def small_disk(tmp_path_factory):
    lent = tmp_path_factory.mktemp("disk") / "lent"
    lent.mkdir()
    async with connect(disk_mb=2, writable_mounts=lent, output_dir="off") as server:
        yield server, lent


@pytest.mark.parametrize("way", FILL_THE_DISK)
@pytest.mark.parametrize("place", ["/work/", "/tmp/", "/mnt/lent/"])
async def test_filling_the_disk_stops_at_the_cap(small_disk, way, place):
    if way == "nameless files" and sys.platform == "win32":
        pytest.skip("Windows does not remove a file that is open")
    server, lent = small_disk
    before = sum(path.stat().st_size for path in lent.rglob("*") if path.is_file())
    at = place + way.replace(" ", "-")

    reply = await server.python("import os\n" + FILL_THE_DISK[way].format(at=at))

    assert reply.is_error
    assert "No space left" in reply.text
    assert "The disk limit of 2 MB was reached" in reply.text
    assert (
        sum(path.stat().st_size for path in lent.rglob("*") if path.is_file()) - before <= 2 << 20
    )


@pytest.mark.parametrize("path", ["a", "/mnt/lent/again"])
@pytest.mark.parametrize("then", ["pass", "os.remove(path)", "os.truncate(path, 0)"])
async def test_freed_space_can_be_used_again(small_disk, path, then):
    server, _ = small_disk

    reply = await server.python(
        f"import os; path = {path!r}\n"
        f"for _ in range(9): open(path, 'wb').write(bytes(10**6)); {then}"
    )

    assert not reply.is_error, reply.text


@pytest.mark.parametrize(
    "deepen",
    [
        "os.mkdir('a' * 200); os.chdir('a' * 200)",
        "os.mkdir('b'); os.rename('a', 'b/a'); os.rename('b', 'a')",
    ],
)
async def test_no_tree_grows_too_deep_for_the_host_to_measure_or_remove(server, deepen):
    code = f"import os; os.mkdir('a')\nfor _ in range(1200): {deepen}"
    reply = await server.python(code, session="deep", reset=True)

    assert "too long" in reply.text
    assert not (await server.python("1", session="deep", reset=True)).is_error


async def test_a_workers_slow_start_is_not_taken_from_the_programs_time(server, monkeypatch):
    await server.python("1")  # so that the sandbox is prepared
    monkeypatch.setattr(workers, "_LAUNCH", "import time; time.sleep(1.5); " + workers._LAUNCH)
    monkeypatch.setattr(exchange, "GRACE_S", 0)
    async with Toolbox() as tools:
        assert (await tools.execute("6 * 7", timeout_s=1)).result == "42"


async def test_a_flood_of_web_requests_is_refused_before_it_reaches_the_server(server):
    reply = await server.python("import web; web.fetch(['x' * 20_000] * 1000)[0]")

    assert "Send at most 500 requests, and 3 MB, at a time." in reply.text


async def test_the_cap_covers_all_of_a_sessions_calls(small_disk):
    server, _ = small_disk

    first = await server.python("open('a', 'wb', 0).write(bytes(1_500_000))", session="disk")
    second = await server.python("open('b', 'wb', 0).write(bytes(1_500_000))", session="disk")

    assert not first.is_error
    assert "No space left" in second.text
