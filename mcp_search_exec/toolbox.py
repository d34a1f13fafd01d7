"""The Python API. A `Toolbox` owns the services and their lifetimes."""

from __future__ import annotations

import json
import logging
from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from functools import partial
from typing import Any, Self

from .cache.cache import Cache
from .cache.sqlite import SqliteStore
from .caller import Caller
from .errors import InputError, SettingsError, ToolError
from .fetch.fetcher import Fetcher
from .fetch.page import Page
from .net import Client
from .sandbox.execution import Execution
from .sandbox.service import Sandbox
from .search.pacing import MemoryPacer
from .search.provider import Provider
from .search.results import SearchResults
from .search.searcher import Searcher
from .search.sources import choose_sources
from .settings import PREFIX, Settings
from .text import scrub, shorten
from .tools.code_web import CodeWeb
from .tools.execute_code import ExecuteCode
from .tools.fetch_page import FetchPage
from .tools.page_content import add_content
from .tools.tool import Definition, Reply, Tool
from .tools.web_search import WebSearch

logger = logging.getLogger(__name__)


class Toolbox:
    """The tools, for use inside `async with`. It runs on asyncio."""

    def __init__(
        self, settings: Settings | None = None, *, providers: Sequence[Provider] = ()
    ) -> None:
        self._settings = settings or Settings()
        self._providers = tuple(providers)
        self._searcher: Searcher | None = None
        self._services = AsyncExitStack()
        self._tools: dict[str, Tool] = {}
        self._sandbox: Sandbox | None = None

    async def __aenter__(self) -> Self:
        cache = Cache(SqliteStore(self._settings.cache_dir), self._settings.cache_ttl_s)
        self._services.push_async_callback(cache.aclose)
        self._cache, self._pacer = cache, MemoryPacer()
        fetcher = Fetcher(self._settings, cache)
        self._services.push_async_callback(fetcher.aclose)
        if "web_search" in self._settings.tools:
            sources = choose_sources(self._settings, self._providers)
            client = await self._services.enter_async_context(Client(self._settings.env))
            self._searcher = Searcher(sources, client, cache, self._pacer)
            self._tools["web_search"] = WebSearch(
                self._searcher, self._settings.max_chars, partial(add_content, fetcher)
            )
        self._fetch_page = FetchPage(fetcher, self._settings)
        if "fetch_page" in self._settings.tools:
            self._tools["fetch_page"] = self._fetch_page
        if "execute_code" in self._settings.tools:
            self._sandbox = await self._services.enter_async_context(Sandbox(self._settings))
            new_web = partial(CodeWeb, dict(self._tools)) if self._tools else None
            self._tools["execute_code"] = ExecuteCode(self._sandbox, self._settings, new_web)
        return self

    async def __aexit__(self, *_: object) -> None:
        # The body's exception is not passed on, or task groups would wrap it in an ExceptionGroup.
        await self._services.aclose()

    async def search(
        self,
        query: str,
        *,
        num_results: int = 5,
        topic: str = "general",
        search_depth: str = "basic",
        days: int | None = None,
        language: str | None = None,
        country: str | None = None,
        page: int = 1,
        safe_search: bool | None = None,
        include_domains: Sequence[str] = (),
        exclude_domains: Sequence[str] = (),
        include_content: bool = False,
        fresh: bool = False,
        provider: str | None = None,
        start_index: int = 1,
        params: Mapping[str, Any] | None = None,
    ) -> SearchResults:
        """Search the web, with safe search on unless it is turned off.

        Pages are counted from result `start_index`; the first result is 1. `params` are extra
        provider parameters, laid over the configured ones.
        """
        tool = self._tools.get("web_search")
        if not isinstance(tool, WebSearch):
            raise SettingsError(f"web_search needs an open Toolbox, and a place in {PREFIX}TOOLS.")
        arguments = {
            "query": query,
            "num_results": num_results,
            "topic": topic,
            "search_depth": search_depth,
            "days": days,
            "language": language,
            "country": country,
            "page": page,
            "safe_search": safe_search,
            "include_domains": include_domains,
            "exclude_domains": exclude_domains,
            "include_content": include_content,
            "fresh": fresh,
            "provider": provider,
        }
        return await tool.run(arguments, start_index=start_index, params=params)

    async def execute(
        self,
        code: str,
        *,
        language: str | None = None,
        session: str | None = None,
        reset: bool = False,
        stdin: str = "",
        timeout_s: float | None = None,
    ) -> Execution:
        """Run code, Python by default. The first call ever waits while the sandbox is prepared."""
        tool = self._tools.get("execute_code")
        if not isinstance(tool, ExecuteCode):
            raise SettingsError(f"execute_code is switched off; add it to {PREFIX}TOOLS.")
        options = {"language": language, "session": session, "reset": reset, "stdin": stdin}
        return await tool.run({"code": code, **options, "timeout_s": timeout_s})

    async def fetch(
        self,
        url: str,
        *,
        query: str | None = None,
        start: int = 0,
        max_chars: int | None = None,
        fresh: bool = False,
        raw: bool = False,
    ) -> Page:
        """Read up to `max_chars` of a page; pass its `next_start` as `start` to read on."""
        part = {"query": query, "start": start, "max_chars": max_chars}
        return await self._fetch_page.run({"url": url, **part, "fresh": fresh, "raw": raw})

    async def call(self, name: str, arguments: str | Mapping[str, object] | None = None) -> Reply:
        """What a model would be shown. `arguments` is JSON or a mapping; failures are replies."""
        return await self._call(name, arguments, Caller())

    @property
    def _definitions(self) -> list[Definition]:
        return [tool.definition for tool in self._tools.values()]

    def _prepare_in_background(self) -> None:
        """Start getting the sandbox ready, as a server does at launch."""
        if self._sandbox:
            self._sandbox.prepare_in_background()

    @property
    def _ready(self) -> bool:
        return self._sandbox is None or self._sandbox.is_ready

    @property
    def _queue_depth(self) -> int:
        return self._sandbox.queue_depth if self._sandbox else 0

    async def _call(
        self, name: str, arguments: str | Mapping[str, object] | None, caller: Caller
    ) -> Reply:
        try:
            if name not in self._tools:
                offered = ", ".join(self._tools)
                raise InputError(f"There is no tool {shorten(name, 60)!r}. Tools: {offered}.")
            reply = await self._tools[name].call(_as_mapping(arguments), caller)
        except ToolError as error:
            reply = Reply(str(error), is_error=True)
        except Exception:
            # The message of an unforeseen error could hold anything, so the model never sees it.
            logger.exception("%s failed unexpectedly", name)
            reply = Reply(f"{name} hit an internal error; see the server's log.", is_error=True)
        return Reply(scrub(reply.text), reply.images, reply.is_error)


def _as_mapping(arguments: object) -> Mapping[str, object]:
    if isinstance(arguments, str):
        try:
            arguments = json.loads(arguments.strip() or "{}", strict=False)
        except (ValueError, RecursionError) as error:
            raise InputError(f"The arguments are not valid JSON: {error}.") from error
    if arguments is None:
        return {}
    if not isinstance(arguments, Mapping):
        raise InputError('The arguments must be a JSON object, such as {"query": "..."}.')
    return arguments
