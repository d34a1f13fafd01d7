"""The notices in which a background run's progress is kept, beside its session.

`run` is written by the run's own server, `told` by whoever passes it on, and `stop` by a reset.
"""

from __future__ import annotations

import json
from contextlib import suppress
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from ..execution import BackgroundExecution
from ..protocol.messages import Stream
from ..sessions.persistent import unavailable
from ..sessions.session import Notices


class Run(BaseModel):
    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    id: str
    call: int
    began: float
    posted: float
    timeout_s: float
    streams: tuple[Stream, Stream] = (Stream(), Stream())
    outcome: BackgroundExecution | None = None


class Told(BaseModel):
    """How much of a run has been passed on."""

    id: str
    chars: tuple[int, int] = (0, 0)
    outcome: bool = False


_Notice = TypeVar("_Notice", Run, Told)


async def read_notice(notices: Notices, key: str, shape: type[_Notice]) -> _Notice | None:
    try:
        content = await notices.read_notice(key)
        return shape.model_validate(json.loads(content)) if content else None
    except ValueError:
        return None
    except OSError as error:
        raise unavailable(error) from error


async def write_notice(notices: Notices, key: str, notice: Run | Told | None) -> bool:
    content = json.dumps(notice.model_dump(mode="json")) if notice else ""
    with suppress(OSError):
        await notices.write_notice(key, content.encode())
        return True
    return False


async def read_told(notices: Notices, run: Run) -> Told:
    told = await read_notice(notices, "told", Told)
    return told if told and told.id == run.id else Told(id=run.id)


def new_output(streams: tuple[Stream, Stream], told: tuple[int, int], room: int) -> list[str]:
    """The end of what each stream has gained. A short one leaves its room to the other."""
    gains = [max(stream.length - chars, 0) for stream, chars in zip(streams, told, strict=True)]
    texts = []
    for stream, gain, other in zip(streams, gains, reversed(gains), strict=True):
        shown = min(gain, max(room // 2, room - other))
        text = stream.tail[-shown:] if shown else ""
        if len(text) < gain:
            # From the start of a line, since half a number reads as another number.
            text = text[text.find("\n", 0, len(text) // 2) + 1 :]
            text = f"[... {gain - len(text):,} characters left out ...]\n{text}"
        texts.append(text)
    return texts
