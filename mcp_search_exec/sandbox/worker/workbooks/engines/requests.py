"""What passes between a sandbox worker and the engines. The server relays it unread."""

from __future__ import annotations

import json
from collections.abc import Callable
from typing import Any

# Takes a packed request and a deadline, and gives the packed answer or raises `RefusalError`.
Ask = Callable[[bytes, float], bytes]


def pack(fields: object, workbook: bytes = b"") -> bytes:
    return json.dumps(fields).encode() + b"\n" + workbook


def unpack(packed: bytes) -> tuple[Any, bytes]:
    fields, _, workbook = packed.partition(b"\n")
    return json.loads(fields), workbook
