"""MCP wiring: the protocol, and its stdio and HTTP transports."""
