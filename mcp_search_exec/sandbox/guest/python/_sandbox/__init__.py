"""Runs inside the Python guest, and makes it behave as a desktop's Python does."""
