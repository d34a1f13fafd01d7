"""Runs untrusted code in wasmtime, in worker processes. `service.Sandbox` is the way in."""
