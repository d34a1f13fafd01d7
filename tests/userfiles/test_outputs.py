"""What the user finds in OUTPUT_DIR, and how long it stays."""

import base64
import errno
import io
import os
import random
from pathlib import Path

import pytest
from mcp import MCPError

from mcp_search_exec import Settings, SettingsError
from mcp_search_exec.userfiles import retention
from mcp_search_exec.userfiles.names import inert, plain_name
from mcp_search_exec.userfiles.outputs import Outputs, default_output_dir
from tests.support.client import connect, variables

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def server(isolated_environment, tmp_path_factory):
    async with connect(disk_mb=10, output_dir=tmp_path_factory.mktemp("out")) as connection:
        yield connection


def delivered(reply):
    paths = reply.text.split("files written:\n")[1].split("\n\n")[0].splitlines()
    [folder] = {p for path in paths for p in Path(path).parents if p.name[:4].isdecimal()}
    return sorted(p.relative_to(folder).as_posix() for p in folder.rglob("*") if p.is_file())


async def test_names_that_make_tools_run_things_are_changed(server):
    names = [".git/config", ".mcp.json", "app/.VSCode/tasks.json", "desktop.ini", ".gitignore"]
    reply = await server.python(
        f"from pathlib import Path\nfor p in map(Path, {names}):\n"
        "    p.parent.mkdir(parents=True, exist_ok=True); p.write_text('x')"
    )

    expected = [".gitignore", "_git/config", "_mcp.json", "app/_VSCode/tasks.json"]
    assert delivered(reply) == [*expected, "desktop.ini.txt"]
    assert ".git/config is _git/config" in reply.text


@pytest.mark.parametrize(
    "ending",
    ["file.write('1,2'); file.flush()\n    while True: pass", "file.write('1' * 11_000_000)"],
)
async def test_a_file_that_was_cut_short_does_not_pass_for_whole(server, ending):
    code = f"open('whole.csv', 'w').write('1')\nwith open('cut.csv', 'w') as file:\n    {ending}"

    reply = await server.python(code, timeout_s=2)

    assert delivered(reply) == ["cut.csv.incomplete", "whole.csv"]
    assert "Incomplete, because writing was cut short: /work/cut.csv." in reply.text


def test_a_full_disk_leaves_no_part_of_a_file(tmp_path):
    class Overflowing(io.BytesIO):
        def read(self, size):
            if self.tell():
                raise OSError(errno.ENOSPC, "No space left on device")
            return super().read(size)

    with pytest.raises(OSError, match="No space"):
        name = f"{retention.new_call_name()}/data/a.csv"
        Outputs(Settings(output_dir=tmp_path)).save("", name, Overflowing(b"1,2"))

    assert not list(tmp_path.iterdir())


async def test_outputs_are_resources(server):
    await server.python("open('é #1.csv', 'w').write('a,é'); open('b.xlsx', 'wb').write(b'\\xff')")
    await server.python("open('large.bin', 'wb').write(bytes(8 << 20))")

    resources = (await server.client.list_resources()).resources
    listed = {resource.name: resource for resource in resources}
    [text] = (await server.client.read_resource(listed["é #1.csv"].uri)).contents
    [binary] = (await server.client.read_resource(listed["b.xlsx"].uri)).contents

    assert resources[0].name == "large.bin"
    assert (text.text, text.mime_type) == ("a,é", "text/csv")
    assert base64.b64decode(binary.blob) == b"\xff"
    assert binary.mime_type.endswith("spreadsheetml.sheet")
    with pytest.raises(MCPError, match="Open it by the path or link"):
        await server.client.read_resource(listed["large.bin"].uri)
    for uri in Path(__file__).as_uri(), listed["b.xlsx"].uri.replace("b.xlsx", "../../x"):
        with pytest.raises(MCPError, match="There is no file"):
            await server.client.read_resource(uri)


def test_any_name_becomes_one_harmless_name():
    chance = random.Random(14)
    pieces = [".", "..", "/", "\\", "git", "\u200c", ":", "con", " ", "\0", "é" * 100, ".lnk", "a"]
    for _ in range(2000):
        given = "".join(chance.choices(pieces, k=chance.randrange(6)))
        name = inert(plain_name(given, "win32"))
        assert name.replace("\u200c", "")[:1] != ".", given
        assert not set(name) & set("/\\:\0"), given
        assert 0 < len(name.encode()) < 256, given
        assert not name.endswith((".", " ", ".lnk")), given
        assert name.partition(".")[0].rstrip() != "con", given


def test_on_windows_the_default_folder_is_outside_appdata():
    assert default_output_dir("win32") == Path.home() / "mcp-search-exec" / "output"


@pytest.mark.parametrize("word", ["off", "false", "None", "NO", "0", "'null'"])
def test_every_optional_folder_can_be_switched_off(word):
    settings = Settings(env=variables(output_dir=word, mounts=word, guest_dir=word))

    assert (settings.output_dir, settings.mounts, settings.guest_dir) == ("off", (), None)
    with pytest.raises(SettingsError, match=r"CACHE_DIR .* cannot be switched off"):
        Settings(env=variables(cache_dir=word))


@pytest.mark.parametrize("word", ["on", "True", "1"])
def test_a_folder_that_is_switched_on_is_the_usual_one(word):
    settings = Settings(env=variables(output_dir=word, session_dir=word))

    assert settings.output_dir is None
    assert settings.session_dir == Path.home() / ".mcp-search-exec" / "sessions"


@pytest.mark.parametrize(
    "typed",
    [
        "$HOME/out",
        "${HOME}/out",
        "%USERPROFILE%/out",
        r"%userprofile%\out",
        r"$env:USERPROFILE\out",
    ],
)
def test_variables_are_expanded_in_every_path_setting(typed):
    names = ("output_dir", "cache_dir", "guest_dir", "mounts", "writable_mounts")
    settings, out = Settings(env=variables(**dict.fromkeys(names, typed))), Path.home() / "out"

    assert [getattr(settings, name) for name in names] == [out, out, out, (out,), (out,)]


def test_a_folder_may_be_a_file_url_or_hold_a_dollar(tmp_path):
    mounts = os.pathsep.join([(tmp_path / "a b").as_uri(), str(tmp_path / "US$dollars 5%")])

    folders = Settings(env=variables(mounts=mounts)).mounts

    assert folders == (tmp_path / "a b", tmp_path / "US$dollars 5%")


@pytest.mark.parametrize("typed", ["$NOT_SET/out", "%NOT_SET%/out", "/data/$NOT_SET/out"])
def test_a_variable_without_a_value_is_named(typed):
    with pytest.raises(SettingsError, match=r"OUTPUT_DIR .*NOT_SET%? has no value"):
        Settings(env=variables(output_dir=typed))
