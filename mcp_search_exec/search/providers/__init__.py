"""The built-in providers, one to a file."""
