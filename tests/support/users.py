"""A new user: an empty home folder, and the command line."""

import os
import sys
from dataclasses import dataclass

from mcp_search_exec.cli import main


def home_variables(home):
    return {
        "HOME": str(home),
        "USERPROFILE": str(home),
        "APPDATA": str(home / "AppData" / "Roaming"),
        "LOCALAPPDATA": str(home / "AppData" / "Local"),
    }


@dataclass
class Outcome:
    status: int
    stdout: str
    stderr: str

    @property
    def output(self):
        return self.stdout + self.stderr


class NewUser:
    """Runs commands in this process, which saves a second on each."""

    def __init__(self, home, monkeypatch, capfd):
        self.home, self._monkeypatch, self._capfd = home, monkeypatch, capfd
        home.mkdir()
        for name, value in home_variables(home).items():
            monkeypatch.setenv(name, value)
        for name in ("CODEX_HOME", "CLAUDE_CONFIG_DIR", "GEMINI_CLI_HOME"):
            monkeypatch.delenv(name, raising=False)

    def export(self, variables):
        for name, value in variables.items():
            self._monkeypatch.setenv(name, value)

    def run(self, *arguments):
        self._monkeypatch.setattr(sys, "argv", ["mcp-search-exec", *map(str, arguments)])
        try:
            main()
        except SystemExit as stop:
            return Outcome(stop.code, *self._capfd.readouterr())
        raise AssertionError("the command did not exit")

    def bare_environment(self):
        """All that a desktop app is sure to pass on."""
        system = {name: os.environ[name] for name in ("SYSTEMROOT", "TEMP") if name in os.environ}
        return {**home_variables(self.home), **system, "PATH": os.defpath}
