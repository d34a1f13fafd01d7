"""Finishes the workbooks that code writes. `finishing` is the way in, and lists the steps."""
