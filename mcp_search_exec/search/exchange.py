"""One request to one provider: waiting for a turn, sending it and parsing the reply."""

from __future__ import annotations

import json
import logging
import math
import time
from collections import defaultdict
from collections.abc import Mapping
from contextlib import suppress
from dataclasses import dataclass, replace
from email.utils import mktime_tz, parsedate_tz
from typing import Any

import anyio

from ..errors import ProviderError
from ..net.client import Client, NetworkError, read_body
from .pacing import Pacer
from .provider import ProviderPage, ProviderRequest, ProviderResponse, SearchQuery
from .result import SearchResult
from .sources import Source

logger = logging.getLogger(__name__)

MAX_REPLY_BYTES = 5 << 20
_PARSE_IN_THREAD_BYTES = 128 << 10
# Requests that leave exactly on the limit can arrive just over it.
_PACE_MARGIN = 1.05
_THROTTLED_LIMIT = (1, 1.0)
_REFUSALS = (400, 402, 403, 404, 422)
# How long a fallback that worked is sent straight away, which saves the refused request.
_FALLBACK_MEMORY_S = 600


class Hung(ProviderError):
    """No whole reply came in time."""

    def __init__(self, timeout_s: float) -> None:
        super().__init__("outage", f"no answer within {round(timeout_s, 1):g} s")


class NotSent(Exception):
    """The request did not get its turn: the queue is too long, or the provider began to rest."""


class _Refused(Exception):
    """A request that has a fallback was refused."""


@dataclass(frozen=True)
class Terms:
    """How long a request may queue and then take, and the `deadline` for both on anyio's clock.

    A `throttled` request, one that was refused as too fast before, goes at a slower pace.
    """

    queue_s: float
    timeout_s: float
    deadline: float
    throttled: bool = False


class Exchange:
    def __init__(self, client: Client, pacer: Pacer) -> None:
        self._client = client
        self._pacer = pacer
        self._queues: defaultdict[str, anyio.Lock] = defaultdict(anyio.Lock)
        self._refused_until: dict[tuple[str, ...], float] = {}

    async def prepare(self) -> None:
        """Raises `SettingsError` for a fault in the proxy or certificate settings."""
        await self._client.prepare()

    async def ask(
        self, source: Source, query: SearchQuery, terms: Terms
    ) -> tuple[ProviderRequest, ProviderPage]:
        """Raises `ProviderError` or `NotSent`."""
        try:
            request = source.provider.request(query)
        except ProviderError:
            raise
        except Exception as error:
            _log_fault(source, error)
            raise ProviderError("bad_request", "its request could not be built") from None
        # Before taking a turn, or the slow first use would bunch the first requests together.
        await self.prepare()
        if (fallback := request.fallback) is None:
            return request, await self._exchange(source, query, request, terms)
        feature = (source.name, request.path, *fallback.ignored)
        if time.time() < self._refused_until.get(feature, 0):
            return fallback, await self._exchange(source, query, fallback, terms)
        with suppress(_Refused):
            return request, await self._exchange(source, query, request, terms)
        page = await self._exchange(source, query, fallback, terms)
        self._refused_until[feature] = time.time() + _FALLBACK_MEMORY_S
        return fallback, page

    async def _exchange(
        self, source: Source, query: SearchQuery, request: ProviderRequest, terms: Terms
    ) -> ProviderPage:
        await self._wait_for_turn(source, terms)
        timeout_s = min(terms.timeout_s, terms.deadline - anyio.current_time())
        with anyio.move_on_after(timeout_s):
            response = await self._send(source, request, query.params)
            if request.fallback and response.status in _REFUSALS:
                raise _Refused
            if len(response.body) < _PARSE_IN_THREAD_BYTES:
                return _parse(source, query, response)
            return await anyio.to_thread.run_sync(
                _parse, source, query, response, abandon_on_cancel=True
            )
        raise Hung(timeout_s)

    async def _wait_for_turn(self, source: Source, terms: Terms) -> None:
        with anyio.move_on_after(terms.queue_s) as patience:
            if terms.throttled:
                await self._queue(f"{source.name} throttled", *_THROTTLED_LIMIT)
            if source.rate_limit:
                await self._queue(source.name, *source.rate_limit)
        failure = await self._pacer.last_failure(source.name)
        if patience.cancelled_caught or (failure and failure.is_binding):
            raise NotSent

    async def _queue(self, lane: str, requests: int, window_s: float) -> None:
        async with self._queues[lane]:
            while wait_s := await self._pacer.take_turn(lane, requests, window_s * _PACE_MARGIN):
                await anyio.sleep(wait_s)

    async def _send(
        self, source: Source, request: ProviderRequest, extra: Mapping[str, Any]
    ) -> ProviderResponse:
        method, params = "POST", request.params
        body: dict[str, Any] = {}
        if request.json is not None:
            body["json"] = _present({**extra, **request.json})
        elif request.form is not None:
            body["data"] = _as_text({**extra, **request.form})
        else:
            method, params = "GET", {**extra, **params}
        try:
            async with self._client.stream(
                method,
                source.base_url + request.path,
                headers={**source.headers, **request.headers},
                params=_as_text(params) or None,
                **body,
            ) as response:
                return ProviderResponse(
                    status=response.status_code,
                    headers=dict(response.headers),
                    body=await read_body(response, MAX_REPLY_BYTES),
                )
        except NetworkError as error:
            raise ProviderError("outage", str(error)) from None


def _present(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {name: value for name, value in fields.items() if value is not None}


def _as_text(fields: Mapping[str, Any]) -> dict[str, Any]:
    return {
        name: json.dumps(value) if isinstance(value, dict) else value
        for name, value in _present(fields).items()
    }


def _parse(source: Source, query: SearchQuery, response: ProviderResponse) -> ProviderPage:
    try:
        return _checked(source.provider.parse(query, response))
    except ProviderError as error:
        if (asked_s := _retry_after_s(response.headers.get("retry-after", ""))) is not None:
            error.retry_after_s = asked_s
        raise
    except Exception as error:
        _log_fault(source, error)
        raise ProviderError("outage", "its reply could not be read") from None


def _checked(page: ProviderPage) -> ProviderPage:
    """Raises for an outside provider's slip now, while the search can still go to another."""
    results = list(page.results)
    if not all(isinstance(result, SearchResult) for result in results):
        raise TypeError("results must be SearchResult objects")
    json.dumps(page.next_cursor)
    return replace(page, results=results, ignored=list(page.ignored))


def _log_fault(source: Source, error: Exception) -> None:
    logger.warning("%s raised %s", source.name, source.cleaner.reason(repr(error)))


def _retry_after_s(header: str) -> float | None:
    try:
        moment = parsedate_tz(header)
        seconds = mktime_tz(moment) - time.time() if moment else float(header)
    except (ValueError, OverflowError):
        return None
    return max(seconds, 0) if math.isfinite(seconds) else None
