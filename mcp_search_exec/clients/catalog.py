"""The clients that `install` knows, and the form of each one's entry."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

from . import jsonc, toml
from .syntax import Syntax

ENTRY_NAME = "search-exec"


@dataclass(frozen=True)
class Client:
    name: str
    label: str
    section: str = "mcpServers"
    syntax: Syntax = jsonc
    names_transport: bool = False
    needs_plain_json: bool = False
    reference: str | None = None  # how an entry names a variable for the client to fill in
    programs: tuple[str, ...] = ()  # of an app that may overwrite its file while it runs
    advice: str = ""  # on what else the entry needs before it works

    def entry(self, command: Sequence[str], env: Mapping[str, str]) -> dict[str, Any]:
        return {
            **({"type": "stdio"} if self.names_transport else {}),
            "command": command[0],
            "args": list(command[1:]),
            **({"env": dict(env)} if env else {}),
        }

    def render(self, entry: Mapping[str, Any]) -> str:
        """A whole file with only this entry in it."""
        return self.syntax.put("", (self.section, ENTRY_NAME), entry)


CLIENTS = {
    client.name: client
    for client in (
        Client(
            "claude-desktop",
            "Claude Desktop",
            needs_plain_json=True,
            programs=("Claude", "claude-desktop"),
        ),
        Client(
            "claude-code",
            "Claude Code",
            names_transport=True,
            needs_plain_json=True,
            reference="${%s}",
        ),
        Client("cursor", "Cursor", names_transport=True, reference="${env:%s}"),
        Client("vscode", "VS Code", "servers", names_transport=True, reference="${env:%s}"),
        Client("windsurf", "Windsurf", reference="${env:%s}"),
        Client("zed", "Zed", "context_servers"),
        Client("codex", "Codex", "mcp_servers", toml),
        Client(
            "gemini",
            "Gemini CLI",
            reference="${%s}",
            advice="Gemini CLI starts no server in a folder that you have not marked as trusted.",
        ),
        Client("antigravity", "Antigravity"),
    )
}
