"""The notices in which a background run's progress is kept, beside its session.

The run's own server writes `run`, whoever passes its output on writes `told`, and a reset `stop`.
"""

from __future__ import annotations

import json
from contextlib import suppress
from dataclasses import replace
from typing import TypeVar

from pydantic import BaseModel, ConfigDict

from ..protocol.excerpt import Excerpt
from ..request import Result
from ..sessions.persistent import unavailable
from ..sessions.session import Notices


class Status(BaseModel):
    """How far a run has come."""

    model_config = ConfigDict(ser_json_bytes="base64", val_json_bytes="base64")

    id: str
    call: int
    began: float
    posted: float
    timeout_s: float
    result: Result  # so far, while it is `running`

    def update(self, stdout: Excerpt, stderr: Excerpt, *, from_user_files: bool) -> None:
        self.result = replace(
            self.result, stdout=stdout, stderr=stderr, from_user_files=from_user_files
        )

    def fail(self, error: str) -> None:
        """End the run, with what it has printed."""
        self.result = replace(self.result, error=Excerpt.of(error), running=False)


class ReadPosition(BaseModel):
    """How much of a run has been passed on."""

    id: str
    chars: tuple[int, int] = (0, 0)  # of standard output and error
    has_ended: bool = False


_Notice = TypeVar("_Notice", Status, ReadPosition)


async def read_notice(notices: Notices, key: str, shape: type[_Notice]) -> _Notice | None:
    try:
        content = await notices.read_notice(key)
        return shape.model_validate(json.loads(content)) if content else None
    except ValueError:
        return None
    except OSError as error:
        raise unavailable(error) from error


async def write_notice(notices: Notices, key: str, notice: Status | ReadPosition | None) -> bool:
    content = json.dumps(notice.model_dump(mode="json")) if notice else ""
    with suppress(OSError):
        await notices.write_notice(key, content.encode())
        return True
    return False
