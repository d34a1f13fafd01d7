"""The few programs that code can start. Each is Python, and runs to its end when it is started."""
