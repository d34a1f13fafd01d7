"""The `run` command."""

from __future__ import annotations

import codecs
import sys
from typing import BinaryIO, cast

import click

from ..settings import Settings
from ..tools.execute_code import MAX_CODE_BYTES, parameters
from .one_call import as_input, call_tool, tool_options

_LANGUAGE_BY_SUFFIX = {"js": "js", "mjs": "js", "cjs": "js", "ts": "ts", "mts": "ts", "cts": "ts"}
_DEFAULTS = Settings.model_fields
_PARAMETERS = parameters(_DEFAULTS["timeout_s"].default, _DEFAULTS["max_timeout_s"].default)
_PARAMETERS["properties"]["background"]["description"] = (
    "Allow as long as a background run may take. The command still waits for it."
)


@click.command("run")
@click.argument("code", required=False)
@click.option("-f", "--file", type=click.File("rb"), help="Read the code from this file.")
@tool_options(_PARAMETERS, skip=["code"], short={"language": "-l"})
def command(code: str | None, file: BinaryIO | None, as_json: bool, **arguments: object) -> None:
    """Run code in the sandbox. Give CODE, or - to read it from standard input, or --file."""
    if (code is None) == (file is None):
        raise click.UsageError("Give one of CODE, - for standard input, or --file.")
    if file:
        suffix = file.name.rpartition(".")[2].lower()
        arguments["language"] = arguments["language"] or _LANGUAGE_BY_SUFFIX.get(suffix)
    if file or code == "-":
        code = _read_source(file or sys.stdin.buffer)
    typed = cast("tuple[str, ...]", arguments["input_files"])
    arguments["input_files"] = tuple(map(as_input, typed))
    limits = {}
    if arguments.pop("background"):  # A run would end with this command, so the command waits.
        limits = dict.fromkeys(("timeout_s", "max_timeout_s"), Settings().max_background_s)
    call_tool("execute_code", {"code": code, **arguments}, as_json=as_json, **limits)


def _read_source(file: BinaryIO) -> str:
    limit = 2 * MAX_CODE_BYTES + 2  # UTF-16, with its mark
    data = file.read(limit + 1)
    if len(data) > limit:
        raise click.UsageError(f"The code is over the limit of {MAX_CODE_BYTES >> 20} MB.")
    # PowerShell's `>` writes UTF-16.
    is_utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        return data.decode("utf-16" if is_utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise click.UsageError(f"Line {line} is not UTF-8. Save the code as UTF-8.") from None
