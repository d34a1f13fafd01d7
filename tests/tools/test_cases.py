"""The cases in execute_code.toml, each a series of calls as a model would make them."""

import time
import tomllib
from pathlib import Path

import pytest

from mcp_search_exec.settings import DEFAULT_MAX_CHARS

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

CASES = tomllib.loads(Path(__file__).with_name("execute_code.toml").read_text("utf-8"))["case"]
EXPECTATIONS = {"ok", "has", "lacks", "image", "within_s"}
# `within_s` tells a prompt end from one at the default limit of 30 s, also on a busy machine.
SLACK_S = 10
USUAL_S = 3


@pytest.fixture(scope="module", autouse=True)
async def both_languages_are_ready(server):
    await server.python("0", session="for the full snapshot")
    await server.javascript("0")


@pytest.mark.parametrize("case", CASES, ids=lambda case: case["name"])
async def test_case(server, case):
    for call in case["calls"]:
        arguments = {name: value for name, value in call.items() if name not in EXPECTATIONS}
        start = time.monotonic()
        answer = await server.call("execute_code", **arguments)
        assert time.monotonic() - start < call.get("within_s", USUAL_S) + SLACK_S
        assert answer.is_error != call.get("ok", True), answer.text
        assert [text for text in call.get("has", []) if text not in answer.text] == [], answer.text
        assert [text for text in call.get("lacks", []) if text in answer.text] == [], answer.text
        assert bool(answer.images) == call.get("image", False)
        assert len(answer.text) <= DEFAULT_MAX_CHARS
