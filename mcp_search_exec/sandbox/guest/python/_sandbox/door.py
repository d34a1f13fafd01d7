"""The way out to the host. A message is a line of JSON, then any bytes that it describes."""

from collections.abc import Callable
from json import dumps, loads
from typing import Any

import _host


def answer(value: object, attachment: bytes = b"") -> None:
    """End the host's request."""
    _host.call(b"%b\n%b" % (dumps({"answer": value}).encode(), attachment))


def ask(message: dict[str, Any], default: Callable[[Any], object]) -> Any:
    return loads(_host.call(dumps(message, default=default).encode()))
