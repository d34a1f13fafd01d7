import json
import os
import sys

import pytest

from mcp_search_exec.clients.launcher import permanent_command
from tests.support.client import COMMAND, variables
from tests.support.http import Response
from tests.support.installers import installer_environment, output_of
from tests.support.outside import PROJECT, program

pytestmark = pytest.mark.slow

EXAMPLES = PROJECT / "examples"


def scripted_model(request):
    """Searches, makes a bad call, computes with what it found, and answers."""
    replies = [each["content"] for each in request.json()["messages"] if each["role"] == "tool"]
    if len(replies) == 3:
        message = {"content": f"It is {replies[2].split()[-1]} feet."}
    else:
        if not replies:
            name, arguments = "web_search", json.dumps({"query": "height of the tower"})
        elif len(replies) == 1:
            name, arguments = "execute_code", '{"code": '
        else:
            metres = replies[0].partition(" metres")[0].split()[-1]
            name, arguments = "execute_code", json.dumps({"code": f"round({metres} / 0.3048)"})
        function = {"name": name, "arguments": arguments}
        call = {"id": f"call-{len(replies)}", "type": "function", "function": function}
        message = {"content": None, "tool_calls": [call]}
    return Response({"choices": [{"message": {"role": "assistant", **message}}]})


def test_the_agent_loop_searches_computes_and_answers(serve):
    result = {"title": "Tower", "url": "https://example.org/", "content": "It is 330 metres tall."}
    search, model = serve(lambda _: Response({"results": [result]})), serve(scripted_model)
    env = os.environ | variables(SEARXNG_URL=search.url, OPENAI_API_KEY="sk-test")
    options = ["--base-url", f"{model.url}/v1", "--model", "scripted", "How tall, in feet?"]
    output = output_of(sys.executable, EXAMPLES / "openai_agent.py", *options, env=env)

    assert output == "It is 1083 feet.\n"
    last = model.requests[-1]
    assert (last.path, last.headers["Authorization"]) == ("/v1/chat/completions", "Bearer sk-test")
    offered = {tool["function"]["name"] for tool in last.json()["tools"]}
    assert offered == {"web_search", "execute_code", "fetch_page"}
    replies = {each.get("tool_call_id"): each["content"] for each in last.json()["messages"]}
    assert "not valid JSON" in replies["call-1"]


def test_langchain_loads_the_tools_and_keeps_a_session():
    [server] = permanent_command()
    script = [program("uv"), "run", "--script", EXAMPLES / "langchain_tools.py", server]
    output = output_of(*script, env=installer_environment())
    assert "Tools: execute_code, fetch_page, web_search" in output
    assert "2432902008176640000" in output


def test_the_readmes_deck_gets_the_notes_that_it_shows():
    pytest.importorskip("office2pdf", reason="the built-in engine has no build for this machine")
    files = ["--input-files", EXAMPLES / "sales.csv", "--file", EXAMPLES / "sales_deck.py"]
    printed = output_of(*COMMAND, "run", *files).splitlines()
    readme = (PROJECT / "README.md").read_text(encoding="utf-8").splitlines()
    shown = {line for line in readme if line.startswith("sales.pptx: ")}
    assert shown and shown <= set(printed)


def test_the_benchmarks_start():
    assert "Usage:" in output_of(sys.executable, "-m", "benchmarks", "--help", cwd=PROJECT)
