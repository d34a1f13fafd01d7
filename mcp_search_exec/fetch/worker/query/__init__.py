"""Answers a `query` about a text with the passages that match it."""
