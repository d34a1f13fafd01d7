import sys

import anyio
import pytest
from mcp import Client, StdioServerParameters, types

# The real transport and protocol, with a tool that only asks.
SERVER = """
import sys, anyio
from mcp_search_exec import Settings
from mcp_search_exec.policy.policy import Policy
from mcp_search_exec.userfiles.outputs import Outputs
from mcp_search_exec.server import consent
from mcp_search_exec.server.protocol import build_server
from mcp_search_exec.server.stdio import run_on_streams
from mcp_search_exec.tools.tool import Reply

async def ask(name, arguments, caller):
    if caller.confirm is None:
        return Reply("cannot ask")
    for question in arguments["questions"]:
        if not (answer := await caller.confirm(question)):
            return Reply(answer.name)
    return Reply("yes to all")

consent.ANSWER_WITHIN_S = float(sys.argv[1])
server = build_server([], ask, Outputs(Settings()), Policy(Settings()))
anyio.run(run_on_streams, server, sys.stdin.buffer, sys.stdout.buffer)
"""
STDIO = StdioServerParameters(command=sys.executable, args=["-c", SERVER, "35"])
pytestmark = [pytest.mark.anyio, pytest.mark.slow]
both_eras = pytest.mark.parametrize("era", ["legacy", "auto"])


async def outcome(client, *questions):
    return (await client.call_tool("ask", {"questions": questions})).content[0].text


@both_eras
async def test_each_question_reaches_the_user_once_and_only_their_yes_counts(era):
    asked = []
    results = {
        "yes": types.ElicitResult(action="accept", content={"allow": True}),
        "unticked": types.ElicitResult(action="accept", content={"allow": False}),
        "unshown": types.ElicitResult(action="accept", content={}),
        "decline": types.ElicitResult(action="decline"),
        "cancel": types.ElicitResult(action="cancel"),
    }

    async def user(context, params):
        asked.append(params.message)
        return results[params.message.split()[0]]

    async with Client(STDIO, mode=era, elicitation_callback=user) as client:
        assert (client.protocol_version < "2026") == (era == "legacy")
        assert await outcome(client, "yes a", "yes b", "yes c") == "yes to all"
        assert await outcome(client, "yes a", "decline", "yes d") == "NO"
        assert asked == ["yes a", "yes b", "yes c", "yes a", "decline"]
        assert await outcome(client, "unticked") == "NO"
        assert await outcome(client, "unshown") == "UNSEEN"
        assert await outcome(client, "cancel") == "UNSEEN"


async def test_a_client_that_fails_to_ask_gives_an_error():
    async def broken(context, params):
        return types.ErrorData(code=types.INTERNAL_ERROR, message="no window")

    async with Client(STDIO, mode="legacy", elicitation_callback=broken) as client:
        assert await outcome(client, "a") == "ERROR"


async def test_a_question_that_is_left_open_times_out():
    async def absent(context, params):
        await anyio.sleep_forever()

    hasty = StdioServerParameters(command=sys.executable, args=["-c", SERVER, "0.2"])
    async with Client(hasty, mode="legacy", elicitation_callback=absent) as client:
        assert await outcome(client, "a") == "TIMED_OUT"


@both_eras
async def test_a_client_that_declares_no_elicitation_is_not_asked(era):
    async with Client(STDIO, mode=era) as client:
        assert await outcome(client, "yes") == "cannot ask"
