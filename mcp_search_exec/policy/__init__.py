"""What may leave this machine: the web for code, packages and addresses, and why not."""
