"""The `install` command."""

from __future__ import annotations

import os
import re
import subprocess
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from pathlib import Path
from typing import Any

import click
from mcp.client.stdio import get_default_environment

from ..client_files import files_in_use
from ..clients import toml
from ..clients.catalog import CLIENTS, ENTRY_NAME, Client
from ..clients.config import ConfigFile
from ..clients.launcher import permanent_command
from ..clients.running import is_running
from ..clients.syntax import UneditableError
from ..errors import InputError, SettingsError, ToolError
from ..settings import APP_NAME, KEPT_SESSIONS, PREFIX, Settings
from ..text import scrub
from . import variables
from .entries import REFERENCE, checked_settings, entry_settings, literal

_CACHE_DIR = f"{PREFIX}CACHE_DIR"
_SESSION_DIR = f"{PREFIX}SESSION_DIR"
_NAME = re.compile(r"[A-Za-z_]\w*", re.ASCII)
_HOLDS_PATHS = re.compile(rf"{PREFIX}\w*(_DIR|MOUNTS)|SSL_CERT_(FILE|DIR)")
# $KEY, ${KEY}, $env:KEY, ${env:KEY} or %KEY%. Clients' own, such as ${userHome}, have lower case.
_VARIABLE = re.compile(r"(?:\$\{?(?:env:)?|%(?=\w+%))([A-Z_][A-Z\d_]*)[}%]?")
_ENV_USAGE = "Write --env NAME=VALUE, with no space around the = and quotes around any in VALUE."


@click.command("install", context_settings={"allow_extra_args": True})
@click.argument("name", metavar="CLIENT", type=click.Choice(list(CLIENTS), case_sensitive=False))
@click.option("--print", "print_only", is_flag=True, help="Print the entry, and edit no file.")
@click.option(
    "--config",
    type=click.Path(path_type=Path, readable=False),
    metavar="FILE",
    help="Edit this file, such as a project's, instead of the user's own.",
)
@click.option(
    "-e",
    "--env",
    "assignments",
    multiple=True,
    metavar="NAME=VALUE",
    help="A key or setting for the entry; repeat for more. NAME alone takes this shell's value.",
)
def command(name: str, print_only: bool, config: Path | None, assignments: Sequence[str]) -> None:
    """Prepare the sandbox, and add this server to a client's configuration.

    CLIENT is claude-desktop, claude-code, cursor, vscode, windsurf, zed, codex, gemini or
    antigravity.
    """
    if click.get_current_context().args:  # click's own message would quote what may be a key.
        raise InputError(f"install takes one client. {_ENV_USAGE}")
    client, env = CLIENTS[name], dict(map(_read_assignment, assignments))
    _check_names(env)
    env = _with_references_for(client, env)
    if config:
        client = _as_read_from(config, client)
    if print_only:
        if literal(env) == env:
            entry_settings(env)
        entry = client.entry(permanent_command(), _with_folders(env, {}))
        click.echo(client.render(entry), nl=False)
        return
    paths = [Path(_absolute(str(config)))] if config else files_in_use(name)
    _install(client, paths, env)


def _as_read_from(path: Path, client: Client) -> Client:
    suffix = path.suffix.lower()
    if suffix in (".json", ".toml") and (suffix == ".toml") != (client.syntax is toml):
        raise InputError(f"{client.label} does not read {suffix} files. Check --config and CLIENT.")
    # Several clients read this file, all in the one form.
    return replace(client, section="mcpServers") if path.name == ".mcp.json" else client


def _install(client: Client, paths: Sequence[Path], given: Mapping[str, str]) -> None:
    launch = permanent_command()
    entries, to_warm, unseen = {}, [], set[str]()
    # Whatever can be refused is refused before the wait.
    for path in paths:
        with _or_print(client, path, client.entry(launch, _with_folders(given, {}))):
            config = ConfigFile(client, path)
            added = _with_folders(given, config.env)
            entries[path] = client.entry(launch, added)
            config.with_entry(entries[path])
        try:
            settings = checked_settings(config, added)
        except SettingsError as error:
            raise SettingsError(f"{error} Fix it with --env; {path} was not changed.") from None
        env = config.env | added
        unseen |= _set_in_shell() - env.keys()
        if settings is None or REFERENCE.search(env.get(_CACHE_DIR, "")):
            _note(f"{client.label} fills in some settings, so the server will prepare at launch.")
        elif "execute_code" in settings.tools and env not in to_warm:
            to_warm.append(env)
    if client.programs:
        click.echo(f"If {client.label} is open, quit it: it may overwrite the entry.", err=True)
    for each in to_warm:
        _warm_up(launch, each)
    for path, entry in entries.items():
        with _or_print(client, path, entry):
            config = ConfigFile(client, path)  # afresh, as a running client may have written it
            _write(config, entry)
    if unseen:
        _note(
            f"{client.label} may not see these variables of your shell: "
            f"{', '.join(sorted(unseen))}. To add one to the entry, run this again with --env NAME."
        )
    if client.advice:
        _note(client.advice)
    if is_running(client.programs):
        _note(
            f"{client.label} seems to be running, and may overwrite the entry. Quit it from its "
            "menu, run this again, and then start it."
        )
    click.echo(f"Restart {client.label} to use it.")


def _write(config: ConfigFile, entry: Mapping[str, Any]) -> None:
    content = config.with_entry(entry)
    if config.is_current(content):
        click.echo(f"{ENTRY_NAME} is already up to date in {config.path}")
    else:
        backup = config.write(content)
        click.echo(f"{'Updated' if config.entry else 'Added'} {ENTRY_NAME} in {config.path}")
        if backup:
            click.echo(f"The earlier file is kept as {backup.name}")
    for warning in ConfigFile(config.client, config.path).warnings():
        _note(warning)


@contextmanager
def _or_print(client: Client, path: Path, entry: Mapping[str, Any]) -> Iterator[None]:
    try:
        yield
    except UneditableError as error:
        click.echo(client.render(entry), nl=False)
        raise ToolError(
            f"{path} was left untouched: {error}. Fix that and run this again, or paste in the "
            "entry above."
        ) from None


def _warm_up(launch: Sequence[str], env: Mapping[str, str]) -> None:
    """Runs the entry as a client would, since it may be another copy with another cache."""
    bare = get_default_environment() | literal(env)
    if subprocess.call([*launch, "warmup"], stdin=subprocess.DEVNULL, env=bare):
        raise ToolError(
            f"No entry was written, because `{APP_NAME} warmup` failed. Fix the fault above, or "
            f"do without the sandbox: --env {PREFIX}TOOLS=web_search,fetch_page"
        )


def _with_folders(given: Mapping[str, str], existing: Mapping[str, str]) -> dict[str, str]:
    """A client restarts its servers often, so an entry keeps sessions unless it says otherwise."""
    sessions = {} if _SESSION_DIR in existing else {_SESSION_DIR: KEPT_SESSIONS}
    return sessions | _with_cache(given, existing)


def _with_cache(given: Mapping[str, str], existing: Mapping[str, str]) -> dict[str, str]:
    """Pins a cache that this shell has moved, since only some clients pass the shell's on."""
    moved = {name: os.environ.get(name, "") for name in (_CACHE_DIR, "XDG_CACHE_HOME")}
    if moved.keys() & {*given, *existing} or not any(moved.values()):
        return dict(given)
    folder = Settings(env=dict.fromkeys(os.environ, "") | moved).cache_dir
    return {**given, _CACHE_DIR: str(folder)}


def _set_in_shell() -> set[str]:
    return {name for name in variables.KNOWN & os.environ.keys() if os.environ[name].strip()}


def _read_assignment(assignment: str) -> tuple[str, str]:
    name, equals, value = (part.strip() for part in assignment.partition("="))
    if not equals and name in variables.KNOWN and name not in os.environ:
        raise InputError(f"{name} is not set in this shell. {_ENV_USAGE}")
    if not _NAME.fullmatch(name) or not (equals or name in os.environ):
        raise InputError(_ENV_USAGE)
    value = value if equals else os.environ[name]
    if scrub(name + value) != name + value:
        raise InputError(f"The value of {name} is not valid Unicode text.")
    if _HOLDS_PATHS.fullmatch(name) and value.lower() != "off":
        # A client starts the server in a folder of its own choosing.
        parts = value.split(os.pathsep) if name.endswith("MOUNTS") else [value]
        if not REFERENCE.search(value):
            paths = filter(None, (part.strip(" \"'") for part in parts))
            value = os.pathsep.join(map(_absolute, paths))
    return name, value


def _with_references_for(client: Client, env: Mapping[str, str]) -> dict[str, str]:
    """A value that only names a variable takes the client's own form, or is left out."""
    written = {}
    for name, value in env.items():
        variable = None if _HOLDS_PATHS.fullmatch(name) else _VARIABLE.fullmatch(value)
        if not variable:
            written[name] = value
        elif client.reference:
            written[name] = client.reference % variable[1]
        else:
            _note(
                f"{name} was left out: {client.label} does not expand variables, and would pass "
                f"on the very text. To copy this shell's value into the entry, use --env {name}."
            )
    return written


def _absolute(path: str) -> str:
    return os.path.abspath(os.path.expanduser(path))  # noqa: PTH100, PTH111 (these never raise)


def _check_names(env: Mapping[str, str]) -> None:
    if fault := next(variables.misspellings(env), None):
        raise InputError(fault)
    for name in sorted(env.keys() - variables.KNOWN):
        _note(variables.not_read(name))


def _note(message: str) -> None:
    click.echo(f"Note: {message}", err=True)
