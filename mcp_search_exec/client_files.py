"""Where MCP clients keep their configuration."""

from __future__ import annotations

import os
import sys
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
)


def user_files() -> dict[str, list[Path]]:
    """For each client, the files that may hold the user's own servers."""
    home = Path.home()
    config = Path(os.environ.get("XDG_CONFIG_HOME") or home / ".config")
    if sys.platform == "win32":
        apps = config = Path(os.environ.get("APPDATA") or home / "AppData" / "Roaming")
    elif sys.platform == "darwin":
        apps = home / "Library" / "Application Support"
    else:
        apps = config
    return {
        "claude-desktop": [apps / "Claude" / "claude_desktop_config.json"],
        "claude-code": [home / ".claude.json"],
        "cursor": [home / ".cursor" / "mcp.json"],
        "vscode": [apps / "Code" / "User" / "mcp.json"],
        "windsurf": [
            config / "devin" / "mcp_config.json",
            home / ".codeium" / "windsurf" / "mcp_config.json",
        ],
        "zed": [config / "zed" / "settings.json"],
        "codex": [home / ".codex" / "config.toml"],
        "gemini": [home / ".gemini" / "settings.json"],
    }
