"""The server's side of text recognition: which languages, and where their data comes from."""
