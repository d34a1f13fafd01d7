"""A real MCP client, connected over stdio to a real server process."""

import base64
import os
import sys
from contextlib import asynccontextmanager
from dataclasses import dataclass

import httpx2
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client

from mcp_search_exec.settings import PREFIX

COMMAND = [sys.executable, "-m", "mcp_search_exec"]


def variables(**settings):
    """`max_chars=500` as `{"MCP_SEARCH_EXEC_MAX_CHARS": "500"}`; upper-case names stay as given."""
    return {
        name if name.isupper() else PREFIX + name.upper(): str(value)
        for name, value in settings.items()
    }


@dataclass
class Answer:
    text: str
    is_error: bool
    images: list


class Connection:
    def __init__(self, client):
        self.client = client

    async def call(self, tool, /, **arguments):
        result = await self.client.call_tool(tool, arguments)
        text, *images = result.content
        pictures = [base64.b64decode(image.data) for image in images]
        return Answer(text.text, bool(result.is_error), pictures)

    async def python(self, code, **arguments):
        return await self.call("execute_code", code=code, **arguments)

    async def javascript(self, code, **arguments):
        return await self.call("execute_code", code=code, language="javascript", **arguments)


@asynccontextmanager
async def connect(*, era="legacy", user=None, **settings):
    """Start a server with these settings (see `variables`) and connect to it.

    Most clients still speak the revisions before 2026; `era="auto"` takes the newest. `user`
    answers the server's questions; without one, the client cannot ask.
    """
    server = StdioServerParameters(
        command=COMMAND[0], args=COMMAND[1:], env={**os.environ, **variables(**settings)}
    )
    async with Client(server, mode=era, elicitation_callback=user) as client:
        yield Connection(client)


@asynccontextmanager
async def connect_over_http(server, token, user=None):
    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=60, verify=False) as http,
        Client(
            streamable_http_client(f"{server.url}/mcp", http_client=http),
            elicitation_callback=user,
        ) as client,
    ):
        yield Connection(client)
