"""A command that starts this server by an absolute path, with no git or network, and will last."""

from __future__ import annotations

import json
import os
import shutil
import subprocess
import sys
import sysconfig
from importlib import metadata
from importlib.util import find_spec
from pathlib import Path

from .. import system
from ..errors import ToolError
from ..settings import APP_NAME

_SCRIPT = Path(system.SCRIPTS_FOLDER, APP_NAME + system.PROGRAM_SUFFIX)


def permanent_command() -> list[str]:
    """This program's own command or, if it runs from a cache, that of a copy installed now."""
    package = metadata.distribution(APP_NAME)
    if is_disposable(Path(sys.prefix)):
        return [str(_install_with_uv(package))]
    for file in package.files or ():
        script = Path(os.path.normpath(file.locate()))
        if file.name == _SCRIPT.name and script.is_file():
            return [str(script)]
    return [sys.executable, "-P", "-m", "mcp_search_exec"]


def is_disposable(environment: Path) -> bool:
    """Whether it lies in a cache, as those of `uvx` and `pipx run` do. Both tag their caches."""
    # Its own tag does not count: every environment that uv makes has one.
    return any((folder / "CACHEDIR.TAG").exists() for folder in environment.resolve().parents)


def same_source(package: metadata.Distribution) -> str:
    """What follows the name in a requirement for exactly this package (PEP 610)."""
    origin = json.loads(package.read_text("direct_url.json") or "{}")
    if not (url := origin.get("url")):
        return f"=={package.version}"
    if vcs := origin.get("vcs_info"):
        url = f"{vcs['vcs']}+{url}@{vcs['commit_id']}"
    if subdirectory := origin.get("subdirectory"):
        url += f"#subdirectory={subdirectory}"
    return f" @ {url}"


def _install_with_uv(package: metadata.Distribution) -> Path:
    problem = "This copy runs from a cache that may be emptied, and"
    remedy = f"Install {APP_NAME} with `uv tool install` or `pipx install`, and run that copy."
    uv = shutil.which(os.environ.get("UV", "uv")) or shutil.which("uv")
    if uv is None:
        raise ToolError(f"{problem} uv is not on PATH to make a permanent one. {remedy}")
    requirement = APP_NAME + ("[redis]" if find_spec("redis") else "") + same_source(package)
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    if sysconfig.get_platform() == "win-amd64":  # On ARM, uv would prefer a Python without wheels.
        python = f"cpython-{python}-windows-x86_64-none"
    print("Making a permanent copy with `uv tool install`", file=sys.stderr)
    try:
        _output_of(uv, "tool", "install", "--quiet", "--python", python, requirement)
        return Path(_output_of(uv, "tool", "dir", "--color=never"), APP_NAME, _SCRIPT).absolute()
    except subprocess.CalledProcessError:
        raise ToolError(f"{problem} uv could not make a permanent one. {remedy}") from None


def _output_of(*command: str) -> str:
    return subprocess.check_output(command, stdin=subprocess.DEVNULL, encoding="utf-8").strip()
