"""The server as an OAuth resource: it tells clients where to sign in, and checks their tokens."""

from __future__ import annotations

import json
from contextlib import suppress
from typing import Any
from urllib.parse import urlsplit

import jwt
from mcp.shared.auth import ProtectedResourceMetadata
from starlette.requests import Request
from starlette.responses import JSONResponse, Response

from mcp_search_exec.errors import SettingsError
from mcp_search_exec.settings import APP_NAME, PREFIX, Settings

from ..hosts import is_secure, is_web_address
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


class TokenError(Exception):
    """The message says what is wrong with a token, and quotes none of it."""


class Resource:
    def __init__(self, settings: Settings) -> None:
        issuer, audience = settings.oauth_issuer, settings.oauth_audience
        if not issuer or not is_secure(issuer):
            raise SettingsError(
                f"Set {PREFIX}OAUTH_ISSUER to the https address that the authorization server "
                "puts in its tokens' iss claim, such as https://login.example.com/realms/team."
            )
        if not audience:
            raise SettingsError(
                f"{PREFIX}OAUTH_ISSUER needs {PREFIX}OAUTH_AUDIENCE, or tokens meant for any other "
                "service would be accepted. Set it to this server's address, such as "
                "https://mcp.example.com/mcp."
            )
        # People paste the address of the issuer's metadata.
        self.issuer = Issuer(issuer.removesuffix("/.well-known/openid-configuration"), settings.env)
        self._audience = audience
        self._public_url = settings.public_url

    async def identify(self, token: bytes) -> bytes:
        """A lasting name for the token's subject. Raises `TokenError` or `IssuerError`."""
        try:
            header = jwt.get_unverified_header(token)
        except jwt.PyJWTError:
            raise TokenError(_UNSIGNED) from None
        if header.get("alg") in _ALGORITHMS:
            for key in await self.issuer.keys(header.get("kid")):
                if claims := self._claims(token, key, header["alg"]):
                    if not claims["sub"]:
                        raise TokenError(_REASONS[jwt.MissingRequiredClaimError])
                    # No fixed token holds a NUL, so none can pass for a subject.
                    return b"\0" + json.dumps([claims["iss"], claims["sub"]]).encode()
        raise TokenError(_UNSIGNED)

    def _claims(self, token: bytes, key: Key, algorithm: str) -> dict[str, Any] | None:
        """None if this key did not sign the token."""
        # Clients add a slash to an address that has no path.
        audience = self._audience.removesuffix("/")
        try:
            claims: dict[str, Any] = jwt.decode(
                token,
                jwt.PyJWK(key, key.get("alg", algorithm)).key,
                algorithms=[algorithm] if key.get("alg", algorithm) == algorithm else [],
                issuer=[self.issuer.url],
                audience=[audience, f"{audience}/"],
                leeway=_CLOCK_SKEW_S,
                options={"require": ["iss", "aud", "exp", "sub"], "verify_iat": False},
            )
        except (jwt.PyJWTError, TypeError, ValueError) as error:
            if reason := _REASONS.get(type(error)):
                raise TokenError(reason) from None
            return None
        return claims

    def challenge(self, request: Request, reason: str | None) -> str:
        """The `WWW-Authenticate` header. It names an error only if a token was sent."""
        address = urlsplit(self._address(request))
        metadata = address._replace(path=METADATA_PATH + address.path.rstrip("/")).geturl()
        error = f'error="invalid_token", error_description="{reason}", ' if reason else ""
        return f'Bearer {error}resource_metadata="{metadata}"'

    async def metadata(self, request: Request) -> Response:
        with suppress(IssuerError):
            await self.issuer.keys()  # which settles how the issuer spells its address
        metadata = ProtectedResourceMetadata.model_validate(
            {
                "resource": self._address(request),
                "authorization_servers": [self.issuer.url],
                # Only the subject is needed. Told nothing, clients ask for every scope there is.
                "scopes_supported": ["openid"] if self.issuer.speaks_openid else None,
                "resource_name": APP_NAME,
            }
        )
        # It is public, and clients that run in a browser read it from their own origin.
        anyone = {"Access-Control-Allow-Origin": "*", "Access-Control-Allow-Headers": "*"}
        return JSONResponse(metadata.model_dump(mode="json", exclude_none=True), headers=anyone)

    def _address(self, request: Request) -> str:
        """Where clients reach the server. That is the audience, unless the issuer uses an id."""
        if is_web_address(self._audience) and self._audience.startswith(self._public_url or ""):
            return self._audience
        return f"{(self._public_url or str(request.base_url)).rstrip('/')}/mcp"
