"""Cutting a reply, over seeded random inputs."""

import random
import re

import pytest

from mcp_search_exec.sandbox.protocol.excerpt import Excerpt
from mcp_search_exec.sandbox.request import Result
from mcp_search_exec.sandbox.worker.machine.capture import Capture
from mcp_search_exec.tools.execute_reply import fit, lay_out

MARKER = re.compile(r"(.*?)\[\.\.\. ([\d,]+) characters left out \.\.\.\](.*)", re.DOTALL)


def captured(text, keep_chars, draw):
    """Written in pieces that ignore the boundaries of characters."""
    capture, data = Capture(keep_chars), text.encode()
    while data:
        size = draw.choice([1, 7, 1000, 100_000])
        capture.write(data[:size])
        data = data[size:]
        if draw.random() < 0.2:
            capture.drain()
    return capture.drain(final=True)


def assert_accounts_for(shown, text):
    if shown != text:
        head, omitted, tail = MARKER.fullmatch(shown).groups()
        tail = tail[1:] if not head or head.endswith("\n") else tail
        assert tail and text.startswith(head) and text.endswith(tail)
        assert len(head) + int(omitted.replace(",", "")) + len(tail) == len(text)


@pytest.mark.parametrize("seed", range(60))
def test_a_reply_fits_and_accounts_for_every_character(seed):
    draw = random.Random(seed)
    most = draw.choice([1500, 2000, 8000])
    alphabet = draw.choice(["ab é漢🙂\n", "é漢🙂"])
    sizes = [draw.choice([0, 5, most // 10, most, most + 1, 70_000]) for _ in range(4)]
    texts = ["".join(draw.choices(alphabet, k=size)) for size in sizes]
    result = Result(
        *(captured(text, most, draw) for text in texts[:2]),
        *(Excerpt.of(text, most) for text in texts[2:]),
        files=("/a/long/path" * 3,) * draw.choice([0, 1, 40]),
        notes=("A note." * 10,) * draw.randrange(4),
    )

    execution = fit(result, most)

    length = len(lay_out(execution, most))
    assert length <= most
    assert length > most * 0.7 or sum(sizes) < most
    shown = (execution.stdout, execution.stderr, execution.result, execution.error)
    for text, part in zip(texts, shown, strict=True):
        assert_accounts_for(part, text)
        assert part == text if len(text) <= most // 10 else part[0] == text[0]


@pytest.mark.parametrize("seed", range(30))
def test_output_that_is_read_from_a_position_is_counted_from_there(seed):
    draw = random.Random(seed)
    text = "".join(draw.choices("abc\n", k=draw.choice([400, 1200, 9000])))
    position = draw.randrange(len(text) + 1)

    shown = fit(Result(captured(text, 1000, draw).since(position)), 1000).stdout

    assert_accounts_for(shown, text[position:])
    assert shown == text[position:] or len(text) - position > 900


def test_a_character_cut_off_at_the_end_is_replaced():
    capture = Capture(100)
    capture.write("a漢".encode()[:-1])

    assert capture.drain(final=True) == Excerpt.of("a\ufffd")


@pytest.mark.anyio
async def test_a_program_that_prints_our_marker_is_not_mistaken_for_it(server):
    forged = "[... 5 characters left out ...]"
    code = f"""
for n in range(30): open(f"{{'name' * 20}}{{n}}.txt", "w").write("x")
print({forged!r})
for n in range(10000, 20000): print(n)"""

    reply = await server.python(code)

    stdout = reply.text.removeprefix(f"stdout:\n{forged}\n").partition("\nfiles written:")[0]
    assert stdout.startswith("10000\n10001\n")
    assert_accounts_for(stdout, "".join(f"{n}\n" for n in range(10000, 20000)))
    assert 7500 < len(reply.text) <= 8000
