"""Asks the user with a dialog of the desktop, for clients that cannot ask.

A question holds text that a model chose, so it is only ever an argument, never part of a script.
In every dialog, the Enter key refuses.
"""

from __future__ import annotations

import html
import logging
import os
import shutil
import subprocess
import sys
from collections.abc import Callable, Mapping
from typing import NamedTuple

import anyio

from ..caller import Answer, Confirm
from ..processes.worker import CREATION_FLAGS
from ..settings import APP_NAME
from ..text import scrub, shorten

logger = logging.getLogger(__name__)

_ALLOW, _REFUSE = "Allow", "Don't allow"
_APPLESCRIPT = f"""on run argv
activate
button returned of (display dialog (item 1 of argv) with title "{APP_NAME}" \
buttons {{"{_REFUSE}", "{_ALLOW}"}} default button 1 with icon caution)
end run"""
# OK and Cancel, because with Yes and No, a user who is still typing could answer with a Y.
_MESSAGE_BOX = f"""import ctypes, sys
OK_CANCEL, WARNING, DEFAULT_SECOND, FOREGROUND, TOPMOST = 0x1, 0x30, 0x100, 0x10000, 0x40000
style = OK_CANCEL | WARNING | DEFAULT_SECOND | FOREGROUND | TOPMOST
print(ctypes.windll.user32.MessageBoxW(None, sys.argv[1], "{APP_NAME}", style))"""


class Dialog(NamedTuple):
    command: Callable[[str], list[str]]  # for a question
    answers: Mapping[tuple[int, str], Answer]  # by exit status and output; any other is an error


def _osascript(question: str) -> list[str]:
    return ["/usr/bin/osascript", "-e", _APPLESCRIPT, "--", question]


def _message_box(question: str) -> list[str]:
    # In a process of its own, which can be ended when the time is up.
    return [sys.executable, "-I", "-S", "-c", _MESSAGE_BOX, question]


def _zenity(question: str) -> list[str]:
    buttons = [f"--ok-label={_ALLOW}", f"--cancel-label={_REFUSE}", "--default-cancel"]
    text = ["--no-markup", "--width=480", f"--text={question}"]
    return ["zenity", "--question", f"--title={APP_NAME}", *buttons, *text]


def _kdialog(question: str) -> list[str]:
    # It reads HTML and backslash escapes, and its question boxes all default to yes.
    text = html.escape(question).replace("\\", "&#92;").replace("\n", "<br>")
    choices = ["no", _REFUSE, "on", "yes", _ALLOW, "off"]
    return ["kdialog", "--title", APP_NAME, "--radiolist", f"<qt>{text}</qt>", *choices]


_MACOS = Dialog(_osascript, {(0, _ALLOW): Answer.YES, (0, _REFUSE): Answer.NO})
_WINDOWS = Dialog(_message_box, {(0, "1"): Answer.YES, (0, "2"): Answer.NO})
_LINUX = {
    "zenity": Dialog(_zenity, {(0, ""): Answer.YES, (1, ""): Answer.NO}),
    "kdialog": Dialog(_kdialog, {(0, "yes"): Answer.YES, (0, "no"): Answer.NO, (1, ""): Answer.NO}),
}


def find_dialog(platform: str = sys.platform) -> Dialog | None:
    if platform == "darwin":
        return _MACOS
    if platform == "win32":
        return _WINDOWS
    if not (os.environ.get("DISPLAY") or os.environ.get("WAYLAND_DISPLAY")):
        return None
    return next((dialog for name, dialog in _LINUX.items() if shutil.which(name)), None)


def ask_with(dialog: Dialog) -> Confirm:
    """Cancelling a question closes its dialog."""
    one_at_a_time = anyio.Lock()  # or a click meant for one dialog could land on the next

    async def ask(question: str) -> Answer:
        async with one_at_a_time:
            return await _show(dialog, scrub(question))

    return ask


def _linux_environment() -> dict[str, str]:
    # These choose zenity's exit statuses, and could make a refusal read as a yes.
    statuses = ("ZENITY_", "DIALOG_")
    env = {name: value for name, value in os.environ.items() if not name.startswith(statuses)}
    # Clients often pass no locale, and without one zenity refuses any letter beyond ASCII.
    return env | {"LC_ALL": "C.UTF-8"}


async def _show(dialog: Dialog, question: str) -> Answer:
    env = _linux_environment() if dialog in _LINUX.values() else None
    try:
        done = await anyio.run_process(
            dialog.command(question), check=False, stdin=subprocess.DEVNULL, env=env,
            creationflags=CREATION_FLAGS,
        )  # fmt: skip
    except (OSError, ValueError) as error:
        logger.warning("A dialog could not be started: %s", error)
        return Answer.ERROR
    output, complaint = (text.decode(errors="replace") for text in (done.stdout, done.stderr))
    answer = dialog.answers.get((done.returncode, output.strip()), Answer.ERROR)
    # zenity exits in the same way for a refusal and for a display that is not there.
    if answer is Answer.ERROR or "open display" in complaint:
        logger.warning("A dialog failed (%d): %s", done.returncode, shorten(complaint, 300))
        return Answer.ERROR
    return answer
