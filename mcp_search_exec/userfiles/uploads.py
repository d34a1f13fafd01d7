"""Finds a user's uploads again, for a model that was never told of them."""

from __future__ import annotations

import time

from ..caller import Caller
from .names import upload_name
from .outputs import Outputs, owner_of
from .retention import Output

# An older upload is from another chat, and would pass for a new file of the same name.
RECENT_S = 24 * 3600


def is_recent(upload: Output) -> bool:
    return upload.modified > time.time() - RECENT_S


async def latest_uploads(outputs: Outputs, caller: Caller) -> list[Output]:
    """The newest of each name, the newest first."""
    by_name: dict[str, Output] = {}
    for upload in await outputs.uploads(owner_of(caller)):
        by_name.setdefault(upload.path, upload)
    return list(by_name.values())


async def upload_named(outputs: Outputs, caller: Caller, typed: str) -> Output | None:
    """The newest upload of this name, if it is a bare name."""
    if "/" in typed or "\\" in typed:
        return None
    namesakes = await outputs.named(owner_of(caller), upload_name(typed))
    return next((each for each in namesakes if not each.source), None)


async def upload_like(outputs: Outputs, caller: Caller, typed: str) -> Output | None:
    """A recent upload of this name in any case, whatever folder is typed before it."""
    name = upload_name(typed).casefold()
    recent = filter(is_recent, await latest_uploads(outputs, caller))
    return next((each for each in recent if each.path.casefold() == name), None)


def describe_age(upload: Output) -> str:
    seconds = time.time() - upload.modified
    for unit, length_s in (("day", 86_400), ("hour", 3600), ("minute", 60)):
        if (count := int(seconds // length_s)) > 0:
            return f"{count} {unit}{'s' * (count > 1)} ago"
    return "just now"
