"""What the commands that make one tool call share.

@click.command("fetch")
@click.argument("url")
@tool_options(PARAMETERS, skip=["url"], short={"query": "-q"})
def command(as_json: bool, **arguments: object) -> None:
    call_tool("fetch_page", arguments, as_json=as_json)
"""

from __future__ import annotations

import base64
import dataclasses
import json
import os
import sys
from collections.abc import Callable, Collection, Mapping
from datetime import date
from os import PathLike, fspath
from pathlib import Path
from typing import TypeVar

import anyio
import click

from ..caller import Caller
from ..services import open_services
from ..text import scrub
from ..tools.tool import Schema
from . import FAILURE
from .startup import load_settings

_Function = TypeVar("_Function", bound=Callable[..., object])


def tool_options(
    schema: Schema, *, skip: Collection[str] = (), short: Mapping[str, str] | None = None
) -> Callable[[_Function], _Function]:
    """Add an option for each of a tool's arguments, and `--json` (passed as `as_json`).

    Values stay as typed, and are None when left out: the tool reads them as it does a model's.
    """

    def decorate(function: _Function) -> _Function:
        click.option("--json", "as_json", is_flag=True, help="Print the result as JSON.")(function)
        for name, spec in reversed(schema["properties"].items()):
            if name not in skip:
                _option(name, spec, (short or {}).get(name))(function)
        return function

    return decorate


def _option(name: str, spec: Schema, short: str | None) -> Callable[[_Function], _Function]:
    word = name.replace("_", "-")
    flags = [short] if short else []
    description = spec.get("description", "")
    if spec["type"] == "boolean":
        flag = f"--{word}/--no-{word}" if spec.get("default") else f"--{word}"
        return click.option(*flags, flag, name, is_flag=True, default=None, help=description)
    if "default" in spec:
        description += f"  [default: {spec['default']}]"
    kind = {"string": "TEXT", "array": "A,B"}.get(spec["type"], spec["type"].upper())
    if name == "input_files":
        kind = "PATH|URL"
    return click.option(
        *flags,
        f"--{word}",
        name,
        metavar=f"[{'|'.join(spec['enum'])}]" if "enum" in spec else kind,
        multiple=spec["type"] == "array",
        help=description.strip(),
    )


def as_input(typed: str) -> str | Path:
    """Whoever types a command may read their own files, so a file that is there needs no mount."""
    return Path(typed) if os.path.exists(typed) else typed  # noqa: PTH110 (never raises)


def call_tool(
    name: str, arguments: Mapping[str, object], *, as_json: bool, **settings: object
) -> None:
    """Print what a model would be shown, or the typed result. Exits with 1 if the call failed."""
    given = {key: value for key, value in arguments.items() if value not in (None, ())}
    output, failed = anyio.run(_call, name, given, as_json, settings)
    click.echo(scrub(output))
    if failed:
        sys.exit(FAILURE)


async def _call(
    name: str, arguments: Mapping[str, object], as_json: bool, settings: Mapping[str, object]
) -> tuple[str, bool]:
    async with open_services(load_settings(**settings)) as services:
        tool = services.tool(name)
        if as_json:
            result = await tool.run(arguments)
            return to_json(result), not getattr(result, "ok", True)
        reply = await tool.call(arguments, Caller(progress=_show_progress, patient=True))
        return reply.text, reply.is_error


async def _show_progress(message: str) -> None:
    click.echo(message, err=True)


def to_json(value: object) -> str:
    """Indented JSON. Dataclasses become objects, bytes Base64 and dates ISO 8601."""
    return json.dumps(value, indent=2, ensure_ascii=False, default=_plain)


def _plain(value: object) -> object:
    if dataclasses.is_dataclass(value):
        return {field.name: getattr(value, field.name) for field in dataclasses.fields(value)}
    match value:
        case Mapping():
            return dict(value)
        case bytes():
            return base64.b64encode(value).decode("ascii")
        case date():
            return value.isoformat()
        case PathLike():
            return fspath(value)
    raise TypeError(f"{type(value).__name__} has no JSON form")
