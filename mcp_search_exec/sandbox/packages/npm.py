"""Gives JavaScript the catalogue's packages, through the machine's own npm and its settings."""

from __future__ import annotations

import json
import os
import re
import shutil
import time
from collections.abc import Iterator, Mapping
from functools import partial
from pathlib import Path

import anyio

from ...settings import PREFIX
from .catalogue import NpmEntry, npm_entries
from .downloads import Downloads
from .failures import InstallError
from .orders import Delivery, Order
from .running import run_manager
from .store import Package, Resolution
from .wheels import bundle

_OPTIONS = (
    # A dependency on a repository would be built by its own scripts, whatever the first one says.
    *("--ignore-scripts", "--git=git-is-not-to-be-used", "--no-bin-links", "--omit=optional"),
    # These keep everything inside the staging folder, whatever the user's settings are.
    *("--prefix=.", "--cache=cache", "--global=false", "--location=project", "--logs-max=0"),
    *("--install-strategy=hoisted", "--install-links=false"),
    *("--dry-run=false", "--package-lock-only=false"),
    *("--no-audit", "--no-fund", "--no-update-notifier", "--fetch-retries=0", "--loglevel=error"),
)
# A desktop app's PATH lacks the places where Node is usually installed.
_USUAL_FOLDERS = ("/opt/homebrew/bin", "/usr/local/bin")
_USUAL_HOME_FOLDERS = (".volta/bin", ".nvm/versions/node/*/bin", ".local/share/mise/shims")
_NEVER_LOADED = (".map", ".md", ".ts", ".mts", ".cts", ".flow")
_REASONS = {
    "E401|E403|ENEEDAUTH": "the package index refused npm's credentials.",
    ".*CERT.*|UNABLE_TO.*": "npm does not trust the package index's certificate.",
    "ENOTFOUND|ECONN.*|ETIMEDOUT|EAI_AGAIN|ENETUNREACH": "the package index cannot be reached.",
    "E404|ETARGET": "the package index lacks it, or something that it needs.",
}


class Npm:
    def __init__(self, downloads: Downloads, environment: Mapping[str, str]) -> None:
        self._downloads = downloads
        self._environment = environment

    async def deliver(self, order: Order) -> Delivery:
        delivery = Delivery([], [], [], {}, order.policy)
        for entry in filter(None, map(npm_entries().get, order.requirements[:1])):
            try:
                if order.policy == "off":
                    raise InstallError(f"installing is switched off ({PREFIX}PACKAGES).")
                key = "npm", *entry.dependencies.items()
                install = partial(self._install, entry)
                resolution = await self._downloads.obtain(key, install, entry.name, order)
                delivery.packages.extend(resolution.packages)
            except InstallError as error:
                delivery.failures[entry.name] = str(error)
        return delivery

    async def _install(self, entry: NpmEntry, staging: Path) -> Resolution:
        npm, path = await anyio.to_thread.run_sync(self._find_npm)
        # In a file, since on Windows npm is a batch file, to which ^ and < are not plain text.
        manifest = json.dumps({"private": True, "dependencies": entry.dependencies})
        await anyio.Path(staging, "package.json").write_text(manifest, encoding="utf-8")
        environment = {**self._environment, "PATH": path}
        done = await run_manager([npm, "install", *_OPTIONS], staging, environment)
        if done.returncode:
            raise _explain(done.stderr.decode(errors="replace"))
        package = await anyio.to_thread.run_sync(_bundle_tree, entry.name, staging)
        return Resolution([package], [], time.time())

    def _find_npm(self) -> tuple[str, str]:
        """Also gives the PATH on which npm finds its own Node."""
        given = self._environment.get("PATH", os.defpath)
        homes = (sorted(Path.home().glob(each), reverse=True) for each in _USUAL_HOME_FOLDERS)
        usual = [*_USUAL_FOLDERS, *(str(folder) for found in homes for folder in found)]
        path = os.pathsep.join([given, *usual])
        if npm := shutil.which("npm", path=path):
            return npm, path
        raise InstallError("this machine has no npm.")


def _explain(output: str) -> InstallError:
    """Only the error's code is repeated, since an index's URL may hold a password."""
    found = re.search(r"^npm (?:error|ERR!) code (\w{1,40})", output, re.MULTILINE)
    code = found[1] if found else "no error code"
    reasons = (reason for codes, reason in _REASONS.items() if re.fullmatch(codes, code))
    return InstallError(next(reasons, f"npm failed ({code})."))


def _bundle_tree(name: str, staging: Path) -> Package:
    """The package and all that it needs become one bundle, which holds a `node_modules`."""
    try:
        version = json.loads((staging / "node_modules" / name / "package.json").read_bytes())[
            "version"
        ]
    except (FileNotFoundError, ValueError, KeyError):
        raise InstallError("npm did not unpack it.") from None
    return bundle(name, str(version), sorted(_files(staging)), staging)


def _files(staging: Path) -> Iterator[tuple[str, Path]]:
    """Links are left out: one could lead to any file of the host's."""
    for folder, folders, names in os.walk(staging / "node_modules"):
        inside = Path(folder).resolve()
        # Windows's junctions are not links to `os.walk`.
        folders[:] = [each for each in folders if (inside / each).resolve().parent == inside]
        for path in (Path(folder, name) for name in names):
            is_npms_own = path.name.startswith(".")  # Its lock file names the index.
            if not (is_npms_own or path.is_symlink() or path.suffix in _NEVER_LOADED):
                yield path.relative_to(staging).as_posix(), path
