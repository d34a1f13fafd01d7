"""The formula engines. They run in a worker of their own, which the server stops at a deadline."""
