"""The `show_files` tool, for clients that can open its panel (server/app).

The panel reads the reply too (server/app/reply.js): the files, the session, and what is not shown.
"""

from __future__ import annotations

from collections.abc import Mapping

from ..caller import Caller
from ..errors import InputError, ToolError
from ..text import describe_size, shorten
from ..userfiles.shown import ShownFiles
from .arguments import read_addresses, read_arguments
from .panel.requests import Panel
from .panel.uploads import Uploads, new_session, quoted, read_session
from .tool import Definition, Reply, Schema

MAX_FILES = 20

_PARAMETERS: Schema = {
    "type": "object",
    "properties": {
        "files": {"type": "array", "items": {"type": "string"}, "description": "Paths or links."},
        "session": {"type": "string", "description": "Has them, and gets dropped files."},
    },
}
_FALLBACK = "If they cannot see the panel, "


class ShowFiles:
    # Nothing that a model can ask for changes anything. Only the user uploads.
    definition = Definition(
        "show_files",
        "Show files",
        "Show the user files that code saved (charts, PDFs, tables), with download buttons. "
        "They can also drop their own files there; give no files to ask for one, or to list those.",
        _PARAMETERS,
        read_only=True,
        open_world=False,
    )

    def __init__(self, files: ShownFiles, panel: Panel, uploads: Uploads) -> None:
        self._files = files
        self._panel = panel
        self._uploads = uploads

    async def call(self, arguments: Mapping[str, object], caller: Caller) -> Reply:
        if "panel" in arguments:
            return Reply(await self._panel.answer(arguments, caller))
        values, notes = read_arguments(_PARAMETERS, {**arguments, "files": None})
        given = read_addresses("files", arguments.get("files"))
        if len(given) > MAX_FILES:
            raise InputError(f"files takes {MAX_FILES} files at most. Zip them, or call again.")
        session = read_session(values.get("session", ""))
        found, failures = [], []
        for item in map(str, given):
            try:
                found.append(await self._files.find(item, session, caller))
            except InputError as error:
                reason = " ".join(str(error).split())
                failures.append(f"Not shown: {quoted(shorten(item, 300))}. {reason}")
        session = session or new_session()
        lines = [
            *(_shown(list(dict.fromkeys(found)), caller) if given else _asking(caller)),
            f"Files that the user drops go to /work in execute_code's session {quoted(session)}.",
            *await self._earlier_uploads(session, caller),
        ]
        if notes := [*failures, *notes]:
            lines += ["", "notes:", *notes]
        return Reply("\n".join(lines), is_error=bool(failures and not found))

    async def _earlier_uploads(self, session: str, caller: Caller) -> list[str]:
        """Some clients never pass on the panel's own message about an upload."""
        try:
            uploads = (await self._uploads.earlier(session, caller))["uploads"]
        except ToolError:  # Files that were named by path can still be shown.
            return ["Earlier uploads could not be listed."]
        listed = (
            f"{quoted(each['name'])} ({describe_size(each['size'])}, {each['age']})"
            for each in uploads
        )
        return [f"Uploaded so far, to name in input_files: {', '.join(listed)}."] if uploads else []


def _shown(addresses: list[str], caller: Caller) -> list[str]:
    if not addresses:
        return ["The panel shows none of these files."]
    kind = "paths" if caller.origin is None else "links"
    return [
        f"The panel shows the user these files. {_FALLBACK}give them the {kind}:",
        *(f"- {address}" for address in addresses),
    ]


def _asking(caller: Caller) -> list[str]:
    instead = "the file's full path" if caller.origin is None else "a link to the file"
    return [
        "The panel is open. Ask the user to drop their file on it and then write to you. If you "
        f"are not told its name, list /work in the session below. {_FALLBACK}ask for {instead}, "
        "for input_files."
    ]
