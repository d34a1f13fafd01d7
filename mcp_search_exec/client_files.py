"""Where MCP clients keep their configuration."""

from __future__ import annotations

import os
import sys
from collections.abc import Mapping
from pathlib import Path

# Relative to a project's folder.
PROJECT_FILES = (
    ".mcp.json",
    ".cursor/mcp.json",
    ".vscode/mcp.json",
    ".devin/mcp_config.json",
    ".zed/settings.json",
    ".codex/config.toml",
    ".gemini/settings.json",
    ".agents/mcp_config.json",
)


def user_files(platform: str = sys.platform) -> dict[str, list[Path]]:
    """For each client, the files that may hold the user's own servers.

    A variable that moves a file may be set for some launches only, so both places count.
    """
    moved, usual = _files(os.environ, platform), _files({}, platform)
    return {client: list(dict.fromkeys(moved[client] + usual[client])) for client in moved}


def files_in_use(client: str, platform: str = sys.platform) -> list[Path]:
    """The files that a new entry belongs in."""
    files = _files(os.environ, platform)[client]
    if client == "windsurf":
        return files  # It has two agents, with a file each.
    if client == "claude-code":
        return files[1:] if files[1].exists() else files[:1]  # It reads only one, the older first.
    # A new file in an MSIX package's folder would hide the one in APPDATA, and its servers.
    return [path for path in files if os.path.lexists(path)] or files[:1]


def _files(env: Mapping[str, str], platform: str) -> dict[str, list[Path]]:
    home = Path.home()

    def folder(variable: str, default: Path) -> Path:
        return Path(env.get(variable) or default)

    claude_packages = []
    if platform == "win32":
        apps = config = folder("APPDATA", home / "AppData" / "Roaming")
        zed = apps / "Zed"
        packages = folder("LOCALAPPDATA", home / "AppData" / "Local") / "Packages"
        claude_packages = [
            package / "LocalCache" / "Roaming" for package in sorted(packages.glob("*Claude_*"))
        ]
    elif platform == "darwin":
        apps, config = home / "Library" / "Application Support", home / ".config"
        zed = config / "zed"
    else:
        apps = config = folder("XDG_CONFIG_HOME", home / ".config")
        zed = config / "zed"
    return {
        "claude-desktop": [
            root / "Claude" / "claude_desktop_config.json" for root in (*claude_packages, apps)
        ],
        "claude-code": [
            folder("CLAUDE_CONFIG_DIR", home) / ".claude.json",
            folder("CLAUDE_CONFIG_DIR", home / ".claude") / ".config.json",
        ],
        "cursor": [home / ".cursor" / "mcp.json"],
        "vscode": [apps / "Code" / "User" / "mcp.json"],
        "windsurf": [
            config / "devin" / "mcp_config.json",
            home / ".codeium" / "windsurf" / "mcp_config.json",
        ],
        "zed": [zed / "settings.json"],
        "codex": [folder("CODEX_HOME", home / ".codex") / "config.toml"],
        "gemini": [folder("GEMINI_CLI_HOME", home) / ".gemini" / "settings.json"],
        "antigravity": [home / ".gemini" / "config" / "mcp_config.json"],
    }
