"""The `fetch` command."""

from __future__ import annotations

import click

from ..tools.fetch_page import PARAMETERS
from .one_call import as_input, call_tool, tool_options


@click.command("fetch")
@click.argument("url")
@tool_options(PARAMETERS, skip=["url"], short={"query": "-q"})
def command(url: str, as_json: bool, **arguments: object) -> None:
    """Read a web page, PDF or other document as Markdown. URL may be a file's path."""
    call_tool("fetch_page", {"url": as_input(url), **arguments}, as_json=as_json)
