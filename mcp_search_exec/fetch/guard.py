"""The address guard: pages come only from the public internet, and from FETCH_ALLOW."""

from __future__ import annotations

import re
import socket
from collections.abc import Awaitable, Callable, Iterable
from contextlib import suppress
from dataclasses import dataclass
from ipaddress import IPv4Address, IPv4Network, IPv6Address, IPv6Network, ip_address, ip_network
from itertools import chain, zip_longest

import anyio

from ..errors import FetchError, InputError, SettingsError
from ..net.url import parse_url
from ..settings import PREFIX
from .urls import read_url

Address = IPv4Address | IPv6Address
Resolver = Callable[[str], Awaitable[list[str]]]

_SETTING = f"{PREFIX}FETCH_ALLOW"
_VPN_PLACEHOLDERS = ip_network("198.18.0.0/15")
_GLOBAL_IPV6 = ip_network("2000::/3")
_NAT64 = ip_network("64:ff9b::/96")
# Written out, because `is_global` differs between Python releases.
_NOT_PUBLIC = [
    ip_network(network)
    for network in (
        *("10.0.0.0/8", "172.16.0.0/12", "192.168.0.0/16", "100.64.0.0/10"),  # private
        *("0.0.0.0/8", "127.0.0.0/8", "169.254.0.0/16"),  # this machine, link-local
        *("192.0.0.0/24", "192.88.99.0/24", "198.18.0.0/15", "2001::/23"),  # special purposes
        *("192.0.2.0/24", "198.51.100.0/24", "203.0.113.0/24"),  # documentation
        *("2001:db8::/32", "3fff::/20"),  # documentation
        "224.0.0.0/3",  # multicast, reserved, broadcast
        "168.63.129.16/32",  # Azure's host agent
    )
]
_LOCAL_NAME = re.compile(r"[^.]*|.*\.(localhost|localdomain|local|internal|lan|home\.arpa)")
_PORT = re.compile(r":([0-9]+)(?![^/?#]*[@\]])")
_PROXIED_LOOKUP_S = 3.0


def is_public(address: Address) -> bool:
    if isinstance(address, IPv6Address):
        if address in _NAT64:
            return is_public(IPv4Address(address.packed[-4:]))
        if embedded := address.ipv4_mapped or address.sixtofour:
            return is_public(embedded)
        if address not in _GLOBAL_IPV6:
            return False
    return not any(address in network for network in _NOT_PUBLIC)


async def resolve(host: str) -> list[str]:
    found = await anyio.getaddrinfo(host, None, type=socket.SOCK_STREAM)
    return [str(entry[4][0]) for entry in found]


@dataclass(frozen=True)
class _Exemption:
    target: str | IPv4Network | IPv6Network
    port: int | None = None

    @classmethod
    def parse(cls, entry: str) -> _Exemption:
        with suppress(ValueError):
            return cls(ip_network(entry, strict=False))
        with suppress(InputError):
            url = parse_url(read_url(entry))
            # The parser drops a scheme's default port, which here would allow every port.
            port = int(typed[1]) if (typed := _PORT.search(entry)) else None
            if url.pathname == "/":
                with suppress(ValueError):
                    return cls(ip_network(url.hostname.strip("[]")), port)
                return cls(url.hostname.rstrip("."), port)
        raise SettingsError(
            f"{_SETTING} is not valid ({entry!r}): each comma-separated entry is a host, a "
            "host:port or a CIDR range, such as localhost:3000 or 10.1.0.0/16."
        )

    def covers(self, host: str | Address, port: int) -> bool:
        if self.port not in (None, port):
            return False
        if isinstance(self.target, str):
            return isinstance(host, str) and self.target == host.rstrip(".")
        return not isinstance(host, str) and host in self.target


class AddressGuard:
    """A `net.Guard`. The page client asks it at every connection, so at every redirect too."""

    def __init__(self, allowed: Iterable[str], resolver: Resolver = resolve) -> None:
        self._exemptions = [_Exemption.parse(entry) for entry in allowed]
        self._resolver = resolver

    def without_exemptions(self) -> AddressGuard:
        return AddressGuard((), self._resolver)

    async def is_exempt(self, host: str, port: int) -> bool:
        """Whether FETCH_ALLOW covers this host, by its name or by all of its addresses."""
        if not self._exemptions:
            return False
        if self._exempts(host, port):
            return True
        found: list[Address] = []
        with suppress(OSError), anyio.move_on_after(_PROXIED_LOOKUP_S):
            found = await self._look_up(host)
        return bool(found) and all(self._exempts(address, port) for address in found)

    async def addresses(self, host: str, port: int) -> list[str]:
        found = await self._look_up(host)
        permitted = [address for address in found if self._permits(host, address, port)]
        if not permitted:
            raise _refusal(host, port, found)
        # Alternate the families, so that one with no route does not hold up the other.
        first = [address for address in permitted if address.version == permitted[0].version]
        other = [address for address in permitted if address not in first]
        return [str(address) for address in chain(*zip_longest(first, other)) if address]

    async def check_proxied(self, host: str, port: int) -> None:
        if self._exempts(host, port):
            return
        found: list[Address] = []
        # Behind a proxy, public names often cannot be resolved locally.
        with suppress(OSError), anyio.move_on_after(_PROXIED_LOOKUP_S):
            found = await self._look_up(host)
        if refused := [address for address in found if not self._permits(host, address, port)]:
            raise _refusal(host, port, refused)
        if not found and _LOCAL_NAME.fullmatch(host.rstrip(".")):
            raise _refusal(host, port, [])

    async def _look_up(self, host: str) -> list[Address]:
        try:
            found = [ip_address(host)]
        except ValueError:
            if f".{host.rstrip('.')}".endswith(".localhost"):
                names = ["127.0.0.1", "::1"]
            else:
                names = await self._resolver(host)
            found = [ip_address(name) for name in dict.fromkeys(names)]
        return [getattr(address, "ipv4_mapped", None) or address for address in found]

    def _permits(self, host: str, address: Address, port: int) -> bool:
        return is_public(address) or self._exempts(host, port) or self._exempts(address, port)

    def _exempts(self, host: str | Address, port: int) -> bool:
        return any(exemption.covers(host, port) for exemption in self._exemptions)


def _refusal(host: str, port: int, addresses: list[Address]) -> FetchError:
    name = f"[{host}]" if ":" in host else host
    if any(address in _VPN_PLACEHOLDERS for address in addresses):
        return FetchError(
            f"Refused {name}: its address is in {_VPN_PLACEHOLDERS}, a reserved range that some "
            f"VPNs hand out for public sites. With such a VPN, the user can add "
            f"{_VPN_PLACEHOLDERS} to {_SETTING}."
        )
    return FetchError(
        f"Refused {name}: it is a private, local or reserved address. To allow it, the user can "
        f"add {name}:{port} to {_SETTING}."
    )
