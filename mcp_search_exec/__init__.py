"""Web search, page reading and a code sandbox, as an MCP server and as a Python API."""

from __future__ import annotations

from importlib import import_module
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from .errors import (
        BusyError,
        FetchError,
        InputError,
        ProviderError,
        SandboxError,
        SearchError,
        SettingsError,
        ToolError,
    )
    from .fetch.page import Page
    from .image import Image
    from .search.provider import (
        Provider,
        ProviderPage,
        ProviderRequest,
        ProviderResponse,
        SearchQuery,
    )
    from .search.result import SearchResult, SearchResults
    from .settings import Settings
    from .toolbox import Toolbox
    from .tools.execute_reply import Execution
    from .tools.tool import Reply

__all__ = [
    "BusyError",
    "Execution",
    "FetchError",
    "Image",
    "InputError",
    "Page",
    "Provider",
    "ProviderError",
    "ProviderPage",
    "ProviderRequest",
    "ProviderResponse",
    "Reply",
    "SandboxError",
    "SearchError",
    "SearchQuery",
    "SearchResult",
    "SearchResults",
    "Settings",
    "SettingsError",
    "ToolError",
    "Toolbox",
]

_MODULES = (
    ".errors",
    ".image",
    ".settings",
    ".search.provider",
    ".search.result",
    ".fetch.page",
    ".tools.execute_reply",
    ".tools.tool",
    ".toolbox",
)


def __getattr__(name: str) -> object:
    # Loaded on first use: every worker process imports this package, and needs none of these.
    if name in __all__:
        for module in _MODULES:
            if found := getattr(import_module(module, __name__), name, None):
                return found
    raise AttributeError(f"module {__name__!r} has no attribute {name!r}")
