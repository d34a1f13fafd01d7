"""A checkpoint restores memory exactly, and a call writes only what it changed."""

import ctypes
import mmap
import random
from types import SimpleNamespace

import pytest

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.sandbox.protocol.messages import Build, Turn
from mcp_search_exec.sandbox.worker.machine.checkpoints import Checkpoint
from mcp_search_exec.sandbox.worker.machine.snapshots import load_snapshot

pytestmark = pytest.mark.slow

MB = 1 << 20
both_paths = pytest.mark.parametrize("mapped", [True, False], ids=["mapped", "copied"])


class Memory:
    """The part of a machine that checkpoints use."""

    descriptors = SimpleNamespace(save=list, restore=list)

    def __init__(self, build, mapped):
        private = {"flags": mmap.MAP_PRIVATE} if hasattr(mmap, "MAP_PRIVATE") else {}
        self._all = mmap.mmap(-1, 16 * MB, **private)
        self.address = ctypes.addressof(ctypes.c_char.from_buffer(self._all))
        self.memory_bytes = 0
        load_snapshot(self, build, may_map=mapped)

    def grow_to(self, size):
        self.memory_bytes = max(size, self.memory_bytes)

    def view(self, start, size):
        return memoryview(self._all)[start : start + size]


@both_paths
def test_any_series_of_changes_is_restored_exactly_in_bounded_space(tmp_path, mapped):
    draw = random.Random(5)
    expected = bytearray(draw.randbytes(2 * MB))
    (tmp_path / "snapshot").write_bytes(expected)
    build = Build("python", "winch", {}, {}, str(tmp_path / "snapshot"), "digest", {})
    folder = tmp_path / "checkpoint"
    machine = Memory(build, mapped)
    checkpoint = Checkpoint(machine, build, folder)
    history = []
    for number in range(1, 150):
        if draw.random() < 0.1:
            expected += bytes(draw.randint(1, 8) << 16)
            machine.grow_to(len(expected))
        for _ in range(draw.randint(1, 4)):
            size = draw.choice([1, 1, 5000, 70_000, 900_000])
            start = draw.randrange(len(expected) - size)
            same = expected[start : start + size]
            content = draw.choice([draw.randbytes(size), bytes(size), same])
            if history and draw.random() < 0.4:  # A page may return to what it once held.
                start, content = draw.choice(history[-6:])
            end = start + len(content)
            history.append((start, expected[start:end]))
            expected[start:end] = machine.view(start, len(content))[:] = content
        if number > 1 and draw.random() < 0.05:
            draw.choice(sorted(folder.iterdir())).unlink()  # as a temp cleaner might
        checkpoint.save(Turn("", None, f"state{number}", number, ""))
        if draw.random() < 0.3:
            machine = Memory(build, mapped)
            checkpoint = Checkpoint(machine, build, folder)
            assert checkpoint.restore().call == number

        assert machine.view(0, machine.memory_bytes).tobytes() == expected
        assert sum(path.stat().st_size for path in folder.iterdir()) < 2.2 * len(expected)


@pytest.mark.anyio
@both_paths
async def test_a_small_change_to_a_large_session_writes_little(tmp_path, monkeypatch, mapped):
    def files():
        return {path: path.stat() for path in tmp_path.rglob("*") if path.is_file()}

    (tmp_path / "temporary").mkdir()
    monkeypatch.setattr("tempfile.tempdir", str(tmp_path / "temporary"))
    async with Toolbox(Settings(session_dir=tmp_path / "kept", map_images=mapped)) as tools:
        fill = "var n = 0, big = new Float64Array(5e6).map((_, i) => i)"
        await tools.execute(f"{fill}; 0", language="js", session="s")
        before = files()
        run = await tools.execute("big[3e6] += ++n", language="js", session="s")
        written = [status.st_size for path, status in files().items() if path not in before]

    assert run.result == "3000001"
    assert sum(status.st_size for status in before.values()) > 70 * MB
    assert 0 < sum(written) < 2 * MB


@pytest.mark.anyio
@pytest.mark.parametrize(
    ("language", "leave", "look"),
    [
        ("python", "import json; json.mark = open('f', 'w')", "import json; 'mark' in dir(json)"),
        ("js", "Object.prototype.mark = new Uint8Array(2e6).fill(1).length", "'mark' in {}"),
    ],
)
async def test_a_reused_copy_of_the_snapshot_keeps_nothing_of_the_last_call(language, leave, look):
    async with Toolbox(Settings(workers=1, map_images=False, output_dir="off")) as tools:
        for _ in range(3):
            assert (await tools.execute(leave, language=language)).ok
            assert (await tools.execute(look, language=language)).result.lower() == "false"
