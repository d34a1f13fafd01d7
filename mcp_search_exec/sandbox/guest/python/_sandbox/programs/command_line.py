"""Reads a shell's command line: quotes, wildcards, redirections and `&&`, and nothing more."""

import glob
import re
import shlex
from dataclasses import dataclass, field

from .program import UnavailableError

_QUOTED = r"""'[^']*'|"(?:\\.|[^"\\$`])*"|\\."""
_TOKEN = re.compile(
    rf"""\#.*|(?P<operator>&&|2>&1|[12&]?>|<)|(?P<word>(?:{_QUOTED}|[^\s'"\\&|;<>()$`])+)|\S|\n"""
)


@dataclass
class Command:
    words: list[str] = field(default_factory=list)
    input_file: str | None = None
    output_file: str | None = None
    errors_to: str | None = None  # a file, or &1


def parse(line: str) -> list[Command]:
    commands, tokens = [Command()], _TOKEN.finditer(line.strip().replace("\\\n", " "))
    for token in tokens:
        command, operator = commands[-1], token["operator"]
        if token["word"]:
            command.words += _expand(token[0])
        elif operator == "&&":
            commands.append(Command())
        elif operator == "2>&1":
            command.errors_to = "&1"
        elif operator and (target := next(tokens, None)) and target["word"]:
            _redirect(command, operator, shlex.split(target[0])[0])
        elif not token[0].startswith("#"):
            raise UnavailableError(
                f"The sandbox has no shell, so {token[0]!r} cannot be used in a command. Run one "
                "program at a time with subprocess.run([...]), and do the rest in Python."
            )
    return commands


def _expand(word: str) -> list[str]:
    (plain,) = shlex.split(word)
    has_wildcard = re.search(r"[*?\[]", re.sub(_QUOTED, "", word))
    return (sorted(glob.glob(plain)) if has_wildcard else []) or [plain]  # noqa: PTH207


def _redirect(command: Command, operator: str, file: str) -> None:
    if operator == "<":
        command.input_file = file
    elif operator == "2>":
        command.errors_to = file
    else:
        command.output_file = file
    if operator == "&>":
        command.errors_to = "&1"
