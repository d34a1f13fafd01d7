"""The parts that run in the worker, given input that no well-behaved guest would send."""

import itertools
import random
from types import SimpleNamespace

import pytest

from mcp_search_exec.sandbox.worker.languages.javascript import deadline
from mcp_search_exec.sandbox.worker.languages.javascript.rewrite import rewrite
from mcp_search_exec.sandbox.worker.machine.stops import DeadlineError
from tests.sandbox.javascript import recordings

PROGRAMS = [snippet.code for path in recordings.FILES for snippet in recordings.read(path)]


@pytest.mark.parametrize("keep", [False, True])
def test_the_rewrite_keeps_every_line_of_any_text(keep):
    chance = random.Random(1)
    for _ in range(1500):
        code = chance.choice(PROGRAMS)
        cut, other = chance.randrange(len(code)), chance.choice(PROGRAMS)
        code = chance.choice(
            [
                code.replace(" ", "\n"),
                code.replace(" ", " /* a\nb */ "),
                code[:cut] + code[cut + chance.randrange(9) :],
                code[:cut] + other[chance.randrange(len(other)) :],
            ]
        )
        assert rewrite(code, keep_declarations=keep).code.count("\n") == code.count("\n") + 1, code


@pytest.mark.parametrize(
    "code",
    ["[" * 5000 + "]" * 5000, "{\n" * 5000 + "var a" + "}" * 5000, "if (a) 1\nelse " * 2000 + "2"],
    ids=["arrays", "blocks", "branches"],
)
def test_the_rewrite_survives_deep_nesting(code):
    assert rewrite(code, keep_declarations=True).understood


@pytest.mark.parametrize("piece", ["var a = 1\n", "/a/v;", "async () => 1;", "if (a) {} else\n"])
def test_the_rewrite_stops_part_way_at_the_deadline(monkeypatch, piece):
    clock = SimpleNamespace(monotonic=itertools.count().__next__)
    monkeypatch.setattr(deadline, "time", clock)
    with deadline.until(50), pytest.raises(DeadlineError):
        rewrite(piece * 100 + ";", keep_declarations=True)
    assert rewrite(piece * 100 + ";", keep_declarations=True).understood
