"""The guest's way to the web, which is through the server."""

from __future__ import annotations

import json
from typing import Any

from ..machine.machine import Machine, WebRequests
from ..refusal import RefusalError

_MAX_REQUESTS = 1000  # more than a call's budget, so that the server learns when that is passed
_MAX_CHARS = 3 << 20
_MAX_BODY_BYTES = 100 << 20


def web(machine: Machine, requests: list[dict[str, Any]]) -> WebRequests:
    """Have the server answer `{function, target, options}` requests, all at once.

    Each answer is `{"value": ...}` or `{"error": "..."}`. For the function `http`, the request has
    a `body` too, and a response is `{status, reason, headers, body}`.
    """
    if machine.ask_web is None:
        return [{"error": "The call has ended."}] * len(requests)
    # Bounded here, so that a guest cannot make the server itself do endless work.
    sent = requests[:_MAX_REQUESTS]
    bodies = [request.get("body", b"") for request in sent]
    if not all(isinstance(body, bytes) for body in bodies):
        raise RefusalError("The body of a web request must be bytes.")
    if sum(map(len, bodies)) > _MAX_BODY_BYTES:
        raise RefusalError(f"Code may send at most {_MAX_BODY_BYTES >> 20} MB at a time.")
    try:
        if len(json.dumps([{**request, "body": None} for request in sent])) > _MAX_CHARS:
            sent = []
    except TypeError:
        raise RefusalError("Only the body of a web request can hold bytes.") from None
    refusal = f"Send at most 500 requests, and {_MAX_CHARS >> 20} MB, at a time."
    return machine.ask_web(sent) + [{"error": refusal}] * (len(requests) - len(sent))
