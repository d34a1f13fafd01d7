"""The built-in providers, in the order in which those that are configured are tried."""

from __future__ import annotations

from .base import BuiltIn
from .bocha import Bocha
from .brave import Brave
from .duckduckgo import DuckDuckGo
from .exa import Exa
from .firecrawl import Firecrawl
from .keenable import Keenable
from .parallel import Parallel
from .perplexity import Perplexity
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
    SearXNG,
    Keenable,
    DuckDuckGo,
    Parallel,
    Firecrawl,
    Perplexity,
    Bocha,
)
BUILT_IN = {provider.name: provider for provider in _PROVIDERS}
KEYLESS = (Tavily.name, Keenable.name, Parallel.name, Firecrawl.name)
