"""MCP over HTTP, for a server that several people share."""
