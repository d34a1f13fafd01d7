"""Runs uv, which resolves and unpacks wheels for the guest by the user's own index settings."""

from __future__ import annotations

import logging
import re
import sys
from collections.abc import Iterable, Mapping
from pathlib import Path

from .catalogue import nearest_name
from .failures import InstallError, not_pure
from .running import run_manager

logger = logging.getLogger(__name__)

_MAX_REASON_CHARS = 300
# The nearest platform that uv knows. Almost no native wheel is built for it.
_GUEST = ("--python-version", "3.15", "--python-platform", "wasm32-pyodide2024")
_DESKTOP = ("--python-version", "3.14", "--python-platform", "linux")
# The user's settings for their own projects, which clash with the folder and options used here.
_NOT_FOR_THE_GUEST = ("UV_COMPILE_BYTECODE", "UV_WORKING_DIR", "UV_WORKING_DIRECTORY")
_CERTIFICATE_CHOICES = {"UV_SYSTEM_CERTS", "UV_NATIVE_TLS", "UV_TLS_CA_STORE"}

# uv has one exit status for every failure to resolve, so its words must do.
_UNKNOWN = re.compile(r"([\w.-]+) was not found in the (?:package registry|provided package)")
_NOT_PURE = re.compile(r"([\w.-]+)\S* ha(?:s|ve) no (?:usable wheels|wheels with a matching)")
_CONFLICT = re.compile(r"No solution found.*?(Because .*?)(?:, we can conclude|hint:|$)")
_UNREACHABLE = re.compile(r"Failed to fetch|Request failed|error sending|network was disabled")
_UNTRUSTED = re.compile(r"invalid peer certificate|certificate verify failed")
_REFUSED = re.compile(r"401 Unauthorized|403 Forbidden")
_URL = re.compile(r"\w+://\S+")


class Uv:
    """Works inside `folder`, and leaves nothing anywhere else."""

    def __init__(self, folder: Path, environment: Mapping[str, str]) -> None:
        self._folder = folder
        self._environment = {
            name: value for name, value in environment.items() if name not in _NOT_FOR_THE_GUEST
        }
        if not self._environment.keys() & _CERTIFICATE_CHOICES:
            self._environment["UV_SYSTEM_CERTS"] = "1"  # where a company puts its own authority

    def require(
        self, requirements: Iterable[str], constraints: Iterable[str], excluded: Iterable[str]
    ) -> None:
        lists = {"constraints": constraints, "excludes": excluded, "requirements": requirements}
        for name, lines in lists.items():
            (self._folder / f"{name}.txt").write_text("\n".join(lines), encoding="utf-8")

    async def install(self) -> Path:
        """Gives the folder that holds the unpacked wheels."""
        target = self._folder / "unpacked"
        options = ("--target", str(target), "--link-mode", "hardlink", "--no-compile-bytecode")
        await self._run("install", *_GUEST, *options, "--requirements", "requirements.txt")
        return target

    async def desktop_versions(self) -> dict[str, str]:
        """What the same requirements would get where native code runs."""
        options = ("--no-header", "--no-annotate")
        pins = await self._run("compile", *_DESKTOP, *options, "requirements.txt")
        return dict(re.findall(r"^([\w.-]+)==(\S+)", pins, re.MULTILINE))

    async def _run(self, *arguments: str) -> str:
        from uv import find_uv_bin

        command = [
            *(find_uv_bin(), "pip", *arguments),
            # `:none:` clears the user's own list of packages to build, whose code would run here.
            *("--only-binary", ":all:", "--no-binary", ":none:", "--excludes", "excludes.txt"),
            *("--constraints", "constraints.txt", "--cache-dir", "cache"),
            *("--python", sys.executable, "--no-python-downloads", "--color", "never"),
        ]
        done = await run_manager(command, self._folder, self._environment)
        if done.returncode:
            raise explain(done.stderr.decode(errors="replace"))
        return done.stdout.decode(errors="replace")


def explain(output: str) -> InstallError:
    """uv's error in one sentence. An index's URL may hold a password, so none is repeated."""
    text = _URL.sub("(a URL)", " ".join(output.split()))
    logger.debug("uv failed: %s", text)
    if _REFUSED.search(text):
        return InstallError("the package index refused uv's credentials.")
    if _UNTRUSTED.search(text):
        return InstallError(
            "the package index's certificate is not trusted. Add its authority to the system's "
            "store, or name it in SSL_CERT_FILE."
        )
    if "--require-hashes" in text:
        return InstallError(
            "uv is set to require hashes, which code cannot give. Set UV_REQUIRE_HASHES=0 for "
            "this server, and leave require-hashes out of uv.toml."
        )
    if _UNREACHABLE.search(text):
        return InstallError(
            "the package index cannot be reached. Built-in packages work without it."
        )
    if found := _NOT_PURE.search(text):
        return not_pure(found[1])
    if found := _UNKNOWN.search(text):
        return InstallError(f"the package index has no {found[1]}.{nearest_name(found[1])}")
    found = _CONFLICT.search(text)
    reason = found[1].removeprefix("Because ") if found else text.partition("error: ")[2] or text
    return InstallError(f"{reason[:_MAX_REASON_CHARS].strip().rstrip('.')}.")
