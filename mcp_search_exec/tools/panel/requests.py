"""Answers the requests of the panel's page, in JSON.

The page can reach the server only by calling a listed tool. So they come as calls of `show_files`
with a `panel` argument, which its schema leaves out.
"""

from __future__ import annotations

import base64
import json
import secrets
from collections.abc import Mapping
from typing import Any

import anyio
from cachetools import TTLCache

from ...caller import Caller
from ...errors import InputError
from ...policy.ledger import HOUR_S
from ...policy.policy import Policy
from ...userfiles.media import media_type
from ...userfiles.shown import Shown, ShownFiles
from ..arguments import read_arguments
from ..tool import Schema
from .previews import Previews
from .uploads import Uploads

# Claude Desktop replaces a result of over 150,000 characters. These keep each under 130,000.
_PIECE_BYTES = 3 * 32_000  # As a multiple of 3, the pieces' base64 can be joined.
_PART_CHARS = 64_000  # Escaping can double JSON that is sent as text.
_KEPT_CHARS, _KEPT_S = 64 << 20, 120

_TEXT, _COUNT = {"type": "string", "default": ""}, {"type": "integer", "minimum": 0, "default": 0}
_REQUEST: Schema = {
    "properties": {
        "panel": {
            "type": "string",
            "enum": ["describe", "preview", "read", "upload", "uploads", "part"],
        },
        **dict.fromkeys(("file", "version", "name", "data", "session", "ticket"), _TEXT),
        **dict.fromkeys(("offset", "size"), _COUNT),
        "page": {"type": "integer", "minimum": 1, "default": 1},
    },
    "required": ["panel"],
}


class Panel:
    def __init__(
        self, files: ShownFiles, previews: Previews, uploads: Uploads, policy: Policy
    ) -> None:
        self._policy = policy
        self._files = files
        self._previews = previews
        self._uploads = uploads
        # By user and ticket, the answers that are too long for one result.
        self._long: TTLCache[tuple[str, str], str] = TTLCache(_KEPT_CHARS, _KEPT_S, getsizeof=len)

    async def answer(self, arguments: Mapping[str, object], caller: Caller) -> str:
        request, _ = read_arguments(_REQUEST, arguments)
        match request["panel"]:
            case "part":
                return self._part(caller, request["ticket"], request["offset"])
            case "upload":
                answer = await self._uploads.receive(request, caller)
            case "uploads":
                answer = await self._uploads.earlier(request["session"], caller)
            case _:
                answer = await self._about_file(request, caller)
        text = json.dumps(answer)
        if len(text) <= _PART_CHARS or request["panel"] == "read":
            return text
        ticket = secrets.token_hex(16)
        self._long[caller.user, ticket] = text
        return json.dumps({"ticket": ticket, "parts": list(range(0, len(text), _PART_CHARS))})

    def _part(self, caller: Caller, ticket: str, offset: int) -> str:
        if (text := self._long.get((caller.user, ticket))) is None:
            raise InputError("It was interrupted. Ask the assistant to show it again.")
        return text[offset : offset + _PART_CHARS]

    async def _about_file(self, request: Mapping[str, Any], caller: Caller) -> dict[str, Any]:
        async with self._files.opened(request["file"], caller) as file:
            about = {"name": file.name, "size": file.size, "version": file.version}
            if request["panel"] == "describe":
                return {**about, "type": media_type(file.name)}
            await self._note_reading(file, caller)
            if request["panel"] == "preview":
                answer = await self._previews.make(file, request["page"])
            else:
                answer = await anyio.to_thread.run_sync(_piece, file, request["offset"])
            # Checked last, so that a change during the reading counts too.
            if file.version != (request["version"] or about["version"]):
                raise InputError("The file has changed. Ask the assistant to show it again.")
        return answer

    async def _note_reading(self, file: Shown, caller: Caller) -> None:
        """A model can make the panel's requests too, and so read the file.

        What code has just made from the user's files finds them in play. Otherwise it holds none.
        """
        in_play = await self._policy.files_are_in_play(caller)
        if in_play or not await self._files.code_wrote(file, caller, HOUR_S):
            await self._policy.note_user_files(caller)


def _piece(file: Shown, offset: int) -> dict[str, Any]:
    file.content.seek(min(offset, file.size))
    data, end = file.content.read(_PIECE_BYTES), file.content.tell()
    return {"data": base64.b64encode(data).decode(), "next": end if end < file.size else None}
