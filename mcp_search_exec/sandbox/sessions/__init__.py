"""Named sandboxes that keep their variables and files between calls."""
