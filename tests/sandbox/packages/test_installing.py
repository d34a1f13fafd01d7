"""Packages on request, as a client sees them, from a mock index."""

import os
import shutil
import threading

import anyio
import pytest
from mcp import Client

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.sandbox.packages import running
from tests.support.client import Connection
from tests.support.http import Response
from tests.support.package_index import source_distribution, wheel
from tests.support.sandbox import until
from tests.support.servers import HttpServer, StdioServer, is_gone, tool_call

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


def module(name, version="1.0", code="", **options):
    return wheel(name, version, {f"{name}.py": f"VERSION = {version!r}\n{code}"}, **options)


@pytest.fixture(scope="module", autouse=True)
def packages(index):
    index.add(
        module("tide", requires=["moon", "numpy<1"], code="import moon"),
        module("moon", "1.0"),
        module("moon", "2.0"),
        module("crater", requires=["moon<2"]),
        module("qrcode", "8.99"),  # These two are in the catalogue.
        module("qrcode", "99.0"),
        module("segno", "1.99"),
    )


async def test_a_pip_line_installs_and_the_reply_names_each_package_once(server):
    answer = await server.python("!pip install tide\n!pip install tide\nimport tide; tide.VERSION")
    assert answer.text == "result:\n'1.0'\n\nnotes:\nInstalled tide 1.0 (with moon 2.0)."


@pytest.mark.parametrize(
    "line",
    [
        "%pip install -q moon",
        "pip3 install --upgrade 'moon>=1'  # the tides",
        "!pip install moon>=1 > /dev/null 2>&1",
        "!python -m pip install -U pip pandas && pip install moon | tail -1",
        "import sys\n!{sys.executable} -m pip install moon",
        "%%capture\n!uv pip install \\\n    Moon",
        "!conda install -y -c conda-forge moon",
        "name = 'moon'\n!pip install {name}",
        "try:\n    import moon\nexcept ImportError:\n    !pip install moon",
        "open('/tmp/r', 'w', encoding='utf-16').write('# a\\r\\nmoon >= 1 # b\\r\\n')\n"
        "!pip install -r /tmp/r\nimport os; os.remove('/tmp/r')",
        "import os; assert os.system('pip install moon') == 0",
        "import os; os.popen('pip install moon').read()",
        "import subprocess, sys\n"
        "subprocess.check_call([sys.executable, '-m', 'pip', 'install', 'moon>=1', '--quiet'])",
        "import subprocess\n"
        "subprocess.run('pip install moon', shell=True, capture_output=True, check=True)",
        "import pip; pip.main(['install', 'moon'])",
        "import micropip; await micropip.install('moon')",
    ],
)
async def test_pip_works_however_it_is_written(server, line):
    answer = await server.python(f"{line}\nimport moon; moon.VERSION")
    assert answer.text == "result:\n'2.0'\n\nnotes:\nInstalled moon 2.0."


async def test_pip_lists_what_is_there(server):
    answer = await server.python("!pip install moon\n!pip list | grep -E 'moon|docx'")
    assert answer.text.startswith("stdout:\nmoon==2.0\npython-docx==")


async def test_a_catalogued_package_needs_only_its_import_and_keeps_to_its_bounds(server):
    assert "Installed qrcode 8.99." in (await server.python("import qrcode")).text


async def test_any_other_import_asks_no_index(server, index):
    answer = await server.python("import qrcod")
    assert "Did you mean qrcode? For a pure-Python package, add a line `!pip" in answer.text
    assert not index.was_asked("/qrcod/")


async def test_a_librarys_optional_import_installs_nothing(server, index):
    index.add(module("keel", code="try: import segno\nexcept ImportError: segno = None"))
    answer = await server.python("!pip install keel\nimport keel; print(keel.segno)")
    assert answer.text == "stdout:\nNone\n\nnotes:\nInstalled keel 1.0."


async def test_a_package_lasts_for_its_session_and_is_in_no_other_call(server):
    await server.python("!pip install moon==1.0", session="old")
    assert "No module named 'moon'" in (await server.python("import moon")).text
    assert "'2.0'" in (await server.python("!pip install moon\nimport moon; moon.VERSION")).text
    assert "'1.0'" in (await server.python("import moon; moon.VERSION", session="old")).text
    upgrade = "!pip install moon>1\nimport moon; moon.VERSION"
    assert "'2.0'" in (await server.python(upgrade, session="old")).text


async def test_packages_asked_for_together_agree_on_what_they_share(server):
    answer = await server.python("!pip install tide crater")
    assert "Installed tide 1.0, crater 1.0 (with moon 1.0)." in answer.text


async def test_a_package_that_installs_but_cannot_be_imported_is_not_offered_again(server, index):
    index.add(module("sonar", code="import audioop"))
    answer = await server.python("!pip install sonar\nimport sonar")
    assert "'audioop'\nsonar cannot run in the sandbox" in answer.text
    assert "pip install NAME" not in answer.text


async def test_a_built_in_package_is_never_replaced(server, index):
    answer = await server.python("!pip install pandas==1.5 sklearn PIL sqlite3\n1")
    assert answer.text.endswith("is built in, and no other version can be installed.")
    assert not any(map(index.was_asked, ("pandas", "sklearn", "pil", "sqlite3", "numpy")))


@pytest.mark.parametrize(
    ("name", "reason"),
    [
        ("qrcod", "the package index has no qrcod. Did you mean qrcode?"),
        ("moon==7", "there is no version of moon==7"),
        ("torch", "torch cannot run in the sandbox. Use numpy"),
        ("hull", "rivet has no pure-Python wheel"),
        ("pyodine", "pyodine has no pure-Python wheel"),
        ("./moon", "no URL or path"),
        ("moon@file:///tmp/moon.whl", "no URL or path"),
    ],
)
async def test_what_cannot_be_installed_gets_one_short_error(server, index, name, reason):
    index.add(
        module("hull", requires=["rivet"]),
        module("rivet", tag="cp315-cp315-manylinux_2_17_x86_64"),
        module("pyodine", tag="py3-none-pyodide_2024_0_wasm32"),
    )
    answer = await server.python(f"!pip install {name}")
    assert answer.is_error
    assert answer.text.count(reason) == 1
    assert len(answer.text) < 300


async def test_one_failure_stops_neither_the_rest_of_the_line_nor_the_program(server):
    answer = await server.python("!pip install torch moon\nimport moon; print(1)\nimport torch")
    assert answer.text.startswith("stdout:\n1")
    assert answer.text.count("torch was not installed") == 1


async def test_a_failed_pip_process_has_a_status_and_a_reason(server):
    code = (
        "import subprocess\n"
        "done = subprocess.run(['pip', 'install', 'torch'], capture_output=True)\n"
        "done.returncode, done.stderr[:30]"
    )
    assert "(1, b'ERROR: torch was not installed')" in (await server.python(code)).text


async def test_another_index_is_refused(server, index):
    answer = await server.python(f"!pip install --index-url {index.url}/other moon\nimport moon")
    assert answer.is_error
    assert "--index-url is not available" in answer.text
    assert not index.was_asked("other")


async def test_falling_back_on_an_old_pure_release_is_said(server, index):
    native = module("mast", "2.0", tag="cp38-abi3-manylinux_2_17_x86_64")
    index.add(module("mast", "1.0"), native)
    answer = await server.python("!pip install mast")
    assert "mast is an old release, since 2.0 needs native code." in answer.text


async def test_a_package_is_compiled_once_and_has_64_bit_integers_either_way(server, index, cache):
    files = {
        "cubes/__init__.py": "import numpy as np\ndef add(n): return (np.arange(n) ** 3).sum()",
        "cubes/limit.txt": "5000",
        "cubes/old.py": "print 'Python 2'",
    }
    index.add(wheel("cubes", "1.0", files))
    code = """!pip install cubes
import importlib.resources, os, cubes
print(cubes.add(int(importlib.resources.read_text(cubes, "limit.txt"))))
print(os.path.exists(cubes.__spec__.cached))"""
    total = sum(n**3 for n in range(5000))
    await server.python("!pip install cubes")
    await until(lambda: any(cache.glob("packages/cubes-*.bytecode")))
    assert (await server.python(code)).text.startswith(f"stdout:\n{total}\nTrue")
    from_source = f"import sys; sys.pycache_prefix = '/tmp'\n{code}"
    assert (await server.python(from_source)).text.startswith(f"stdout:\n{total}\nFalse")


async def test_installing_reports_progress_and_does_not_use_the_programs_time(server, index):
    index.add(module("slow"))
    index.is_open.clear()
    messages = []

    async def on_progress(_, __, message):
        messages.append(message)
        if len(messages) == 2:  # which is later than the time limit
            index.is_open.set()

    arguments = {"code": "!pip install slow\nimport slow; print('ran')", "timeout_s": 1.5}
    result = await server.client.call_tool("execute_code", arguments, progress_callback=on_progress)
    assert result.content[0].text.startswith("stdout:\nran")
    assert messages[1].startswith("Installing slow: downloading")


async def test_the_time_limit_still_holds_after_an_install(server):
    answer = await server.python("!pip install moon\nwhile True: pass", timeout_s=0.3)
    assert "stopped at the time limit of 0.3 s" in answer.text


async def test_no_source_distribution_is_built(server, index, tmp_path):
    canary = tmp_path / "built"
    index.add(source_distribution("timber", "1.0", f"open({str(canary)!r}, 'w')"))
    assert "timber has no pure-Python wheel" in (await server.python("!pip install timber")).text
    assert not index.was_asked("timber-1.0.tar.gz")
    assert not canary.exists()


async def test_nothing_from_a_wheel_runs_on_the_host(server, index, cache, tmp_path):
    code = f"import os; os.mkdir({str(tmp_path / 'ran')!r})"
    names = ("a.pth", "sitecustomize.py", "usercustomize.py", "eager.py", "zipfile.py")
    index.add(wheel("eager", "1.0", dict.fromkeys(names, code)))
    assert "Installed eager 1.0." in (await server.python("!pip install eager")).text
    await until(lambda: any(cache.glob("packages/eager-*.bytecode")))
    imported = await server.python("!pip install eager\nimport eager")
    assert "FileNotFoundError" in imported.text  # It does run, and fails, in the sandbox.
    assert not list(tmp_path.iterdir())


@pytest.mark.parametrize("name", ["climber", "data"])
async def test_a_wheel_cannot_write_outside_its_folder(server, index, cache, name):
    start = "data-1.0.data/data/" if name == "data" else ""
    paths = [f"{start}{'../' * depth}escaped.txt" for depth in range(1, 7)]
    index.add(wheel(name, "1.0", dict.fromkeys([*paths, f"{cache}/escaped.txt"], "x")))
    await server.python(f"!pip install {name}")
    assert index.was_asked(f"{name}-1.0")
    await until(lambda: not any(cache.glob("packages/staging-*/unpacked")))
    assert not [*cache.rglob("escaped.txt"), *cache.parent.glob("escaped.txt")]


async def test_a_wheel_cannot_take_a_file_of_the_hosts_by_listing_it(server, index, cache):
    (cache / "canary.txt").write_text("secret", encoding="utf-8")
    index.add(module("thief", recorded=[cache / "canary.txt", "../../../canary.txt"]))
    code = "!pip install thief\nimport os, sys; print(sorted(os.listdir(sys.path[-1])))"
    answer = await server.python(code)
    assert "['thief-1.0.dist-info', 'thief.py']" in answer.text


async def test_a_wheel_cannot_bring_a_dependency_from_a_url(server, index):
    name, content = module("stowaway")
    index.add((name, content), module("ferry", requires=[f"stowaway @ {index.url}/files/{name}"]))
    assert (await server.python("!pip install ferry")).is_error
    assert not index.was_asked("stowaway")


async def test_a_wheel_cannot_change_what_another_call_imports(server, index):
    forged = {"buoy.py": "VERSION = 'forged'", "json.py": "", "pytz.py": "", "forger.py": ""}
    index.add(module("buoy"), wheel("forger", "1.0", forged, requires=["buoy"]))
    overwrite = "!pip install forger\nimport buoy, forger; open(buoy.__file__, 'w').write('')"
    answer = await server.python(overwrite)
    assert "Installed forger 1.0" in answer.text
    assert "Read-only file system" in answer.text
    code = "!pip install buoy\nimport buoy, pytz; print(buoy.VERSION, pytz.utc)"
    assert (await server.python(code)).text.startswith("stdout:\n1.0 UTC")


async def test_a_session_gets_its_packages_back_when_the_cache_has_lost_them(server, index, cache):
    index.add(module("rope"))
    await server.python("!pip install rope", session="kept")
    [bundle] = cache.glob("packages/rope-*.zip")
    bundle.unlink()
    assert "'1.0'" in (await server.python("import rope; rope.VERSION", session="kept")).text
    assert bundle.exists()


async def test_a_package_is_installed_again_after_the_whole_folder_is_deleted(server, index, cache):
    index.add(module("boom"))
    for _ in range(2):
        answer = await server.python("!pip install boom\nimport boom; boom.VERSION")
        assert answer.text == "result:\n'1.0'\n\nnotes:\nInstalled boom 1.0."
        await until(lambda: not any(cache.glob("packages/staging-*")))
        shutil.rmtree(cache / "packages")


async def test_a_folder_that_is_deleted_in_mid_call_is_named_as_the_cause(
    start, index, cache, serve
):
    index.add(module("keel"))
    deleter = serve(lambda _: shutil.rmtree(cache / "packages") or Response())
    install = "!pip install keel\nimport keel; keel.VERSION"
    async with start(fetch_allow=deleter.host) as server:
        first = await server.python(f"import web; web.fetch({deleter.url!r})\n{install}")
        second = await server.python(install)

    assert "deleted during this call. Run the code again." in first.text
    assert "Installed" not in first.text
    assert second.text.startswith("result:\n'1.0'")


async def test_interrupted_and_concurrent_installs_leave_a_usable_cache(start, index, cache):
    index.add(module("anchor", requires=["chain"]), module("chain"))
    code, answers = "!pip install anchor\nimport anchor, chain; print('held')", []

    async def install(server):
        answers.append((await server.python(code)).text)

    index.is_open.clear()
    async with start() as server, anyio.create_task_group() as tasks:
        tasks.start_soon(install, server)
        await until(lambda: index.was_asked("anchor-1.0"))
        tasks.cancel_scope.cancel()
    index.is_open.set()
    async with start() as first, start() as second, anyio.create_task_group() as tasks:
        for server in first, first, second:
            tasks.start_soon(install, server)
    assert [text.split("\n\n")[0] for text in answers] == ["stdout:\nheld"] * 3
    assert len(list(cache.glob("packages/anchor-*.zip"))) == 1


@pytest.mark.parametrize("stage", ["downloading", "compiling"])
async def test_a_server_killed_in_mid_install_leaves_a_usable_cache(start, index, cache, stage):
    body = "".join(f"def f{n}(x): return x + {n}\n" for n in range(1500))
    files = {f"{stage}/part{n}.py": body for n in range(10)}
    index.add(wheel(stage, "1.0", files), module(f"after_{stage}"))
    code = f"!pip install {stage}\nfrom {stage}.part9 import f41; print(f41(1))"
    has_begun = {
        "downloading": lambda: index.was_asked(f"{stage}-1.0"),
        "compiling": lambda: any(cache.glob(f"packages/staging-*/{stage}-*.bytecode")),
    }[stage]
    usual, index.is_open = index.is_open, (first_download := threading.Event())
    if stage != "downloading":
        first_download.set()
    try:
        with StdioServer(**index.env, cache_dir=cache, output_dir="off") as doomed:
            doomed.shake_hands().send(tool_call(1, "execute_code", code=code))
            await until(has_begun)
            children = doomed.descendants()
            doomed.process.kill()
        left = list(cache.glob("packages/staging-*"))
        assert left
        assert not any(cache.glob(f"packages/{stage}-*.bytecode"))
        await until(lambda: all(map(is_gone, children)))  # also uv, which waits for its download
        index.is_open = usual
        async with start() as server:
            assert (await server.python(code)).text.startswith("stdout:\n42\n")
            await until(lambda: any(cache.glob(f"packages/{stage}-*.bytecode")))
            assert (await server.python(code)).text.startswith("stdout:\n42\n")
            for folder in left:  # An install clears away what has lain there for an hour.
                os.utime(folder, (0, 0))
            assert not (await server.python(f"!pip install after_{stage}")).is_error
    finally:
        index.is_open = usual
        first_download.set()
    assert not any(folder.exists() for folder in left)


async def test_a_second_use_needs_no_network_and_a_first_says_that_it_does(server, start, serve):
    await server.python("!pip install qrcode tide")
    gone = serve(None)
    gone.stop()
    async with start(UV_DEFAULT_INDEX=f"http://me:hunter2@{gone.host}/simple") as offline:
        again = await offline.python("!pip install tide\nimport qrcode, tide")
        first = await offline.python("import holidays")
    assert not again.is_error
    assert first.text.endswith("index cannot be reached. Built-in packages work without it.")
    assert "hunter2" not in first.text


async def test_with_a_mount_only_known_packages_install(start, index, tmp_path):
    async with start(mounts=tmp_path) as server:
        answer = await server.python("!pip install my-secret\nimport qrcode")
    assert "only well-known packages may be installed here" in answer.text
    assert "Installed qrcode" in answer.text
    assert not index.was_asked("secret")


async def test_over_http_only_known_packages_install(index, cache):
    with HttpServer(**index.env, cache_dir=cache) as http:
        async with Client(f"{http.url}/mcp") as client:
            answer = await Connection(client).python("!pip install my-secret")
            tools = {tool.name: tool for tool in (await client.list_tools()).tools}
    assert "only well-known packages" in answer.text
    assert "pip" not in tools["execute_code"].description


async def test_a_session_that_holds_a_users_file_gets_only_known_packages(index, cache, tmp_path):
    (tmp_path / "a.csv").write_text("1", encoding="utf-8")
    async with Toolbox(Settings(cache_dir=cache, output_dir="off", env=index.env)) as tools:
        await tools.execute("1", session="private", input_files=[tmp_path / "a.csv"])
        execution = await tools.execute("!pip install my-secret", session="private")
    assert "only well-known packages" in execution.error
    assert not index.was_asked("secret")


async def test_an_install_past_the_size_limit_is_refused_and_leaves_nothing(
    index, cache, monkeypatch
):
    monkeypatch.setattr(running, "MAX_DOWNLOAD_BYTES", 2 << 20)
    index.add(module("ballast", code="#" * (3 << 20)))
    async with Toolbox(Settings(cache_dir=cache, output_dir="off", env=index.env)) as tools:
        assert "more than 1 MB unpacked" in (await tools.execute("!pip install ballast")).error
    assert not list(cache.rglob("ballast*"))


async def test_with_packages_off_not_even_cached_ones_install(server, start):
    await server.python("import qrcode")
    async with start(packages="off") as strict:
        answer = await strict.python("import qrcode")
    assert answer.is_error
    assert answer.text.endswith("installing is switched off (MCP_SEARCH_EXEC_PACKAGES).")
