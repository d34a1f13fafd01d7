"""The host names that the HTTP server answers to."""

from __future__ import annotations

from ipaddress import ip_address
from urllib.parse import urlsplit

from ...errors import SettingsError
from ...settings import PREFIX, Settings

_DEFAULT_PORTS = {"http": 80, "https": 443}


def is_loopback(host: str) -> bool:
    try:
        return ip_address(host).is_loopback
    except ValueError:
        return host.lower() == "localhost"


def is_web_address(url: str) -> bool:
    try:
        parts = urlsplit(url)
    except ValueError:
        return False
    return parts.scheme in _DEFAULT_PORTS and bool(parts.hostname)


def is_secure(url: str) -> bool:
    """Whether nobody on the network can change what is read from this address."""
    return is_web_address(url) and (
        urlsplit(url).scheme == "https" or is_loopback(urlsplit(url).hostname or "")
    )


def audiences(settings: Settings) -> list[str]:
    return (settings.oauth_audience or "").replace(",", " ").split()


def allowed_hosts(settings: Settings) -> set[tuple[str, int | None]]:
    """Each name, and its port or None for any. Raises `SettingsError` for a malformed one."""
    own = filter(is_web_address, (settings.public_url or "", *audiences(settings)))
    return set(map(_read_allowed_host, (*settings.allowed_hosts, *own)))


class Hosts:
    def __init__(self, settings: Settings, host: str) -> None:
        self._hosts = {(host.lower(), None), *allowed_hosts(settings)}

    def serves(self, url: str, local_address: str) -> bool:
        try:
            parts = urlsplit(url)
            name, port = parts.hostname, parts.port
        except ValueError:
            return False
        if not name or "@" in url or parts.path or parts.query or parts.fragment:
            return False
        # A Host without a port does not say which scheme the client used.
        implied = [_DEFAULT_PORTS.get(parts.scheme)] if parts.scheme else _DEFAULT_PORTS.values()
        ports = [port] if port else implied
        listed = any((name, number) in self._hosts for number in (None, *ports))
        return listed or is_loopback(name) or name == local_address


def _read_allowed_host(entry: str) -> tuple[str, int | None]:
    """A pasted URL is read as its host."""
    address = entry.removesuffix(":*")
    try:
        parts = urlsplit(address if "//" in address else f"//{address}")
        if parts.hostname and "*" not in address and " " not in address:
            return parts.hostname.encode("idna").decode(), parts.port
    except ValueError:
        pass
    raise SettingsError(
        f"{PREFIX}ALLOWED_HOSTS is not valid ({entry!r}): list whole names with commas between "
        "them, such as mcp.example.com,10.0.0.5:8000,[fd00::1]."
    )
