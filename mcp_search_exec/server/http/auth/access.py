"""Who may use the HTTP server: Host and Origin checks, fixed tokens and OAuth access tokens."""

from __future__ import annotations

import hashlib
import hmac
import logging
from collections.abc import Callable

from mcp.server.auth.middleware.bearer_auth import AuthenticatedUser
from mcp.server.auth.provider import AccessToken
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_search_exec.errors import SettingsError
from mcp_search_exec.settings import PREFIX, Settings

from ..hosts import Hosts, is_loopback
from .issuer import WINDOW_S, IssuerError
from .oauth import METADATA_PATH, Resource, TokenError

logger = logging.getLogger(__name__)

_SHORTEST_GOOD_TOKEN = 16
_NO_TOKEN = "Send a valid token in the header 'Authorization: Bearer <token>'."


def check_exposure(host: str, settings: Settings) -> None:
    """Refuse to offer the tools to a network without tokens, and warn of weak set-ups."""
    is_open = not settings.tokens and not settings.oauth_issuer
    if is_open and not is_loopback(host):
        raise SettingsError(
            f"Listening on {host!r} would let anyone who can reach it run code. Set {PREFIX}TOKENS "
            f"to comma-separated secrets, one for each user, or set {PREFIX}OAUTH_ISSUER, or "
            "listen on 127.0.0.1."
        )
    if is_open and (settings.allowed_hosts or settings.public_url):
        logger.warning("%sTOKENS is not set: whoever reaches your proxy can run code.", PREFIX)
    if any(len(token) < _SHORTEST_GOOD_TOKEN for token in settings.tokens):
        logger.warning("A token under %d characters can be guessed.", _SHORTEST_GOOD_TOKEN)


def user_of(scope: Scope) -> str:
    """The SHA-256 of a request's fixed token or OAuth subject, or "" on a server with neither."""
    user = scope.get("user")
    return user.username if isinstance(user, AuthenticatedUser) else ""


class Guard:
    """Checks each request. A web page must not reach the server through a visitor's browser."""

    def __init__(self, settings: Settings, host: str) -> None:
        self._hosts = Hosts(settings, host)
        self._users = [_hash(token.encode("utf-8", "surrogateescape")) for token in settings.tokens]
        uses_oauth = settings.oauth_issuer or settings.oauth_audience
        self._oauth = Resource(settings) if uses_oauth else None

    def around(self, app: ASGIApp, is_open: Callable[[Scope], bool]) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            answer = None if is_open(scope) else await self._intercept(Request(scope))
            await (answer or app)(scope, receive, send)

        return guarded

    async def _intercept(self, request: Request) -> Response | None:
        """The guard's own answer, or None to let the request in."""
        local_address = request.scope["server"][0]
        advice = f"is not served. To serve it, add its host name to {PREFIX}ALLOWED_HOSTS."
        hosts, origins = request.headers.getlist("host"), request.headers.getlist("origin")
        if len(hosts) != 1 or not self._hosts.serves(f"//{hosts[0]}", local_address):
            return JSONResponse({"error": f"This Host {advice}"}, 421)
        if self._oauth and f"{request.scope['path']}/".startswith(f"{METADATA_PATH}/"):
            return await self._oauth.metadata(request)
        if not all(self._hosts.serves(origin, local_address) for origin in origins):
            return JSONResponse({"error": f"This Origin {advice}"}, 403)
        if not self._users and not self._oauth:
            return None
        return await self._authenticate(request)

    async def _authenticate(self, request: Request) -> Response | None:
        scheme, _, token = request.headers.get("authorization", "").partition(" ")
        if scheme.lower() != "bearer":
            return self._challenge(request, None)
        try:
            user = await self._identify(token.encode("latin-1").strip())
        except TokenError as error:
            return self._challenge(request, str(error))
        except IssuerError:
            # Not 401, on which the client would throw away a token that may be good.
            reason = "The token cannot be checked: its issuer's keys could not be read."
            return JSONResponse({"error": reason}, 503, {"Retry-After": str(WINDOW_S)})
        # The SDK ties each session and stream to this, and hides them from other users.
        request.scope["user"] = AuthenticatedUser(
            AccessToken(token=user, client_id=user, scopes=[])
        )
        return None

    async def _identify(self, token: bytes) -> str:
        # Hashes have one length, and all are compared, so the time taken says nothing.
        offered = _hash(token)
        matches = [hmac.compare_digest(offered, user) for user in self._users]
        if any(matches):
            return offered
        if self._oauth:
            return _hash(await self._oauth.identify(token))
        raise TokenError(_NO_TOKEN)

    def _challenge(self, request: Request, reason: str | None) -> Response:
        challenge = self._oauth.challenge(request, reason) if self._oauth else "Bearer"
        return JSONResponse({"error": reason or _NO_TOKEN}, 401, {"WWW-Authenticate": challenge})


def _hash(token: bytes) -> str:
    return hashlib.sha256(token).hexdigest()
