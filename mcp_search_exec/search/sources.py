"""Which providers are in use, and with what settings."""

from __future__ import annotations

import base64
import json
import logging
import math
import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any
from urllib.parse import unquote, urlsplit

from ..errors import SettingsError
from ..settings import PREFIX, Settings
from ..text import shorten
from .provider import Provider
from .providers.base import BuiltIn
from .providers.catalog import BUILT_IN, KEYLESS
from .providers.closed import CLOSED
from .results.cleaning import Cleaner

logger = logging.getLogger(__name__)

_SUFFIXES = ("BASE_URL", "PARAMS", "RATE", "TIMEOUT_S")
_NAME = re.compile(r"[a-z][a-z\d_]{0,31}")
_SECRET_PARAM = re.compile(r"key$|token$|secret$|password$", re.IGNORECASE)


@dataclass(frozen=True, eq=False)
class Source:
    """A provider, with the user's settings for it. A `timeout_s` of None means the default."""

    provider: Provider
    base_url: str
    headers: Mapping[str, str] = field(repr=False)
    params: Mapping[str, Any] = field(repr=False)
    rate_limit: tuple[int, float] | None
    timeout_s: float | None
    cleaner: Cleaner

    @property
    def name(self) -> str:
        return self.provider.name

    @property
    def cache_key(self) -> str:
        parts = [self.name, self.base_url, self.params, self.provider.cache_key]
        return json.dumps(parts, sort_keys=True)

    def variable(self, suffix: str) -> str:
        return _variable(self.name, suffix)


def known_variables() -> set[str]:
    """Every variable that a built-in provider reads."""
    own = {name for provider in BUILT_IN.values() for name in provider.variables()}
    return own | {_variable(name, suffix) for name in BUILT_IN for suffix in _SUFFIXES}


def choose_sources(settings: Settings, given: Sequence[Provider] = ()) -> list[Source]:
    """The providers to try, in order. Raises `SettingsError` for a setting that is wrong."""
    outside = _by_name(given)
    names = [*(name for name in outside if name not in settings.providers), *settings.providers]
    providers: list[Provider] = []
    for name in dict.fromkeys(names or _configured_names(settings.env)):
        if name in outside:
            providers.append(outside[name])
        elif name in BUILT_IN:
            providers.append(BUILT_IN[name](settings.env))
        elif name in CLOSED:
            logger.warning("%s; remove its settings.", CLOSED[name].reason)
            providers.append(CLOSED[name])
        else:
            raise SettingsError(
                f"{PREFIX}PROVIDERS names an unknown provider, {shorten(name, 40)!r}. "
                f"Providers: {', '.join({**BUILT_IN, **outside})}."
            )
    return [_source(provider, settings.env) for provider in providers]


def _configured_names(env: Mapping[str, str]) -> Sequence[str]:
    ready = [name for name, provider in BUILT_IN.items() if provider.is_configured(env)]
    closed = [name for name, provider in CLOSED.items() if env.keys() & provider.variables]
    return [*ready, *closed] or KEYLESS


def _by_name(given: Sequence[Provider]) -> dict[str, Provider]:
    providers: dict[str, Provider] = {}
    for provider in given:
        if not isinstance(provider, Provider):
            raise SettingsError(
                "providers takes instances of Provider. To choose built-in ones by name, use "
                "Settings(providers=[...])."
            )
        name = getattr(provider, "name", "")
        if not _NAME.fullmatch(name) or name in providers:
            raise SettingsError(
                f"{type(provider).__name__} needs a name of its own, in lower-case letters, "
                "digits and underscores."
            )
        # A lone string would be read letter by letter, and so hide nothing.
        if isinstance(provider.secrets, str):
            raise SettingsError(f"{name}'s secrets must be a tuple of strings, such as (key,).")
        providers[name] = provider
    return providers


def _variable(provider: str, suffix: str) -> str:
    return f"{PREFIX}{provider.upper()}_{suffix}"


def _source(provider: Provider, env: Mapping[str, str]) -> Source:
    url_variable, params_variable, rate_variable, timeout_variable = (
        _variable(provider.name, suffix) for suffix in _SUFFIXES
    )
    address = env.get(url_variable) or getattr(provider, "base_url", "")
    if isinstance(provider, BuiltIn) and provider.url_variable:
        url_variable, address = provider.url_variable, provider.base_url
    base_url, login = _read_url(url_variable, address)
    params = _read_params(params_variable, env.get(params_variable, "{}"))
    rate = _read_number(rate_variable, env, "requests a second")

    secrets = [*provider.secrets]
    secrets += (str(value) for name, value in params.items() if _SECRET_PARAM.search(name))
    headers = {}
    if login:
        token = base64.b64encode(login.encode()).decode()
        headers["Authorization"] = f"Basic {token}"
        secrets += token, login.partition(":")[2]
    return Source(
        provider=provider,
        base_url=base_url,
        headers=headers,
        params=params,
        rate_limit=(1, 1 / rate) if rate else provider.rate_limit,
        timeout_s=_read_number(timeout_variable, env, "seconds"),
        cleaner=Cleaner(secrets),
    )


def _read_url(variable: str, address: str) -> tuple[str, str]:
    """The URL without its `user:password`, and that login."""
    try:
        parts = urlsplit(address)
        valid = parts.scheme in ("http", "https") and parts.hostname and parts.port != 0
    except ValueError:
        valid = False
    if not valid or parts.query or parts.fragment or " " in address:
        raise SettingsError(
            f"{variable} must be http:// or https://, a host and an optional path, "
            "such as https://example.org/api."
        )
    host = parts.netloc.rpartition("@")[2]
    login = unquote(f"{parts.username}:{parts.password or ''}") if parts.username else ""
    return f"{parts.scheme}://{host}{parts.path.rstrip('/')}", login


def _read_params(variable: str, text: str) -> dict[str, Any]:
    try:
        params = json.loads(text)
        json.dumps(params, allow_nan=False)
    except (ValueError, RecursionError):
        params = None
    if not isinstance(params, dict):
        raise SettingsError(f'{variable} must be a JSON object, such as {{"engine": "bing"}}.')
    return params


def _read_number(variable: str, env: Mapping[str, str], unit: str) -> float | None:
    if variable not in env:
        return None
    try:
        number = float(env[variable])
    except ValueError:
        number = math.nan
    if not 0 < number < math.inf:
        shown = shorten(env[variable], 20)
        raise SettingsError(f"{variable} must be a number of {unit} above 0, not {shown!r}.")
    return number
