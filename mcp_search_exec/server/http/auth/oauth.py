"""The server as an OAuth resource: it tells clients where to sign in, and checks their tokens."""

from __future__ import annotations

import json
import re
from collections.abc import Mapping
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import jwt
from mcp.server.auth.handlers.metadata import ProtectedResourceMetadataHandler
from mcp.server.auth.routes import build_resource_metadata_url, cors_middleware
from mcp.shared.auth import ProtectedResourceMetadata
from pydantic import AnyHttpUrl
from starlette.requests import Request
from starlette.types import ASGIApp

from mcp_search_exec.errors import SettingsError
from mcp_search_exec.settings import APP_NAME, PREFIX, Settings

from ..hosts import audiences, is_secure, is_web_address
from .issuer import Issuer, IssuerError, Key

METADATA_PATH = "/.well-known/oauth-protected-resource"
_CLOCK_SKEW_S = 5
# Public-key algorithms only: with a shared secret, whoever can check a token can also make one.
_ALGORITHMS = [f"{kind}{bits}" for kind in ("RS", "PS", "ES") for bits in (256, 384, 512)]
_ALGORITHMS.append("EdDSA")
_REASONS: dict[type[Exception], str] = {
    jwt.ExpiredSignatureError: "The token has expired.",
    jwt.ImmatureSignatureError: "The token is not valid yet; check the server's clock.",
    jwt.InvalidAudienceError: f"The token's audience is not {PREFIX}OAUTH_AUDIENCE.",
    jwt.InvalidIssuerError: f"The token's issuer is not {PREFIX}OAUTH_ISSUER.",
    jwt.MissingRequiredClaimError: "The token lacks one of the claims iss, aud, exp and sub.",
}
_UNSIGNED = "The token is not a JWT signed with one of the issuer's published keys."
_GUID = re.compile(r"[\da-f]{8}(-[\da-f]{4}){3}-[\da-f]{12}", re.IGNORECASE)
# These shape the sign-in rather than grant access, and Entra ID leaves them out of access tokens.
_SIGN_IN_SCOPES = ("openid", "profile", "email", "offline_access")
_ALL_GRANTED = (
    "/.default"  # Nor is this in its tokens: it asks for whatever the client was granted.
)
_ROUTES = {"/mcp": "/mcp", "/sse": "/sse", "/messages": "/sse"}  # and the address that each is of


class TokenError(Exception):
    """The message says what is wrong with a token, and quotes none of it."""


class Resource:
    def __init__(self, settings: Settings) -> None:
        issuer, named = settings.oauth_issuer, audiences(settings)
        if not issuer or not is_secure(issuer):
            raise SettingsError(
                f"Set {PREFIX}OAUTH_ISSUER to the https address that the authorization server "
                "puts in its tokens' iss claim, such as https://login.example.com/realms/team."
            )
        if not named:
            raise SettingsError(
                f"{PREFIX}OAUTH_ISSUER needs {PREFIX}OAUTH_AUDIENCE, or tokens meant for any other "
                "service would be accepted. Set it to this server's address, such as "
                "https://mcp.example.com/mcp."
            )
        # People paste the address of the issuer's metadata.
        self.issuer = Issuer(issuer.removesuffix("/.well-known/openid-configuration"), settings.env)
        self.scopes = settings.oauth_scopes
        self.required_scopes = [
            each
            for each in self.scopes or ()
            if each not in _SIGN_IN_SCOPES and not each.endswith(_ALL_GRANTED)
        ]
        public_url = settings.public_url or ""
        own = (each for each in named if is_web_address(each) and each.startswith(public_url))
        self._configured_address = next(own, public_url and f"{public_url}/mcp")
        # An issuer puts either its own id for the server in a token, or the address asked for.
        named += filter(None, (self._address_of(route) for route in ("", *_ROUTES)))
        # Clients add a slash to an address that has no path.
        self._audiences = [each.removesuffix("/") + end for each in named for end in ("", "/")]

    async def identify(self, token: bytes) -> tuple[bytes, list[str]]:
        """A lasting name for the token's subject, and which of the required scopes it has.

        Raises `TokenError` or `IssuerError`.
        """
        try:
            header = jwt.get_unverified_header(token)
        except jwt.PyJWTError:
            raise TokenError(_UNSIGNED) from None
        if header.get("alg") in _ALGORITHMS:
            for key in await self.issuer.keys(header.get("kid")):
                if claims := self._claims(token, key, header["alg"]):
                    if not claims["sub"]:
                        raise TokenError(_REASONS[jwt.MissingRequiredClaimError])
                    if _is_id_token(claims):
                        raise TokenError("This is an ID token. Send an access token.")
                    scopes = [each for each in self.required_scopes if _has_scope(claims, each)]
                    # No fixed token holds a NUL, so none can pass for a subject.
                    return b"\0" + json.dumps([claims["iss"], claims["sub"]]).encode(), scopes
        raise TokenError(_UNSIGNED)

    def _claims(self, token: bytes, key: Key, algorithm: str) -> dict[str, Any] | None:
        """None if this key did not sign the token."""
        try:
            claims: dict[str, Any] = jwt.decode(
                token,
                jwt.PyJWK(key, key.get("alg", algorithm)).key,
                algorithms=[algorithm] if key.get("alg", algorithm) == algorithm else [],
                issuer=[self.issuer.url],
                audience=self._audiences,
                leeway=_CLOCK_SKEW_S,
                options={"require": ["iss", "aud", "exp", "sub"], "verify_iat": False},
            )
        except (jwt.PyJWTError, TypeError, ValueError) as error:
            if reason := _REASONS.get(type(error)):
                raise TokenError(reason) from None
            return None
        return claims

    def metadata_url(self, request: Request) -> AnyHttpUrl:
        return build_resource_metadata_url(AnyHttpUrl(self._address(request).rstrip("/")))

    async def metadata(self, request: Request) -> ASGIApp:
        with suppress(IssuerError):
            await self.issuer.keys()  # which settles how the issuer spells its address
        # Name the smallest scope, because a client that is given none asks for all of them.
        by_default = ["openid"] if self.issuer.speaks_openid else None
        metadata = ProtectedResourceMetadata.model_validate(
            {
                "resource": self._address(request),
                "authorization_servers": [self.issuer.url],
                "scopes_supported": by_default if self.scopes is None else self.scopes or None,
                "resource_name": APP_NAME,
            }
        )
        # It is public, and clients that run in a browser read it from their own origin.
        handler = ProtectedResourceMetadataHandler(metadata)
        return cors_middleware(handler.handle, ["GET", "OPTIONS"])

    def _address(self, request: Request) -> str:
        """Where this client reaches the server."""
        route = request.scope["path"].removeprefix(METADATA_PATH).rstrip("/")
        return self._address_of(route) or f"{request.base_url}mcp"

    def _address_of(self, route: str) -> str:
        """Empty if no setting gives it. Claude insists on the very URL that it was given."""
        address = self._configured_address
        if address and route in _ROUTES and urlsplit(address).path in ("", "/"):
            return address.rstrip("/") + _ROUTES[route]
        return address


def _has_scope(claims: Mapping[str, Any], scope: str) -> bool:
    # Entra ID is asked for api://server/run, and writes only "run", in scp.
    in_scp = {scope, scope.rpartition("/")[2]} & _words(claims.get("scp"))
    return bool(in_scp) or scope in _words(claims.get("scope"))


def _words(claim: object) -> set[str]:
    return set(map(str, claim)) if isinstance(claim, list) else set(str(claim or "").split())


def _is_id_token(claims: Mapping[str, Any]) -> bool:
    """Such a token proves a sign-in to a client, and grants nothing.

    Entra ID gives both kinds the application's GUID as their audience. Its access tokens have
    scopes, or without a user say how the client proved itself (azpacr).
    """
    if claims.keys() & {"scope", "scp", "azpacr", "appidacr"}:
        return False
    is_for_a_guid = any(map(_GUID.fullmatch, _words(claims["aud"])))
    return is_for_a_guid or bool(claims.keys() & {"nonce", "at_hash", "c_hash"})
