"""Ordinary Python, in a process that is confined as each kind of worker is."""

import os
import pickle
import re
import socket
import subprocess
import sys
from contextlib import aclosing, asynccontextmanager, suppress
from functools import partial
from pathlib import Path

import anyio
import psutil
import pytest

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.caller import Caller
from mcp_search_exec.processes import check
from mcp_search_exec.processes.confinement import PROTECTIONS, seccomp
from mcp_search_exec.processes.confinement.rights import Rights
from mcp_search_exec.processes.pool import Kind, Pool
from mcp_search_exec.processes.tether import run_tethered
from mcp_search_exec.processes.worker import Worker
from mcp_search_exec.services import open_services
from tests.support.http import MockServer, Response
from tests.support.package_index import PackageIndex, wheel
from tests.support.sandbox import borrow_build, descendants, until
from tests.support.servers import is_gone

pytestmark = [pytest.mark.anyio, pytest.mark.slow]
on_linux = pytest.mark.skipif(sys.platform != "linux", reason="tried only on Linux")

PROBE = Kind("tests.processes.probe", at_once=1)
KINDS = [f"sandbox.worker.{name}" for name in ("main", "builder", "bundler")]
KINDS += ["fetch.worker.main"]
HOLD_THE_GIL = "print(flush=True); import re; re.match('(a+)+b', 'a' * 99)"


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    root = tmp_path_factory.mktemp("confinement")
    for name in ("read-only", "writable"):
        (root / name).mkdir()
        (root / name / "lent").touch()
    (root / "canary").write_text("secret", encoding="utf-8")
    return root


@pytest.fixture(scope="module")
async def granted(isolated_environment, root, sandbox_cache):
    """The rights that a running server gave each kind of worker, for two users in turn."""
    borrow_build(sandbox_cache, root / "cache", "javascript")
    for record in (root / "cache/sandbox").glob("*-snapshot-*.json"):
        record.unlink()  # so that a builder runs
    async with Toolbox(Settings(tools="execute_code")) as tools:
        await tools.execute("1", session="for the full snapshot")
    borrow_build(sandbox_cache, root / "cache", "python", link=True)
    rights, start = {kind: [] for kind in KINDS}, Worker.start

    async def record_and_start(module, given):
        rights.get(module.removeprefix("mcp_search_exec."), []).append(given)
        return await start(module, given)

    with MockServer(lambda _: Response("page")) as site, PackageIndex() as index:
        index.add(wheel("tide", "1.0", {"tide.py": ""}))
        settings = Settings(
            cache_dir=root / "cache",
            mounts=[root / "read-only"],
            writable_mounts=[root / "writable"],
            output_dir=root / "output",
            fetch_allow="127.0.0.1",
            packages="any",
            env=os.environ | index.env,
        )
        calls = [
            ("execute_code", {"code": "!pip install tide"}),
            ("execute_code", {"code": "1", "language": "javascript"}),
            ("fetch_page", {"url": site.url}),
        ]
        async with open_services(settings) as services:
            with pytest.MonkeyPatch.context() as patch:
                patch.setattr(Worker, "start", record_and_start)
                for user in ("ann", "bob"):
                    for call in calls:
                        reply = await services.call(*call, Caller(user, patient=True))
                        assert not reply.is_error, reply.text
                await until(lambda: rights["sandbox.worker.bundler"])
            yield rights


@asynccontextmanager
async def probe(rights, confine=True):
    async with aclosing(Pool(confine=confine)) as pool, pool.lease(PROBE, "", rights) as worker:

        async def attempt(code):
            await worker.process.send({"code": f"import os, resource, socket\n{code}"})
            return (await worker.process.receive())[0]["outcome"]

        yield attempt


@pytest.fixture
def forbidden(root, serve):
    """What no worker may do. Each is aimed at something of the test's own."""
    canary, port = str(root / "canary"), int(serve(lambda _: Response()).url.rpartition(":")[2])
    with socket.socket(socket.AF_UNIX) as listener:
        listener.bind(address := f"\0mcp-search-exec-test-{os.getpid()}")
        listener.listen()
        yield [
            f"open({canary!r}).read()",
            f"os.listdir({str(root)!r})",
            f"os.listdir({sys.path[sys.path.index(str(Path(__file__).parents[2]))]!r})",
            f"open('/proc/{os.getpid()}/environ').read()",
            f"open({str(root / 'new')!r}, 'w')",
            f"os.truncate({canary!r}, 6)",
            f"os.chmod({canary!r}, 0o644)",
            f"socket.create_connection(('127.0.0.1', {port})).close()",
            f"socket.socket(type=socket.SOCK_DGRAM).sendto(b'', ('127.0.0.1', {port}))",
            f"socket.socket(socket.AF_UNIX).connect({address!r})",
            "socket.socketpair(type=socket.SOCK_DGRAM)",
            "import subprocess; subprocess.run(['/bin/sh', '-c', ''])",
            "os.fork() or os._exit(0)",
            f"os.kill({os.getpid()}, 0)",
            "resource.setrlimit(resource.RLIMIT_DATA, (-1, -1))",
        ]


@on_linux
@pytest.mark.parametrize("kind", KINDS)
async def test_a_worker_reaches_no_other_file_socket_or_program(granted, forbidden, kind):
    rights = granted[kind][0]
    too_much = f"import mmap; mmap.mmap(-1, {rights.memory_bytes}, mmap.MAP_PRIVATE)"
    attempts = [*forbidden, too_much, "os.execv('/bin/sh', ['sh', '-c', ''])"]
    async with probe(rights) as attempt:
        assert [code for code in attempts if await attempt(code) != "refused"] == []
        assert await attempt("import decimal, lxml.html, mimetypes; mimetypes.init()") == "done"
        assert await attempt("import _socket; _socket.socketpair()") == "done"


@on_linux
async def test_all_of_that_works_without_confinement(forbidden):
    async with probe(Rights(1 << 30), confine=False) as attempt:
        assert [code for code in forbidden if await attempt(code) != "done"] == []


@on_linux
async def test_a_sandbox_worker_has_only_its_own_users_folder_and_the_mounts(granted, root):
    ann, bob = granted["sandbox.worker.main"]
    own, others = ann.writable[0], bob.writable[0]
    expected = {
        f"os.mkdir('{own}/a'); open('{own}/b', 'w'); os.rename('{own}/b', '{own}/a/b')": "done",
        f"os.symlink('/', '{own}/link')": "refused",
        f"os.mkfifo('{own}/pipe')": "refused",
        f"os.listdir('{others}')": "refused",
        f"open('{others}/a', 'w')": "refused",
        f"open('{root}/read-only/lent').read()": "done",
        f"open('{root}/read-only/lent', 'w')": "refused",
        f"open('{root}/writable/lent', 'w')": "done",
        f"open('{root}/cache/sandbox/a', 'w')": "refused",
        f"os.listdir('{root}/cache')": "refused",
        f"os.makedirs('{root}/output/a')": "refused",
    }
    async with probe(ann) as attempt:
        assert {code: await attempt(code) for code in expected} == expected


@on_linux
async def test_no_thread_of_a_worker_starts_before_its_confinement(granted):
    workers = descendants("worker.main")
    statuses = [path for w in workers for path in Path(f"/proc/{w.pid}/task").glob("*/status")]

    assert len(statuses) > len(workers) >= 2
    assert all("NoNewPrivs:\t1" in path.read_text(encoding="utf-8") for path in statuses)


async def test_a_confined_workers_imports_get_their_bytecode_saved(tmp_path, monkeypatch):
    from mcp_search_exec.processes.confinement.rights import program_folders

    (tmp_path / "library-1.dist-info").mkdir()
    for name in ("library-1.dist-info/METADATA", "library.py"):
        (tmp_path / name).touch()
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(
        "mcp_search_exec.processes.bytecode.program_folders", program_folders.__wrapped__
    )
    async with probe(Rights(1 << 30)) as attempt:
        assert await attempt("import library") == "done"

    assert len(list(tmp_path.glob("__pycache__/library.*.pyc"))) == 1


@on_linux
@pytest.mark.parametrize("is_faulty", [False, True])
async def test_an_untested_system_drops_confinement_only_if_that_breaks_workers(
    monkeypatch, root, caplog, is_faulty
):
    start = Worker.start

    async def misspell_folders(module, rights):
        return await start(module, rights and rights._replace(writable=[]))

    monkeypatch.setattr(check, "IS_TESTED_HERE", False)
    if is_faulty:
        monkeypatch.setattr(Worker, "start", misspell_folders)
    async with probe(Rights(1 << 30, writable=[str(root / "writable")])) as attempt:
        assert await attempt(f"open('{root}/writable/lent', 'w')") == "done"
        assert await attempt(f"open('{root}/canary')") == ("done" if is_faulty else "refused")
    async with probe(Rights(1 << 30)) as attempt:
        assert await attempt(f"open('{root}/canary')") == "refused"

    assert ("Workers run unconfined" in caplog.text) == is_faulty
    assert ("for code: none" in str(await check.describe_confinement())) == is_faulty


@on_linux
async def test_doctor_believes_the_probe_and_not_a_layers_own_word(monkeypatch, tmp_path):
    claims = "from mcp_search_exec.processes import confinement as c, probe_worker\n"
    claims += "c._system_layers = lambda: {'boaster': lambda rights: c.PROTECTIONS}\n"
    (tmp_path / "boaster.py").write_text(f"{claims}main = probe_worker.main", encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(check, "_PROBE_WORKER", "boaster")

    assert await check.describe_confinement() == [
        (False, f"the system does not stop {', '.join(PROTECTIONS)}")
    ]


@pytest.mark.parametrize("ending", ["cancelled", "killed"])
async def test_a_tethered_program_ends_with_its_call_and_with_the_server(tmp_path, ending):
    program = "import os, time; open('pid', 'w').write(str(os.getpid())); time.sleep(99)"
    run = partial(run_tethered, [sys.executable, "-c", program], str(tmp_path), dict(os.environ))
    as_server = [
        sys.executable,
        "-c",
        "import anyio, pickle, sys; anyio.run(pickle.load(sys.stdin.buffer))",
    ]
    async with anyio.create_task_group() as tasks:
        if ending == "cancelled":
            tasks.start_soon(run)
        else:
            tasks.start_soon(partial(anyio.run_process, as_server, input=pickle.dumps(run)))
        await until(lambda: any(file.stat().st_size for file in tmp_path.iterdir()))
        running = psutil.Process(int((tmp_path / "pid").read_text("utf-8")))
        tasks.cancel_scope.cancel()  # which kills a process of `run_process`

    await until(lambda: is_gone(running), within_s=20)


def run(code):
    # Through a small process, since on Linux a child starts with its parent's peak of memory.
    code = f"import subprocess, sys; sys.exit(subprocess.call([sys.executable, '-c', {code!r}]))"
    return subprocess.run([sys.executable, "-c", code], timeout=60, capture_output=True, text=True)


CONFINEMENT = (
    "from mcp_search_exec.processes import confinement\n"
    "from mcp_search_exec.processes.confinement import Rights, confine, watchdog\n"
)


@pytest.mark.skipif(sys.platform == "win32", reason="memory is not measured on Windows")
def test_where_the_system_refuses_every_layer_a_worker_runs_and_its_memory_is_watched():
    ended = run(
        f"{CONFINEMENT}import time\n"
        "def refuse(rights): raise OSError(38, 'Not implemented')\n"
        "confinement._system_layers = lambda: {'Landlock': refuse}\n"
        "confine(Rights(100 << 20))\n"
        "print(confinement.refused, confinement.in_force, flush=True)\n"
        "held = b'x' * (200 << 20); time.sleep(30)"
    )
    assert ended.stdout == "{'Landlock': 'Not implemented'} {'watchdog': ['unbounded memory']}\n"
    assert (ended.returncode, ended.stderr) == (1, "")


def test_a_worker_that_holds_the_gil_ends_itself():
    ended = run(
        f"{CONFINEMENT}import time; watchdog.watch_for_stalls(1); time.sleep(0.3); {HOLD_THE_GIL}"
    )
    assert (ended.returncode, ended.stderr) == (1, "")


@on_linux
def test_the_kernel_ends_a_worker_with_the_server():
    worker = f"{CONFINEMENT}confine(Rights(1 << 30)); {HOLD_THE_GIL}"
    launch = f"import subprocess, sys; subprocess.run([sys.executable, '-c', {worker!r}])"
    with subprocess.Popen([sys.executable, "-c", launch], stdout=subprocess.PIPE) as server:
        assert server.stdout.readline() == b"\n"
        (child,) = psutil.Process(server.pid).children()
        server.kill()
        try:
            # The pipe closes only when the worker, which shares it, has gone too.
            server.communicate(timeout=20)
        finally:
            with suppress(psutil.NoSuchProcess):
                child.kill()


@pytest.mark.parametrize(
    ("column", "header"),
    [(1, "x86_64-linux-gnu/asm/unistd_64.h"), (2, "asm-generic/unistd.h")],
)
def test_system_calls_have_the_numbers_that_the_kernel_gives_them(column, header):
    if not (path := Path("/usr/include", header)).exists():
        pytest.skip("the kernel's headers are not installed")
    text = path.read_text(encoding="utf-8").replace("3264_fstatat", "_newfstatat")
    numbers = dict(re.findall(r"#define __NR(?:3264)?_(\w+)\s+(\d+)", text))
    calls = [call.split(":") for call, _, _ in seccomp._rules(0)]

    assert [call for call in calls if call[column] != numbers.get(call[0], "")] == []


@pytest.mark.skipif(sys.platform == "win32", reason="the module needs fcntl")
def test_a_folders_name_stays_text_in_the_macos_profile():
    from mcp_search_exec.processes.confinement.macos import profile

    text = profile(Rights(0, writable=['/a") (allow default) ("é']))

    assert '(subpath "/a\\") (allow default) (\\"é")' in text


@pytest.mark.parametrize(
    ("built_for", "says", "folder"),
    [("win-amd64", "", "AMD64"), ("win-amd64", "ARM64", "AMD64"), ("win-arm64", "", "ARM64")],
)
def test_on_windows_wasmtime_is_told_the_interpreters_architecture(
    tmp_path, built_for, says, folder
):
    worker = "import platform; print(platform.machine()); main = int"  # as wasmtime's import asks
    (tmp_path / "worker.py").write_text(worker, encoding="utf-8")
    as_on_windows = f"""
import platform, sys, sysconfig
from mcp_search_exec.processes.launch import launch
sys.platform, platform.machine = "win32", lambda: {says!r}
sysconfig.get_platform = lambda: {built_for!r}
launch("worker", "null")"""
    seen = subprocess.check_output([sys.executable, "-c", as_on_windows], cwd=tmp_path)

    assert seen.decode().strip() == folder
