"""The first start, and a cache that is damaged, stale or not ours."""

import os
import shutil
import sys

import anyio
import pytest
import wasmtime
from filelock import FileLock

from mcp_search_exec import SandboxError, Settings, Toolbox
from mcp_search_exec.sandbox import sandbox as service
from mcp_search_exec.sandbox.builds.artifacts import Artifacts
from mcp_search_exec.sandbox.builds.guests import JAVASCRIPT
from mcp_search_exec.sandbox.worker.machine.driver import load_runtime
from tests.support.client import connect
from tests.support.sandbox import borrow_build

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture
async def cache(tmp_path, sandbox_cache):
    """A cache of the test's own, in which only JavaScript is prepared."""
    async with Toolbox() as tools:
        await tools.execute("1", language="js")
        await tools.execute("1")
    borrow_build(sandbox_cache, tmp_path / "cache", "javascript")
    return tmp_path / "cache"


@pytest.fixture
def finish_python(cache, sandbox_cache):
    """Stands for another server that is preparing Python, until this is called."""
    with FileLock(cache / "sandbox" / "python.prepare.lock") as lock:

        def finish():
            borrow_build(sandbox_cache, cache, "python", link=True)
            lock.release()

        yield finish


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_an_early_python_call_reports_progress_and_waits(cache, finish_python, era):
    messages = []

    async def on_progress(progress, total, message):
        messages.append(message)
        if len(messages) == 1:
            heard.set()

    async def meanwhile():
        await heard.wait()
        assert (await server.javascript("6 * 7")).text == "result:\n42"
        finish_python()

    heard = anyio.Event()
    async with connect(era=era, cache_dir=cache) as server, anyio.create_task_group() as tasks:
        tasks.start_soon(meanwhile)
        result = await server.client.call_tool(
            "execute_code", {"code": "6 * 7"}, progress_callback=on_progress
        )

    assert result.content[0].text == "result:\n42"
    assert messages[0].startswith("Preparing Python")


async def test_a_call_that_cannot_wait_says_to_try_again(cache, finish_python, monkeypatch):
    monkeypatch.setattr(service, "CALL_DEADLINE_S", 6)
    async with Toolbox(Settings(cache_dir=cache, timeout_s=1)) as tools:
        early = await tools.call("execute_code", {"code": "6 * 7"})
        finish_python()
        later = await tools.execute("6 * 7", timeout_s=30)

    assert early.is_error
    assert early.text.startswith("Preparing Python")
    assert early.text.endswith("The code did not run; try again shortly.")
    assert later.result == "42"


async def test_plain_python_is_answered_before_the_libraries_have_loaded(cache, sandbox_cache):
    borrow_build(sandbox_cache, cache, "python-main", link=True)
    async with Toolbox(Settings(cache_dir=cache)) as tools:
        run = await tools.execute(
            "import sys, statistics; statistics.mean([40, 44]), 'num' 'py' in sys.modules"
        )

    assert run.result == "(42, False)"


async def test_pandas_is_answered_exactly_before_the_other_libraries_load(cache, sandbox_cache):
    borrow_build(sandbox_cache, cache, "python-main", link=True)
    async with Toolbox(Settings(cache_dir=cache)) as tools:
        run = await tools.execute(
            "import sys, pandas as pd\n"
            "int(pd.Series(range(10**5)).sum()), 'sym' 'py' in sys.modules"
        )

    assert run.result == "(4999950000, False)"


def overwrite(folder, pattern):
    for path in folder.glob(pattern):
        with path.open("r+b") as file:
            file.write(b"\xff" * min(path.stat().st_size, 1 << 20))


def overwrite_unnoticed(folder):
    for path in folder.glob("*-main-*.bin"):
        before = path.stat()
        overwrite(folder, path.name)
        os.utime(path, ns=(before.st_atime_ns, before.st_mtime_ns))


@pytest.mark.skipif(
    sys.platform == "win32", reason="Windows locks the files that a server has open"
)
@pytest.mark.parametrize(
    "harm",
    [shutil.rmtree, lambda folder: overwrite(folder, "*-snapshot-*")],
    ids=["deleted", "damaged"],
)
async def test_a_cache_harmed_while_serving_is_made_again(cache, harm):
    async with Toolbox(Settings(cache_dir=cache)) as tools:
        await tools.execute("let n = 41", language="js", session="s")
        await tools.execute("n", language="js", session="s")
        harm(cache / "sandbox")

        fresh = await tools.execute("6 * 7", language="js")
        resumed = await tools.execute("typeof n === 'number'", language="js", session="s")

    assert fresh.result == "42"
    # A new snapshot seldom matches the old to the byte, and a checkpoint needs it to.
    assert (resumed.result == "false") == ("could not be restored" in " ".join(resumed.notes))


async def test_a_record_that_is_wrong_but_readable_is_made_again(cache):
    for record in (cache / "sandbox").glob("*-snapshot-*.json"):
        record.write_bytes(record.read_bytes().replace(b"sha256", b"sha257"))
    async with Toolbox(Settings(cache_dir=cache)) as tools:
        assert (await tools.execute("6 * 7", language="js")).result == "42"


async def test_a_module_that_will_not_load_is_compiled_again(cache):
    overwrite_unnoticed(cache / "sandbox")
    async with Toolbox(Settings(cache_dir=cache)) as tools:
        assert (await tools.execute("6 * 7", language="js")).result == "42"


async def test_a_module_that_cannot_be_mapped_is_read(cache, monkeypatch):
    def refuse(engine, path):  # as on a disk mounted `noexec`
        raise wasmtime.WasmtimeError("unable to make memory executable")

    monkeypatch.setattr(wasmtime.Module, "deserialize_file", refuse)
    build = Artifacts(cache, JAVASCRIPT, None).find_build().build
    runtime = load_runtime(JAVASCRIPT.name, build.compiler, build.modules, build.files)

    assert "eval_code" in runtime.module("main").signatures


async def test_a_guest_file_with_the_wrong_hash_is_never_compiled(tmp_path):
    (tmp_path / "_guest.wasm").write_bytes(b"\0asm\1\0\0\0")
    async with Toolbox(Settings(cache_dir=tmp_path / "cache", guest_dir=tmp_path)) as tools:
        with pytest.raises(SandboxError, match=r"_guest\.wasm is not the file .* SHA-256"):
            await tools.execute("1", language="js")

    assert list(tmp_path.rglob("*.bin")) == []


async def test_an_unusable_cache_folder_names_its_setting(tmp_path):
    (tmp_path / "a file").touch()
    async with Toolbox(Settings(cache_dir=tmp_path / "a file")) as tools:
        with pytest.raises(SandboxError, match="MCP_SEARCH_EXEC_CACHE_DIR"):
            await tools.execute("1", language="js")


@pytest.mark.skipif(sys.platform == "win32", reason="Windows has no permission bits")
def test_compiled_code_is_private_to_the_user(tmp_path):
    (tmp_path / "sandbox").mkdir()
    (tmp_path / "sandbox").chmod(0o777)
    artifacts = Artifacts(tmp_path, JAVASCRIPT, None)

    artifacts.publish("javascript-main", b"native code")

    paths = (tmp_path / "sandbox", artifacts.find("javascript-main").path)
    assert [path.stat().st_mode & 0o777 for path in paths] == [0o700, 0o600]


def test_what_no_release_has_used_for_a_week_is_pruned(tmp_path):
    artifacts = Artifacts(tmp_path, JAVASCRIPT, None)
    old, current = (artifacts.module_key("main", compiler) for compiler in ("winch", "cranelift"))
    for key in (old, current):
        artifacts.publish(key, b"content")
        os.utime(artifacts.folder / f"{key}.json", (1, 1))
    abandoned, users = (artifacts.folder / n for n in (f"{current}.00000000.bin", "python-notes"))
    for path in (abandoned, users):
        path.touch()
        os.utime(path, (1, 1))
    used = artifacts.find(current)

    artifacts.prune()

    assert set(artifacts.folder.iterdir()) == {
        used.path,
        artifacts.folder / f"{current}.json",
        users,
    }
