"""Files that the host holds for a while, so that a guest need not send one for each page or word.

A call that takes a held file's key gives None once it has gone, and the guest sends it again.
"""

from __future__ import annotations

import hashlib

from cachetools import LRUCache

from ...refusal import RefusalError

_MAX_BYTES = 256 << 20
held: LRUCache[str, bytes] = LRUCache(_MAX_BYTES, getsizeof=lambda data: len(data) or 1)


def hold(data: bytes) -> str:
    """Gives the file's key."""
    if len(data) > _MAX_BYTES:
        raise RefusalError(f"The file can have {_MAX_BYTES >> 20} MB at most.")
    key = hashlib.sha256(data).hexdigest()
    held[key] = data
    return key
