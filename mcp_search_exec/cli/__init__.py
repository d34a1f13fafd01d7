"""The `mcp-search-exec` command."""
