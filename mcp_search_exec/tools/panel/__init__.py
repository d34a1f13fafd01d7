"""The server's side of the files panel. Its messages are for the user, and no model sees them."""
