"""Code that arrives on one line, with a backslash and an n for each line break."""

import json
import random

import pytest

from mcp_search_exec.sandbox.literal_newlines import NOTE, unescaped

pytestmark = pytest.mark.anyio


@pytest.mark.parametrize(
    ("language", "code", "printed"),
    [
        ("python", r"# add up\nx = 6\nprint(x * 7)", "42"),
        ("python", r"for i in (1, 2):\n\tprint(\"a\\nb\"[i])", "\n\nb"),
        ("python", r"# it" "'" r's a test\ns = "a\nb"\nprint(len(s), "\\"[0])', "3 \\"),
        ("javascript", r"// add up\nconst x = 6\nconsole.log(x * 7)", "42"),
        ("javascript", r'const s = "a\nb";\nconsole.log(s.length)', "3"),
        ("typescript", r"// add up\nconst x: number = 6\nconsole.log(x * 7)", "42"),
    ],
)
async def test_it_runs_as_it_was_meant_with_a_note(server, language, code, printed):
    reply = await server.call("execute_code", code=code, language=language)

    assert reply.text == f"stdout:\n{printed}\n\nnotes:\n{NOTE}"


@pytest.mark.parametrize(
    ("language", "code"),
    [("python", r"print(len('a\nb'))"), ("javascript", r"console.log(`a\nb`.length)")],
)
async def test_code_that_works_as_it_stands_is_left_alone(server, language, code):
    assert (await server.call("execute_code", code=code, language=language)).text == "stdout:\n3"


async def test_code_that_is_wrong_either_way_gets_its_own_error(server):
    reply = await server.python(r"x = (\nprint(x")

    assert reply.is_error
    assert "SyntaxError" in reply.text
    assert NOTE not in reply.text


def test_any_program_that_was_encoded_twice_comes_back():
    chance = random.Random(23)
    pieces = ["\n", "\t", '"', "'", "\\", "\\n", "#", "x", "é", " = "]
    for _ in range(500):
        program = f"a\n{''.join(chance.choices(pieces, k=12))}b"
        assert unescaped(json.dumps(program)[1:-1], "python") == program
