"""Calls that are answered early, and go on in their session."""
