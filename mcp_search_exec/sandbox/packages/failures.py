"""Why a package was not installed. The guest is told, and its program goes on."""

from __future__ import annotations

from .catalogue import alternative_to


class InstallError(Exception):
    """The message completes the sentence "X was not installed: ..."."""


def not_pure(name: str) -> InstallError:
    if instead := alternative_to(name):
        return InstallError(f"{name} cannot run in the sandbox. Use {instead} instead.")
    return InstallError(
        f"{name} has no pure-Python wheel, and the sandbox cannot build or run native code. "
        "Use a built-in or pure-Python package instead."
    )
