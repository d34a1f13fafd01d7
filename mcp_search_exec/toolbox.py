"""The Python API."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from contextlib import AsyncExitStack
from os import PathLike
from typing import Any, Self, cast

from .caller import Caller
from .fetch.page import Page
from .search.provider import Provider
from .search.result import SearchResults
from .services import Services, open_services
from .settings import Settings
from .tools.execute_code import ExecuteCode
from .tools.execute_reply import Execution
from .tools.fetch_page import FetchPage
from .tools.tool import Reply
from .tools.web_search import WebSearch


class Toolbox:
    """The tools, for use inside `async with`. It runs on asyncio."""

    def __init__(
        self, settings: Settings | None = None, *, providers: Sequence[Provider] = ()
    ) -> None:
        self._settings = settings or Settings()
        self._providers = tuple(providers)
        self._owned = AsyncExitStack()
        self._opened: Services | None = None

    async def __aenter__(self) -> Self:
        opening = open_services(self._settings, self._providers)
        self._opened = await self._owned.enter_async_context(opening)
        return self

    async def __aexit__(self, *_: object) -> None:
        self._opened = None
        await self._owned.aclose()

    @property
    def _services(self) -> Services:
        if self._opened is None:
            raise RuntimeError("Use the Toolbox inside `async with`.")
        return self._opened

    async def search(
        self,
        query: str,
        *,
        num_results: int = 5,
        type: str = "web",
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
        tool = cast(WebSearch, self._services.tool("web_search"))
        arguments = {
            "query": query,
            "num_results": num_results,
            "type": type,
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
        background: bool = False,
        input_files: Sequence[str | PathLike[str]] = (),
    ) -> Execution:
        """Run code, Python by default. The first call ever waits while the sandbox is prepared.

        In `input_files`, a `Path` may be any file. A string is checked as a model's would be.
        With `background`, the result names its `session`; while it is `running`, empty `code` in
        that session waits for more.
        """
        tool = cast(ExecuteCode, self._services.tool("execute_code"))
        options = {"language": language, "session": session, "reset": reset, "stdin": stdin}
        return await tool.run(
            {
                "code": code,
                **options,
                "timeout_s": timeout_s,
                "input_files": input_files,
                "background": background,
            }
        )

    async def fetch(
        self,
        url: str | PathLike[str],
        *,
        query: str | None = None,
        start: int = 0,
        max_chars: int | None = None,
        fresh: bool = False,
        raw: bool = False,
        pages: str | int | None = None,
        view: str = "text",
        render: bool = False,
    ) -> Page:
        """Read up to `max_chars` of a page; pass its `next_start` as `start` to read on.

        `url` may be a file, as in `input_files`: a `Path` is any file, and a string is checked.
        """
        part = {"query": query, "start": start, "max_chars": max_chars, "pages": pages}
        tool = cast(FetchPage, self._services.tool("fetch_page"))
        how = {"fresh": fresh, "raw": raw, "view": view, "render": render}
        return await tool.run({"url": url, **part, **how})

    async def call(self, name: str, arguments: str | Mapping[str, object] | None = None) -> Reply:
        """What a model would be shown. `arguments` is JSON or a mapping; failures are replies."""
        if self._opened is None:
            return Reply("Use the Toolbox inside `async with`.", is_error=True)
        return await self._opened.call(name, arguments, Caller())
