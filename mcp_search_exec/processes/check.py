"""Finds out how this system confines workers, by starting one of each sort and asking it."""

from __future__ import annotations

import sys
import tempfile

import anyio

from ..errors import SandboxError
from ..settings import PREFIX
from .channel import Message
from .confinement import PROTECTIONS
from .confinement.rights import Rights
from .worker import Worker, WorkerGoneError, checked

# Elsewhere a mistake of ours could break every worker, so confinement is tried before it is used.
IS_TESTED_HERE = sys.platform == "linux"
_PROBE_WORKER = f"{__package__}.probe_worker"
_MAX_TRIAL_S = 20


async def why_confinement_fails(*, writes: bool) -> str | None:
    """What stops a confined worker and not a free one. No outside input has a say in this."""
    fault = await _ask(writes, confined=True)
    if isinstance(fault, str) and not isinstance(await _ask(writes, confined=False), str):
        return fault
    return None


async def describe_confinement() -> list[tuple[bool, str]]:
    """Lines for `doctor`, each with whether it tells of a protection that is in force."""
    code, pages = await _describe(writes=True), await _describe(writes=False)
    if code == pages:
        return code
    groups = (("code", code), ("pages", pages))
    return [(holds, f"for {job}: {line}") for job, lines in groups for holds, line in lines]


async def _ask(writes: bool, *, confined: bool) -> Message | str:
    """The probe worker's answer, or why it gave none."""
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            rights = Rights(1 << 30, writable=[folder] if writes else [])
            worker = await Worker.start(_PROBE_WORKER, rights if confined else None)
            try:
                with anyio.fail_after(_MAX_TRIAL_S):
                    await worker.send({"writable": rights.writable})
                    return (await worker.receive())[0]
            except WorkerGoneError as error:
                return str(error) or await worker.describe_exit()
            finally:
                await worker.stop()
    except OSError as error:
        return str(error) or "it did not answer"


async def _describe(*, writes: bool) -> list[tuple[bool, str]]:
    answer = await _ask(writes, confined=True)
    if isinstance(answer, str):
        if not IS_TESTED_HERE and await why_confinement_fails(writes=writes):
            return [(False, f"none, because a confined worker fails here ({answer})")]
        raise SandboxError(f"A confined worker failed ({answer}). Set {PREFIX}CONFINE=false.")
    in_force = checked(dict[str, list[str]], answer.get("in_force"))
    refused = checked(dict[str, str], answer.get("refused"))
    lines = [
        (True, f"{name} stops {', '.join(stops)}") for name, stops in in_force.items() if stops
    ]
    lines += [(False, f"{name} is not in force: {why}") for name, why in refused.items()]
    if gaps := [gap for gap in PROTECTIONS if not any(gap in stops for stops in in_force.values())]:
        lines.append((False, f"the system does not stop {', '.join(gaps)}"))
    return lines
