"""What is known about packages by name. The facts are in the two TOML files here."""

from __future__ import annotations

import difflib
import functools
import tomllib
from pathlib import Path
from typing import Any, NamedTuple

from packaging.utils import canonicalize_name

from .libraries import LIBRARIES

MAX_REQUIREMENTS = 50  # in one request


class Entry(NamedTuple):
    name: str
    versions: str
    modules: list[str]
    remark: str = ""  # said when it is installed


class NpmEntry(NamedTuple):
    name: str
    dependencies: dict[str, str]  # as in package.json
    python: str
    file: str | None


@functools.cache
def npm_entries() -> dict[str, NpmEntry]:
    text = Path(__file__).with_name("npm_catalogue.toml").read_text(encoding="utf-8")
    return {
        name: NpmEntry(
            name,
            {name: facts["versions"], **facts.get("beside", {})},
            facts["python"],
            facts.get("file"),
        )
        for name, facts in tomllib.loads(text).items()
    }


@functools.cache
def _facts() -> dict[str, Any]:
    return tomllib.loads(Path(__file__).with_suffix(".toml").read_text(encoding="utf-8"))


@functools.cache
def entries() -> dict[str, Entry]:
    return {
        name: Entry(name, **{"modules": [name.replace("-", "_")], **fields})
        for group in _facts()["known"].values()
        for name, fields in group.items()
    }


def entry_for_module(module: str) -> Entry | None:
    return next((entry for entry in entries().values() if module in entry.modules), None)


def alternative_to(name: str) -> str | None:
    """What to use in place of a package or module that is known not to work here."""
    for alternative, names in _facts()["alternatives"].items():
        if canonicalize_name(name) in names:
            return str(alternative)
    return None


def nearest_name(name: str, *, of_module: bool = False) -> str:
    """A question to end a message with, if `name` looks like a misspelling."""
    if of_module:
        known = [module for entry in entries().values() for module in entry.modules]
        known += [library.module for library in LIBRARIES]
    else:
        known = [*entries(), *(library.distribution or library.module for library in LIBRARIES)]
    spellings = {str(canonicalize_name(each)): each for each in known if each != name}
    matches = difflib.get_close_matches(canonicalize_name(name), spellings, 1, 0.8)
    return f" Did you mean {spellings[matches[0]]}?" if matches else ""
