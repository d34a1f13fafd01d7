"""What is stored about a session beside its files' content. docs/sessions.md describes it.

Later releases must read every format that was ever written. A new field with a default needs no
new format.
"""

from __future__ import annotations

import json
from typing import Self

from pydantic import BaseModel

from ...userfiles.placing import Placed
from .copies import Listing

NEWEST_FORMAT = 2  # It differs from 1 only in how SESSION_DIR is laid out.
# The fields that a `Session` has too.
HISTORY = ("origin", "calls", "last_used", "size", "holds_user_files", "states", "untold", "inputs")


class NewerFormatError(Exception):
    """A later release wrote the record, so this one must leave it alone."""


class Record(BaseModel):
    format: int = 1
    name: str = ""
    origin: str  # tells it from an earlier session of the same name
    calls: int
    last_used: float
    size: int = 0
    holds_user_files: bool = False
    states: dict[str, tuple[str, int]]
    untold: list[str]
    inputs: dict[str, Placed] = {}
    listing: Listing

    @classmethod
    def decode(cls, encoded: bytes) -> Self:
        """Raises ValueError if it is damaged."""
        match json.loads(encoded):
            case {"format": int(number)} if number > NEWEST_FORMAT:
                raise NewerFormatError
            case fields:
                return cls.model_validate(fields)

    def encode(self) -> bytes:
        # Not pydantic's JSON, which refuses file names that are not valid Unicode.
        return json.dumps(dict(self)).encode()
