"""pip's command line, as it is typed in a notebook or given to `subprocess`."""

import re
import shlex
from collections.abc import Iterator
from pathlib import Path

from .. import call
from ..desktop import packages
from .program import ProgramError, Streams

_INSTALLER = re.compile(
    r"(?:sudo )?(?:\S*(?:python[\d.]*(?:\.wasm)?|py|sys\.executable\}?) (?:-\S+ )*?-m )?"
    r"(?:uv pip|uv|\S*pip[\d.]*|conda|mamba|micromamba) (?:-\S+ )*(install|add|list|freeze|show)\b"
)
_HARMLESS = (
    "echo",
    "true",
    "tail",
    "head",
    "cat",
    "grep",
    "",
)  # beside pip, in a list or a pipeline
_TAKE_A_VALUE = """
    -c --channel -n --name -t --target --prefix --root --python --progress-bar --timeout --retries
    --cache-dir --upgrade-strategy --root-user-action --only-binary --no-binary --trusted-host
    --default-timeout --constraint --format
""".split()  # noqa: SIM905
_OTHER_SOURCES = ("-i", "--index-url", "--extra-index-url", "--index", "-f", "--find-links")
_COMMAND = re.compile(r"""(?:'[^']*'|"[^"]*"|[^&|;])+""")
_COMMENT = re.compile(r"\s#.*")
# A shell would take the `>` of `a>=1` for a redirection, but nobody means that.
_REDIRECTION = re.compile(r"\s+(?:\d|&)?>>?\s*(?:&\d|[^\s=\d]\S*)")
_MAX_NESTED_FILES = 5


class PipError(Exception):
    """A program that only installs packages has failed at that."""


def _split(line: str) -> list[str]:
    """The commands of a list or a pipeline."""
    line = _REDIRECTION.sub("", " ".join(_COMMENT.sub("", line).split()))
    return [command.strip() for command in _COMMAND.findall(line)] or [""]


def is_pip(command: str) -> bool:
    parts = _split(command)
    return bool(_INSTALLER.match(parts[0])) and all(
        _INSTALLER.match(part) or part.partition(" ")[0] in _HARMLESS for part in parts
    )


def main(program: str, arguments: list[str], streams: Streams) -> None:
    """The one argument is a whole line that `is_pip`. The reply's notes say what was installed."""
    (command,) = arguments
    lines: list[str] = []
    errors: list[str] = []
    for part in _split(command):
        found = _INSTALLER.match(part)
        try:
            words = shlex.split(part[found.end() :] if found else part)
            if found and found[1] in ("install", "add"):
                errors += packages.add(list(dict.fromkeys(_requirements(words))))
            elif found:
                lines += _list([word for word in words if found[1] == "show" and word[0] != "-"])
            elif words[:1] == ["grep"]:
                pattern = words[-1].replace("\\|", "|")
                lines = [line for line in lines if re.search(pattern, line, re.IGNORECASE)]
        except (ValueError, OSError, re.PatternError) as error:
            errors.append(f"pip installed nothing: {error}")
            call.note(errors[-1])
    for line in lines:
        streams.print(line)
    if errors:
        raise ProgramError("\n".join(f"ERROR: {error}" for error in errors))


def _requirements(words: list[str], depth: int = 0) -> Iterator[str]:
    rest = iter(words)
    for word in rest:
        option, _, value = word.partition("=")
        if option in _OTHER_SOURCES:
            raise ValueError(f"{option} is not available; the server's own index is used.")
        if option in ("-r", "--requirement") and depth < _MAX_NESTED_FILES:
            yield from _requirements(_read_requirements(value or next(rest, "")), depth + 1)
        elif word in _TAKE_A_VALUE:
            next(rest, None)
        elif word and not word.startswith("-"):
            yield re.sub(r"^([\w.-]+)=(?=\d)", r"\1==", word)  # conda's way


def _read_requirements(path: str) -> list[str]:
    from charset_normalizer import from_bytes  # `pip freeze > file` in PowerShell writes UTF-16.

    words = []
    for line in str(from_bytes(Path(path).read_bytes()).best() or "").splitlines():
        line = re.sub(r"(^|\s)(#|--hash).*|\\$", "", line.lstrip("\ufeff")).strip()
        words += line.split() if line.startswith("-") else [line]
    return words


def _list(names: list[str]) -> list[str]:
    from importlib import metadata

    wanted = {name.lower().replace("_", "-") for name in names}
    found = {each.name.lower().replace("_", "-"): each.version for each in metadata.distributions()}
    return [f"{name}=={found[name]}" for name in sorted(found) if name in wanted or not wanted]


def fail_if_anything_failed() -> None:
    if failures := packages.take_failures():
        raise PipError("\n".join(failures))
