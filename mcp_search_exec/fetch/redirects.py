"""Follows redirects, for pages and for files alike."""

from __future__ import annotations

from collections.abc import Awaitable, Callable
from dataclasses import dataclass
from typing import TypeVar

from ..errors import FetchError
from .urls import follow, for_message

MAX_REDIRECTS = 5

_Found = TypeVar("_Found")


@dataclass(frozen=True)
class Redirect:
    location: str


async def follow_redirects(
    first: str, visit: Callable[[str], Awaitable[_Found | Redirect]]
) -> _Found:
    """What `visit` gives for the first URL at which it gives no `Redirect`."""
    url = first
    for _ in range(MAX_REDIRECTS + 1):
        found = await visit(url)
        if not isinstance(found, Redirect):
            return found
        try:
            url = follow(url, found.location)
        except ValueError:
            raise FetchError(
                f"{for_message(url)} redirects to something that is not an http or https URL."
            ) from None
    raise FetchError(
        f"{for_message(first)} redirects more than {MAX_REDIRECTS} times. It may be a loop, or "
        "need a login; try another source."
    )
