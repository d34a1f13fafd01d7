"""The connection pools behind `client.Client`. Slow to import, so loaded on first use."""

from __future__ import annotations

import base64
import ssl
from collections.abc import Iterable, Mapping

import anyio
import httpcore
import httpx
import truststore

from .. import system
from ..errors import SettingsError
from .guard import Guard
from .proxies import Proxies, Proxy

_MAX_CONNECTIONS = 100
_MAX_IDLE_CONNECTIONS = 20
_IDLE_S = 30.0
_NEXT_ADDRESS_DELAY_S = 0.25


class Transports:
    """One pool for direct connections, and one for each proxy."""

    def __init__(self, env: Mapping[str, str], guard: Guard | None) -> None:
        self._guard = guard
        self._proxies = Proxies(env)
        self._tls = _tls_context(env)
        self._pools: dict[Proxy | None, _Pool] = {}

    async def route(self, request: httpx.Request) -> tuple[httpx.AsyncBaseTransport, Proxy | None]:
        url = request.url
        if url.userinfo:
            credentials = base64.b64encode(f"{url.username}:{url.password}".encode()).decode()
            request.headers.setdefault("Authorization", f"Basic {credentials}")
        host = url.raw_host.decode("ascii")
        port = url.port or (443 if url.scheme == "https" else 80)
        proxy = None
        if self._proxies:
            proxy = await anyio.to_thread.run_sync(
                self._proxies.choose, url.scheme, host, port, abandon_on_cancel=True
            )
        if proxy and self._guard:
            await self._guard.check_proxied(host, port)
        if proxy not in self._pools:
            self._pools[proxy] = _Pool(self._tls, proxy, self._guard)
        return self._pools[proxy], proxy

    async def aclose(self) -> None:
        for pool in self._pools.values():
            await pool.aclose()


class _Pool(httpx.AsyncHTTPTransport):
    """httpx's transport, whose own constructor has no way to pass a network backend."""

    def __init__(self, tls: ssl.SSLContext, proxy: Proxy | None, guard: Guard | None) -> None:
        via = None
        if proxy:
            parsed = httpx.Proxy(proxy.url)
            proxy_tls = tls if parsed.url.scheme == "https" else None
            via = httpcore.Proxy(str(parsed.url), auth=parsed.raw_auth, ssl_context=proxy_tls)
        self._pool = httpcore.AsyncConnectionPool(
            ssl_context=tls,
            proxy=via,
            max_connections=_MAX_CONNECTIONS,
            max_keepalive_connections=_MAX_IDLE_CONNECTIONS,
            keepalive_expiry=_IDLE_S,
            network_backend=_GuardedBackend(guard) if guard and not proxy else None,
        )


class _GuardedBackend(httpcore.AsyncNetworkBackend):
    """Connects only to addresses that the guard has just checked, so DNS cannot change between."""

    def __init__(self, guard: Guard) -> None:
        self._guard = guard

    async def connect_tcp(
        self,
        host: str,
        port: int,
        timeout: float | None = None,
        local_address: str | None = None,
        socket_options: Iterable[httpcore.SOCKET_OPTION] | None = None,
    ) -> httpcore.AsyncNetworkStream:
        addresses = await self._guard.addresses(host, port)
        streams: list[httpcore.AsyncNetworkStream] = []

        async def attempt(address: str, failed: anyio.Event) -> None:
            try:
                streams.append(await httpcore.AnyIOBackend().connect_tcp(address, port))
                attempts.cancel_scope.cancel()
            except httpcore.ConnectError:
                failed.set()

        try:
            # Staggered, so that a dead IPv6 route does not use up the caller's deadline.
            async with anyio.create_task_group() as attempts:
                for address in addresses:
                    failed = anyio.Event()
                    attempts.start_soon(attempt, address, failed)
                    with anyio.move_on_after(_NEXT_ADDRESS_DELAY_S):
                        await failed.wait()
            if not streams:
                raise httpcore.ConnectError
            return streams.pop(0)
        finally:
            with anyio.CancelScope(shield=True):
                for spare in streams:
                    await spare.aclose()


def _tls_context(env: Mapping[str, str]) -> ssl.SSLContext:
    """Trusts the system's authorities, and those in SSL_CERT_FILE and SSL_CERT_DIR."""
    context: ssl.SSLContext
    if not system.HAS_NETWORK_SETTINGS and ssl.get_default_verify_paths().cafile:
        # Here truststore would trust the same files, but read them again for every connection.
        context = ssl.create_default_context()
    else:
        context = truststore.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    if folder := env.get("SSL_CERT_DIR"):
        context.load_verify_locations(capath=folder)
    if file := env.get("SSL_CERT_FILE"):
        try:
            context.load_verify_locations(cafile=file)
        except OSError as error:
            fault = (
                "holds no PEM certificate" if isinstance(error, ssl.SSLError) else "is unreadable"
            )
            raise SettingsError(
                f"SSL_CERT_FILE ({file}) {fault}. Point it at a PEM file of CA certificates, or "
                "unset it to use the system's trust store."
            ) from error
    return context
