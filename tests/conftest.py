"""Keeps every test away from the real home folder, real keys and real providers."""

import os
import re
from contextlib import ExitStack
from pathlib import Path

import pytest

from tests.support.client import connect, variables
from tests.support.http import MockServer, Response
from tests.support.small_web import SmallWeb

PROVIDERS = [
    "tavily",
    "brave",
    "serper",
    "serpapi",
    "searchapi",
    "exa",
    "searxng",
    "keenable",
    "duckduckgo",
    "parallel",
    "firecrawl",
    "perplexity",
    "bocha",
]
_AMBIENT = re.compile(
    rf"(MCP_SEARCH_EXEC|XDG|SERP|SEARX|SEARCH|{'|'.join(PROVIDERS)})_.*|.*_PROXY", re.IGNORECASE
)


@pytest.fixture(scope="session")
def anyio_backend():
    return "asyncio"


@pytest.fixture(scope="session")
def sandbox_cache(pytestconfig):
    """Kept between runs, because compiling Python takes a while."""
    return Path(os.environ.get("MCP_TESTS_CACHE") or pytestconfig.cache.mkdir("sandbox"))


@pytest.fixture(scope="session", autouse=True)
def isolated_environment(tmp_path_factory, sandbox_cache):
    """Result caching is off. A test that wants it sets its own CACHE_DIR and CACHE_TTL_S."""
    home = tmp_path_factory.mktemp("home")
    refusal = Response({"error": "this test set up no mock for the provider"}, 400)
    with pytest.MonkeyPatch.context() as patch, MockServer(lambda _: refusal) as nowhere:
        for name in filter(_AMBIENT.fullmatch, list(os.environ)):
            patch.delenv(name)
        for name, value in variables(
            HOME=home,
            USERPROFILE=home,
            APPDATA=home / "AppData" / "Roaming",
            LOCALAPPDATA=home / "AppData" / "Local",
            cache_dir=sandbox_cache,
            cache_ttl_s=0,
            browser="off",
            office="builtin",
            ocr_data="off",
            dialogs="off",
            **{f"{name}_base_url": nowhere.url for name in PROVIDERS if name != "searxng"},
        ).items():
            patch.setenv(name, value)
        yield


@pytest.fixture
def serve():
    """`serve(respond)` starts a loopback HTTP server that lasts for the test."""
    with ExitStack() as servers:
        yield lambda respond, **options: servers.enter_context(MockServer(respond, **options))


@pytest.fixture(scope="module")
def web():
    with SmallWeb() as web:
        yield web


@pytest.fixture(scope="module")
async def server(isolated_environment):
    """A server with default settings, shared by the tests of one module."""
    async with connect() as connection:
        yield connection
