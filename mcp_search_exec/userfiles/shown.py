"""Finds the files that `show_files` names: a user's outputs, and what is in a mount."""

from __future__ import annotations

import os
import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import dataclass, replace
from typing import BinaryIO

import anyio

from ..caller import Caller
from ..errors import InputError
from ..folders import open_within, version_of
from ..paths import unquoted
from .inputs import HostFile, Inputs, OwnOutput
from .names import as_typed
from .outputs import Outputs, owner_of
from .retention import Output

# An older file of the same name may be from another chat, and would pass for the one meant.
_RECENT_S = 600


@dataclass(frozen=True)
class Shown:
    name: str
    content: BinaryIO
    can_change: bool
    output: str | None = None  # its name among the user's outputs, if it is one

    @property
    def size(self) -> int:
        return os.fstat(self.content.fileno()).st_size

    @property
    def version(self) -> str:
        """Differs once the file has changed."""
        return str(version_of(os.fstat(self.content.fileno()))) if self.can_change else "final"


class ShownFiles:
    def __init__(self, outputs: Outputs, inputs: Inputs) -> None:
        self._outputs = outputs
        self._inputs = inputs

    async def find(self, typed: str, session: str | None, caller: Caller) -> str:
        """The file's full path or link. An output may also be named as the code named it."""
        source = await self._meant(unquoted(typed), session, caller)
        (await self._open(source, caller)).close()
        if isinstance(source, OwnOutput):
            return await self._outputs.address(caller, source.name)
        return str(source.folder / source.relative) if caller.origin is None else unquoted(typed)

    @asynccontextmanager
    async def opened(self, address: str, caller: Caller) -> AsyncIterator[Shown]:
        """The file at an address that `find` gave. Errors are worded for the user."""
        try:
            source = await self._locate(address, caller)
            file = source and await self._open(source, caller)
        except InputError:
            source = file = None
        if not (source and file):
            raise InputError(
                "The file can no longer be opened. Ask the assistant to show it again."
            )
        # Over HTTP nobody edits an output, and each replica has a copy with times of its own.
        can_change = isinstance(source, HostFile) or caller.origin is None
        output = source.name if isinstance(source, OwnOutput) else None
        with file:
            yield Shown(source.name.rpartition("/")[2], file, can_change, output)

    async def code_wrote(self, file: Shown, caller: Caller, within_s: float) -> bool:
        """Whether code wrote it so lately, and the user has not changed it."""
        if file.output is None:
            return False
        modified = os.fstat(file.content.fileno()).st_mtime
        return any(
            each.name == file.output
            and each.source
            and each.modified > time.time() - within_s
            and (each.modified == modified or not file.can_change)
            for each in await self._outputs.named(owner_of(caller), file.output.partition("/")[2])
        )

    async def _meant(self, typed: str, session: str | None, caller: Caller) -> HostFile | OwnOutput:
        owner = owner_of(caller)
        path = typed.removeprefix("/work/").removeprefix("./").removeprefix("/")
        namesakes: list[Output] = []
        for spelling in dict.fromkeys((path, as_typed(path))):
            if session and (held := await self._outputs.in_session(owner, session, spelling)):
                return OwnOutput(held.name)
            namesakes = namesakes or await self._outputs.named(owner, spelling)
        if not session and namesakes and namesakes[0].modified > time.time() - _RECENT_S:
            return OwnOutput(namesakes[0].name)
        if found := await self._locate(typed, caller):
            return found
        if not namesakes:
            raise InputError(
                "It is not a file that code wrote, nor one in a mount. Pass a path or link from a "
                "reply of execute_code. Save a chart first, as with plt.savefig."
            )
        other = await self._outputs.address(caller, namesakes[0].name)
        lack = "That session has no such file" if session else "It was not written lately"
        raise InputError(f"{lack}. For the last file of this name, pass {other}")

    async def _locate(self, typed: str, caller: Caller) -> HostFile | OwnOutput | None:
        if name := await self._outputs.name_of(caller, typed):
            return OwnOutput(name)
        unasked = replace(caller, confirm=None)  # So no file outside the mounts is found.
        try:
            return await anyio.to_thread.run_sync(self._inputs.find_on_host, typed, unasked)
        except (InputError, ValueError, OSError):
            return None

    async def _open(self, source: HostFile | OwnOutput, caller: Caller) -> BinaryIO:
        if isinstance(source, OwnOutput):
            return await self._outputs.open(owner_of(caller), source.name)
        try:
            return await anyio.to_thread.run_sync(open_within, source.folder, source.relative)
        except OSError as error:
            raise InputError(f"It cannot be read: {error.strerror}.") from None
