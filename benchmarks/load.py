"""Many clients on one HTTP server, each sending its next call as soon as the last is answered."""

from __future__ import annotations

import asyncio
import random
import time
from collections import Counter, defaultdict
from typing import Any

import httpx

from tests.support.daemons import free_port, redis_server
from tests.support.servers import MODERN_META, HttpServer, modern_headers, request

from .bench import Bench, describe, row, table
from .calls import GROUP_BY
from .client import family, memory_mb

CLIENTS, USERS, SECONDS = 100, 20, 120
_REFUSAL = "try again shortly"


def one_server(bench: Bench) -> None:
    _hold(bench, "One server")


def with_redis(bench: Bench) -> None:
    port = free_port()
    with redis_server(bench.new_folder(), port):
        _hold(bench, "One server on Redis", redis_url=f"redis://127.0.0.1:{port}")


def _hold(bench: Bench, title: str, **settings: object) -> None:
    tokens = [f"benchmark-token-{number:08}" for number in range(USERS)]
    with HttpServer(**bench.settings(tokens=",".join(tokens), **settings)) as server:
        load = _Load(bench, server)
        asyncio.run(load.run(tokens))
    table(f"{title}, {CLIENTS} clients for {SECONDS} s", "Calls", "Median (p95)")
    for kind, seconds in sorted(load.seconds.items()):
        row(kind, len(seconds), describe(seconds))
    everything = [each for seconds in load.seconds.values() for each in seconds]
    row("All", len(everything), describe(everything))
    print(
        f"\n{len(everything) / SECONDS:.0f} calls a second; {load.refused} refused; "
        f"{load.failures.total()} failed; peak memory {load.peak_mb:.0f} MB (PSS)."
    )
    if load.failures:
        raise RuntimeError(f"calls failed: {load.failures.most_common(3)}")


class _Load:
    def __init__(self, bench: Bench, server: HttpServer) -> None:
        self._page = f"{bench.mock.url}/page?kb=50&n="
        self._server = server
        self.seconds: defaultdict[str, list[float]] = defaultdict(list)
        self.failures: Counter[str] = Counter()
        self.refused = 0
        self.peak_mb = 0.0

    async def run(self, tokens: list[str]) -> None:
        end = time.monotonic() + SECONDS
        async with asyncio.TaskGroup() as clients:
            for number in range(CLIENTS):
                clients.create_task(self._client(number, tokens[number % USERS], end))
            while time.monotonic() < end:
                used = await asyncio.to_thread(memory_mb, family(self._server.process.pid))
                self.peak_mb = max(self.peak_mb, used)
                await asyncio.sleep(2)

    async def _client(self, number: int, token: str, end: float) -> None:
        draw, turns = random.Random(number), 0
        async with httpx.AsyncClient(timeout=60, trust_env=False) as http:
            while time.monotonic() < end:
                count = {"code": "n = globals().get('n', 0) + 1; f'<{n}>'", "session": str(number)}
                kind, tool, arguments, expect = draw.choice(
                    [
                        ("Python", "execute_code", {"code": "print(6 * 7)"}, "42"),
                        ("pandas", "execute_code", {"code": GROUP_BY}, "100300"),
                        ("JavaScript", "execute_code", {"code": "6 * 7", "language": "js"}, "42"),
                        ("Session turn", "execute_code", count, f"<{turns + 1}>"),
                        (
                            "Search",
                            "web_search",
                            {"query": f"q {draw.randrange(2000)}"},
                            "A result",
                        ),
                        (
                            "Page",
                            "fetch_page",
                            {"url": f"{self._page}{draw.randrange(200)}"},
                            "Paragraph",
                        ),
                    ]
                )
                began = time.perf_counter()
                text = await self._call(http, token, tool, arguments)
                if expect in text:
                    self.seconds[kind].append(time.perf_counter() - began)
                    turns += kind == "Session turn"
                elif _REFUSAL in text:
                    self.refused += 1
                else:
                    self.failures[text[-300:]] += 1

    async def _call(self, http: httpx.AsyncClient, token: str, tool: str, arguments: Any) -> str:
        message = request(1, "tools/call", name=tool, arguments=arguments, _meta=MODERN_META)
        headers = modern_headers(token, tool)
        response = await http.post(f"{self._server.url}/mcp", json=message, headers=headers)
        return response.text
