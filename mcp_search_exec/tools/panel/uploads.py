"""Keeps the files that the user drops on the panel, and puts them into a session."""

from __future__ import annotations

import base64
import json
import secrets
from collections.abc import Mapping
from contextlib import suppress
from typing import Any

from ...caller import Caller
from ...errors import InputError, ToolError
from ...settings import PREFIX
from ...text import describe_size
from ...userfiles.names import upload_name
from ...userfiles.outputs import Outputs, owner_of
from ...userfiles.pieces import Pieces
from ...userfiles.placing import REPLACING
from ...userfiles.uploads import describe_age, is_recent, latest_uploads
from ..execute_code import ExecuteCode

_LISTED = 10


def read_session(given: str) -> str | None:
    """A session's name as `execute_code` reads it."""
    name = " ".join(given.split())
    return None if name.lower() in ("", "none", "null") else name


def new_session() -> str:
    return f"files-{secrets.token_hex(3)}"


def quoted(name: str) -> str:
    return json.dumps(name, ensure_ascii=False)


class Uploads:
    def __init__(self, outputs: Outputs, execute_code: ExecuteCode) -> None:
        self._outputs = outputs
        self._execute_code = execute_code
        self._pieces = Pieces()

    def close(self) -> None:
        self._pieces.close()

    async def earlier(self, session: str, caller: Caller) -> dict[str, Any]:
        """The recent uploads and those that the session has, the newest first."""
        listed = []
        for upload in await latest_uploads(self._outputs, caller):
            held = await self._outputs.in_session(owner_of(caller), session, upload.path)
            is_held = held is not None and held.name == upload.name
            if is_held or is_recent(upload):
                about = {"name": upload.path, "size": upload.size, "age": describe_age(upload)}
                listed.append({**about, "in_session": is_held})
        return {"uploads": listed[:_LISTED]}

    async def receive(self, piece: Mapping[str, Any], caller: Caller) -> dict[str, Any]:
        """Gives the ticket for the next piece or, after the last, what became of the file."""
        if piece["size"] > self._outputs.max_upload_bytes:
            limit = describe_size(self._outputs.max_upload_bytes)
            raise InputError(f"It is over the limit of {limit} ({PREFIX}DISK_MB).")
        try:
            data = base64.b64decode(piece["data"], validate=True)
        except ValueError:
            raise InputError("It was damaged on the way. Try again.") from None
        end = piece["offset"] + len(data)
        if end > piece["size"] or (end < piece["size"] and not data):
            raise InputError("It changed while it was being sent. Try again.")
        try:
            last = piece["ticket"] or None
            ticket = await self._pieces.add(caller.user, last, piece["offset"], data)
            if end < piece["size"]:
                return {"ticket": ticket}
            with self._pieces.take(ticket) as file:
                address = await self._outputs.upload(caller, piece["name"], file)
        except OSError as error:
            raise InputError(f"It could not be stored: {error.strerror or error}.") from error
        session = read_session(piece["session"]) or new_session()
        return await self._place(address, upload_name(piece["name"]), end, session, caller)

    async def _place(
        self, address: str, name: str, size: int, session: str, caller: Caller
    ) -> dict[str, Any]:
        """`news` is for the model."""
        # Both languages share a session's files, and after a first launch this one is ready sooner.
        placing = {"code": "", "language": "js", "session": session, "input_files": [address]}
        execution = None
        with suppress(ToolError):  # The file is kept, and the model hears why when it asks for it.
            execution = await self._execute_code.run(placing, caller)
        placed = execution is not None and execution.ok
        notes = execution.notes if execution else ()
        replaced = placed and any(note.endswith(f"{REPLACING}).") for note in notes)
        if placed:
            news = (
                f"The user added the file {quoted(f'/work/{name}')} ({describe_size(size)}"
                f"{REPLACING * replaced}) to execute_code's session {quoted(session)}. For another "
                "session, pass its name in input_files."
            )
        else:
            news = (
                f"The user uploaded {quoted(name)} ({describe_size(size)}). Pass that name in "
                "execute_code's input_files."
            )
        outcome = {"placed": placed, "replaced": replaced, "session": session, "news": news}
        return {"name": name, "address": address, **outcome}
