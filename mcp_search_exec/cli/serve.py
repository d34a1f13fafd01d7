"""The `serve` command."""

from __future__ import annotations

import click

from . import serve_stdio


@click.command("serve")
def command() -> None:
    """Serve MCP on stdio."""
    serve_stdio()
