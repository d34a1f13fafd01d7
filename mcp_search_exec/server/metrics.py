"""Prometheus metrics."""

from __future__ import annotations

from collections.abc import Callable, Iterator

from prometheus_client import CollectorRegistry, Counter, Histogram, ProcessCollector
from prometheus_client.core import GaugeMetricFamily, Metric
from prometheus_client.exposition import choose_encoder
from prometheus_client.registry import Collector

from ..toolbox import Toolbox

_PREFIX = "mcp_search_exec_"
_BUCKETS_S = (0.005, 0.01, 0.025, 0.05, 0.1, 0.25, 0.5, 1, 2.5, 5, 10, 25, 50)


class Metrics(Collector):
    """Calls are counted as they end. The rest is read from the services at each scrape."""

    def __init__(self, toolbox: Toolbox, running: Callable[[], int]) -> None:
        self._toolbox = toolbox
        self._running = running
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

    def render(self, accept: str) -> tuple[bytes, str]:
        """The body and content type for a scraper that sent this Accept header."""
        encode, content_type = choose_encoder(accept)
        return encode(self._registry), content_type

    def collect(self) -> Iterator[Metric]:
        yield GaugeMetricFamily(
            _PREFIX + "calls_in_progress", "Calls running or waiting.", self._running()
        )
