"""The way out to the host. A message is a line of JSON, then any bytes that it describes."""

from json import dumps, loads
from typing import Any

import _host


def ask(message: dict[str, Any], attachment: bytes = b"") -> Any:
    return loads(_host.call(b"%b\n%b" % (dumps(message).encode(), attachment)))
