"""A user's outputs as MCP resources."""

from __future__ import annotations

import base64
from collections.abc import Callable
from contextlib import suppress
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server import ServerRequestContext

from ..caller import Caller
from ..errors import ToolError
from ..policy.policy import Policy
from ..text import describe_size, scrub
from ..userfiles.links import resource_name, resource_uri
from ..userfiles.media import media_type
from ..userfiles.outputs import Outputs, owner_of
from . import app

Context = ServerRequestContext[Any, Any]

_PAGE = 100
# As base64 this stays under the 10 MB at which the TypeScript SDK drops a stdio connection.
MAX_RESOURCE_BYTES = 7 << 20


class Resources:
    def __init__(
        self, outputs: Outputs, policy: Policy, caller_of: Callable[[Context], Caller]
    ) -> None:
        self._outputs = outputs
        self._policy = policy
        self._caller_of = caller_of

    async def list(
        self, context: Context, params: types.PaginatedRequestParams | None
    ) -> types.ListResourcesResult:
        cursor = (params and params.cursor) or "0"
        if not (cursor.isdecimal() and len(cursor) < 10):
            raise MCPError(types.INVALID_PARAMS, "The cursor is not one that this server gave.")
        try:
            outputs = await self._outputs.newest_first(owner_of(self._caller_of(context)))
        except ToolError as error:
            raise MCPError(types.INTERNAL_ERROR, str(error)) from None
        end = int(cursor) + _PAGE
        resources = [
            types.Resource(
                uri=resource_uri(scrub(output.name)),
                name=scrub(output.path),
                description=f"Made on {output.call[:10]}",
                mime_type=media_type(output.name),
                size=output.size,
            )
            for output in outputs[int(cursor) : end]
        ]
        if cursor == "0" and self._caller_of(context).shows_panels:
            resources.append(app.page_resource())
        next_cursor = str(end) if end < len(outputs) else None
        return types.ListResourcesResult(resources=resources, next_cursor=next_cursor)

    async def list_templates(self, _: Context, __: object) -> types.ListResourceTemplatesResult:
        return types.ListResourceTemplatesResult(resource_templates=[])

    async def read(
        self, context: Context, params: types.ReadResourceRequestParams
    ) -> types.ReadResourceResult:
        if params.uri.startswith(app.URI_PREFIX):
            return types.ReadResourceResult(contents=[app.page_contents(params.uri)])
        uri, caller = params.uri, self._caller_of(context)
        try:
            with await self._outputs.open(owner_of(caller), resource_name(uri) or uri) as file:
                content = await anyio.to_thread.run_sync(file.read, MAX_RESOURCE_BYTES + 1)
        except ToolError as error:
            raise MCPError(types.INVALID_PARAMS, scrub(str(error))) from None
        if len(content) > MAX_RESOURCE_BYTES:
            raise MCPError(
                types.INVALID_PARAMS,
                f"The file is over the {describe_size(MAX_RESOURCE_BYTES)} that a resource may "
                "hold. Open it by the path or link in the reply that made it.",
            )
        await self._policy.note_user_files(caller)  # Some clients let the model read resources.
        return types.ReadResourceResult(contents=[_contents(uri, content)])


def _contents(uri: str, content: bytes) -> types.TextResourceContents | types.BlobResourceContents:
    kind = media_type(uri)
    if kind.startswith("text/") or kind.endswith(("json", "/xml", "+xml")):
        with suppress(UnicodeDecodeError):
            return types.TextResourceContents(uri=uri, mime_type=kind, text=content.decode())
    blob = base64.b64encode(content).decode()
    return types.BlobResourceContents(uri=uri, mime_type=kind, blob=blob)
