"""The table of host calls: what crosses it, what it refuses, and whose fault an error is."""

import hashlib
import inspect
import json
import random

import pytest

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.sandbox.worker.files.descriptors import Descriptors
from mcp_search_exec.sandbox.worker.files.tree import Tree
from mcp_search_exec.sandbox.worker.hostcalls import table
from mcp_search_exec.sandbox.worker.machine.machine import Machine

ODD_VALUES = [
    *("", "en-US", "UTC", "a", "../..", "\ud800\0", "x" * 5000, "long", "md5", "[", "latn"),
    *(-1, 0, 1e308, 2**62, None, True, [], {}, [{}], {"$bytes": 0}, {"$bytes": 7}),
]


@pytest.fixture
def machine(tmp_path):
    """All that host calls use of a machine, without a guest."""
    machine = Machine.__new__(Machine)
    machine.attached, machine.attached_bytes, machine.ask_web = [], 0, None
    machine.ask_installer = machine.ask_documents = machine.ask_engines = None
    machine.saved_formulas = [set(), set(), set()]
    machine.deadline = float("inf")
    machine.files = Tree({})
    machine.descriptors = Descriptors(machine.files)
    machine.files.attach(str(tmp_path), [])
    machine.files.begin_call(1 << 20, tuple)
    yield machine
    machine.files.close()


def ask(machine, request, **own_calls):
    table.attach(machine, memoryview(b"attached"))
    return json.loads(table.answer(machine, memoryview(json.dumps(request).encode()), own_calls)[0])


@pytest.mark.parametrize("name", table.CALLS)
def test_any_arguments_get_a_value_or_a_short_refusal(machine, caplog, name):
    function, chance = table._find(name), random.Random(name)
    kinds = [kind for kind in table._parameters(function) if kind is not Machine]
    assert len(table._parameters(function)) == len(inspect.signature(function).parameters)
    restored = [b"" if value == {"$bytes": 0} else value for value in ODD_VALUES]
    fitting = [
        [value for value, seen in zip(ODD_VALUES, restored, strict=True) if table._fits(seen, kind)]
        for kind in kinds
    ]
    for _ in range(100):
        arguments = [
            chance.choice(chance.choice([*[few or [0]] * 5, ODD_VALUES])) for few in fitting
        ]
        reply = ask(machine, [name, *arguments])
        assert "value" in reply or len(reply["error"]) <= 300
        assert not caplog.records, arguments


@pytest.mark.parametrize("request_", [5, [], {}, ["unknown"], ["random"], ["random", "7"]])
def test_a_malformed_request_is_refused(machine, request_):
    assert ask(machine, request_)["code"] == "refused"


def test_a_bug_in_a_host_function_is_logged_and_not_blamed_on_the_program(machine, caplog):
    def broken(text: str) -> int:
        return text + 1

    assert ask(machine, ["broken", "a"], broken=broken)["code"] == "bug"
    assert caplog.records[0].exc_info[0] is TypeError


def test_size_is_checked_before_anything_is_parsed(machine, monkeypatch):
    reply, _ = table.answer(machine, memoryview(b"[" * (table.MAX_JSON_BYTES + 1)), {})
    assert "too large" in reply

    monkeypatch.setattr(table, "MAX_ATTACHED_BYTES", 1000)
    table.attach(machine, memoryview(bytes(1001)))
    assert machine.attached == []
    assert "too large" in ask(machine, ["random", 1])["error"]
    assert "value" in ask(machine, ["random", 1])


@pytest.mark.anyio
async def test_both_languages_pass_large_bytes_and_are_refused_large_json(isolated_environment):
    python = """
from _sandbox import door
print(door.ask("digest", "md5", [b"x" * 100_000_000, "é"], None), len(door.ask("random", 9)))
door.ask("web", [[]] * 8_000_000)"""
    javascript = """
const { createHash, randomBytes } = require("crypto");
const bytes = Buffer.alloc(100_000_001, 120).subarray(1);
console.log(createHash("md5").update(bytes).update("é").digest("hex"), randomBytes(9).length);
await web.fetch("x".repeat(30e6))"""
    expected = hashlib.md5(b"x" * 100_000_000 + "é".encode()).hexdigest()
    async with Toolbox(Settings(tools="execute_code", output_dir="off")) as tools:
        for language, code in ("python", python), ("javascript", javascript):
            execution = await tools.execute(code, language=language)
            assert execution.stdout.split() == [expected, "9"]
            assert "too large" in execution.error
