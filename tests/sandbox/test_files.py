"""Files and pictures that leave the sandbox, and folders that are lent to it."""

import os
import random
import sys
import tempfile
import zlib
from pathlib import Path

import pytest

from mcp_search_exec import Settings, SettingsError, Toolbox
from tests.support.client import connect

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

WRITE_PNG = """
import os, struct, zlib
def png(name, side, pixels=bytes):
    def chunk(kind, data):
        return len(data).to_bytes(4) + kind + data + zlib.crc32(kind + data).to_bytes(4)
    rows = b"".join(b"\\0" + pixels(side) for _ in range(side))
    header = chunk(b"IHDR", struct.pack(">IIBBBBB", side, side, 8, 0, 0, 0, 0))
    with open(name, "wb") as file:
        file.write(b"\\x89PNG\\r\\n\\x1a\\n" + header)
        file.write(chunk(b"IDAT", zlib.compress(rows)) + chunk(b"IEND", b""))
"""


def listed(reply):
    return [
        Path(line) for line in reply.text.split("files written:\n")[1].split("\n\n")[0].splitlines()
    ]


async def test_new_files_are_copied_for_the_user(tmp_path):
    async with connect(output_dir=tmp_path / "out") as server:
        reply = await server.python(
            """
import os
os.makedirs("draft/数据"); open("draft/数据/a.csv", "w").write("1,2"); os.rename("draft", "final")
open("/tmp/b.txt", "w").write("b")
open("gone", "w").close(); os.remove("gone")
unclosed = open("c.txt", "w"); unclosed.write("c")"""
        )

    [folder] = (tmp_path / "out").glob("2*")
    copies = {path.relative_to(folder).as_posix(): path.read_bytes() for path in listed(reply)}
    assert copies == {"final/数据/a.csv": b"1,2", "tmp/b.txt": b"b", "c.txt": b"c"}


async def test_a_session_hands_over_only_what_each_call_changed(server):
    await server.python("open('a', 'w').write('1'); open('b', 'w').write('1')", session="files")

    reply = await server.python("open('a').read(); open('b', 'a').write('2')", session="files")

    assert [(path.name, path.read_bytes()) for path in listed(reply)] == [("b", b"12")]


async def test_files_written_before_a_time_out_are_kept(server):
    reply = await server.python("open('a', 'w').write('1')\nwhile True: pass", timeout_s=0.5)

    assert [path.read_bytes() for path in listed(reply)] == [b"1"]


async def test_many_files_do_not_flood_the_reply(server):
    reply = await server.python(
        "print('x' * 9000)\nfor i in range(600): open(f'/tmp/{i:0250}', 'w').close()\n"
        "open('report.csv', 'w').close()"
    )

    assert len(reply.text) <= 8000
    assert listed(reply)[0].name == "report.csv"
    assert listed(reply)[-1].name == f"and {501 - len(listed(reply))} more"
    assert "Only the first 500 of 601 new files" in reply.text


async def test_an_unusable_output_folder_is_reported(tmp_path):
    (tmp_path / "a file").touch()
    async with connect(output_dir=tmp_path / "a file") as server:
        reply = await server.python("open('a', 'w').write('1')")

    assert "1 of the files could not be copied for the user (/work/a: " in reply.text
    assert "MCP_SEARCH_EXEC_OUTPUT_DIR" in reply.text


async def test_a_written_picture_comes_back_as_an_image(server):
    reply = await server.python(WRITE_PNG + "png('a.png', 4)")

    assert reply.images == [listed(reply)[0].read_bytes()]


async def test_a_picture_that_a_client_would_refuse_is_left_out_with_a_note(server):
    reply = await server.python("open('a.png', 'w').write('not a picture')")

    assert reply.images == []
    assert "1 of the pictures cannot be shown" in reply.text


async def test_a_report_is_written_into_a_writable_mount(tmp_path):
    data, reports = tmp_path / "my data", tmp_path / "reports"
    data.mkdir()
    reports.mkdir()
    (data / "t.csv").write_text("n\n1\n2\n3\n", encoding="utf-8")
    async with connect(mounts=data, writable_mounts=reports) as server:
        [tool] = [t for t in (await server.client.list_tools()).tools if t.name == "execute_code"]
        reply = await server.python(
            "import pandas as pd\n"
            "pd.read_csv('/mnt/my data/t.csv').sum().to_frame().to_excel('/mnt/reports/sum.xlsx')\n"
            "int(pd.read_excel('/mnt/reports/sum.xlsx').iloc[0, 1])"
        )

    assert "/mnt/my data (read-only), /mnt/reports (writable)" in tool.description
    assert tool.annotations.destructive_hint
    assert reply.text.startswith("result:\n6\n")
    assert listed(reply) == [reports.resolve() / "sum.xlsx"]


async def test_two_folders_of_one_name_are_both_lent(tmp_path):
    folders = [tmp_path / parent / "data" for parent in "ab"]
    for folder in folders:
        (folder / folder.parent.name).mkdir(parents=True)
    async with connect(mounts=os.pathsep.join(map(str, folders))) as server:
        reply = await server.python("import glob; sorted(glob.glob('/mnt/*/*'))")

    assert reply.text == "result:\n['/mnt/data-2/b', '/mnt/data/a']"


@pytest.mark.parametrize(
    ("setting", "folder", "reason"),
    [
        ("mounts", "project/.vscode/mcp.json", "not a folder"),
        ("mounts", "caches", "overlaps the cache"),
        ("mounts", "caches/ours/sandbox", "overlaps the cache"),
        ("mounts", "project/../caches", "overlaps the cache"),
        ("mounts", "lent/inner", "lies in a writable mount"),
        ("mounts", "temp", "every sandbox's temporary files"),
        ("writable_mounts", "users", "the home folder"),
        ("writable_mounts", "users/me", "the home folder"),
        ("writable_mounts", "users/me/.cursor", "a client's configuration"),
        ("writable_mounts", "project", "a client's configuration"),
        ("writable_mounts", "project/.vscode", "a client's configuration"),
        ("writable_mounts", "scripts", "import path"),
        ("writable_mounts", sys.prefix, "own program"),
        ("writable_mounts", Path(pytest.__file__).parents[1], "own program"),
    ],
)
async def test_a_dangerous_mount_is_refused(tmp_path, monkeypatch, setting, folder, reason):
    for name in (
        "caches/ours/sandbox",
        "users/me/.cursor",
        "project/.vscode",
        "lent/inner",
        "temp",
    ):
        (tmp_path / name).mkdir(parents=True)
    (tmp_path / "project/.vscode/mcp.json").touch()
    (tmp_path / "scripts").mkdir()
    monkeypatch.syspath_prepend(tmp_path / "scripts")
    for name in ("HOME", "USERPROFILE"):
        monkeypatch.setenv(name, str(tmp_path / "users/me"))
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "temp"))
    mounts = {"writable_mounts": [tmp_path / "lent"], setting: [tmp_path / folder]}

    with pytest.raises(SettingsError, match=f"MCP_SEARCH_EXEC_{setting.upper()} .*{reason}"):
        async with Toolbox(Settings(cache_dir=tmp_path / "caches/ours", **mounts)):
            pass


@pytest.mark.skipif(os.name == "nt", reason="needs symbolic links")
async def test_large_files_and_listings_are_the_same_through_a_link(tmp_path):
    real = tmp_path / "lent/real"
    (real / "folder").mkdir(parents=True)
    (real / "large é.bin").write_bytes(random.Random(1).randbytes(300_000))
    (tmp_path / "outside.bin").write_bytes(bytes(300_000))
    (real / "out").symlink_to(tmp_path / "outside.bin")
    (tmp_path / "lent/linked").symlink_to("real")
    async with connect(mounts=tmp_path / "lent") as server:
        direct, linked = [
            await server.python(
                f"import os, zlib; os.chdir('/mnt/lent/{name}')\n"
                "print([(e.name, e.is_symlink()) for e in os.scandir()])\n"
                "file = open('large é.bin', 'rb'); file.seek(7); print(zlib.crc32(file.read()))\n"
                "try: open('out', 'rb').read()\nexcept OSError: print('refused')"
            )
            for name in ("real", "linked")
        ]

    crc = zlib.crc32((real / "large é.bin").read_bytes()[7:])
    listing = [("folder", False), ("large é.bin", False), ("out", True)]
    assert direct.text == linked.text == f"stdout:\n{listing}\n{crc}\nrefused"


async def test_a_large_file_that_is_being_read_shows_what_is_written_to_it(server):
    reply = await server.python(
        "open('a', 'wb').write(bytes(100_000))\n"
        "reader = open('a', 'rb', buffering=0); reader.read(10)\n"
        "with open('a', 'r+b') as writer: writer.seek(10); writer.write(b'new')\n"
        "print(reader.read(3))"
    )

    assert reply.text.startswith("stdout:\nb'new'\n")
