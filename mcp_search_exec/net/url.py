"""URLs as browsers read them."""

from __future__ import annotations

from upa_url import URL


def parse_url(address: str, base: str | None = None) -> URL:
    """The parts have JavaScript's names. Raises ValueError if the address is invalid."""
    try:
        return URL(address, base)
    except (RuntimeError, TypeError):  # The second is for half of a surrogate pair.
        raise ValueError("The URL is not valid.") from None
