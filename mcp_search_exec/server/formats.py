"""A tool's definition in the forms that MCP and the model APIs take."""

from __future__ import annotations

from typing import Any

from ..text import scrub
from ..tools.tool import Definition, Schema


def as_mcp(tool: Definition) -> dict[str, Any]:
    annotations = {"readOnlyHint": tool.read_only, "openWorldHint": tool.open_world}
    if not tool.read_only:
        annotations["destructiveHint"] = tool.destructive
    return {
        "name": tool.name,
        "title": tool.title,
        "description": scrub(tool.description),  # It names folders, which need not be Unicode.
        "inputSchema": _schema(tool),
        "annotations": annotations,
    }


def as_openai(tool: Definition) -> dict[str, Any]:
    function = {"name": tool.name, "description": tool.description, "parameters": _schema(tool)}
    return {"type": "function", "function": function}


def as_anthropic(tool: Definition) -> dict[str, Any]:
    return {"name": tool.name, "description": tool.description, "input_schema": _schema(tool)}


def _schema(tool: Definition) -> Schema:
    """With 0 allowed for every number. It means unset, which a strict schema has no other word for.

    Strict clients make every argument mandatory, so a minimum of 1 would force `days` on a search.
    """
    properties = {
        name: {**spec, "minimum": 0} if spec.get("minimum", 0) > 0 else spec
        for name, spec in tool.parameters.get("properties", {}).items()
    }
    return {**tool.parameters, "properties": properties}


FORMATS = {"mcp": as_mcp, "openai": as_openai, "anthropic": as_anthropic}
