"""A picture in a reply."""

from __future__ import annotations

from dataclasses import dataclass, field


@dataclass(frozen=True)
class Image:
    """A picture's bytes, and their type, such as `image/png`."""

    data: bytes = field(repr=False)
    mime_type: str
