"""Run under `mcp` 1.x: `old_client.py URL COMMAND...` prints what each transport answered."""

import json
import os
import sys

import anyio
from mcp import ClientSession, StdioServerParameters
from mcp.client.sse import sse_client
from mcp.client.stdio import stdio_client
from mcp.client.streamable_http import streamable_http_client


async def use(transport):
    async with transport as (incoming, outgoing, *_), ClientSession(incoming, outgoing) as session:
        await session.initialize()
        code = await session.call_tool("execute_code", {"code": "2 ** 64"})
        search = await session.call_tool("web_search", {"query": "anything"})
        return {
            "tools": sorted(tool.name for tool in (await session.list_tools()).tools),
            "code": code.content[0].text,
            "search": search.content[0].text,
        }


async def main(url, command, *arguments):
    launch = StdioServerParameters(command=command, args=list(arguments), env=dict(os.environ))
    answers = {
        "stdio": await use(stdio_client(launch)),
        "http": await use(streamable_http_client(f"{url}/mcp")),
        "sse": await use(sse_client(f"{url}/sse")),
    }
    print(json.dumps(answers))


if __name__ == "__main__":
    anyio.run(main, *sys.argv[1:])
