"""The user's files and earlier outputs, as fetch_page's `url` names them."""

from __future__ import annotations

import re
from contextlib import ExitStack, suppress
from pathlib import Path

import anyio

from ..caller import Caller
from ..errors import InputError
from ..fetch.page import File
from ..paths import unquoted
from ..text import describe_size
from ..userfiles.inputs import Inputs
from ..userfiles.outputs import Outputs

MAX_BYTES = 100 << 20

_PATH = re.compile(r"/(?!/)|\\|~|\.\.?[/\\]|[a-z]:[/\\]|file:|[$%]", re.IGNORECASE)
# A name or a relative path. Its first folder has no dot or port, as a host would.
_RELATIVE = re.compile(r"(?!www\.|localhost/)([^/\\:.]+[/\\].*|[^/\\:]+)\.(?P<suffix>\w+)", re.I)
# No host's name ends in one of these. Others, such as .md and .zip, may be either.
_ONLY_FILES = re.compile(
    r"pdf|(doc|xls|ppt)[xm]?|od[tsp]|rtf|epub|txt|log|[ct]sv|jsonl?|xml|html?|ipynb|eml|msg"
    r"|png|jpe?g|gif|webp|tiff?|heic|svg",
    re.IGNORECASE,
)


class PageFiles:
    def __init__(self, inputs: Inputs, outputs: Outputs) -> None:
        self._inputs, self._outputs = inputs, outputs

    async def read(self, typed: str | Path, caller: Caller) -> File | None:
        """Found and consented to as for input_files. None if `typed` is an address on the web."""
        if isinstance(typed, Path):
            return await self._read(typed, caller)
        address = unquoted(typed)
        relative = _RELATIVE.fullmatch(address)
        if (
            _PATH.match(address)
            or (relative and _ONLY_FILES.fullmatch(relative["suffix"]))
            or await self._outputs.name_of(caller, address)
        ):
            return await self._read(typed, caller)
        if relative:
            with suppress(InputError):  # A relative path never makes the user be asked.
                return await self._read(typed, caller)
        return None

    async def _read(self, typed: str | Path, caller: Caller) -> File:
        with ExitStack() as opened:
            file = await self._inputs.open_to_read(typed, caller, opened)
            content = await anyio.to_thread.run_sync(file.content.read, MAX_BYTES + 1)
        if len(content) > MAX_BYTES:
            raise InputError(
                f"{file.name} is over the {describe_size(MAX_BYTES)} that fetch_page reads. Work "
                "on it with execute_code."
            )
        return File(file.name, content)
