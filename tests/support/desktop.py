"""A virtual screen, and a user who answers the dialogs on it."""

import os
import subprocess
from contextlib import contextmanager

import anyio

from tests.support.outside import program
from tests.support.servers import PATIENCE_S

ALLOW_IN_ZENITY = ("Tab", "Return")


class Desktop:
    def __init__(self, display):
        self.env = {"DISPLAY": display, "WAYLAND_DISPLAY": "", "NO_AT_BRIDGE": "1"}

    async def _xdotool(self, *arguments):
        command = [program("xdotool"), *arguments]
        with anyio.fail_after(PATIENCE_S):
            return (await anyio.run_process(command, check=False, env=os.environ | self.env)).stdout

    async def dialogs(self, *options):
        search = ["search", *options, "--onlyvisible", "--name", "^mcp-search-exec"]
        return (await self._xdotool(*search)).decode().split()

    async def press(self, *keys):
        """Waits for a dialog first."""
        [window] = await self.dialogs("--sync")
        await self._xdotool("windowfocus", "--sync", window, "key", "--delay", "200", *keys)

    async def answer(self, call, *keys):
        """The result of a call, during which these keys are pressed in its dialog."""
        async with anyio.create_task_group() as user:
            user.start_soon(self.press, *keys)
            return await call


@contextmanager
def virtual_desktop():
    command = [program("Xvfb"), "-displayfd", "1", "-nolisten", "tcp", "-noreset"]
    with subprocess.Popen(command, stdout=subprocess.PIPE, stderr=subprocess.DEVNULL) as screen:
        try:
            yield Desktop(f":{int(screen.stdout.readline())}")
        finally:
            screen.terminate()
