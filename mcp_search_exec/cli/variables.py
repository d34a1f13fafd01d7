"""The environment variables that the server reads: their names, and how to show their values."""

from __future__ import annotations

import re
from collections.abc import Iterable, Iterator
from difflib import get_close_matches

from ..search.sources import known_variables
from ..settings import PREFIX, Settings

SETTINGS = {PREFIX + field.upper(): field for field in Settings.model_fields if field != "env"}
OWN = frozenset(SETTINGS.keys() | known_variables())
_PROXIES = ("HTTP_PROXY", "HTTPS_PROXY", "ALL_PROXY", "NO_PROXY")
NETWORK = frozenset({*_PROXIES, *map(str.lower, _PROXIES), "SSL_CERT_FILE", "SSL_CERT_DIR"})
KNOWN = OWN | NETWORK

# A provider's PARAMS may hold a key too.
_SECRET = re.compile(r"_(KEY|TOKENS|PARAMS)$")
_ADDRESS = re.compile(r"_(URL|HOST|PROXY)$", re.IGNORECASE)
_LOGIN = re.compile(r"^(\w+://)?.*@", re.DOTALL)
_QUERY = re.compile(r"\?.*", re.DOTALL)


def masked(name: str, value: str) -> str:
    if _SECRET.search(name):
        return f"*** ({len(value)} characters)"
    if _ADDRESS.search(name):
        return _QUERY.sub("?***", _LOGIN.sub(r"\1***@", value))
    return value


def misspellings(names: Iterable[str]) -> Iterator[str]:
    """A message for each name that is meant for this server, but that it does not read."""
    for name in sorted(set(names) - KNOWN):
        start = name.upper().replace("-", "_")[: len(PREFIX)]
        if get_close_matches(start, [PREFIX], cutoff=0.8):
            yield not_read(name)


def not_read(name: str) -> str:
    meant = _nearest(name.upper().replace("-", "_"))
    advice = f"Did you mean {meant}?" if meant else "docs/settings.md lists the settings."
    return f"{name} is not a variable that this server reads. {advice}"


def _nearest(name: str) -> str | None:
    # Compared without the prefix, which would make all of them look alike.
    by_ending = {known.removeprefix(PREFIX): known for known in OWN}
    ending = re.sub(r"^MCP_?(SE\w*?_)?(EX[CE]{2}\w*?_)?", "", name)
    return next((by_ending[match] for match in get_close_matches(ending, by_ending, 1, 0.7)), None)
