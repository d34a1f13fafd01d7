"""Real zenity and kdialog on a virtual screen. macOS's and Windows' programs are stood in for."""

import html
import os
import sys

import pytest
from mcp import Client, StdioServerParameters

from mcp_search_exec.caller import Answer
from mcp_search_exec.server import dialogs
from tests.support.client import Connection, connect, variables
from tests.support.desktop import ALLOW_IN_ZENITY, virtual_desktop
from tests.support.outside import program

pytestmark = pytest.mark.anyio

NAME = """Müller's "Q3" $(touch ran) `touch ran` <b>&amp; a\\nb %s.txt"""
QUESTION = f"Let the assistant read this?\n/home/{NAME}"
HASTY_SERVER = """
from mcp_search_exec.server import consent
consent.ANSWER_WITHIN_S = 3
from mcp_search_exec.cli import main
main()
"""
READ = "const fs = require('fs'); fs.readdirSync('.').map((name) => fs.readFileSync(name, 'utf8'))"


@pytest.fixture(scope="module")
def desktop():
    program("zenity")
    with virtual_desktop() as desktop:
        yield desktop


@pytest.fixture
def files(tmp_path):
    paths = [tmp_path / NAME.replace("\\", ""), tmp_path / "other.txt"]
    for path in paths:
        path.write_text("a secret", encoding="utf-8")
    return list(map(str, paths))


@pytest.mark.slow
async def test_one_dialog_asks_for_all_files_and_enter_refuses(desktop, files):
    async with connect(dialogs="auto", LC_ALL="C", **desktop.env) as server:
        agreed = await desktop.answer(server.javascript(READ, input_files=files), *ALLOW_IN_ZENITY)
        refused = await desktop.answer(server.javascript(READ, input_files=files), "Return")

    assert agreed.text.count("a secret") == 2
    assert refused.is_error
    assert "the user said no" in refused.text


@pytest.mark.slow
async def test_a_dialog_that_is_left_unanswered_closes_and_nothing_is_read(desktop, files):
    env = os.environ | variables(dialogs="auto", **desktop.env)
    launch = StdioServerParameters(command=sys.executable, args=["-c", HASTY_SERVER], env=env)
    async with Client(launch) as client:
        reply = await Connection(client).javascript(READ, input_files=files)
        assert not await desktop.dialogs()

    assert reply.is_error
    assert "Nothing was read" in reply.text
    assert "did not answer in time" in reply.text


@pytest.mark.slow
async def test_with_dialogs_off_the_refusal_names_a_mount(desktop, files):
    async with connect(dialogs="off", **desktop.env) as server:
        reply = await server.javascript(READ, input_files=files)

    assert "add its folder to MCP_SEARCH_EXEC_MOUNTS" in reply.text


@pytest.mark.slow
@pytest.mark.parametrize(
    ("keys", "answer"), [(["Return"], Answer.NO), (["Down", "Return"], Answer.YES)]
)
async def test_kdialog_asks_too(desktop, monkeypatch, keys, answer):
    program("kdialog")
    for name, value in desktop.env.items():
        monkeypatch.setenv(name, value)
    ask = dialogs.ask_with(dialogs._LINUX["kdialog"])

    assert await desktop.answer(ask(QUESTION), *keys) is answer


@pytest.mark.slow
@pytest.mark.parametrize(
    ("variable", "key"), [("DIALOG_ESC", "Escape"), ("ZENITY_CANCEL", "Return")]
)
async def test_no_variable_turns_a_refusal_into_a_yes(desktop, monkeypatch, variable, key):
    for name, value in {**desktop.env, variable: "0"}.items():
        monkeypatch.setenv(name, value)
    ask = dialogs.ask_with(dialogs._LINUX["zenity"])

    assert await desktop.answer(ask(QUESTION), key) is Answer.NO


async def test_a_display_that_is_not_there_is_an_error_and_not_the_users_no(monkeypatch, tmp_path):
    program("zenity")
    monkeypatch.setenv("DISPLAY", str(tmp_path / "gone"))
    monkeypatch.delenv("WAYLAND_DISPLAY", raising=False)
    monkeypatch.setenv("GDK_BACKEND", "x11")

    assert await dialogs.ask_with(dialogs.find_dialog("linux"))(QUESTION) is Answer.ERROR


def test_without_a_display_nobody_can_be_asked(monkeypatch):
    for name in ("DISPLAY", "WAYLAND_DISPLAY"):
        monkeypatch.delenv(name, raising=False)

    assert dialogs.find_dialog("linux") is None


@pytest.mark.parametrize("platform", ["darwin", "win32"])
def test_a_question_is_an_argument_and_no_part_of_the_script(platform):
    command = dialogs.find_dialog(platform).command

    assert command(QUESTION) == [*command("another")[:-1], QUESTION]


def test_linuxs_dialogs_are_kept_from_reading_a_question_as_markup():
    assert {"--no-markup", f"--text={QUESTION}"} <= set(dialogs._zenity(QUESTION))
    [text] = (each for each in dialogs._kdialog(QUESTION) if each.startswith("<qt>"))
    lines = text.removeprefix("<qt>").removesuffix("</qt>").split("<br>")
    assert not set("".join(lines)) & set("<>\\")
    assert list(map(html.unescape, lines)) == QUESTION.splitlines()


@pytest.mark.parametrize(("button", "answer"), [(1, "YES"), (2, "NO"), (0, "ERROR")])
async def test_windows_script_shows_the_very_question_and_only_ok_is_a_yes(button, answer):
    user32 = f"""import sys, types
def MessageBoxW(owner, text, title, style):
    assert text == {QUESTION!a} and style & 0xF0F == 0x101  # OK and Cancel, with Cancel as default
    return {button}
user32 = types.SimpleNamespace(MessageBoxW=MessageBoxW)
sys.modules["ctypes"] = types.SimpleNamespace(windll=types.SimpleNamespace(user32=user32))
"""
    windows = dialogs.find_dialog("win32")

    def command(question):
        *python, script, text = windows.command(question)
        return [*python, user32 + script, text]

    assert await dialogs.ask_with(windows._replace(command=command))(QUESTION) is Answer[answer]
