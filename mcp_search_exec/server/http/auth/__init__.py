"""Who may use the HTTP server."""
