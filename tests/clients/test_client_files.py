import pytest

from mcp_search_exec.client_files import files_in_use, user_files
from mcp_search_exec.clients.catalog import CLIENTS

CLAUDE = "Claude/claude_desktop_config.json"


def test_every_client_has_its_files():
    assert user_files().keys() == CLIENTS.keys()


@pytest.mark.parametrize(
    ("platform", "client", "path"),
    [
        ("darwin", "claude-desktop", f"Library/Application Support/{CLAUDE}"),
        ("darwin", "vscode", "Library/Application Support/Code/User/mcp.json"),
        ("darwin", "zed", ".config/zed/settings.json"),
        ("linux", "vscode", "xdg/Code/User/mcp.json"),
        ("linux", "zed", "xdg/zed/settings.json"),
        ("win32", "claude-desktop", f"AppData/Roaming/{CLAUDE}"),
        ("win32", "zed", "AppData/Roaming/Zed/settings.json"),
        ("win32", "codex", ".codex/config.toml"),
    ],
)
def test_each_system_has_its_own_places(user, platform, client, path):
    user.export({"XDG_CONFIG_HOME": str(user.home / "xdg")})
    assert files_in_use(client, platform) == [user.home / path]


@pytest.mark.parametrize(
    ("client", "variable", "moved", "usual"),
    [
        ("codex", "CODEX_HOME", "config.toml", ".codex/config.toml"),
        ("claude-code", "CLAUDE_CONFIG_DIR", ".claude.json", ".claude.json"),
        ("gemini", "GEMINI_CLI_HOME", ".gemini/settings.json", ".gemini/settings.json"),
    ],
)
def test_a_moved_file_is_edited_and_both_places_are_guarded(user, client, variable, moved, usual):
    folder = user.home / "elsewhere"
    user.export({variable: str(folder)})
    assert files_in_use(client) == [folder / moved]
    assert {folder / moved, user.home / usual} <= set(user_files()[client])


def test_claude_codes_older_file_is_the_one_in_use_if_it_exists(user):
    older = user.home / ".claude" / ".config.json"
    older.parent.mkdir()
    for path in (older, user.home / ".claude.json"):
        path.touch()
    assert files_in_use("claude-code") == [older]


def test_an_msix_install_gets_its_own_file_unless_that_would_hide_another(user):
    package = user.home / "AppData/Local/Packages/Claude_abc123"
    package.mkdir(parents=True)
    assert files_in_use("claude-desktop", "win32") == [package / "LocalCache/Roaming" / CLAUDE]
    usual = user.home / "AppData/Roaming" / CLAUDE
    usual.parent.mkdir(parents=True)
    usual.touch()
    assert files_in_use("claude-desktop", "win32") == [usual]
