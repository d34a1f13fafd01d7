"""The server reaches into folders that workers write without following their links."""

import os

import pytest

from mcp_search_exec import folders


@pytest.fixture(autouse=True, params=["native", "portable"])
def way(request, monkeypatch):
    if request.param == "portable":
        monkeypatch.setattr(folders, "HOLDS_FOLDERS_OPEN", False)


@pytest.fixture
def inside(tmp_path):
    (tmp_path / "inside/work").mkdir(parents=True)
    (tmp_path / "canary").write_bytes(b"secret")
    return tmp_path / "inside"


def test_a_file_is_replaced_only_whole_then_read_and_removed(inside):
    with folders.replacing(inside / "work/b", within=inside) as file:
        file.write(b"1")
    with pytest.raises(KeyError), folders.replacing(inside / "work/b", within=inside) as file:
        file.write(b"half")
        raise KeyError

    with folders.open_within(inside, "work/b") as file:
        assert file.read() == b"1"
    folders.remove_within(inside, "work/b")
    assert not list((inside / "work").iterdir())


@pytest.mark.parametrize("path", ["../canary", "work/../../canary", "/canary", "", "work", "a\0"])
def test_a_path_that_names_no_file_inside_is_refused(inside, path):
    with pytest.raises(OSError):
        folders.open_within(inside, path)


@pytest.mark.skipif(os.name == "nt", reason="needs links and named pipes")
@pytest.mark.parametrize("path", ["work/file-link", "work/folder-link/canary", "work/pipe"])
def test_links_and_pipes_are_refused(inside, path):
    (inside / "work/file-link").symlink_to(inside.parent / "canary")
    (inside / "work/folder-link").symlink_to(inside.parent)
    os.mkfifo(inside / "work/pipe")

    with pytest.raises(OSError):
        folders.open_within(inside, path)
