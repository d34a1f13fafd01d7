"""The `serve` command."""

from __future__ import annotations

import click

from . import serve_stdio
from .startup import load_settings

DEFAULT_HOST = "127.0.0.1"
DEFAULT_PORT = 8000


@click.command("serve")
@click.option("--http", "over_http", is_flag=True, help="Streamable HTTP at /mcp, and SSE at /sse.")
@click.option(
    "--host",
    help=f"Any address but loopback needs MCP_SEARCH_EXEC_TOKENS.  [default: {DEFAULT_HOST}]",
)
@click.option(
    "--port",
    type=click.IntRange(0, 65535),
    metavar="PORT",
    help=f"0 picks a free one.  [default: {DEFAULT_PORT}]",
)
def command(over_http: bool, host: str | None, port: int | None) -> None:
    """Serve MCP, on stdio unless --http is given."""
    if over_http:
        from ..server.http import serve as http

        http.serve(load_settings(), host or DEFAULT_HOST, DEFAULT_PORT if port is None else port)
    elif host is not None or port is not None:
        raise click.UsageError("--host and --port need --http.")
    else:
        serve_stdio()
