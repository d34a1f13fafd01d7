"""Mounts that come, go or are replaced, and their paths on the host."""

import os

import psutil
import pytest

from mcp_search_exec.sandbox.protocol.messages import Mount
from mcp_search_exec.sandbox.worker.files.host_paths import HostPaths
from tests.support.client import connect
from tests.support.sandbox import descendants, until

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
def root(tmp_path_factory):
    return tmp_path_factory.mktemp("mounts")


@pytest.fixture(scope="module")
async def server(isolated_environment, root):
    for name in ("data", "swapped"):
        (root / name).mkdir()
    mounts = os.pathsep.join(str(root / name) for name in ("data", "swapped", "drive", "late"))
    async with connect(writable_mounts=mounts, workers=1, output_dir="off") as connection:
        yield connection


async def test_a_session_writes_to_the_folder_that_replaced_a_mount(server, root):
    (root / "swapped/a.txt").write_text("original", encoding="utf-8")
    await server.python("text = open('/mnt/swapped/a.txt').read()", session="swap")
    await server.python("pass", session="swap")
    (root / "swapped").rename(root / "backup")
    (root / "swapped").mkdir()

    await server.python("open('/mnt/swapped/a.txt', 'w').write(text.upper())", session="swap")

    assert (root / "backup/a.txt").read_text(encoding="utf-8") == "original"
    assert (root / "swapped/a.txt").read_text(encoding="utf-8") == "ORIGINAL"


async def test_an_idle_session_holds_nothing_in_a_mount_yet_its_open_file_carries_on(server, root):
    def held():
        workers = descendants("sandbox.worker.main")
        paths = [file.path for worker in workers for file in worker.open_files()]
        if psutil.LINUX:  # `open_files` leaves folders out.
            folders = [f"/proc/{worker.pid}/fd" for worker in workers]
            paths += [os.path.realpath(entry) for at in folders for entry in os.scandir(at)]
        return [path for path in paths if path.startswith(str(root.resolve()))]

    log = root / "data/log.txt"
    log.write_bytes(b"one\n")
    await server.python("f = open('/mnt/data/log.txt'); f.read()", session="log")
    await until(lambda: not held(), within_s=10)
    log.write_bytes(b"one\ntwo\n")

    assert "'two\\n'" in (await server.python("f.read()", session="log")).text


async def test_an_open_file_that_was_replaced_between_calls_is_not_written(server, root):
    await server.python("f = open('/mnt/data/b.txt', 'w')", session="b")
    (root / "data/new.txt").write_bytes(b"the user's")
    await server.python("pass", session="b")
    (root / "data/new.txt").replace(root / "data/b.txt")

    reply = await server.python("f.write('ours'); f.flush()", session="b")

    assert reply.is_error
    assert "has changed since: /mnt/data/b.txt" in reply.text
    assert (root / "data/b.txt").read_bytes() == b"the user's"


async def test_a_missing_mount_says_so_and_works_when_it_is_back(server, root):
    look = "import glob; glob.glob('/mnt/drive/*')"
    assert (await server.python("6 * 7")).text == "result:\n42"
    assert "/mnt/drive is unavailable" in (await server.python(look)).text

    (root / "drive/photos").mkdir(parents=True)
    assert (await server.python(look)).text == "result:\n['/mnt/drive/photos']"

    (root / "drive").rename(root / "unplugged")
    reply = await server.javascript("require('fs').writeFileSync('/mnt/drive/a', 'a')")
    assert reply.is_error
    assert "/mnt/drive is unavailable" in reply.text


@pytest.mark.skipif(psutil.WINDOWS, reason="making a link needs a privilege")
async def test_a_mount_that_appears_later_is_checked_as_at_launch(server, root):
    (root / "late").symlink_to(os.environ["HOME"])

    reply = await server.python("open('/mnt/late/.profile', 'w')")

    assert reply.is_error
    assert "/mnt/late is unavailable" in reply.text


async def test_a_mounts_path_on_the_host_works_in_both_languages(server, root):
    path = root / "data" / "made" / "c.txt"
    written = await server.python(
        f"import os; os.makedirs({str(path.parent)!r}); open({str(path)!r}, 'w').write('hello')"
    )
    read = await server.javascript(f"require('fs').readFileSync({str(path)!r}, 'utf8')")

    assert str(path.resolve()) in written.text
    assert "hello" in read.text


@pytest.mark.parametrize(
    ("folder", "path", "meant"),
    [
        ("/Users/me/data", "/Users/me/data", "/mnt/data"),
        ("/Users/me/data", "/Users/me/data/a b.csv", "/mnt/data/a b.csv"),
        ("/Users/me/data", "/Users/me/database", "/Users/me/database"),
        ("/work", "/work/a.csv", "/work/a.csv"),
        ("/mnt/data/data", "/mnt/data/data/a.csv", "/mnt/data/data/a.csv"),
        (r"C:\Users\me\data", r"/work/C:\Users\me\data\sub\a.csv", "/mnt/data/sub/a.csv"),
        (r"C:\Users\me\data", "/work/c:/users/me/data/A.csv", "/mnt/data/A.csv"),
        (r"C:\Users\me\data", r"/work/C:\Users\me\data\..\secret", "/mnt/secret"),
        ("E:\\", r"/work/E:\a.csv", "/mnt/data/a.csv"),
        (r"\\nas\data", r"/work/\\nas\data\a.csv", "/mnt/data/a.csv"),
        (r"\\nas\data", "/work/nas/data/a.csv", "/work/nas/data/a.csv"),
    ],
)
def test_a_host_path_is_read_as_its_system_writes_it_and_hides_no_folder(folder, path, meant):
    paths = HostPaths([Mount("/mnt/data", folder, False)], ["/work", "/tmp", "/mnt/data"])
    assert paths.translate(path) == meant
