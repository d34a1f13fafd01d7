"""/work and /tmp, which are reached without wasmtime."""

import errno
import os
import random
from pathlib import Path

import pytest

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.sandbox.worker.files.folder import LentFolder
from mcp_search_exec.sandbox.worker.files.own_folder import OwnFolder
from mcp_search_exec.sandbox.worker.files.tree import Tree
from mcp_search_exec.sandbox.worker.files.volume import Errno, FileError, Kind, Mode

PICTURE = "from PIL import Image; import io, os, shutil; Image.new('RGB', (9, 9)).save({!r})\n"


def attempt(folder, seed):
    draw = random.Random(seed)
    path, other = ("/".join(["work", *draw.choices("aé", k=draw.randint(1, 2))]) for _ in "12")

    def use_file():
        write = draw.random() < 0.6
        create = write and draw.random() < 0.7
        exclusive, truncate = create and draw.random() < 0.2, write and draw.random() < 0.3
        handle = folder.open(path, Mode(True, write, create, exclusive, truncate))
        try:
            if write:
                handle.write(draw.randrange(9), memoryview(draw.randbytes(5)))
                handle.resize(draw.randrange(20))
            return handle.stat().kind is Kind.FILE and handle.read(draw.randrange(9), 99)
        finally:
            handle.close()

    def set_time():
        folder.set_times(path, 0, seed * 10**10, 4)
        return folder.stat(path).modified_ns

    steps = [
        *[use_file] * 3,
        set_time,
        lambda: folder.list(path),
        lambda: folder.stat(path).kind,
        lambda: folder.make_directory(path),
        lambda: folder.remove(path, directory=draw.random() < 0.5),
        lambda: folder.rename(path, other),
    ]
    try:
        return draw.choice(steps)()
    except FileError as error:
        return error.errno


@pytest.mark.skipif(os.name == "nt", reason="there the two report some errors differently")
def test_it_behaves_as_a_folder_under_wasmtime_does(tmp_path):
    (tmp_path / "lent/work").mkdir(parents=True)
    own, lent = OwnFolder(str(tmp_path / "own")), LentFolder(str(tmp_path / "lent"), writable=True)

    for seed in range(1500):
        assert attempt(own, seed) == attempt(lent, seed), seed
    lent.close()


@pytest.mark.parametrize("path", ["work/../../canary", "work/a\0", "work/\udcff"])
def test_a_path_that_names_nothing_inside_is_refused(tmp_path, path):
    with pytest.raises(FileError):
        OwnFolder(str(tmp_path / "own")).open(path, Mode(write=True, create=True))

    assert not (tmp_path / "canary").exists()


def test_a_write_that_the_hosts_disk_cuts_short_is_marked(tmp_path, monkeypatch):
    tree, write = Tree({}), os.write
    tree.attach(str(tmp_path), [])
    tree.begin_call(1 << 20, tuple)

    def half_then_full(descriptor, data):
        if os.fstat(descriptor).st_size:
            raise OSError(errno.ENOSPC, "No space left on device")
        return write(descriptor, data[:5])

    with monkeypatch.context() as patch, pytest.raises(FileError) as raised:
        patch.setattr(os, "write", half_then_full)
        tree.write("draft", bytes(10))
    tree.rename("draft", "report")

    assert raised.value.errno is Errno.ENOSPC
    assert "/work/report" in tree.refused_growth
    assert (tree.filled_host_disk, tree.filled_disk) == (True, False)


@pytest.mark.anyio
async def test_a_renamed_folder_is_delivered_under_its_new_name(tmp_path):
    async with Toolbox(Settings(output_dir=tmp_path)) as tools:
        await tools.execute("import os; os.mkdir('d')\n" + PICTURE.format("d/a.jpg"), session="s")
        run = await tools.execute("os.rename('d', 'final')", session="s")

    assert [Path(file).parts[-2:] for file in run.files] == [("final", "a.jpg")]
    assert not run.images


@pytest.mark.anyio
@pytest.mark.parametrize("kind", ["zip", "gztar"])
async def test_a_picture_that_was_only_unpacked_is_not_sent_as_an_image(server, kind):
    unpack = (
        "import os; os.mkdir('d')\n"
        + PICTURE.format("d/a.jpg")
        + f"archive = shutil.make_archive('/tmp/all', {kind!r}, 'd'); shutil.rmtree('d')\n"
        "shutil.unpack_archive(archive, 'photos')\n"
    )

    unpacked = await server.python(unpack)
    edited = await server.python(unpack + "Image.new('RGB', (90, 90)).save('photos/a.jpg')")

    assert "a.jpg" in unpacked.text
    assert (len(unpacked.images), len(edited.images)) == (0, 1)
