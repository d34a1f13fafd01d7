import sys

import pytest
from mcp import Client, StdioServerParameters, types

# The real transport and protocol, with a tool that only asks.
SERVER = """
import sys, anyio
from mcp_search_exec import Settings
from mcp_search_exec.userfiles.outputs import Outputs
from mcp_search_exec.server.protocol import build_server
from mcp_search_exec.server.stdio import run_on_streams
from mcp_search_exec.tools.tool import Reply

async def ask(name, arguments, caller):
    if caller.confirm is None:
        return Reply("cannot ask")
    for question in arguments["questions"]:
        if not await caller.confirm(question):
            return Reply(f"no to {question}")
    return Reply("yes to all")

server = build_server([], ask, Outputs(Settings()))
anyio.run(run_on_streams, server, sys.stdin.buffer, sys.stdout.buffer)
"""
STDIO = StdioServerParameters(command=sys.executable, args=["-c", SERVER])
pytestmark = [pytest.mark.anyio, pytest.mark.parametrize("era", ["legacy", "auto"])]


async def outcome(client, *questions):
    return (await client.call_tool("ask", {"questions": questions})).content[0].text


async def test_each_question_reaches_the_user_once_and_only_accept_is_a_yes(era):
    asked = []

    async def user(context, params):
        asked.append(params.message)
        return types.ElicitResult(action=params.message.split()[0])

    async with Client(STDIO, mode=era, elicitation_callback=user) as client:
        assert (client.protocol_version < "2026") == (era == "legacy")
        assert await outcome(client, "accept a", "accept b", "accept c") == "yes to all"
        assert await outcome(client, "accept a", "decline", "accept d") == "no to decline"
        assert await outcome(client, "cancel") == "no to cancel"
    assert asked == ["accept a", "accept b", "accept c", "accept a", "decline", "cancel"]


async def test_a_client_that_declares_no_elicitation_is_not_asked(era):
    async with Client(STDIO, mode=era) as client:
        assert await outcome(client, "accept") == "cannot ask"
