"""An OAuth issuer's published signing keys, kept fresh without ever flooding it.

PyJWT's `PyJWKClient` would do, except while the issuer is down: it then forgets the keys that it
had, which locks everyone out, and asks again for every request.
"""

from __future__ import annotations

import json
import logging
import math
from collections import deque
from collections.abc import Mapping
from typing import Any

import anyio
from mcp.client.auth.utils import build_oauth_authorization_server_metadata_discovery_urls

from mcp_search_exec.net.client import Client, NetworkError, read_body

from ..hosts import is_secure

logger = logging.getLogger(__name__)

# A key that the issuer has withdrawn is trusted for no longer than this, while the issuer is up.
KEYS_MAX_AGE_S = 300
# Anyone can send a token that names an unknown key, and each such token asks for a fetch.
FETCHES_PER_WINDOW, WINDOW_S = 2, 10
_FETCH_DEADLINE_S = 8
_MAX_DOCUMENT_BYTES = 1 << 20

Key = dict[str, Any]  # a JSON Web Key


class IssuerError(Exception):
    """The issuer's keys could not be read. The message is a clause that says why."""


class Issuer:
    def __init__(self, url: str, env: Mapping[str, str]) -> None:
        # Tokens must match the issuer's own spelling, which may differ by a final slash.
        self.url = url
        self.speaks_openid = False
        self._env = env
        self._keys_url = ""
        self._keys: list[Key] = []
        self._fetched_at = -math.inf
        self._attempts = deque([-math.inf] * FETCHES_PER_WINDOW, FETCHES_PER_WINDOW)
        self._fetching = anyio.Lock()
        self._fault = ""

    async def keys(self, key_id: object = None) -> list[Key]:
        """The keys with this id, or all. Raises `IssuerError` if none has ever been read."""
        # While one request renews old keys, the others go on using them.
        if not self._known(key_id) or (self._is_stale() and not self._fetching.locked()):
            async with self._fetching:
                if not self._known(key_id) or self._is_stale():
                    await self._renew()
        if not self._keys:
            raise IssuerError(self._fault)
        return self._known(key_id)

    def _known(self, key_id: object) -> list[Key]:
        return [key for key in self._keys if key_id in (None, key.get("kid"))]

    def _is_stale(self) -> bool:
        return anyio.current_time() > self._fetched_at + KEYS_MAX_AGE_S

    async def _renew(self) -> None:
        if anyio.current_time() < self._attempts[0] + WINDOW_S:
            return
        try:
            self._keys = await self._fetch_keys()
            self._fetched_at, self._fault = anyio.current_time(), ""
        except IssuerError as error:
            if str(error) != self._fault:
                logger.warning("Cannot read the signing keys of %s: %s.", self.url, error)
            self._keys_url, self._fault = "", str(error)
        finally:
            self._attempts.append(anyio.current_time())

    async def _fetch_keys(self) -> list[Key]:
        try:
            with anyio.fail_after(_FETCH_DEADLINE_S):
                async with Client(self._env) as client:
                    self._keys_url = self._keys_url or await self._discover(client)
                    published = (await _get_object(client, self._keys_url)).get("keys")
        except TimeoutError as error:
            raise IssuerError(f"it did not answer within {_FETCH_DEADLINE_S} s") from error
        except NetworkError as error:
            raise IssuerError(str(error)) from error
        keys = [
            key
            for key in (published if isinstance(published, list) else ())
            if isinstance(key, dict) and key.get("use", "sig") == "sig"
        ]
        if not keys:
            raise IssuerError(f"{self._keys_url} lists no signing key")
        return keys

    async def _discover(self, client: Client) -> str:
        """The address of the keys, from the metadata that a client would find."""
        for url in build_oauth_authorization_server_metadata_discovery_urls(self.url, self.url):
            match await _get_object(client, url):
                case {"issuer": str(issuer), "jwks_uri": str(keys_url), **rest}:
                    if issuer.rstrip("/") != self.url.rstrip("/"):
                        raise IssuerError(f"its metadata gives the issuer as {issuer!r}")
                    if not is_secure(keys_url):
                        raise IssuerError("its jwks_uri is not an https address")
                    self.url = issuer
                    self.speaks_openid = "openid" in (rest.get("scopes_supported") or ())
                    return keys_url
        raise IssuerError("it publishes no OAuth or OpenID metadata with a jwks_uri")


async def _get_object(client: Client, url: str) -> dict[str, Any]:
    """Empty if the address holds no JSON object."""
    async with client.stream("GET", url, headers={"Accept": "application/json"}) as response:
        body = await read_body(response, _MAX_DOCUMENT_BYTES)
    try:
        document = json.loads(body)
    except ValueError:
        return {}
    return document if response.is_success and isinstance(document, dict) else {}
