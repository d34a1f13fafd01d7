"""The sandbox's way to `mcp_search_exec.system`."""

from ..system import *  # noqa: F403
