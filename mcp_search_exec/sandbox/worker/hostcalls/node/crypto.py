"""Randomness and hashes."""

from __future__ import annotations

import hashlib
import hmac
import os

from ...refusal import RefusalError

_MAX_RANDOM_BYTES = 1 << 16


def random(size: int) -> bytes:
    return os.urandom(max(0, min(size, _MAX_RANDOM_BYTES)))


def digest(algorithm: str, parts: list[str | bytes], key: bytes | None) -> str:
    name = algorithm.lower().replace("sha-", "sha").replace("-", "_")
    name = {"blake2b512": "blake2b", "blake2s256": "blake2s"}.get(name, name)
    if name not in hashlib.algorithms_available or name.startswith("shake"):
        raise RefusalError(f"Digest method not supported: {algorithm}")
    state = hashlib.new(name) if key is None else hmac.new(key, digestmod=name)
    for part in parts:
        state.update(part if isinstance(part, bytes) else part.encode(errors="replace"))
    return state.hexdigest()
