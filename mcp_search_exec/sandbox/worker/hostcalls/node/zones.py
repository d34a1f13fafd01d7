"""Time zones for the guest, whose engine has none."""

from __future__ import annotations

import re
from bisect import bisect_left
from datetime import UTC, datetime, timedelta, timezone, tzinfo
from functools import cache
from typing import Any
from zoneinfo import ZoneInfo, available_timezones

from ...refusal import RefusalError

_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DAY_S = 86_400
_MAX_SPAN_S = 400 * _DAY_S
_LIMITS_S = (-60_000_000_000, 250_000_000_000)  # within the years that `datetime` has
_OFFSET = re.compile(r"([+-])([01]\d|2[0-3])(?::?([0-5]\d))?")
_UTC_NAMES = ("utc", "etc/utc", "gmt", "etc/gmt")


@cache
def _names() -> dict[str, str]:
    return {name.lower(): name for name in available_timezones()}


def find_zone(name: str) -> str:
    """The zone's proper spelling."""
    if name.lower() in _UTC_NAMES:
        return "UTC"
    if offset := _OFFSET.fullmatch(name):
        return f"{offset[1]}{offset[2]}:{offset[3] or '00'}"
    if name.lower() not in _names():
        raise RefusalError(f"Invalid time zone specified: {name[:60]}")
    return _names()[name.lower()]


def _load(name: str) -> tzinfo:
    if offset := _OFFSET.fullmatch(name):
        size = timedelta(hours=int(offset[2]), minutes=int(offset[3] or 0))
        return timezone(-size if offset[1] == "-" else size)
    try:
        return ZoneInfo(name)
    except (OSError, ValueError, KeyError):  # also for a name that no file could have
        raise RefusalError("Invalid time zone") from None


def zone_rules(name: str, start_s: float, end_s: float) -> list[dict[str, Any]]:
    """The rule in force at the start, and each change until the end. Times in milliseconds."""
    zone = _load(name)

    def rule_at(second: int) -> tuple[float, bool]:
        second = min(max(second, _LIMITS_S[0]), _LIMITS_S[1])
        local = (_EPOCH + timedelta(seconds=second)).astimezone(zone)
        offset, saving = (
            span.total_seconds() if span else 0 for span in (local.utcoffset(), local.dst())
        )
        # Ireland's law calls winter the exception; CLDR's names do not.
        return offset, offset > 0 if name == "Europe/Dublin" else saving > 0

    start = int(start_s) - 1
    changes = [(start, rule_at(start))]
    for day in range(start, min(int(end_s), start + _MAX_SPAN_S) + 1, _DAY_S):
        if (rule := rule_at(day + _DAY_S)) != changes[-1][1]:
            seconds = range(day, day + _DAY_S + 1)
            changes.append(
                (day + bisect_left(seconds, True, key=lambda at: rule_at(at) == rule), rule)
            )
    return [
        {"start": second * 1000, "offset": offset * 1000, "daylight": daylight}
        for second, (offset, daylight) in changes
    ]
