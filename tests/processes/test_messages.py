"""What the server makes of a worker that lies, or dies."""

import json
import math
import sys
from contextlib import aclosing

import pytest

from mcp_search_exec import SandboxError, Settings, Toolbox
from mcp_search_exec.processes.channel import FRAME
from mcp_search_exec.processes.confinement.rights import Rights
from mcp_search_exec.processes.pool import Kind, Pool
from mcp_search_exec.sandbox.builds import preparation
from mcp_search_exec.sandbox.exchange import run_job
from mcp_search_exec.sandbox.protocol.excerpt import Excerpt
from mcp_search_exec.sandbox.protocol.messages import Job, Program, Report

pytestmark = pytest.mark.anyio


def frame(message, payload=b""):
    header = message if isinstance(message, bytes) else json.dumps(message).encode()
    return FRAME.pack(len(header), len(payload)) + header + payload


def report(payload=b"", **fields):
    return frame({"report": Report(**fields)}, payload)


async def run_with_worker_that_sends(data):
    async def web(requests):
        raise AssertionError("the requests were passed on")

    program = Program(**dict.fromkeys(Program._fields) | {"max_chars": 500})
    job = Job(**dict.fromkeys(Job._fields) | {"program": program, "timeout_s": 30})
    probe = Kind("tests.processes.probe", at_once=1)
    async with aclosing(Pool()) as pool, pool.lease(probe, "", Rights(1 << 30)) as worker:
        code = f"pipe = channel._output; pipe.write({data!r}); pipe.flush()"
        # It then waits, so that it is alive unless the server has stopped it.
        await worker.process.send({"code": f"{code}; import time; time.sleep(60)"})
        report, images = await run_job(worker.process, job, web, None, None, None, 0, None)
        return report, images, worker.process.alive


async def test_a_sound_report_passes_unchanged():
    data = report(b"picture", stdout=Excerpt.of("é\ud800"), images=[("image/png", 7)])
    got, images, alive = await run_with_worker_that_sends(data)

    assert (got.stdout.head, got.error, images[0].data, alive) == (
        "é\ud800",
        None,
        b"picture",
        True,
    )


LIES = {
    "not an object": frame(["report"]),
    "nested without end": frame(b"[" * 100_000),
    "too large": FRAME.pack(200 << 20, 0),
    "unknown": frame({"hello": 1}),
    "a wrong type": report(stdout="a"),
    "too much text": report(stdout=Excerpt.of("a" * 5000)),
    "a length below its text's": report(stdout=Excerpt("abc", "", 2)),
    "too much early text": frame({"output": [Excerpt.of("a" * 5000), Excerpt()]}),
    "too many notes": report(notes=[""] * 5000),
    "a call that never was": report(resumed_call=7),
    "not a picture": report(b"<p>", images=[("text/html", 3)]),
    "a wrong size": report(b"abc", images=[("image/png", 9)]),
    "no deadline": frame({"web": [], "within_s": math.nan}),
    "not requests": frame({"web": "abc", "within_s": 1.0}),
}


@pytest.mark.parametrize("lie", LIES)
async def test_a_worker_that_sends_nonsense_is_stopped_and_the_call_fails(lie):
    got, images, alive = await run_with_worker_that_sends(LIES[lie])

    assert "during this call; it sent" in got.error.head
    assert (got.stdout, images, alive) == (Excerpt(), [], False)


@pytest.mark.parametrize(
    ("source", "reason"),
    [
        (
            "raise RuntimeError('unsupported architecture')",
            "RuntimeError: unsupported architecture",
        ),
        ("import os; os._exit(7)", "it exited with status 7"),
        pytest.param(
            "import os; os.kill(os.getpid(), 9)",
            r"it was ended by signal 9 .* 3 GB of free memory",
            marks=pytest.mark.skipif(sys.platform == "win32", reason="it has no signals"),
        ),
    ],
)
async def test_a_builder_that_dies_gives_its_real_reason(tmp_path, monkeypatch, source, reason):
    (tmp_path / "dying.py").write_text(source, encoding="utf-8")
    monkeypatch.syspath_prepend(tmp_path)
    monkeypatch.setattr(preparation, "_BUILDER", Kind("dying", at_once=1))

    async with Toolbox(Settings(tools="execute_code", cache_dir=tmp_path / "cache")) as tools:
        with pytest.raises(SandboxError, match=rf"{reason}\.$"):
            await tools.execute("1", language="javascript")
