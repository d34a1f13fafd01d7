"""The top-level command, which finds the others."""

from __future__ import annotations

from importlib import import_module

import click

from ..settings import APP_NAME
from . import COMMANDS, serve_stdio


class _LazyGroup(click.Group):
    def list_commands(self, ctx: click.Context) -> list[str]:
        return sorted(COMMANDS)

    def get_command(self, ctx: click.Context, cmd_name: str) -> click.Command | None:
        if cmd_name not in COMMANDS:
            ctx.fail(f"No such command {cmd_name!r}. Commands: {', '.join(sorted(COMMANDS))}.")
        command: click.Command = import_module(f".{cmd_name}", __package__).command
        return command


@click.group(
    APP_NAME,
    cls=_LazyGroup,
    invoke_without_command=True,
    context_settings={"help_option_names": ["-h", "--help"], "max_content_width": 100},
)
@click.version_option(package_name=APP_NAME, prog_name=APP_NAME, message="%(prog)s %(version)s")
@click.pass_context
def group(context: click.Context) -> None:
    """Web search, page reading and a code sandbox for an assistant.

    With no command, serves MCP on standard input and output. Settings are environment variables
    that start with MCP_SEARCH_EXEC_.
    """
    if context.invoked_subcommand is None:
        serve_stdio()
