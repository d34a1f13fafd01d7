"""The built-in providers, in the order in which those that are configured are tried."""

from __future__ import annotations

from .base import BuiltIn
from .brave import Brave
from .duckduckgo import DuckDuckGo
from .exa import Exa
from .google import Google
from .keenable import Keenable
from .searchapi import SearchApi
from .searxng import SearXNG
from .serpapi import SerpApi
from .serper import Serper
from .tavily import Tavily

_PROVIDERS: tuple[type[BuiltIn], ...] = (
    Tavily,
    Brave,
    Serper,
    SerpApi,
    SearchApi,
    Exa,
    Google,
    SearXNG,
    Keenable,
    DuckDuckGo,
)
BUILT_IN = {provider.name: provider for provider in _PROVIDERS}
KEYLESS = (Tavily.name, Keenable.name)
