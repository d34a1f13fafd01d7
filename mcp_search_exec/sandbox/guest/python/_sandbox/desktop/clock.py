"""Local time. The guest's C library knows only UTC, so all that depends on the zone is replaced."""

import gc
import os
import re
import sys
import time
from collections.abc import Callable
from datetime import UTC, date, datetime, timedelta, timezone, tzinfo
from functools import cache
from types import ModuleType
from typing import Any

from .. import call
from ..hooks import after_import, wrap

_now, _from_timestamp = vars(datetime)["now"], vars(datetime)["fromtimestamp"]
_astimezone, _timestamp = datetime.astimezone, datetime.timestamp
_asctime, _gmtime, _strftime = time.asctime, time.gmtime, time.strftime
_EPOCH = datetime(1970, 1, 1, tzinfo=UTC)
_DIRECTIVE = re.compile(r"%([-_0^#]*)(\d*[EO]?)(.?)", re.DOTALL)
_EXTRA_CODES = {"k": ("_", "H"), "l": ("_", "I"), "P": ("", "p")}

_chosen_zone: str | None = None  # by `time.tzset`


@cache
def _load_zone(key: str) -> tzinfo:
    if key == "UTC":
        return UTC
    from zoneinfo import ZoneInfo

    return ZoneInfo(key)


def _zone() -> tzinfo:
    return _load_zone(_chosen_zone or call.program.timezone)


class _DateMethods:
    @classmethod
    def today(cls: Any) -> date:
        return cls.fromtimestamp(time.time())

    @classmethod
    def fromtimestamp(cls: Any, timestamp: float, /) -> date:
        return cls(*localtime(timestamp)[:3])


class _DatetimeMethods:
    @classmethod
    def now(cls: Any, tz: tzinfo | None = None) -> datetime:
        return _now(cls, _zone()).replace(tzinfo=None) if tz is None else _now(cls, tz)

    @classmethod
    def fromtimestamp(cls: Any, timestamp: float, tz: tzinfo | None = None) -> datetime:
        if tz is None:
            return _from_timestamp(cls, timestamp, _zone()).replace(tzinfo=None)
        return _from_timestamp(cls, timestamp, tz)

    def timestamp(self: Any) -> float:
        return _timestamp(_aware(self))

    def astimezone(self: Any, tz: tzinfo | None = None) -> datetime:
        moment = _aware(self)
        if tz is None:
            # By way of UTC, which moves a time that the clocks skipped to one that exists.
            moment = _astimezone(_astimezone(moment, UTC), _zone())
            tz = timezone(moment.utcoffset(), moment.tzname())
        return _astimezone(moment, tz)


def _aware(moment: datetime) -> datetime:
    return moment.replace(tzinfo=_zone()) if moment.utcoffset() is None else moment


def localtime(seconds: float | None = None, /) -> time.struct_time:
    moment = _from_timestamp(datetime, (time.time() if seconds is None else seconds) // 1, _zone())
    offset = int(moment.utcoffset().total_seconds())
    return time.struct_time(
        (*moment.timetuple()[:8], int(_is_dst(moment)), moment.tzname(), offset)
    )


def _is_dst(moment: datetime) -> bool:
    return bool(moment.dst())


def mktime(fields: tuple[int, ...], /) -> float:
    """As in C, fields may lie outside their ranges, and `tm_isdst` overrules the calendar."""
    year, month, day, hour, minute, second, _, _, is_dst = fields
    years, month = divmod(month - 1, 12)
    wall = datetime(year + years, month + 1, 1, tzinfo=_zone())
    wall += timedelta(days=day - 1, hours=hour, minutes=minute, seconds=second)
    readings = [wall, wall.replace(fold=1), *_seasons(wall.year)]
    fitting = (other for other in readings if is_dst < 0 or _is_dst(other) == bool(is_dst))
    offset = next(fitting, wall).utcoffset()
    return (wall.replace(tzinfo=UTC) - offset - _EPOCH).total_seconds()


def _seasons(year: int) -> list[datetime]:
    """A day in standard time, then one in summer time if the zone has any."""
    days = (datetime(year, month, 1, tzinfo=_zone()) for month in (1, 7))
    return sorted(days, key=datetime.utcoffset)


def asctime(fields: tuple[int, ...] | None = None, /) -> str:
    return _asctime(localtime() if fields is None else fields)


def ctime(seconds: float | None = None, /) -> str:
    return _asctime(localtime(seconds))


def strftime(format: str, fields: tuple[int, ...] | None = None, /) -> str:
    fields = localtime() if fields is None else fields
    # The C library takes %s in UTC, and gives nothing at all if one directive is unknown to it.
    whole = "" if "%s" in format else _strftime(format, fields)
    return whole or _DIRECTIVE.sub(lambda directive: _expand(directive, fields), format)


def _expand(directive: re.Match[str], fields: tuple[int, ...]) -> str:
    """As GNU's C library does, but with Windows's meaning of `%#d`."""
    flags, width, code = directive.groups()
    if code == "s":
        return str(int(mktime(fields)))
    default_padding, known_code = _EXTRA_CODES.get(code, ("", code))
    padding = flags.replace("^", "").replace("#", "-")[-1:] or default_padding
    marked = _strftime(f"<%{padding}{width}{known_code}", fields)
    if not marked:  # A plain tuple has no name for its zone.
        return _zone_constant("tzname")[fields[8] > 0] if code == "Z" else directive[0]
    text = marked.removeprefix("<")
    return text.lower() if code == "P" else text.upper() if "^" in flags else text


@after_import("pandas")
def _patch_periods(pandas: ModuleType) -> None:
    """pandas asks the C library itself, which gives nothing if a directive is unknown to it."""

    def is_unknown(directive: re.Match[str]) -> bool:
        is_of_pandas = directive[0] in ("%f", "%F", "%q", "%l", "%u", "%n")
        return not is_of_pandas and (directive[3] == "s" or not _strftime(f"<{directive[0]}"))

    @wrap(pandas.Period, "strftime")
    def format_period(original: Callable, period: Any, fmt: str | None) -> str:
        def expand(directive: re.Match[str]) -> str:
            if not is_unknown(directive):
                return directive[0]
            fields = time.strptime(original(period, "%Y-%m-%d %H:%M:%S"), "%Y-%m-%d %H:%M:%S")
            return _expand(directive, fields).replace("%", "%%")

        return original(period, fmt and _DIRECTIVE.sub(expand, fmt))

    @wrap(pandas.arrays.PeriodArray, "_format_native_types")
    def format_periods(original: Callable, periods: Any, **options: Any) -> Any:
        texts, fmt = original(periods, **options), options.get("date_format") or ""
        if any(map(is_unknown, _DIRECTIVE.finditer(fmt))):
            known = ~periods.isna()
            texts[known] = [period.strftime(fmt) for period in periods[known]]
        return texts


def tzset() -> None:
    global _chosen_zone
    key = os.environ.get("TZ", "").removeprefix(":") or None
    if key:
        _load_zone(key)
    _chosen_zone = key


def _zone_constant(name: str) -> Any:
    if name not in ("timezone", "altzone", "daylight", "tzname"):
        raise AttributeError(f"module 'time' has no attribute {name!r}", name=name, obj=time)
    standard, summer = _seasons(_gmtime().tm_year)
    return {
        "timezone": -int(standard.utcoffset().total_seconds()),
        "altzone": -int(summer.utcoffset().total_seconds()),
        "daylight": int(standard.utcoffset() != summer.utcoffset()),
        "tzname": (standard.tzname(), summer.tzname()),
    }[name]


def install() -> None:
    # The types themselves are changed. Subclasses would fail each `type(x) is datetime`, and C
    # code would go on making the originals.
    for target, methods in (date, _DateMethods), (datetime, _DatetimeMethods):
        (attributes,) = gc.get_referents(vars(target))
        for name, method in vars(methods).items():
            if not name.startswith("_"):
                getattr(method, "__func__", method).__qualname__ = f"{target.__name__}.{name}"
                attributes[name] = method
    sys._clear_internal_caches()
    for function in localtime, mktime, asctime, ctime, strftime, tzset:
        # Like a built-in, it must not become a method when a class keeps it, as `logging` does.
        setattr(time, function.__name__, staticmethod(function))
    del time.timezone, time.altzone, time.daylight, time.tzname
    time.__getattr__ = _zone_constant
