"""Prometheus metrics."""

from __future__ import annotations

from collections.abc import Iterable
from contextlib import suppress

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import CounterMetricFamily, GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector
from starlette.requests import Request
from starlette.responses import Response

from ...cache.store import StoreError
from ...services import Services

_PREFIX = "mcp_search_exec_"
_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50)


class Metrics(Collector):
    """Calls are counted as they end. The rest is read from the services at each scrape."""

    def __init__(self, services: Services) -> None:
        self._services = services
        self._readings: list[Metric] = []
        self._registry = CollectorRegistry()
        self._calls = Counter(
            _PREFIX + "calls", "Tool calls.", ["tool", "outcome"], registry=self._registry
        )
        self._durations = Histogram(
            _PREFIX + "call_duration_seconds",
            "Time taken by the calls that were started, queueing included.",
            ["tool"],
            buckets=_BUCKETS_S,
            registry=self._registry,
        )
        ProcessCollector(registry=self._registry)
        self._registry.register(self)

    def record_call(self, tool: str, outcome: str, seconds: float) -> None:
        self._calls.labels(tool, outcome).inc()
        if outcome != "refused":
            self._durations.labels(tool).observe(seconds)

    async def scrape(self, request: Request, running: int) -> Response:
        # Read beforehand, because the registry's `collect` cannot wait.
        queued = self._services.queue_depth
        self._readings = [
            GaugeMetricFamily(_PREFIX + "calls_in_progress", "Calls running or waiting.", running),
            GaugeMetricFamily(_PREFIX + "queue_depth", "Calls waiting for a worker.", queued),
            await self._cache_lookups(),
            await self._provider_health(),
        ]
        encode, content_type = choose_encoder(request.headers.get("accept", ""))
        return Response(encode(self._registry), media_type=content_type)

    def collect(self) -> Iterable[Metric]:
        return self._readings

    async def _cache_lookups(self) -> Metric:
        lookups = CounterMetricFamily(
            _PREFIX + "cache_lookups",
            "Lookups by every process that shares the cache.",
            labels=["cache", "result"],
        )
        with suppress(StoreError):  # The other figures matter most when something is broken.
            for name, stats in (await self._services.cache.stats()).items():
                lookups.add_metric([name, "hit"], stats.hits)
                lookups.add_metric([name, "miss"], stats.misses)
        return lookups

    async def _provider_health(self) -> Metric:
        health = GaugeMetricFamily(
            _PREFIX + "provider_up",
            "0 from a search provider's failure until its next answer.",
            labels=["provider"],
        )
        searcher = self._services.searcher
        for name in searcher.sources if searcher else ():
            health.add_metric([name], await self._services.pacer.last_failure(name) is None)
        return health
