"""A guest's way to more packages. The server does the installing."""

from __future__ import annotations

import json
from typing import Any

from ...packages import catalogue
from ...packages.catalogue import MAX_REQUIREMENTS
from ..machine.machine import Machine
from ..refusal import RefusalError

_MAX_CHARS = 50_000


def look_up_module(module: str) -> dict[str, str | None]:
    """What the catalogue knows about a module that could not be imported."""
    module = module[:100]
    entry = catalogue.entry_for_module(module)
    return {
        "package": entry.name if entry else None,
        "alternative": catalogue.alternative_to(module),
        "nearest": catalogue.nearest_name(module, of_module=True),
    }


def install_packages(machine: Machine, requirements: list[str], held: dict[str, str]) -> Any:
    """Gives the fields of an `orders.Delivery`."""
    if len(requirements) > MAX_REQUIREMENTS or len(json.dumps([requirements, held])) > _MAX_CHARS:
        raise RefusalError(f"Install at most {MAX_REQUIREMENTS} packages at a time.")
    if machine.ask_installer is None:
        raise RefusalError("Nothing can be installed between calls.")
    return machine.ask_installer(requirements, held)


def install_npm_package(machine: Machine, name: str) -> dict[str, str | None] | None:
    """None if it is not in the catalogue."""
    if not (entry := catalogue.npm_entries().get(name)):
        return None
    packages, _, _, failures, _ = install_packages(machine, [name], {})
    if failures:
        instead = f'Use language "python", with {entry.python}.'
        return {"failure": f"{name} was not installed: {failures[name]} {instead}"}
    ((_, version, bundle),) = packages
    return {"version": version, "bundle": bundle, "file": entry.file}
