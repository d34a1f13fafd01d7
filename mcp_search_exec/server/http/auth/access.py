"""Who may use the HTTP server: Host and Origin checks, fixed tokens and OAuth access tokens."""

from __future__ import annotations

import hashlib
import hmac
import logging
import time
from collections import Counter
from collections.abc import Callable

from mcp.server.auth.middleware.bearer_auth import (
    AuthenticatedUser,
    BearerAuthBackend,
    RequireAuthMiddleware,
)
from mcp.server.auth.provider import AccessToken
from starlette.requests import Request
from starlette.responses import JSONResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from mcp_search_exec.errors import SettingsError
from mcp_search_exec.settings import PREFIX, Settings
from mcp_search_exec.text import shorten

from ..hosts import Hosts, is_loopback
from .issuer import WINDOW_S, IssuerError
from .oauth import METADATA_PATH, Resource, TokenError

logger = logging.getLogger(__name__)

_SHORTEST_GOOD_TOKEN = 16
_ADD_HOST = f"is not served. To serve it, add its host name to {PREFIX}ALLOWED_HOSTS."
# Hosted chat apps send their origin along, although the request comes from their own servers.
_CHAT_APPS = (
    "https://claude.ai",
    "https://claude.com",
    "https://chatgpt.com",
    "https://chat.openai.com",
)
LOGGED_PER_MINUTE = 10  # for each reason, so that a flood of one kind hides no other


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
        self._users = [_hash(token.encode("utf-8", "surrogateescape")) for token in settings.tokens]
        uses_oauth = settings.oauth_issuer or settings.oauth_audience
        self._oauth = Resource(settings) if uses_oauth else None
        self._has_sign_in = bool(self._users or self._oauth)
        self._hosts = Hosts(settings, host, _CHAT_APPS if self._has_sign_in else ())
        self._scopes = self._oauth.required_scopes if self._oauth else []
        self._refusals = _RefusalLog()

    def around(self, app: ASGIApp, is_open: Callable[[Scope], bool]) -> ASGIApp:
        async def guarded(scope: Scope, receive: Receive, send: Send) -> None:
            chosen = app if is_open(scope) else await self._check(Request(scope), app)
            await chosen(scope, receive, send)

        return guarded

    async def _check(self, request: Request, app: ASGIApp) -> ASGIApp:
        """`app`, or the guard's own answer."""
        is_metadata = f"{request.scope['path']}/".startswith(f"{METADATA_PATH}/")
        published = self._oauth if is_metadata else None
        if refusal := await self._hosts.refusal(request, check_origin=not published):
            header = "Host" if refusal.status_code == 421 else "Origin"
            reason, given = f"This {header} {_ADD_HOST}", ", ".join(request.headers.getlist(header))
            self._refusals.add(reason, f" It is {shorten(given, 100)!r}.")
            return JSONResponse({"error": reason}, refusal.status_code)
        if published:
            return await published.metadata(request)
        return await self._sign_in(request, app) if self._has_sign_in else app

    async def _sign_in(self, request: Request, app: ASGIApp) -> ASGIApp:
        gate = _Gate(app, self._scopes)
        gate.refusals = self._refusals
        try:
            if signed_in := await BearerAuthBackend(self).authenticate(request):
                # The SDK ties each session and stream to this user, and hides them from others.
                request.scope["auth"], request.scope["user"] = signed_in
        except TokenError as error:
            gate.fault = str(error)
        except IssuerError:
            # Not 401, on which the client would throw away a token that may be good.
            reason = "The token cannot be checked: its issuer's keys could not be read."
            self._refusals.add(reason)
            return JSONResponse({"error": reason}, 503, {"Retry-After": str(WINDOW_S)})
        if self._oauth:
            gate.resource_metadata_url = self._oauth.metadata_url(request)
            gate.scopes_supported = list(self._oauth.scopes or ())
        return gate

    async def verify_token(self, token: str) -> AccessToken:
        """The SDK's `TokenVerifier`. A refusal is raised, because None could not say why."""
        offered = token.encode("latin-1").strip()
        user, scopes = _hash(offered), self._scopes
        # Hashes have one length, and all are compared, so the time taken says nothing.
        matches = [hmac.compare_digest(user, known) for known in self._users]
        if not any(matches):
            if not self._oauth:
                raise TokenError(f"The token is not one of {PREFIX}TOKENS.")
            subject, scopes = await self._oauth.identify(offered)
            user = _hash(subject)
        return AccessToken(token=user, client_id=user, scopes=scopes)


class _RefusalLog:
    def __init__(self) -> None:
        self._minute_ends = 0.0
        self._counts = Counter[str]()

    def add(self, reason: str, detail: str = "") -> None:
        if time.monotonic() > self._minute_ends:
            self._minute_ends = time.monotonic() + 60
            self._counts.clear()
        self._counts[reason] += 1
        if self._counts[reason] <= LOGGED_PER_MINUTE:
            is_last = self._counts[reason] == LOGGED_PER_MINUTE
            more = " No more of these are logged this minute." if is_last else ""
            logger.warning("Refused a request: %s%s%s", reason, detail, more)


class _Gate(RequireAuthMiddleware):
    """The SDK's challenge to one request, which also says and logs why its token was refused."""

    fault = ""
    refusals: _RefusalLog

    async def _send_auth_error(
        self, send: Send, status_code: int, error: str, description: str
    ) -> None:
        self.refusals.add(self.fault or description)
        await super()._send_auth_error(send, status_code, error, self.fault or description)


def _hash(token: bytes) -> str:
    return hashlib.sha256(token).hexdigest()
