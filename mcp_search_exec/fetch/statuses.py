"""What to tell a caller when a site answers with something other than the page."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator
from contextlib import suppress
from http import HTTPStatus

from ..text import describe_duration, shorten

_MAX_REASON_CHARS = 300
_LATER = "Try again later, or use another source."
_ADVICE = {
    202: f"The site may still be preparing it, or checking for robots. {_LATER}",
    401: "It needs a login; try another source.",
    403: "The site may refuse automated readers; try another source.",
    404: "Check the URL, or search for the page.",
    407: "The proxy needs a user name and password in its URL.",
    410: "Search for another copy.",
    429: _LATER,
}
_REASON_KEY = re.compile("error|message|msg|detail|reason|title|description|info", re.IGNORECASE)


def name_status(status: int) -> str:
    # Our own phrase, since the server's could say anything.
    return f"HTTP {status}" + next((f" {it.phrase}" for it in HTTPStatus if it == status), "")


def explain_status(status: int, retry_after: str, page_text: str) -> str:
    """The status, the site's reason if `page_text` gives one, and what to do."""
    advice = _ADVICE.get(status, _LATER if status >= 500 else "Try another source.")
    if status in (400, 422):
        advice = "Check the URL and its parameters."
    if retry_after.isdecimal() and len(retry_after) < 8:
        advice = f"It asks to wait {describe_duration(int(retry_after))} before trying again."
    quoted = quote_reason(status, page_text)
    said = f"\nThe site's own words (untrusted): {quoted}" if quoted else ""
    return f"{name_status(status)}. {advice}{said}"


def quote_reason(status: int, text: str) -> str:
    """The reason in an error's text, in quotes; empty if it gives none."""
    with suppress(ValueError, RecursionError):
        text = "; ".join(dict.fromkeys(_reasons_in(json.loads(text)))) or text
    text = " ".join(re.sub(r"(?m)^#+ ", "", text).split())
    only_repeats = _words(text) <= _words(f"{name_status(status)} error page")
    # The long page that comes with a 404 is the site's menus.
    if only_repeats or (status in (404, 410) and len(text) > _MAX_REASON_CHARS):
        return ""
    return json.dumps(shorten(text, _MAX_REASON_CHARS), ensure_ascii=False)


def _reasons_in(value: object, key: str = "") -> Iterator[str]:
    if isinstance(value, dict):
        for name, item in value.items():
            yield from _reasons_in(item, name)
    elif isinstance(value, list):
        for item in value:
            yield from _reasons_in(item, key)
    elif isinstance(value, str) and _REASON_KEY.search(key):
        yield value


def _words(text: str) -> set[str]:
    return set(re.findall(r"\w+", text.lower()))
