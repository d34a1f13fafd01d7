# /// script
# requires-python = ">=3.11"
# dependencies = ["langchain-mcp-adapters>=0.3,<0.4"]
# ///
"""The tools, loaded through LangChain's own MCP adapter.

    uv run examples/langchain_tools.py [PATH OF mcp-search-exec]

The adapter needs version 1 of the MCP SDK and this server needs version 2, so each has an
environment of its own. uv makes this script's from the lines above.
"""

import asyncio
import os
import sys

from langchain_mcp_adapters.client import MultiServerMCPClient
from langchain_mcp_adapters.tools import load_mcp_tools


async def main(command="mcp-search-exec"):
    # Without `env`, the server would see none of your keys and settings.
    server = {"transport": "stdio", "command": command, "args": [], "env": dict(os.environ)}
    client = MultiServerMCPClient({"search-exec": server})
    # `client.get_tools()` would start a new server for each call, and so forget every variable.
    async with client.session("search-exec") as session:
        # These are what `langchain.agents.create_agent(model, tools)` takes.
        tools = await load_mcp_tools(session)
        print("Tools:", ", ".join(sorted(tool.name for tool in tools)))

        execute_code = next(tool for tool in tools if tool.name == "execute_code")
        await execute_code.ainvoke({"code": "import math; n = 20", "session": "demo"})
        blocks = await execute_code.ainvoke({"code": "math.factorial(n)", "session": "demo"})
        print(blocks[0]["text"])


if __name__ == "__main__":
    asyncio.run(main(*sys.argv[1:]))
