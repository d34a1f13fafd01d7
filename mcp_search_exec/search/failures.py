"""What each kind of failure means: how long the provider rests, and what to tell the user."""

from __future__ import annotations

import time
from collections.abc import Mapping, Sequence

from ..errors import FailureKind, ProviderError
from ..settings import PREFIX
from ..text import describe_duration
from .exchange import Hung
from .pacing import Failure
from .provider import SearchQuery
from .providers.base import BuiltIn
from .providers.catalog import BUILT_IN
from .providers.closed import Closed
from .sources import Source

TRANSIENT: tuple[FailureKind, ...] = ("too_fast", "outage")

_LABELS: dict[FailureKind, str] = {
    "bad_key": "bad key",
    "quota_spent": "quota spent",
    "too_fast": "rate limited",
    "blocked": "blocked",
    "outage": "outage",
    "bad_request": "request refused",
}
# The first rest and the longest, in seconds. It doubles with each failure in a row.
_RESTS_S: dict[FailureKind, tuple[float, float]] = {
    "bad_key": (300, 3600),
    "quota_spent": (900, 3600),
    "too_fast": (2, 120),
    "blocked": (120, 3600),
    "outage": (30, 600),
    "bad_request": (0, 0),
}
_MAX_RETRY_AFTER_S = 86_400
_MAX_DOUBLINGS = 10


def judge(source: Source, error: ProviderError, previous: Failure | None) -> Failure:
    streak = 0
    if previous and previous.kind == error.kind:
        # Searches that fail together are one failure, not a streak.
        streak = previous.streak if previous.rest_s else min(previous.streak + 1, _MAX_DOUBLINGS)
    first_s, longest_s = _RESTS_S[error.kind]
    rest_s = min(first_s * 2**streak, longest_s)
    if error.retry_after_s is not None:
        rest_s = min(error.retry_after_s, _MAX_RETRY_AFTER_S)
    detail = source.cleaner.reason(str(error))
    return Failure(
        kind=error.kind,
        reason=_LABELS[error.kind] + (f" ({detail})" if detail else ""),
        remedy=_remedy(source, error),
        until=time.time() + rest_s,
        firm=error.retry_after_s is not None or error.kind not in TRANSIENT,
        streak=streak,
    )


def queue_too_long(source: Source) -> Failure:
    return Failure(
        "too_fast",
        "too many searches were waiting for it",
        f"Send fewer at once, or raise {source.variable('RATE')} if its plan allows.",
    )


def unsuitable(source: Source, query: SearchQuery) -> Failure | None:
    """Why this provider should not be asked at all, if there is a reason."""
    provider = source.provider
    if isinstance(provider, Closed):
        remedy = (
            f"Remove it from {PREFIX}PROVIDERS, and unset {', '.join(provider.variables)}. Set "
            "another provider's key, such as SERPER_API_KEY for Google's results, or none."
        )
        return Failure("bad_request", provider.reason, remedy)
    if query.type == "images" and "images" not in provider.abilities:
        able = ", ".join(name for name, each in BUILT_IN.items() if "images" in each.abilities)
        return Failure("bad_request", "it has no image search", f"These have: {able}.")
    return None


def nothing_passed(filters: Sequence[str]) -> Failure:
    reason = f"it did not apply {' or '.join(filters)}, and none of its results passed"
    return Failure("bad_request", reason, "Loosen the filters.")


def too_slow_to_merge() -> Failure:
    return Failure("outage", "it was much slower than the others", "Ask it alone.")


def skip_notes(failures: Mapping[str, Failure]) -> list[str]:
    return [f"{name} was skipped: {_summary(failure)}" for name, failure in failures.items()]


def explain(failures: Mapping[str, Failure]) -> str:
    lines = [f"- {name}: {_summary(each)} {each.remedy}" for name, each in failures.items()]
    return "\n".join(["The search failed: no provider answered.", *lines])


def _summary(failure: Failure) -> str:
    wait = f"; next try in {describe_duration(failure.rest_s)}" if failure.rest_s >= 1 else ""
    return f"{failure.reason}{wait}."


def _remedy(source: Source, error: ProviderError) -> str:
    provider = source.provider
    built_in = provider if isinstance(provider, BuiltIn) else None
    another = f"add another provider to {PREFIX}PROVIDERS"
    if isinstance(error, Hung):
        return f"Try again, or raise {source.variable('TIMEOUT_S')}."
    if error.kind == "outage":
        address = built_in.url_variable if built_in else None
        return f"Try again, or check the network and {address or source.variable('BASE_URL')}."
    if error.kind == "bad_request":
        return f"Change the query or its filters, or check {source.variable('PARAMS')}."
    if built_in and built_in.key_variables and not built_in.key:
        return f"It was used without a key: set {built_in.key_variable}, or {another}."
    key = built_in.key_variable if built_in and built_in.key else "its credentials"
    return {
        "bad_key": f"Check {key}.",
        "quota_spent": f"Wait, change {key}, or {another}.",
        "too_fast": f"Wait, or lower {source.variable('RATE')}.",
        "blocked": f"Try later, or {another}.",
    }[error.kind]
