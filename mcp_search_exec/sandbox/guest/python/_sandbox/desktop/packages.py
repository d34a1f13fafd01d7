"""Packages on request. The server installs them, and each is a read-only folder on `sys.path`."""

import os
import sys
from collections.abc import Callable, Sequence
from importlib.machinery import ModuleSpec, PathFinder
from importlib.util import find_spec
from pathlib import Path
from types import FrameType, ModuleType
from typing import Any, NamedTuple

from .. import call, door
from ..built_in import INSTALLED_PACKAGES
from ..hooks import after_import, wrap

_IMPORT_MACHINERY = ("importlib", "_frozen_importlib", "_sandbox.hooks")


class _Package(NamedTuple):
    version: str
    folder: str


_installed: dict[str, _Package] = {}
_asked_for: set[str] = set()  # The rest are their dependencies.
_failures: dict[str, str] = {}  # in this call, by requirement


def add(requirements: list[str]) -> list[str]:
    """Install what can be installed. Gives a message for each of the rest, which is noted too."""
    held = {name: package.version for name, package in _installed.items()}
    return _order(requirements, held)


def policy() -> str:
    """The setting PACKAGES, as it applies to this call."""
    return str(door.ask("install_packages", [], {})[-1])


def _order(requirements: list[str], held: dict[str, str]) -> list[str]:
    packages, asked_for, notes, failures, _ = door.ask("install_packages", requirements, held)
    new = {}
    for name, version, bundle in packages:
        if _use(name, _Package(version, f"{INSTALLED_PACKAGES}/{bundle}")):
            new[name] = f"{name} {version}"
    _asked_for.update(asked_for)
    if new:
        named = ", ".join(new.pop(name) for name in asked_for if name in new)
        others = ", ".join(new.values())
        call.note(f"Installed {named or others}{f' (with {others})' if named and others else ''}.")
    messages = {text: f"{text[:100]} was not installed: {why}" for text, why in failures.items()}
    _failures.update(messages)
    for note in *notes, *messages.values():
        call.note(note)
    return list(messages.values())


def _use(name: str, package: _Package) -> bool:
    """Put it on the path, in place of any other version. Gives whether it is new."""
    for folder in [path for path in sys.path_importer_cache if path.startswith(package.folder)]:
        del sys.path_importer_cache[folder]  # It may have been missing.
    earlier = _installed.get(name)
    if earlier == package:
        return False
    if earlier:
        sys.path[:] = [path for path in sys.path if path != earlier.folder]
        for module_name, module in list(sys.modules.items()):
            if str(getattr(module, "__dict__", {}).get("__file__")).startswith(earlier.folder):
                del sys.modules[module_name]
    _installed[name] = package
    sys.path.append(package.folder)
    return True


def begin_call() -> None:
    """A session may outlive its packages' place in the cache, or move to another server."""
    _failures.clear()
    if _installed and not all(Path(package.folder).is_dir() for package in _installed.values()):
        versions = {name: package.version for name, package in _installed.items()}
        _order([f"{name}=={versions.pop(name)}" for name in sorted(_asked_for)], versions)


def take_failures(name: str = "", alternative: str | None = None) -> list[str]:
    """This call's failures to get such a package, which are then no longer among its notes."""
    found = [
        why
        for text, why in _failures.items()
        if _plain(name) in _plain(text) or (alternative and alternative in why)
    ]
    call.notes[:] = [note for note in call.notes if note not in found]
    return found


def _plain(text: str) -> str:
    return text.lower().replace("_", "-")


def provide(module: str) -> None:
    """Install the catalogue's package for a top-level module, if there is one."""
    package = door.ask("look_up_module", module)["package"]
    if package and package not in _failures and package not in _installed:
        add([package])


def _is_callers_import(frame: FrameType | None) -> bool:
    """Libraries try many imports that they can do without, and those must install nothing."""
    while frame and str(frame.f_globals.get("__name__")).startswith(_IMPORT_MACHINERY):
        frame = frame.f_back
    if frame is None:
        return False
    origin = getattr(frame.f_globals.get("__spec__"), "origin", None) or ""
    return not origin.startswith(("/usr/", "frozen", "built-in"))


class _CatalogueFinder:
    """Comes last, so that it sees only what nothing else has found."""

    def find_spec(
        self, name: str, path: Sequence[str] | None = None, target: ModuleType | None = None
    ) -> ModuleSpec | None:
        if path is not None or not call.number or not _is_callers_import(sys._getframe(1)):
            return None
        provide(name)
        return PathFinder.find_spec(name)


def install() -> None:
    sys.meta_path.append(_CatalogueFinder())
    # pytest's cache would be listed among the files that a call wrote.
    os.environ["PYTEST_ADDOPTS"] = "-p no:cacheprovider"


@after_import("pandas.compat._optional")
def _patch_pandas(optional: ModuleType) -> None:
    @wrap(optional, "import_optional_dependency")
    def install_if_required(load: Callable[..., Any], name: str, *args: Any, **options: Any) -> Any:
        module = name.partition(".")[0]
        is_required = options.get("errors", "raise") == "raise"
        if is_required and module not in sys.modules and find_spec(module) is None:
            provide(module)
        return load(name, *args, **options)
