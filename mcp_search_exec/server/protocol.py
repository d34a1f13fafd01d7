"""The tools as an MCP server, whatever the transport."""

from __future__ import annotations

import base64
from collections.abc import Awaitable, Callable, Mapping, Sequence
from dataclasses import replace
from itertools import count
from typing import Any

from mcp import types
from mcp.server import Server, ServerRequestContext
from mcp.server.apps import EXTENSION_ID, client_supports_apps

from ..caller import Caller, Confirm
from ..policy.policy import Policy
from ..settings import APP_NAME
from ..tools.tool import Definition, Reply
from ..userfiles.outputs import Outputs
from ..version import VERSION
from . import app
from .consent import Questions
from .formats import as_mcp
from .resources import Resources

Call = Callable[[str, Mapping[str, object] | None, Caller], Awaitable[Reply]]
Context = ServerRequestContext[Any, Any]

# Some clients show a model only these, and load a tool's description when it asks for the tool.
_WHEN_TO_USE = {
    "web_search": "Use web_search for anything recent, or that you are unsure of or should cite.",
    "fetch_page": "Use fetch_page to read a web page or a document, by its URL or its file's path.",
    "execute_code": "Use execute_code to calculate, analyse data, and make or edit files such as "
    "charts, workbooks and reports; pass the user's own files in input_files.",
}


def build_server(
    definitions: Sequence[Definition],
    call: Call,
    outputs: Outputs,
    policy: Policy,
    panel_tool: Definition | None = None,
    identify: Callable[[Context], Caller] = lambda _: Caller(),
    dialog: Confirm | None = None,
) -> Server[Any]:
    """`identify` says who is behind a request. `dialog` asks the user where their client cannot.

    The server owns nothing, because the SDK would enter its lifespan anew for each SSE client.
    """
    tools = [types.Tool.model_validate(as_mcp(definition)) for definition in definitions]
    panel_tools = [types.Tool(**as_mcp(panel_tool), _meta=app.TOOL_META)] if panel_tool else []

    def caller_of(context: Context, **abilities: Any) -> Caller:
        shows_panels = bool(panel_tool) and client_supports_apps(context)
        return replace(identify(context), shows_panels=shows_panels, **abilities)

    async def list_tools(context: Context, _: object) -> types.ListToolsResult:
        return types.ListToolsResult(tools=tools + panel_tools * client_supports_apps(context))

    async def list_prompts(_: Context, __: object) -> types.ListPromptsResult:
        # Some clients take "Method not found" for a dead server.
        return types.ListPromptsResult(prompts=[])

    async def call_tool(
        context: Context, request: types.CallToolRequestParams
    ) -> types.CallToolResult | types.InputRequiredResult:
        steps = count(1)

        async def report(message: str) -> None:
            await context.session.report_progress(next(steps), message=message)

        questions = Questions(context.session, request, dialog)
        caller = caller_of(context, progress=report, confirm=questions.confirm)
        with questions.scope:
            return _as_result(await call(request.name, request.arguments, caller))
        assert questions.pending
        return questions.pending

    resources = Resources(outputs, policy, caller_of)
    server = Server(
        APP_NAME,
        version=VERSION,
        instructions=" ".join(_WHEN_TO_USE.get(tool.name, "") for tool in tools),
        on_list_tools=list_tools,
        on_call_tool=call_tool,
        on_list_prompts=list_prompts,
        on_list_resources=resources.list,
        on_list_resource_templates=resources.list_templates,
        on_read_resource=resources.read,
    )
    # The server sends no log messages, but some clients set a level unasked and stop at an error.
    server.add_request_handler("logging/setLevel", types.SetLevelRequestParams, _acknowledge)
    if panel_tool:
        server.extensions[EXTENSION_ID] = {}
    return server


async def _acknowledge(_: Context, __: object) -> types.EmptyResult:
    return types.EmptyResult()


def _as_result(reply: Reply) -> types.CallToolResult:
    images = (
        types.ImageContent(data=base64.b64encode(image.data).decode(), mime_type=image.mime_type)
        for image in reply.images
    )
    text = types.TextContent(text=reply.text)
    return types.CallToolResult(content=[text, *images], is_error=reply.is_error)
