"""The process that converts documents. Each one serves a single user."""
