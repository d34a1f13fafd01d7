"""With SESSION_DIR, sessions outlive the server."""

import errno
import hashlib
import json
import os
import random
import re
import shutil
import subprocess
import tarfile
import threading
import time
from contextlib import suppress

import anyio
import mcp
import pytest

from benchmarks.client import Client
from mcp_search_exec import SandboxError, Settings, SettingsError, Toolbox
from mcp_search_exec.sandbox.builds.artifacts import Artifacts
from mcp_search_exec.sandbox.builds.guests import JAVASCRIPT
from mcp_search_exec.sandbox.sessions import directory, pieces
from mcp_search_exec.sandbox.sessions import session as session_module
from tests.support.client import COMMAND, Connection, variables
from tests.support.outside import shared
from tests.support.sandbox import borrow_build, until
from tests.support.servers import HttpServer

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

WRITE = "var n = 41, fs = require('fs'); fs.writeFileSync('a', 'one'); fs.writeFileSync('b', 'two')"
LIST = "require('fs').readdirSync('.').join()"


@pytest.fixture
def kept(tmp_path):
    return tmp_path / "kept"


@pytest.fixture
def server(kept):
    return lambda **more: Toolbox(Settings(**{"session_dir": kept, "output_dir": "off", **more}))


def js(tools, code, session="s", **options):
    return tools.execute(code, language="js", session=session, **options)


def environment(kept):
    return {**os.environ, **variables(session_dir=kept, output_dir="off")}


def test_run_continues_a_session_from_one_command_to_the_next(kept):
    def run(*arguments):
        command = [*COMMAND, "run", "--session", "s", *arguments]
        return subprocess.check_output(command, env=environment(kept), encoding="utf-8")

    run("--background", "import time; time.sleep(2); n = 41; open('a', 'w').write('text')")

    assert run("n + 1, open('a').read()").startswith("result:\n(42, 'text')\n")


async def test_servers_that_share_the_folder_take_turns(server):
    async with server() as a, server() as b:
        await js(a, "let n = 0")
        async with anyio.create_task_group() as calls:
            for tools in (a, b) * 8:
                calls.start_soon(js, tools, "n++")

        assert (await js(b, "n")).result == "16"


async def has_web(tools, session="s"):
    return "CODE_WEB" not in (await js(tools, "await web.fetch('not a URL')", session)).error


async def test_a_session_outlives_any_change_of_settings(server, tmp_path):
    (lent := tmp_path / "lent").mkdir()
    async with server() as tools:
        await js(tools, WRITE)
    for other in {"code_web": False}, {"fetch_allow": "intranet"}, {"tools": "execute_code"}:
        async with server(**other) as tools:
            assert (await js(tools, "n")).result == "41"
    async with server() as tools:
        assert await has_web(tools)

    async with server(mounts=[lent], code_web=True) as tools:
        assert (await js(tools, "n")).result == "41"
        assert await has_web(tools)
    async with server() as tools:
        assert (await js(tools, "n")).result == "41"
        assert not await has_web(tools)


async def test_a_session_that_holds_a_users_file_stays_off_the_web(server, tmp_path):
    (secret := tmp_path / "secret.txt").write_text("private", encoding="utf-8")
    fetch = "await web.fetch('not a URL')"
    async with server() as tools:
        await js(tools, "1", input_files=[secret])
    async with server() as tools:
        assert "CODE_WEB" in (await js(tools, fetch)).error
        assert "CODE_WEB" not in (await js(tools, fetch, reset=True)).error


async def test_after_the_snapshot_changes_files_come_back_and_the_reply_says_what_did_not(
    server, tmp_path, sandbox_cache
):
    async with server() as tools:
        await js(tools, WRITE)
    borrow_build(sandbox_cache, tmp_path / "other", "javascript")
    other = Artifacts(tmp_path / "other", JAVASCRIPT, None)
    snapshot = other.find(other.snapshot_key)
    other.publish_snapshot(snapshot.path.read_bytes() + bytes(1 << 16), snapshot.details["anchors"])

    async with server(cache_dir=tmp_path / "other") as tools:
        run = await js(tools, f"console.log(typeof n, {LIST})")

    assert run.stdout == "undefined a,b\n"
    assert run.notes[1] == (
        "The JavaScript variables from call 1 could not be restored, so this call began with none. "
        "Files were kept."
    )


def store_version_1(kept, format=1, user="", rights=None, idle_s=7200):
    """As the first release with SESSION_DIR stored it. Never change this to suit the code."""
    owner = hashlib.sha256(json.dumps([user, rights or {}], sort_keys=True).encode()).hexdigest()
    folder = kept / f"owner-{owner[:32]}/8d0ccb734a265b631becd953b550e449"
    (folder / "pieces").mkdir(parents=True)
    for content in (b"city,people\n", b"Oslo,700000\n"):
        (folder / "pieces" / hashlib.sha256(content).hexdigest()).write_bytes(content)
    record = """{
      "format": FORMAT, "name": "report", "origin": "5f0c2a9d41b7e386", "calls": 7,
      "last_used": NOW, "size": 20504, "holds_user_files": false,
      "states": {"javascript": ["9d3c1f07ab52e648", 7]}, "untold": [],
      "listing": {
        "files": null, "files/tmp": null, "files/work": null, "files/work/donn\\u00e9es": null,
        "files/work/donn\\u00e9es/cities.csv": [1798200000000000000, [
          "98e4d1f130cb8a5f8e7ed164b96caa0a9b8c5d73ec9a4089f88078e18bb43c70",
          "5a8a59ae70fa216d59f48a5c5646a1e1c8a37e0f3ce3c3ccae379531d362221d"
        ]],
        "files/work/empty": [1798200000000000000, []]
      }
    }""".replace("FORMAT", str(format)).replace("NOW", str(time.time() - idle_s))
    (folder / "session.json").write_text(record, encoding="utf-8")
    return folder


async def test_format_1_opens(server, kept):
    store_version_1(kept)
    async with server() as tools:
        read = "require('fs').readFileSync('données/cities.csv', 'utf8')"
        run = await js(tools, f"console.log({LIST}, {read})", session="report")

    assert run.stdout == "données,empty city,people\nOslo,700000\n\n"
    assert run.notes[0] == 'Session "report": call 8, last used 2 h ago.'
    assert "variables from call 7 could not be restored" in run.notes[1]


@pytest.mark.skipif(not hasattr(tarfile, "data_filter"), reason="needs Python 3.11.4")
async def test_sessions_that_the_first_release_wrote_open_whole(server, tmp_path):
    with tarfile.open(shared("sessions", "format-1.tar.gz")) as archive:
        archive.extractall(tmp_path, filter="data")
    expected = {}
    for path in tmp_path.glob("sessions/*/*/session.json"):
        record = {**json.loads(path.read_bytes()), "last_used": time.time()}
        path.write_text(json.dumps(record), encoding="utf-8")
        files = expected[record["name"]] = {}
        for name, file in record["listing"].items():
            if name.startswith(("files/work/", "files/tmp/")):
                parts = [(path.parent / "pieces" / p).read_bytes() for p in file[1]] if file else []
                files[name[5:]] = file and [file[0], hashlib.sha256(b"".join(parts)).hexdigest()]
    describe = """import hashlib, json, pathlib
print(json.dumps({
    str(p): [p.stat().st_mtime_ns, hashlib.sha256(p.read_bytes()).hexdigest()] if p.is_file()
    else None for top in ('/work', '/tmp') for p in pathlib.Path(top).rglob('*')}))"""

    assert len(expected) == 2
    for call in 3, 4:  # once to migrate, and once as migrated
        async with server(session_dir=tmp_path / "sessions") as tools:
            for name, files in expected.items():
                run = await tools.execute(describe, session=name)
                assert json.loads(run.stdout) == files
                assert run.notes[0].startswith(f'Session "{name}": call {call},')
                if call == 3 and name == "report":  # Its checkpoint is of that release's snapshot.
                    assert "could not be restored" in run.notes[1]
    async with server(session_dir=tmp_path / "sessions") as tools:
        assert await has_web(tools, "report")
    records = tmp_path.glob("sessions/*/*/session.json")
    assert [json.loads(path.read_bytes())["format"] for path in records] == [2, 2]


@pytest.mark.parametrize(
    ("rights", "web"), [({"code_web": False}, True), ({"mounts": ["/gone"]}, False)]
)
async def test_format_1_opens_under_other_settings_and_has_no_web_if_it_had_mounts(
    server, kept, rights, web
):
    store_version_1(kept, rights=rights)
    async with server() as tools:
        assert (await js(tools, LIST, session="report")).result == "données,empty"
        assert await has_web(tools, "report") == web

        await js(tools, "1", session="report", reset=True)
        assert (
            await js(tools, "require('fs').readdirSync('.').length", session="report")
        ).result == "0"


async def test_a_signed_in_user_gets_only_their_own_session_of_format_1(kept, tmp_path):
    (lent := tmp_path / "lent").mkdir()
    store_version_1(kept, user="alice", rights={"mounts": [os.path.realpath(lent)]})
    sessions = directory.SessionDirectory(kept, Settings(mounts=[lent], code_post=True))
    found = {}
    for user in "bob", "alice":
        async with (stored := sessions.session(user, "report")).hold():
            found[user], _ = await stored.read()

    assert found["bob"] is None
    assert (found["alice"].calls, found["alice"].holds_user_files) == (7, True)


@pytest.mark.parametrize(("user", "is_found"), [("alice", False), ("", True)])
async def test_over_http_a_caller_who_has_not_signed_in_gets_nobody_elses(kept, user, is_found):
    store_version_1(kept, user=user)
    with HttpServer(session_dir=kept, output_dir="off") as http:
        async with mcp.Client(f"{http.url}/mcp") as client:
            reply = await Connection(client).javascript(LIST, session="report")

    assert not reply.is_error
    assert ("données" in reply.text) == is_found


async def test_a_migration_that_is_cut_short_loses_nothing(server, kept, monkeypatch):
    store_version_1(kept)
    async with server() as tools:
        with monkeypatch.context() as patch:
            patch.setattr(directory, "replacing", no_space)
            with pytest.raises(SandboxError, match="No space"):
                await js(tools, "1", session="report")

        assert (await js(tools, LIST, session="report")).result == "données,empty"


@pytest.mark.parametrize(("days", "note"), [(29, "call 8"), (31, "unused for 30 days")])
@pytest.mark.parametrize("swept", [True, False])
async def test_a_session_is_kept_for_30_days(server, kept, monkeypatch, days, note, swept):
    store_version_1(kept, idle_s=days * 86_400)
    if swept:
        await directory.SessionDirectory(kept, Settings()).expire()
    monkeypatch.setattr(directory.SessionDirectory, "expire", lambda _: anyio.sleep(0))
    async with server() as tools:
        assert note in " ".join((await js(tools, "1", session="report")).notes)


async def test_many_small_files_take_few_flushes_and_their_space_comes_back(
    server, kept, monkeypatch
):
    fsync, flushes = os.fsync, []
    monkeypatch.setattr(os, "fsync", lambda file: flushes.append(fsync(file)))
    each = "var fs = require('fs'); for (let i = 0; i < 2000; i++) "
    async with server() as tools:
        await js(tools, each + "fs.writeFileSync('f' + i, String(i).repeat(1000))")
    assert len(flushes) < 10
    async with server() as tools:
        check = "if (fs.readFileSync('f' + i, 'utf8') !== String(i).repeat(1000)) throw i;"
        assert (await js(tools, f"{each} {{ {check} if (i > 9) fs.unlinkSync('f' + i) }}")).ok
    async with server() as tools:
        assert (await js(tools, "fs.readFileSync('f9', 'utf8').length")).result == "1000"

    assert sum(path.stat().st_size for path in kept.rglob("pieces/*")) < 3 << 20


async def test_damage_in_a_pack_costs_one_file_which_can_be_written_again(server, kept):
    each = "var fs = require('fs'); for (let i = 0; i < 40; i++) "
    async with server() as tools:
        await js(tools, each + "fs.writeFileSync('f' + i, `<file ${i}>`)")
    [pack] = [path for path in kept.rglob("*.pack") if path.stat().st_size < 10_000]
    pack.write_bytes(pack.read_bytes().replace(b"<file 7>", b"<fiLe 7>"))
    pack.rename(pack.with_name("damaged.pack"))

    async with server() as tools:
        run = await js(tools, "fs.writeFileSync('f7', '<file 7>')")
    async with server() as tools:
        again = await js(tools, "fs.readFileSync('f7', 'utf8') + fs.readdirSync('.').length")

    assert run.notes[1].endswith("these files are gone: /work/f7.")
    assert again.result == "<file 7>40"


def no_space(*_, **__):
    raise OSError(errno.ENOSPC, "No space left on device")


@pytest.fixture
def fill_disk(kept, monkeypatch):
    """Afterwards nothing can be written in SESSION_DIR until it holds less than it did."""

    def used():
        return sum(path.stat().st_size for path in kept.rglob("*") if path.is_file())

    def fill():
        full, replacing = used() - 100_000, directory.replacing
        for module in directory, pieces:
            monkeypatch.setattr(
                module, "replacing", lambda *a, **k: (no_space, replacing)[used() < full](*a, **k)
            )

    return fill


LARGE = "require('fs').writeFileSync('large', require('crypto').randomBytes(5e6))"


async def test_on_a_full_disk_a_run_gives_its_output_and_reset_frees_space(server, fill_disk):
    async with server() as tools:
        await js(tools, LARGE)
        fill_disk()

        run = await js(tools, "console.log('found'); 42", background=True)
        while run.running:
            run = await js(tools, "")
        assert (run.result, run.ok) == ("42", False)
        assert "`reset` frees what it takes" in run.error

        assert (await js(tools, "1", reset=True)).ok


async def test_on_a_full_disk_sessions_still_expire(server, kept, fill_disk, monkeypatch):
    async with server() as tools:
        await js(tools, LARGE)
    fill_disk()
    monkeypatch.setattr(directory, "MAX_IDLE_S", 0)

    await directory.SessionDirectory(kept, Settings()).expire()

    assert not list(kept.rglob("pieces"))


def test_one_large_session_does_not_push_out_the_rest():
    sizes = {"latest": 6 << 30, "large": 3 << 30, "medium": 2 << 30, "small": 1 << 20}
    now = time.time()
    usages = {
        name: session_module.Usage(now - age, size)
        for age, (name, size) in enumerate(sizes.items())
    }

    assert list(session_module.choose_expired(usages)) == ["large"]


async def test_a_newer_format_is_refused_and_left_alone(server, kept, monkeypatch):
    monkeypatch.setattr(directory, "MAX_IDLE_S", 1)
    record = store_version_1(kept, format=3) / "session.json"
    before = record.read_bytes()
    async with server() as tools:
        await js(tools, "1")
        with pytest.raises(SandboxError, match="by a newer release"):
            await js(tools, "1", session="report")

    assert record.read_bytes() == before


async def test_damage_costs_only_the_file_that_it_hit(server, kept):
    async with server() as tools:
        await js(tools, WRITE)
    next(kept.rglob(hashlib.sha256(b"one").hexdigest())).write_bytes(b"onE")

    async with server() as tools:
        run = await js(tools, f"console.log(n, {LIST}); fs.writeFileSync('a', 'one')")
    async with server() as tools:
        again = await js(tools, "console.log(fs.readFileSync('a', 'utf8'))")

    assert run.stdout == "41 b\n"
    assert run.notes[1].endswith("SESSION_DIR was damaged, these files are gone: /work/a.")
    assert (again.stdout, len(again.notes)) == ("one\n", 1)


@pytest.mark.skipif(os.name == "nt", reason="Windows keeps a folder that a worker has open")
async def test_what_a_temp_cleaner_removed_is_restored(server, tmp_path, monkeypatch):
    (temporary := tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(temporary))
    async with server() as tools:
        await js(tools, WRITE)
        for part in ("files", "checkpoints"):
            shutil.rmtree(next(temporary.glob(f"*/*/*/{part}")))

        run = await js(tools, f"console.log(n, {LIST})")

    assert (run.stdout, len(run.notes)) == ("41 a,b\n", 1)


async def test_old_sessions_expire_and_other_files_are_left_alone(server, kept, monkeypatch):
    (kept / "notes").mkdir(parents=True)
    monkeypatch.setattr(session_module, "MAX_SESSIONS_PER_USER", 2)
    async with server() as tools:
        for name in ("oldest", "second", "third"):
            await js(tools, WRITE, session=name)
        crowded_out = await js(tools, "1", session="oldest")
    monkeypatch.setattr(directory, "MAX_IDLE_S", 0)
    async with server() as tools:
        await until(lambda: not list(kept.glob("*/*/pieces")))
        aged = await js(tools, "1", session="third")

    assert "only the 2 most recent sessions are kept" in crowded_out.notes[1]
    assert "it was unused for 0 s" in aged.notes[1]
    assert (kept / "notes").is_dir()


async def test_a_folder_that_cannot_be_used_fails_only_calls_in_a_session(server, kept):
    kept.touch()
    async with server() as tools:
        with pytest.raises(SandboxError, match="SESSION_DIR must be a folder"):
            await js(tools, "1")

        assert (await js(tools, "6 * 7", session=None)).result == "42"


async def test_code_is_not_lent_the_stored_sessions(server, tmp_path):
    with pytest.raises(SettingsError, match="overlaps MCP_SEARCH_EXEC_SESSION_DIR"):
        async with server(mounts=[tmp_path]):
            pass


async def test_a_run_that_is_lost_with_its_server_is_reported(server, kept):
    with Client(COMMAND, environment(kept)) as doomed:
        doomed.run("var n = 1", "new", language="js", session="s")
        forever = "n = 2; for (;;) await new Promise(r => setTimeout(r, 50))"
        doomed.run(forever, "Still running", language="js", session="s", background=True)
        doomed.processes[0].kill()

    async with server() as tools:
        lost, after = await js(tools, ""), await js(tools, "n")

    assert lost.error.startswith("The run was lost with its server.")
    assert after.result == "1"


def test_killing_the_server_never_loses_an_answered_call(kept):
    """For the full check, set MCP_TESTS_KILLS=50 and pass --timeout=0."""
    draw, answered = random.Random(11), 0
    # Quick to run and slow to store, so that most kills come while it is being stored.
    step = """var fs = require('fs'), n = globalThis.n ?? 0, big = globalThis.big ?? [];
        if (n && fs.readFileSync('n', 'utf8') !== String(n)) throw Error('stale file');
        if (n && big[n % 4].at(-1) !== n) throw Error('stale array');
        n++; big[n % 4] = new Uint16Array(1e6).fill(n);
        // Every other call changes enough files for a pack.
        if (n > 2 && fs.readFileSync('f19', 'utf8') !== `19 ${n - 1 >> 1}`) throw 'stale pack';
        for (let i = 0; i < 20; i++) fs.writeFileSync('f' + i, `${i} ${n >> 1}`);
        fs.writeFileSync('n', String(n)); `<${n}>`"""

    def take_step(client, least, most):
        text = client.run(step, "<", language="js", session="s")
        assert re.search(r"notes:\nSession [^\n]*$", text)  # and no note of a loss
        count = int(re.search(r"<(\d+)>", text)[1])
        assert least <= count <= most
        return count

    for _ in range(int(os.environ.get("MCP_TESTS_KILLS", "3")) + 1):
        with Client(COMMAND, environment(kept)) as client:
            # The call that the kill cut off may have been stored, though it was never answered.
            answered = take_step(client, answered + 1, answered + 2)
            kill, began = client.processes[0].kill, time.monotonic()
            answered = take_step(client, answered + 1, answered + 1)
            threading.Timer(draw.uniform(0, 2) * (time.monotonic() - began), kill).start()
            with suppress(json.JSONDecodeError, BrokenPipeError):
                while True:
                    answered = take_step(client, answered + 1, answered + 1)
