"""The messages between the server and a sandbox worker."""
