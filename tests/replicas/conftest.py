from contextlib import AsyncExitStack

import pytest
import redis as redis_client

from mcp_search_exec import Settings, Toolbox
from tests.support.client import variables
from tests.support.daemons import free_port, redis_server


class Redis:
    def __init__(self, port, process, client):
        self.port = port
        self.url = f"redis://:canary-password@127.0.0.1:{port}/0"
        self.process = process
        self.client = client

    def key(self, pattern):
        [found] = self.client.keys(f"mcp-search-exec:1:{pattern}")
        return found

    def stop(self):
        self.process.kill()
        self.process.wait()


@pytest.fixture
def redis(tmp_path):
    port = free_port()
    with (
        redis_server(tmp_path, port, "--requirepass", "canary-password") as process,
        redis_client.Redis("127.0.0.1", port, password="canary-password") as client,
    ):
        yield Redis(port, process, client)


@pytest.fixture
def replicas(redis):
    """`async with replicas(settings, ...)` gives a Toolbox for each, all on one Redis."""

    class Replicas(AsyncExitStack):
        def __init__(self, *each):
            super().__init__()
            self._each = each

        async def __aenter__(self):
            shared = {"redis_url": redis.url, "output_dir": "off"}
            return [
                await self.enter_async_context(Toolbox(Settings(env=variables(**shared, **own))))
                for own in self._each
            ]

    return Replicas
