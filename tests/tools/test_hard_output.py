"""Output that other code tools have been reported to lose or to garble."""

import pytest

from tests.support.client import connect

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def test_what_was_printed_comes_before_the_traceback(server):
    reply = await server.python('print("a")\n1 / 0')

    assert reply.is_error
    assert reply.text.startswith("stdout:\na\n\nerror:\n")
    assert [line for line in reply.text.splitlines() if "File" in line] == [
        '  File "<code>", line 2, in <module>'
    ]


async def test_values_that_json_lacks_arrive_whole(server):
    reply = await server.python('[float("nan"), float("-inf"), 2**64 + 1, {(1, 2): b"x"}]')

    assert reply.text == "result:\n[nan, -inf, 18446744073709551617, {(1, 2): b'x'}]"


async def test_text_is_whole_under_a_locale_that_is_not_utf_8():
    locale = {
        "LC_ALL": "C",
        "PYTHONUTF8": 0,
        "PYTHONCOERCECLOCALE": 0,
        "PYTHONIOENCODING": "cp1252",
    }
    async with connect(**locale) as server:
        long = await server.python('print("é漢🙂" * 50000)')
        half = await server.javascript('console.log("🙂".slice(0, 1))')
        byte = await server.python('import os; os.write(1, b"\\xff");')

    assert long.text.startswith("stdout:\né漢🙂")
    assert {character for character in long.text if not character.isascii()} == set("é漢🙂")
    assert half.text == byte.text == "stdout:\n\ufffd"
