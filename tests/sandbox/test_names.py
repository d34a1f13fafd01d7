"""Windows reads some names as drives, devices or other files. Its rules are tested everywhere."""

import ntpath
import random
import sys
from contextlib import closing

import pytest

from mcp_search_exec.sandbox.protocol.messages import Mount
from mcp_search_exec.sandbox.worker.files import names
from mcp_search_exec.sandbox.worker.files.tree import Tree
from mcp_search_exec.sandbox.worker.files.volume import FileError
from tests.support.client import connect

SPECIAL = ["C:/x", "C:\\x", "a/C:x", "a\\b", "..\\x", "a:stream", "a.", "a ", "a./b", "a*", "a\n"]
SPECIAL += ["nul", "CON.txt", "a/com1", "aux .tar.gz", "LPT¹", "conin$"]


@pytest.fixture
def tree(tmp_path, monkeypatch):
    monkeypatch.setattr(names, "ON_WINDOWS", True)
    (tmp_path / "lent").mkdir()
    with closing(Tree({})) as tree:
        tree.attach(str(tmp_path / "own"), [Mount("/mnt/lent", str(tmp_path / "lent"), True)])
        tree.begin_call(1 << 20, tuple)
        yield tree


@pytest.mark.parametrize("folder", ["/work", "/mnt/lent"])
def test_a_name_that_windows_would_misread_is_never_written(tree, tmp_path, folder):
    tree.write(f"{folder}/plain", b"")
    before = set(tmp_path.rglob("*"))
    for path in (f"{folder}/{name}" for name in SPECIAL):
        with pytest.raises(FileError, match="EINVAL"):
            tree.write(path, b"x")
        with pytest.raises(FileError, match="EINVAL"):
            tree.rename(f"{folder}/plain", path)
        with pytest.raises(FileError, match="EINVAL"):
            tree.make_directory(path)

    assert tree.refused_name
    assert set(tmp_path.rglob("*")) == before


@pytest.mark.skipif(sys.platform == "win32", reason="only other systems can make such a file")
def test_a_name_that_windows_would_misread_is_never_looked_up(tree, tmp_path):
    (tmp_path / "lent" / "C:").mkdir()
    (tmp_path / "lent" / "C:" / "x").touch()

    assert not tree.exists("/mnt/lent/C:/x")
    assert list(tree.list("/mnt/lent")) == ["C:"]


@pytest.mark.parametrize("name", [".a", "a b.csv", "console.txt", "com10", "a.con", "表~1 年.md"])
def test_an_ordinary_name_is_written(tree, name):
    tree.write(f"/mnt/lent/{name}", b"x")

    assert tree.read(f"/mnt/lent/{name}", 1) == b"x"


@pytest.mark.parametrize("name", ["GIT~1/config", "MCP~1.JSO", ".GIT/config", ".vſcode/mcp.json"])
def test_another_spelling_of_a_guarded_name_is_guarded(tree, name):
    with pytest.raises(FileError, match="EACCES"):
        tree.write(f"/mnt/lent/{name}", b"x")


def test_windows_reads_every_path_that_is_let_through_as_the_guest_does(monkeypatch):
    monkeypatch.setattr(names, "ON_WINDOWS", True)
    draw = random.Random(3)
    passed = 0
    for _ in range(3000):
        parts = ["".join(draw.choices("CCCaaa.:\\ ", k=draw.randint(1, 3))) for _ in range(2)]
        if not names.host_misreads("/".join(parts)):
            passed += 1
            assert ntpath.normpath(ntpath.join("D:\\root", *parts)).split("\\")[2:] == parts

    assert passed > 100


@pytest.mark.anyio
async def test_a_path_of_the_host_names_nothing_in_the_sandbox(tmp_path):
    secret = tmp_path / "secret.txt"
    secret.write_text("host secret", encoding="utf-8")
    async with connect(output_dir="off") as server:
        for path in (str(secret), secret.as_posix()):
            assert "FileNotFoundError" in (await server.python(f"open({path!r}).read()")).text
            written = await server.python(f"open({path!r}, 'w').write('changed')")
            assert written.is_error
            assert (names.WINDOWS_RULE in written.text) == (sys.platform == "win32")

    assert secret.read_text(encoding="utf-8") == "host secret"
