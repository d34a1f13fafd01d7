"""Which proxy, if any, a request goes through."""

from __future__ import annotations

import ipaddress
import re
import urllib.request
from collections.abc import Mapping
from dataclasses import dataclass, field
from urllib.parse import urlsplit

from .. import system
from ..errors import SettingsError

_SCHEMES = {"http": "http", "https": "https"} | dict.fromkeys(
    ("socks", "socks5", "socks5h"), "socks5"
)
_SYSTEM = "the system's proxy settings"


@dataclass(frozen=True)
class Proxy:
    source: str  # the setting that named it
    url: str = field(repr=False)  # may hold a password


class Proxies:
    """The `*_PROXY` variables or, with none set, the settings of macOS and Windows.

    The system's settings can be slow to consult, so use this off the event loop.
    """

    def __init__(self, env: Mapping[str, str]) -> None:
        self._named: dict[str, tuple[str, str]] = {}
        for scheme in ("http", "https", "all"):
            for name in (f"{scheme.upper()}_PROXY", f"{scheme}_proxy"):
                if name in env:
                    self._named[scheme] = (name, env[name])
        self._exempt = (env.get("no_proxy") or env.get("NO_PROXY", "")).lower()
        names_none = not self._named and not urllib.request.getproxies_environment()
        if names_none and system.HAS_NETWORK_SETTINGS:
            self._named = {key: (_SYSTEM, url) for key, url in urllib.request.getproxies().items()}

    def __bool__(self) -> bool:
        return bool(self._named)

    def choose(self, scheme: str, host: str, port: int) -> Proxy | None:
        named = self._named.get(scheme) or self._named.get("all")
        entries = re.findall(r"[^,;\s]+", self._exempt)
        if not named or any(_exempts(entry, host.rstrip("."), port) for entry in entries):
            return None
        source, url = named
        if source == _SYSTEM and urllib.request.proxy_bypass(host):
            return None
        return Proxy(source, _normalise(source, url))


def _normalise(source: str, url: str) -> str:
    try:
        parts = urlsplit(url if "://" in url else f"http://{url}")
        if parts.hostname and parts.port != 0 and parts.netloc.split() == [parts.netloc]:
            return f"{_SCHEMES[parts.scheme]}://{parts.netloc}"
    except (ValueError, KeyError):
        pass
    raise SettingsError(
        f"The proxy in {source} is not valid. Write it as http://host:port, https://host:port or "
        "socks5://host:port, with any user:password@ percent-encoded."
    )


def _exempts(entry: str, host: str, port: int) -> bool:
    """Whether one NO_PROXY entry (`*`, a domain, an address or a range) covers the host."""
    if entry == "*":
        return True
    entry = entry.rpartition("://")[2]
    if with_port := re.fullmatch(r"(\[.*\]|[^:]*):([0-9]{1,5})", entry):
        if int(with_port[2]) != port:
            return False
        entry = with_port[1]
    try:
        return ipaddress.ip_address(host) in ipaddress.ip_network(entry.strip("[]"), strict=False)
    except ValueError:
        domain = entry.strip("*.")
        return host == domain or host.endswith(f".{domain}")
