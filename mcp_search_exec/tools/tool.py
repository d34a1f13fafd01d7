"""What every tool has in common."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from ..caller import Caller
from ..image import Image

Schema = Mapping[str, Any]


@dataclass(frozen=True)
class Definition:
    """A tool's entry in `tools/list`."""

    name: str
    title: str
    description: str
    parameters: Schema
    read_only: bool
    open_world: bool
    destructive: bool = False


@dataclass(frozen=True)
class Reply:
    """What a model is shown."""

    text: str
    images: tuple[Image, ...] = ()
    is_error: bool = False


@dataclass(frozen=True)
class Refusal(Reply):
    """The reply to a call that was not started, which metrics count apart from failures."""

    is_error: bool = True


class Tool(Protocol):
    @property
    def definition(self) -> Definition: ...

    async def run(self, arguments: Mapping[str, object]) -> Any:
        """The typed result, a dataclass. Arguments are read as leniently as by `call`."""
        ...

    async def call(self, arguments: Mapping[str, object], caller: Caller) -> Reply:
        """Answer a call whose arguments are as the model typed them. May raise `ToolError`."""
        ...
