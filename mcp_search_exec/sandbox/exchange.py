"""The server's side of one job. `worker.main` lists the messages, and each is checked here."""

from __future__ import annotations

import asyncio
import logging
import math
from collections.abc import Awaitable, Callable, Iterator
from contextlib import contextmanager, suppress
from typing import Any

import anyio

from ..image import Image
from ..processes.worker import Worker, WorkerGoneError, checked
from ..text import shorten
from .documents import DocumentRequests
from .packages.allowance import Allowance
from .protocol.bodies import join_bodies, split_bodies
from .protocol.excerpt import EMPTY, Excerpt
from .protocol.messages import Job, Report
from .request import Documents, Web

logger = logging.getLogger(__name__)

# Beyond the program's own time: for restoring a session and copying files.
GRACE_S = 4.0
_SAVE_S = 30
_LAST_LOOK_S = 1.0
# A sound worker stays well within these.
_MAX_LISTED = 1000  # of notes, files or web requests
_MAX_NOTES_CHARS = 20_000
_MAX_PRINTED_CHARS = 10**15
_MAX_IMAGES_BYTES = 1 << 20
_NOT_DELIVERED = "The sandbox had to be ended, so no file that this call wrote was delivered."
_IMAGE_TYPES = ("image/png", "image/jpeg", "image/gif", "image/webp")

Engines = Callable[[bytes, float], Awaitable[tuple[str | None, bytes]]]  # `Calculator.answer`
OnOutput = Callable[[Excerpt, Excerpt], None]


class UnloadableError(Exception):
    """The worker could not set a machine up, so the code did not run."""

    def __init__(self, reason: str, module_is_damaged: bool) -> None:
        super().__init__(reason)
        self.module_is_damaged = module_is_damaged


async def run_job(
    worker: Worker,
    job: Job,
    web: Web | None,
    documents: Documents | None,
    packages: Allowance,
    engines: Engines,
    start_s: float,
    on_output: OnOutput | None,
) -> tuple[Report, list[Image]]:
    """If the worker dies or hangs, it is stopped, and the report holds the output seen so far.

    `start_s` is allowed on top, for a worker that is still starting.
    """
    stdout = stderr = EMPTY
    ends_at = anyio.current_time() + start_s + job.timeout_s + GRACE_S
    document_requests = DocumentRequests(worker, documents)
    try:
        with _time_limit(ends_at - anyio.current_time()) as move_limit:
            await worker.send({"run": job})
            while True:
                message, payload = await worker.receive()
                match message:
                    case {"report": fields}:
                        report = _checked_report(fields, job)
                        return report, _split_images(report, payload)
                    case {"output": [out, err]}:
                        stdout, stderr, *_ = _checked_report([out, err], job)
                        if on_output:
                            on_output(stdout, stderr)
                    case {"web": requests, "within_s": float(within_s)} if web:
                        requests = join_bodies(checked(list[dict[str, Any]], requests), payload)
                        _require(len(requests) <= _MAX_LISTED and within_s <= job.timeout_s + 1)
                        answers, bodies = None, b""
                        with anyio.move_on_after(within_s):
                            answers, bodies = split_bodies(await web(requests))
                        await worker.send({"answers": answers}, bodies)
                    case {"documents": dict(fields), "within_s": float(within_s)}:
                        document_requests.begin(fields, payload, within_s)
                    case {"file": bool(is_found)}:
                        document_requests.on_file(payload if is_found else None)
                    case {"engines": float(within_s)}:
                        problem, answer = await engines(payload, within_s)
                        await worker.send({"answers": problem}, answer)
                    case {"packages": wanted}:
                        move_limit(packages.deadline + GRACE_S)
                        delivery, added_s = await packages.answer(wanted)
                        move_limit(ends_at := ends_at + added_s)
                        await worker.send({"answers": [delivery, added_s]})
                    case {"unloadable": str(reason), "damaged": bool(damaged)}:
                        raise UnloadableError(shorten(reason, 500), damaged)
                    case _:
                        _require(False)
        report = Report(stdout, stderr, timed_out=True)
    except WorkerGoneError as gone:
        logger.warning("A sandbox worker was lost: %r", str(gone) or "it exited")
        reason = str(gone) or "the system may have run out of memory"
        error = (
            f"The sandbox process died during this call; {reason}. The next call gets a new one."
        )
        report = Report(stdout, stderr, error=Excerpt.of(error))
    finally:
        await document_requests.aclose()
    await worker.stop()
    return report._replace(notes=(_NOT_DELIVERED,)), []


async def save_checkpoint(worker: Worker) -> tuple[bool, str | None]:
    """Have the worker finish with its session. Gives whether it saved, and any disk error."""
    if worker.alive:
        with _time_limit(_SAVE_S), suppress(WorkerGoneError):
            await worker.send({"save": True})
            while "saved" not in (message := (await worker.receive())[0]):
                pass  # What is printed after the reply has no reader.
            problem = message.get("problem")
            return checked(bool, message["saved"]), shorten(str(problem), 200) if problem else None
    await worker.stop()
    return False, None


@contextmanager
def _time_limit(seconds: float) -> Iterator[Callable[[float], None]]:
    """Like `move_on_after`, but a server that was suspended first reads what came meanwhile."""
    loop = asyncio.get_running_loop()
    with anyio.CancelScope() as scope:

        def begin_last_look() -> None:
            scope.deadline = loop.time() + _LAST_LOOK_S

        timer = loop.call_later(seconds - _LAST_LOOK_S, begin_last_look)

        def move(to: float) -> None:
            nonlocal timer
            timer.cancel()
            scope.deadline = math.inf
            timer = loop.call_at(to - _LAST_LOOK_S, begin_last_look)

        try:
            yield move
        finally:
            timer.cancel()


def _require(is_sound: bool) -> None:
    if not is_sound:
        raise WorkerGoneError("it sent a malformed message")


def _checked_report(fields: object, job: Job) -> Report:
    report = checked(Report, fields)
    for text in filter(None, (report.stdout, report.stderr, report.value, report.error)):
        _require(text.kept_chars <= min(text.length, 2 * job.program.max_chars))
        _require(text.length < _MAX_PRINTED_CHARS)
    _require(max(map(len, (report.notes, report.files, report.images))) <= _MAX_LISTED)
    _require(sum(map(len, report.notes)) <= _MAX_NOTES_CHARS)
    _require(0 <= (report.resumed_call or 0) < (job.turn.number if job.turn else 1))
    return report


def _split_images(report: Report, payload: bytes) -> list[Image]:
    _require(all(kind in _IMAGE_TYPES and size > 0 for kind, size in report.images))
    _require(sum(size for _, size in report.images) == len(payload) <= _MAX_IMAGES_BYTES)
    images, start = [], 0
    for mime_type, size in report.images:
        images.append(Image(payload[start : start + size], mime_type))
        start += size
    return images
