"""A tool's definition in the forms that MCP and the model APIs take."""

from __future__ import annotations

from typing import Any

from ..text import scrub
from ..tools.tool import Definition


def as_mcp(tool: Definition) -> dict[str, Any]:
    annotations = {"readOnlyHint": tool.read_only, "openWorldHint": tool.open_world}
    if not tool.read_only:
        annotations["destructiveHint"] = tool.destructive
    return {
        "name": tool.name,
        "title": tool.title,
        "description": scrub(tool.description),  # It names folders, which need not be Unicode.
        "inputSchema": tool.parameters,
        "annotations": annotations,
    }


def as_openai(tool: Definition) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": tool.parameters}
    return {"type": "function", "function": function}


def as_anthropic(tool: Definition) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "input_schema": tool.parameters}


FORMATS = {"mcp": as_mcp, "openai": as_openai, "anthropic": as_anthropic}
