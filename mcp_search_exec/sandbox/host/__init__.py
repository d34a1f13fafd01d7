"""The wasmtime host: the part of the sandbox that runs in worker processes."""
