import json
import os
import random
import re
import signal
import socket
import subprocess
import sys

import anyio
import pytest
from mcp import types

from mcp_search_exec.server.formats import as_mcp
from mcp_search_exec.server.lines import MAX_LINE_BYTES, LineWriter, read_lines
from mcp_search_exec.tools.tool import Definition
from tests.support.client import COMMAND
from tests.support.servers import (
    MODERN,
    MODERN_META,
    PATIENCE_S,
    StdioServer,
    initialize,
    is_gone,
    notification,
    posix_only,
    request,
    text_of,
    tool_call,
    wait_until,
)

pytestmark = pytest.mark.slow

TOOLS = {"web_search", "execute_code", "fetch_page"}


@pytest.fixture(scope="module")
def wire():
    # Several providers, because that makes the longest list of tools.
    with StdioServer(providers="tavily,brave,keenable", BRAVE_API_KEY="key") as server:
        yield server.shake_hands()


def tool_names(response):
    return {tool["name"] for tool in response["result"]["tools"]}


def walk(value):
    """Every key and value of every object in a JSON value."""
    if isinstance(value, dict):
        yield from value.items()
        value = list(value.values())
    if isinstance(value, list):
        for item in value:
            yield from walk(item)


def test_the_tool_list_is_small_and_free_of_keywords_that_model_apis_refuse(wire):
    listed = wire.ask(request(1, "tools/list"))
    assert tool_names(listed) == TOOLS
    assert len(json.dumps(listed)) < 6000
    refused = {"exclusiveMinimum", "exclusiveMaximum", "format", "$ref", "$defs", "$schema"}
    refused |= {"anyOf", "oneOf", "allOf", "outputSchema"}
    plain_types = ("object", "array", "string", "integer", "number", "boolean")
    for key, value in walk(listed):
        assert key not in refused
        # An argument may itself be named "type".
        assert key != "type" or isinstance(value, dict) or value in plain_types
    for tool in listed["result"]["tools"]:
        assert tool["title"]
        assert tool["annotations"]["readOnlyHint"] == (tool["name"] != "execute_code")


def test_a_number_may_be_zero_since_strict_clients_cannot_leave_it_out(wire):
    listed = wire.ask(request(1, "tools/list"))
    assert {value for key, value in walk(listed) if key == "minimum"} == {0}


def test_a_log_level_is_accepted(wire):
    assert wire.ask(request(1, "logging/setLevel", level="debug"))["result"] == {}


def test_the_instructions_say_when_to_use_each_tool_that_is_on():
    with StdioServer(tools="web_search,fetch_page") as server:
        instructions = server.ask(initialize())["result"]["instructions"]
    assert set(re.findall(r"Use (\w+)", instructions)) == {"web_search", "fetch_page"}


def test_a_reply_is_one_text_block_with_no_structured_copy(wire):
    result = wire.ask(tool_call(1, "execute_code", code="6 * 7", language="js"))["result"]
    assert result.keys() == {"content", "isError"}
    [block] = result["content"]
    assert "42" in block["text"]


def test_an_unknown_tool_gets_a_list_of_the_real_ones(wire):
    response = wire.ask(tool_call(1, "search"))
    assert response["result"]["isError"]
    assert all(name in text_of(response) for name in TOOLS)


def test_malformed_json_is_answered_and_the_server_goes_on(wire):
    wire.send(b"", b'{"jsonrpc": "2.0", "id": 1, "met')
    assert wire.receive()["error"]["code"] == types.PARSE_ERROR
    assert wire.ask(request(2, "ping")) == {"jsonrpc": "2.0", "id": 2, "result": {}}


def test_a_lone_surrogate_in_a_request_or_a_result_does_no_harm(wire):
    code = "raise ValueError('a\ud83d' + chr(0xD800) + 'z')"
    assert re.search(
        "ValueError: a\ufffd.+z", text_of(wire.ask(tool_call(1, "execute_code", code=code)))
    )


def test_a_line_over_the_limit_is_refused_once(wire):
    assert "limit" in wire.ask(b"x" * (MAX_LINE_BYTES + 5000))["error"]["message"]
    assert wire.ask(request(2, "ping"))["id"] == 2


def test_a_client_that_gave_up_on_its_discover_probe_can_still_initialize():
    with StdioServer() as server:
        server.send(request("probe", "server/discover", _meta=MODERN_META), initialize())
        answers = {answer["id"]: answer for answer in (server.receive(), server.receive())}
        assert MODERN in answers["probe"]["result"]["supportedVersions"]
        assert answers[0]["result"]["serverInfo"]["name"] == "mcp-search-exec"
        assert tool_names(server.ask(request(1, "tools/list"))) == TOOLS


def test_a_folder_name_that_is_not_unicode_does_not_break_the_tool_list():
    tool = Definition("name", "Title", "Sees /mnt/caf\udce9.", {}, read_only=True, open_world=True)
    assert "/mnt/caf\ufffd" in types.Tool.model_validate(as_mcp(tool)).model_dump_json()


def test_a_modern_client_needs_no_handshake():
    with StdioServer() as server:
        assert "result" in server.ask(request(1, "server/discover", _meta=MODERN_META))
        assert tool_names(server.ask(request(2, "tools/list", _meta=MODERN_META))) == TOOLS


def test_requests_piped_in_by_a_shell_are_answered_with_no_stray_output_among_them():
    program = "import atexit; atexit.register(print, 'stray')\n"
    program += "from mcp_search_exec.cli import main; main()"
    command = [sys.executable, "-E", "-c", program]
    messages = [initialize("2024-11-05"), notification("initialized"), request(1, "tools/list")]
    piped = "\n".join(map(json.dumps, messages)).encode()
    done = subprocess.run(command, input=piped, capture_output=True, timeout=PATIENCE_S)
    greeting, listed = map(json.loads, done.stdout.splitlines())
    assert greeting["result"]["protocolVersion"] == "2024-11-05"
    assert tool_names(listed) == TOOLS
    assert (done.returncode, done.stderr.strip()) == (0, b"stray")


def test_cancelling_a_call_frees_the_only_worker(endless):
    with StdioServer(workers=1, max_timeout_s=600, **endless.settings) as server:
        server.shake_hands()
        for number in (1, 3):
            server.send(tool_call(number, "execute_code", code=endless.code, timeout_s=600))
            endless.wait_until_started()
            server.send(notification("cancelled", requestId=number))
            response = server.ask(tool_call(number + 1, "execute_code", code="6 * 7"))
            assert (response["id"], response["result"]["isError"]) == (number + 1, False)


@pytest.mark.parametrize(
    "end",
    [
        pytest.param(lambda process: process.stdin.close(), id="end of input"),
        pytest.param(lambda process: process.kill(), id="kill"),
        pytest.param(lambda process: process.terminate(), id="SIGTERM", marks=posix_only),
        pytest.param(lambda p: p.send_signal(signal.SIGINT), id="SIGINT", marks=posix_only),
    ],
)
def test_no_process_outlives_the_client(endless, end):
    with StdioServer(**endless.settings) as server:
        server.shake_hands().send(tool_call(1, "execute_code", code=endless.code, timeout_s=45))
        endless.wait_until_started()
        workers = server.descendants()
        assert workers
        end(server.process)
        wait_until(lambda: server.process.poll() is not None and all(map(is_gone, workers)), 10)
        server.wait_for_exit()
        assert "Traceback" not in server.log


def test_two_first_launches_answer_while_the_sandbox_is_being_prepared(tmp_path, search):
    cache, read_only = tmp_path / "cache", tmp_path / "read-only"
    read_only.mkdir(mode=0o555)
    settings = {"cwd": read_only, "cache_dir": cache, **search.settings}
    with StdioServer(**settings) as first, StdioServer(**settings) as second:
        for server in (first, second):
            assert tool_names(server.shake_hands().ask(request(1, "tools/list"))) == TOOLS
            assert search.TITLE in text_of(server.ask(tool_call(2, "web_search", query="q")))

        # That Python is still not ready shows that nothing above waited for it.
        early = tool_call(3, "execute_code", code="6 * 7")
        early["params"]["_meta"] = {"progressToken": "early"}
        progress = first.ask(early)
        assert progress["method"] == "notifications/progress"
        assert progress["params"]["progressToken"] == "early"
        assert progress["params"]["message"]

        preparing = wait_until(lambda: first.descendants() + second.descendants())
        first.process.kill()
        second.process.kill()
        wait_until(lambda: all(map(is_gone, preparing)), 10)

    with StdioServer(**settings) as third:
        third.shake_hands()
        assert "42" in text_of(third.ask(tool_call(1, "execute_code", code="6 * 7", language="js")))
    assert not list(read_only.iterdir())


@pytest.mark.parametrize("meta", [{}, MODERN_META], ids=["legacy", "modern"])
def test_calls_sent_together_reach_their_session_in_order(meta):
    def call(id, code):
        arguments = {"code": code, "session": "s"}
        return request(id, "tools/call", name="execute_code", arguments=arguments, _meta=meta)

    with StdioServer() as server:
        if not meta:
            server.shake_hands()
        server.send(call(4, "n = 41"), call(5, "n + 1"))
        assert server.receive()["id"] == 4
        assert "result:\n42" in text_of(server.receive())


@pytest.mark.anyio
async def test_lines_pass_whole_and_in_order_through_a_pipe_that_fills_up():
    draw = random.Random(6)
    lines = [b"%d" % n * draw.choice([1, 1, 1, 100, 50_000]) for n in range(300)]
    lines += [b"x" * 500] * 500  # These short ones alone are more than a pipe holds.
    reading, writing = os.pipe()

    async def write_all():
        with os.fdopen(writing, "wb") as sink:
            writer = LineWriter(sink)
            for line in lines:
                await writer.write(line + b"\n ")

    with os.fdopen(reading, "rb") as source:
        async with anyio.create_task_group() as tasks:
            tasks.start_soon(write_all)
            assert [line async for line in read_lines(source)] == lines


@posix_only
def test_one_socket_may_be_both_input_and_output_and_lose_no_reply():
    messages = [initialize(), notification("initialized")]
    messages += [request(number, "tools/list") for number in range(1, 201)]
    ours, theirs = socket.socketpair()
    theirs.setsockopt(socket.SOL_SOCKET, socket.SO_SNDBUF, 2048)  # so that writes have to wait
    ours.settimeout(PATIENCE_S)
    with subprocess.Popen(COMMAND, stdin=theirs, stdout=theirs), ours, ours.makefile("rb") as lines:
        theirs.close()
        ours.sendall("".join(json.dumps(message) + "\n" for message in messages).encode())
        answered = {json.loads(lines.readline())["id"] for _ in range(201)}

    assert answered == set(range(201))


def test_input_that_is_a_file_is_read_on_a_thread_as_on_windows(tmp_path):
    messages = [initialize(), notification("initialized"), tool_call(1, "no such tool")]
    (tmp_path / "input").write_text("\r\n\r\n".join(map(json.dumps, messages)), encoding="utf-8")
    with (tmp_path / "input").open("rb") as source:
        output = subprocess.check_output(COMMAND, stdin=source, timeout=PATIENCE_S)

    assert {json.loads(line)["id"] for line in output.splitlines()} == {0, 1}
