"""Background runs go on after their reply, and nothing that they print is lost or repeated."""

import re

import anyio
import pytest

from mcp_search_exec import BusyError, InputError, Settings, SettingsError, Toolbox
from mcp_search_exec.sandbox import call, sandbox
from mcp_search_exec.sandbox.background import board
from tests.support.client import connect
from tests.support.sandbox import until

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

PAUSE = "await new Promise(r => setTimeout(r, 50))"
FOREVER = f"for (;;) {PAUSE}"


@pytest.fixture(scope="module")
async def shared(tmp_path_factory):
    lent = tmp_path_factory.mktemp("lent")
    settings = Settings(workers=4, writable_mounts=[lent], max_chars=2000, max_background_s=100)
    async with Toolbox(settings) as tools:
        yield tools, lent


@pytest.fixture
def js(shared, request, monkeypatch):
    monkeypatch.setattr(call, "_FIRST_REPLY_S", 0.2)

    def execute(code, session=request.node.name[-60:], **options):
        return shared[0].execute(code, language="js", session=session, **options)

    return execute


@pytest.fixture
def gate(shared, request):
    """Code that waits, and the function that lets it go on."""
    path = shared[1] / request.node.name[-40:]
    opened = f"require('fs').existsSync('/mnt/{path.parent.name}/{path.name}')"
    return f"while (!{opened}) {PAUSE};", path.touch


async def test_a_model_starts_a_run_and_waits_for_it():
    code = "import time; print('begun'); time.sleep(2.5); total = 42; print('done'); total"
    async with connect(max_timeout_s=1, timeout_s=1) as server:
        started = await server.python(code, background="true")
        name = re.search(r'in the background in session "(run-\w+)"', started.text)[1]
        ended = await server.python("", session=name)
        after = await server.python("total + 1", session=name)
        too_long = await server.python(code)

    assert "the limit is 900 s" in started.text
    assert f'Session "{name}" is new.' in started.text
    assert "done" not in started.text
    assert (started.text + ended.text).count("begun") == 1
    assert ended.text.endswith(
        "done\n\nresult:\n42\n\nnotes:\nThe background run (call 1) has ended."
    )
    assert after.text.startswith("result:\n43\n")
    assert "background" not in after.text
    assert "With background=true, code may run for 900 s." in too_long.text


async def test_each_reply_has_only_the_output_that_is_new(js, gate, monkeypatch):
    wait, go_on = gate
    monkeypatch.setattr(board, "MAX_WAIT_S", 0.3)
    replies = [
        await js(f"console.log(1); console.error(2); {wait} console.log(3)", background=True)
    ]
    while not any(reply.stderr for reply in replies):
        replies.append(await js(""))
    quiet = await js("")
    go_on()
    while replies[-1].running:
        replies.append(await js(""))

    assert (quiet.running, quiet.stdout, quiet.stderr) == (True, "", "")
    assert "".join(reply.stdout for reply in replies) == "1\n3\n"
    assert "".join(reply.stderr for reply in replies) == "2\n"


async def test_a_status_older_than_the_first_reply_repeats_nothing(js, gate, monkeypatch):
    wait, go_on = gate
    await js("0")
    monkeypatch.setattr(call, "_FIRST_REPLY_S", 1.5)
    monkeypatch.setattr(board, "_POST_S", 60)  # so that only the first reply knows of the output
    monkeypatch.setattr(board, "_SILENT_S", 60)
    replies = [await js(f"console.log(1); {wait} console.log(3)", background=True)]
    monkeypatch.setattr(board, "MAX_WAIT_S", 0.1)
    replies.append(await js(""))
    go_on()
    while replies[-1].running:
        replies.append(await js(""))

    assert "".join(reply.stdout for reply in replies) == "1\n3\n"


async def test_a_flood_of_new_output_is_cut_at_a_line_and_counted(js, gate, monkeypatch):
    wait, go_on = gate
    flood = "for (let i = 10000; i < 20000; i++) console.log(i)"
    with monkeypatch.context() as patch:
        patch.setattr(board, "MAX_WAIT_S", 0.2)
        reply = await js(f"console.log(0); {wait} {flood}", background=True)
        while not reply.stdout:
            reply = await js("")
    go_on()

    ended = await js("")

    head, count, tail = re.split(r"\[\.\.\. ([\d,]+) characters left out \.\.\.\]\n", ended.stdout)

    printed = "".join(f"{number}\n" for number in range(10000, 20000))
    assert printed.startswith(head) and printed.endswith("\n" + tail)
    assert 1500 < len(head + tail) < 2000
    assert len(head + tail) + int(count.replace(",", "")) == len(printed)


async def test_other_code_waits_its_turn_and_the_result_is_kept(shared, js, gate, monkeypatch):
    wait, go_on = gate
    started = await js(f"{wait} var n = 41; null.x", background=True)
    monkeypatch.setattr(sandbox, "CALL_DEADLINE_S", 0)
    arguments = {"code": "1", "session": started.session, "timeout_s": 0.1}
    assert "busy with a background run" in (await shared[0].call("execute_code", arguments)).text
    go_on()

    after, ended = await js("n + 1"), await js("")

    assert after.result == "42"
    assert re.match(r"The background run \(call 1\) failed.* empty code gives", after.notes[-1])
    assert not ended.ok
    assert "TypeError" in ended.error


async def test_runs_are_limited_leave_a_worker_free_and_stop_on_reset(js):
    for name in "ab":
        assert (await js(FOREVER, session=name, background=True)).running
    with pytest.raises(BusyError, match=r"as many background runs as you may \(2\)"):
        await js("1", session="c", background=True)
    assert (await js("6 * 7", session=None)).result == "42"

    for name in "ab":
        assert "stopped by reset" in (await js("", session=name, reset=True)).notes[-1]

    with pytest.raises(InputError, match="has no background run"):
        await js("", session="a")
    assert (await js("1", session="c", background=True)).ok


async def test_a_run_never_takes_the_last_free_worker(shared, js, gate):
    wait, go_on = gate
    async with anyio.create_task_group() as others:
        for number in range(3):
            begin = f"require('fs').writeFileSync('/mnt/{shared[1].name}/busy{number}', '');"
            others.start_soon(js, begin + wait, None)
        await until(lambda: len(list(shared[1].glob("busy*"))) == 3)
        with pytest.raises(BusyError, match="last free worker"):
            await js("1", background=True)
        go_on()

    assert (await js("1", background=True)).ok


async def test_a_run_stops_at_its_time_limit(js):
    await js("var n = 1")
    await js(f"n = 2; {FOREVER}", background=True, timeout_s=1)

    ended = await js("")

    assert ended.error.endswith("limit of 1 s. Do less, or raise timeout_s (up to 100).")
    assert (await js("n")).result == "1"


async def test_a_runs_pictures_and_files_reach_the_caller(shared):
    draw = "import PIL.Image, time; time.sleep(1.6); PIL.Image.new('L', (9, 9)).save('a.png')"
    started = await shared[0].execute(draw, background=True)

    ended = await shared[0].execute("", session=started.session)

    [path], [image] = ended.files, ended.images
    with open(path, "rb") as file:  # noqa: PTH123
        assert file.read() == image.data


async def test_the_only_worker_is_never_taken():
    async with Toolbox(Settings(workers=1)) as tools:
        with pytest.raises(SettingsError, match="WORKERS to be at least 2"):
            await tools.execute("1", language="js", background=True)
