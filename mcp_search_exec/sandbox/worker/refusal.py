"""How a host call turns a request down."""

from __future__ import annotations

from collections.abc import Iterator
from contextlib import contextmanager


class RefusalError(Exception):
    """The guest asked for what cannot be done, and is told why. Any other error is our bug."""


@contextmanager
def refusing(failure: str) -> Iterator[None]:
    """Around a native library's work on a guest's data, whose faults come as any exception."""
    try:
        yield
    except (RefusalError, MemoryError, KeyboardInterrupt, SystemExit):
        raise
    except BaseException as error:  # A Rust panic is not an Exception.
        raise RefusalError(f"{failure}: {error}") from error
