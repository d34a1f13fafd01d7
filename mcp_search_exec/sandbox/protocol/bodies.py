"""Carries the bodies of web requests and answers between the server and a sandbox worker."""

from __future__ import annotations

from typing import Any

Items = list[dict[str, Any]]


def split_bodies(items: Items) -> tuple[Items, bytes]:
    """Requests or answers as JSON and a payload. Each `body` is replaced by its size."""
    sized = [{**item, "body": len(item["body"])} if "body" in item else item for item in items]
    return sized, b"".join(item["body"] for item in items if "body" in item)


def join_bodies(items: Items, payload: bytes) -> Items:
    """Undoes `split_bodies`. A size that a worker made up gives a short body, and no error."""
    start = 0
    for item in items:
        if "body" in item:
            end = start + max(item["body"], 0) if isinstance(item["body"], int) else start
            item["body"], start = payload[start:end], end
    return items
