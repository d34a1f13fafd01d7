"""Pictures, PDF pages and fonts, for which the Python guest has no native code."""
