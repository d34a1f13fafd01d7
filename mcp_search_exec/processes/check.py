"""Finds out how this system confines workers, by starting one of each sort and trying it."""

from __future__ import annotations

import socket
import sys
import tempfile
from pathlib import Path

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
_MEMORY_BYTES = 1 << 30


async def why_confinement_fails(*, writes: bool) -> str | None:
    """What stops a confined worker and not a free one. No outside input has a say in this."""
    fault = await _ask(writes, confined=True)
    if isinstance(fault, str) and not isinstance(await _ask(writes, confined=False), str):
        return fault
    return None


async def describe_confinement(*, writes_mounts: bool = False) -> list[tuple[bool, str]]:
    """Lines for `doctor`, each with whether it tells of a protection that is in force."""
    code = await _describe(writes=True, only_scratch=not writes_mounts)
    pages = await _describe(writes=False)
    if code == pages:
        return code
    groups = (("code", code), ("pages", pages))
    return [(holds, f"for {job}: {line}") for job, lines in groups for holds, line in lines]


async def _ask(
    writes: bool, *, confined: bool, only_scratch: bool = True, targets: Message | None = None
) -> Message | str:
    """The probe worker's answer, or why it gave none. `targets` are what it must not reach."""
    try:
        with tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder:
            rights = Rights(_MEMORY_BYTES, (), [folder] if writes else [], only_scratch)
            worker = await Worker.start(_PROBE_WORKER, rights if confined else None)
            try:
                with anyio.fail_after(_MAX_TRIAL_S):
                    await worker.send({"writable": rights.writable, "targets": targets})
                    return (await worker.receive())[0]
            except WorkerGoneError as error:
                return str(error) or await worker.describe_exit()
            finally:
                await worker.stop()
    except OSError as error:
        return str(error) or "it did not answer"


async def _describe(*, writes: bool, only_scratch: bool = True) -> list[tuple[bool, str]]:
    with (
        tempfile.TemporaryDirectory(ignore_cleanup_errors=True) as folder,
        socket.create_server(("127.0.0.1", 0)) as listener,
    ):
        (file := Path(folder, "forbidden")).touch()
        port = listener.getsockname()[1]
        targets = {"file": str(file), "port": port, "memory_bytes": _MEMORY_BYTES}
        answer = await _ask(writes, confined=True, only_scratch=only_scratch, targets=targets)
    if isinstance(answer, str):
        if not IS_TESTED_HERE and await why_confinement_fails(writes=writes):
            return [(False, f"none, because a confined worker fails here ({answer})")]
        raise SandboxError(f"A confined worker failed ({answer}). Set {PREFIX}CONFINE=false.")
    in_force = checked(dict[str, list[str]], answer.get("in_force"))
    refused = checked(dict[str, str], answer.get("refused"))
    possible = checked(list[str], answer.get("possible"))
    # A layer counts only for what the probe then failed to do.
    held = {name: [it for it in stops if it not in possible] for name, stops in in_force.items()}
    lines = [(True, f"{name} stops {', '.join(stops)}") for name, stops in held.items() if stops]
    lines += [(False, f"{name} is not in force: {why}") for name, why in refused.items()]
    if gaps := [gap for gap in PROTECTIONS if not any(gap in stops for stops in held.values())]:
        lines.append((False, f"the system does not stop {', '.join(gaps)}"))
    return lines
