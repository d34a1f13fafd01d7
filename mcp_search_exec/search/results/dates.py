"""The dates that providers show, in ISO form. What cannot be read for certain is left out."""

from __future__ import annotations

import re
from datetime import UTC, date, datetime, timedelta

_MONTH_NAMES = (
    "january february march april may june july august september october november december"
)
_MONTHS = {
    name[:length]: number
    for number, name in enumerate(_MONTH_NAMES.split(), 1)
    for length in (3, 4, len(name))
}
_CALENDAR_FORMS = [
    re.compile(pattern)
    for pattern in (
        r"(?P<year>\d{4}) ?[-/.年년] ?(?P<month>\d\d?) ?[-/.月월] ?(?P<day>\d\d?)(?!\d)",
        r"(?:[a-z]+, )?(?P<day>\d\d?)\.? (?P<month>[a-z]+)\.?,? (?P<year>\d{4})",
        r"(?:[a-z]+, )?(?P<month>[a-z]+)\.? (?P<day>\d\d?),? (?P<year>\d{4})",
        r"(?P<day>\d\d?)\.(?P<month>\d\d?)\.(?P<year>\d{4})",
        # Slashes alone don't tell the month from the day; this longer form is always American.
        r"(?P<month>\d\d)/(?P<day>\d\d)/(?P<year>\d{4}), \d\d:\d\d [ap]m",
    )
]
_AGO = re.compile(r"(\d{1,4}|an?(?= )) ?(\D+?)s? ?(?:ago|前)")
_DAY_S = 86_400
_MONTH_S = 30.44 * _DAY_S
_YEAR_S = 365.25 * _DAY_S
_UNIT_S = {
    name: seconds
    for seconds, names in (
        (1, "s sec second 秒"),
        (60, "m min minute 分 分钟 分鐘"),
        (3600, "h hr hour 小时 小時 時間"),
        (_DAY_S, "d day 天 日"),
        (7 * _DAY_S, "w week 周 週 週間"),
        (_MONTH_S, "mo month 月 个月 個月 か月"),
        (_YEAR_S, "y yr year 年"),
    )
    for name in names.split()
}
_DAYS_BACK = {"just now": 0, "today": 0, "今天": 0, "刚刚": 0, "yesterday": 1, "昨天": 1, "前天": 2}


def iso_date(shown: object, now: datetime | None = None) -> str | None:
    """`2024-12-05`, or only `2024-10` for `2 months ago` and `2022` for `2 years ago`."""
    if not isinstance(shown, str):
        return None
    text = " ".join(shown[:80].lower().split())
    now = now or datetime.now(UTC)
    try:
        return _on_calendar(text) or _relative(text, now)
    except (ValueError, KeyError, OverflowError):
        return None


def days_ago(days: int) -> date:
    return datetime.now(UTC).date() - timedelta(days)


def _on_calendar(text: str) -> str | None:
    for form in _CALENDAR_FORMS:
        if found := form.match(text):
            month = int(found["month"]) if found["month"].isdigit() else _MONTHS[found["month"]]
            day = date(int(found["year"]), month, int(found["day"]))
            # Year 1 and the Unix epoch are what programs write for an unknown date.
            return None if day in (date.min, date(1970, 1, 1)) else day.isoformat()
    return None


def _relative(text: str, now: datetime) -> str | None:
    for word, days in _DAYS_BACK.items():
        if text.startswith(word):
            return (now - timedelta(days)).date().isoformat()
    if found := _AGO.match(text):
        unit_s = _UNIT_S[found[2]]
        count = int(found[1]) if found[1].isdigit() else 1
        then = (now - timedelta(seconds=count * unit_s)).date().isoformat()
        return then[: {_YEAR_S: 4, _MONTH_S: 7}.get(unit_s, 10)]
    return None
