"""Finds the files that `show_files` names: a user's outputs, and what is in a mount."""

from __future__ import annotations

import time
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from dataclasses import replace
from typing import BinaryIO

import anyio

from ..caller import Caller
from ..errors import InputError
from ..folders import open_within
from ..paths import unquoted
from ..text import shorten
from .inputs import HostFile, Inputs, OwnOutput
from .outputs import Outputs, owner_of
from .retention import Output

# An older file of the same name may be from another chat, and would pass for the one meant.
_RECENT_S = 600


class ShownFiles:
    def __init__(self, outputs: Outputs, inputs: Inputs) -> None:
        self._outputs = outputs
        self._inputs = inputs

    async def find(self, typed: str, session: str | None, caller: Caller) -> str:
        """The file's full path or link. An output may also be named as the code named it."""
        typed, owner = unquoted(typed), owner_of(caller)
        path = typed.removeprefix("/work/").removeprefix("./").removeprefix("/")
        namesakes = await self._outputs.named(owner, path)
        held = await self._outputs.in_session(owner, session, path) if session else None
        source: HostFile | OwnOutput
        if meant := held or _recent(namesakes):
            source = OwnOutput(meant.name)
        elif found := await self._locate(typed, caller):
            source = found
        elif namesakes:
            older = await self._address(OwnOutput(namesakes[0].name), caller)
            raise InputError(f"{typed} was not written lately. For the older file, pass {older}")
        else:
            raise _unknown(typed)
        (await self._open(source, caller)).close()
        if isinstance(source, OwnOutput):
            return await self._address(source, caller)
        return str(source.folder / source.relative) if caller.origin is None else typed

    @asynccontextmanager
    async def opened(self, address: str, caller: Caller) -> AsyncIterator[tuple[str, BinaryIO]]:
        """The name and content of a file at an address that `find` gave."""
        if not (source := await self._locate(address, caller)):
            raise InputError("The file is no longer there.")
        with await self._open(source, caller) as file:
            yield source.name.rpartition("/")[2], file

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
            raise InputError(f"{source.name} cannot be read: {error.strerror}.") from None

    async def _address(self, output: OwnOutput, caller: Caller) -> str:
        path = self._outputs.folder(owner_of(caller)) / output.name
        if caller.origin is None:
            return str(path)
        return (await self._outputs.links(caller, [path]))[0]


def _recent(namesakes: list[Output]) -> Output | None:
    return next((each for each in namesakes if each.modified > time.time() - _RECENT_S), None)


def _unknown(typed: str) -> InputError:
    return InputError(
        f'"{shorten(typed, 300)}" is not a file that code wrote, nor one in a mount. Pass a path '
        "or link from a reply of execute_code. Save a chart first, as with plt.savefig."
    )
