"""What a program is given, and how it fails."""

import argparse
from dataclasses import dataclass, field
from typing import NoReturn


class UnavailableError(OSError):
    """No such program or option is here. It is raised, since a caller may ignore the status."""

    __module__ = "builtins"  # which keeps its name short in a traceback


class ProgramError(Exception):
    """The program ends with status 1, and this message."""


@dataclass
class Streams:
    stdin: bytes = b""
    stdout: list[bytes] = field(default_factory=list)
    stderr: list[bytes] = field(default_factory=list)

    def print(self, text: str) -> None:
        self.stdout.append(f"{text}\n".encode())

    def warn(self, text: str) -> None:
        self.stderr.append(f"{text}\n".encode())


class Options(argparse.ArgumentParser):
    """A program's options. Any other is refused, with the Python to write `instead`."""

    def __init__(self, program: str, instead: str) -> None:
        super().__init__(program, add_help=False, allow_abbrev=False, color=False)
        self._instead = instead

    def flags(self, names: str) -> None:
        for name in names.split():
            self.add_argument(name, action="store_true")

    def error(self, message: str) -> NoReturn:
        raise UnavailableError(
            f"The sandbox's {self.prog} cannot do that ({message}). {self._instead}"
        )
