import threading
import time
from contextlib import AsyncExitStack

import pytest

from mcp_search_exec import Settings
from mcp_search_exec.toolbox import Toolbox
from tests.search.fakes import KEY, Fake
from tests.support.client import variables
from tests.support.http import Response


class Rig:
    """Mock providers, tried in the order in which they are added, and toolboxes that use them."""

    def __init__(self, serve, stack, cache_dir):
        self._serve, self._stack = serve, stack
        self.cache_dir = cache_dir
        self.settings = {"tools": "web_search", "cache_dir": cache_dir, "SSL_CERT_FILE": ""}
        self.names, self.fakes = [], []
        self.over = threading.Event()

    def add(self, name, answer, **own_settings):
        """`answer` is a list of hits, one `Response`, or a function of the request."""
        if isinstance(answer, list):
            self.fakes.append(answer := Fake(name, answer))
        server = self._serve((lambda _: answer) if isinstance(answer, Response) else answer)
        self.names.append(name)
        for setting, value in {"base_url": server.url, "rate": 1e6, **own_settings}.items():
            self.settings[f"{name}_{setting}"] = value
        self.settings[f"{name.upper()}_API_KEY"] = KEY
        self.settings["providers"] = ",".join(self.names)
        return server

    def hang(self, _request):
        self.over.wait()
        return Response()

    async def open(self, *given, **settings):
        env = variables(**{**self.settings, **settings})
        return await self._stack.enter_async_context(Toolbox(Settings(env=env), providers=given))


@pytest.fixture
async def rig(serve, tmp_path, monkeypatch):
    # The mocks speak plain HTTP, and loading the system's certificates would double each test.
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "absent.pem"))
    async with AsyncExitStack() as stack:
        rig = Rig(serve, stack, tmp_path / "cache")
        stack.callback(rig.over.set)
        yield rig
    assert [breach for fake in rig.fakes for breach in fake.breaches] == []


@pytest.fixture
def advance(monkeypatch):
    """Sets the wall clock this many seconds ahead of the true time."""
    now = time.time
    return lambda seconds: monkeypatch.setattr(time, "time", lambda: now() + seconds)
