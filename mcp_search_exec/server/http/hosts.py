"""The host names that the HTTP server answers to."""

from __future__ import annotations

import logging
from collections.abc import Collection, Iterable, Iterator, Sequence
from ipaddress import ip_address
from urllib.parse import urlsplit

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.responses import Response

from ...errors import SettingsError
from ...settings import PREFIX, Settings

_DEFAULT_PORTS = {"http": 80, "https": 443}
_LOOPBACK = ("localhost", "127.0.0.1", "::1")

# It would log every refusal of a flood. The guard logs them at a bounded rate.
logging.getLogger(TransportSecurityMiddleware.__module__).setLevel(logging.ERROR)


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
    """The SDK's check, with the names that hold for one request."""

    def __init__(self, settings: Settings, host: str, other_origins: Sequence[str]) -> None:
        self._hosts = {(name, None) for name in (host, *_LOOPBACK)} | allowed_hosts(settings)
        self._other_origins = other_origins

    async def refusal(self, request: Request, check_origin: bool) -> Response | None:
        """Its status is 421 for the Host header, and 403 for Origin."""
        hosts = {*self._hosts, (request.scope["server"][0], None)}
        # Any scheme will do, since desktop apps have origins such as tauri://localhost.
        scheme = request.headers.get("origin", "").partition("://")[0]
        origins = (f"{scheme}://{each}" for each in _spellings(hosts, [scheme]))
        allowed = TransportSecuritySettings(
            allowed_hosts=list(_spellings(hosts, _DEFAULT_PORTS)),
            allowed_origins=[*origins, *self._other_origins],
            validate_origin=check_origin,
        )
        return await TransportSecurityMiddleware(allowed).validate_request(request)


def _spellings(hosts: Iterable[tuple[str, int | None]], schemes: Collection[str]) -> Iterator[str]:
    for name, port in hosts:
        bracketed = f"[{name}]" if ":" in name else name
        yield f"{bracketed}:{port or '*'}"
        if port is None or port in map(_DEFAULT_PORTS.get, schemes):
            yield bracketed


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
