"""The language seam: what the host needs from the driver of a guest language."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from functools import cache
from importlib import import_module
from pathlib import Path
from typing import Any, Protocol

from mcp_search_exec.image import Image

from ...builds.guests import GUESTS
from ...protocol.messages import Compiler, Program
from ..files.volume import Volume
from ..wasm import HostFunction
from .machine import Machine, Runtime
from .wasi import find_syscall

# Claude Desktop refuses a reply over 1 MB, and base64 adds a third.
MAX_IMAGE_BYTES = 660_000  # for all of a reply's images together
MAX_IMAGES = 10


@dataclass(frozen=True)
class Outcome:
    """How a program ended. What it printed has already gone to the machine's streams."""

    result: str | None = None
    error: str | None = None
    notes: Sequence[str] = ()
    images: Sequence[Image] = ()
    # Files that `images` already shows. The host attaches any other picture that was written.
    shown_files: Sequence[str] = ()
    # The program ended, but time ran out on its figures, so the guest is of no further use.
    guest_is_spent: bool = False


class Driver(Protocol):
    """Runs one language. It keeps nothing between calls: a guest's whole state is its memory.

    Limits, sessions and checkpoints are the host's. The machine raises to stop a guest, so let
    exceptions that are not yours pass. Whatever a guest sends is untrusted.
    """

    @property
    def imports(self) -> Mapping[tuple[str, str], HostFunction]:
        """The host functions that the guest imports, besides WASI. Each takes the machine first."""
        ...

    def library(self, files: Mapping[str, Path]) -> Mapping[str, Volume]:
        """What to lend the guest, by the path it sees, given the guest package's files."""
        ...

    def initialize(self, machine: Machine) -> dict[str, Any]:
        """Set up a new guest, whose memory becomes the snapshot. Gives its `machine.anchors`."""
        ...

    def preload(self, machine: Machine) -> None:
        """Load slow libraries into the snapshot. A guest must be correct without this."""
        ...

    def refresh(self, machine: Machine) -> None:
        """Make a copy of the snapshot its own: new random seeds. Runs ahead of need.

        Not called after a checkpoint is restored, since the program may have chosen its seeds.
        """
        ...

    def run(self, machine: Machine, program: Program) -> Outcome: ...

    def tidy(self, machine: Machine) -> None:
        """Ready a session's guest for its next call. Runs after the reply, before a checkpoint."""
        ...


@cache
def driver_of(guest: str) -> Driver:
    driver: Driver = import_module(GUESTS[guest].driver_module).DRIVER
    return driver


def load_runtime(
    guest: str, compiler: Compiler, modules: Mapping[str, str], files: Mapping[str, str]
) -> Runtime:
    driver = driver_of(guest)

    def find_import(module: str, name: str) -> HostFunction:
        return driver.imports.get((module, name)) or find_syscall(name)

    library = driver.library({name: Path(path) for name, path in files.items()})
    return Runtime(compiler, modules, library, find_import)
