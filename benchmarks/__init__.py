"""Times whole tool calls beside their peers. See docs/performance.md."""
