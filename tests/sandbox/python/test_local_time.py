"""Local time follows TIMEZONE, here New York's. The values are those of CPython on Linux."""

from datetime import datetime
from zoneinfo import ZoneInfo

import pytest

pytestmark = pytest.mark.anyio

IMPORTS = "import os, time, pandas as pd\nfrom datetime import UTC, date, datetime\n"


@pytest.mark.parametrize(
    ("expression", "text"),
    [
        ("datetime.fromtimestamp(0)", "1969-12-31 19:00:00"),
        ("date.fromtimestamp(0)", "1969-12-31"),
        ("pd.Timestamp.fromtimestamp(0)", "1969-12-31 19:00:00"),
        ("datetime(2024, 7, 3, 5, 46, 40).timestamp()", "1720000000.0"),
        ("datetime.fromtimestamp(1730615400).timestamp()", "1730615400.0"),  # the repeated hour
        ("datetime(2024, 3, 10, 2, 30).timestamp()", "1710055800.0"),  # the skipped hour
        ("datetime(2024, 7, 1).astimezone(UTC)", "2024-07-01 04:00:00+00:00"),
        ("f'{datetime(2024, 7, 1, tzinfo=UTC).astimezone():%d %H %Z %z}'", "30 20 EDT -0400"),
        ("tuple(time.localtime(1720000000))", "(2024, 7, 3, 5, 46, 40, 2, 185, 1)"),
        ("time.strftime('%Z %z %s %%s', time.localtime(1e9))", "EDT -0400 1000000000 %s"),
        ("time.ctime(0)", "Wed Dec 31 19:00:00 1969"),
        ("time.mktime((2024, 14, 35, 1, 0, 0, 0, 0, -1))", "1741327200.0"),
        ("time.mktime((2024, 7, 1, 1, 0, 0, 0, 0, 0))", "1719813600.0"),
        ("time.tzname, time.timezone, time.altzone, time.daylight", "('EST', 'EDT') 18000 14400 1"),
        ("os.environ.update(TZ='Asia/Tokyo') or time.tzset() or time.localtime(0).tm_hour", "9"),
    ],
)
async def test_conversions_use_the_zone(run, expression, text):
    assert (await run(f"{IMPORTS}print({expression})")).stdout == f"{text}\n"


@pytest.mark.parametrize(
    "now",
    [
        "datetime.now()",
        "datetime.today()",
        "pd.Timestamp.now()",
        "pd.Timestamp('today')",
        "time.strftime('%F %T')",
        "date.today(), datetime.now().time()",
        "__import__('logging').Formatter().formatTime(__import__('logging').makeLogRecord({}))",
    ],
)
async def test_the_present_is_local(run, now):
    execution = await run(f"{IMPORTS}print({now})")
    said = datetime.fromisoformat(execution.stdout.strip())
    expected = datetime.now(ZoneInfo("America/New_York")).replace(tzinfo=None)
    assert abs((said - expected).total_seconds()) < 600


async def test_what_stays_in_utc_is_noted(run):
    execution = await run("import numpy as np; np.datetime64('today')")
    assert "in UTC" in execution.notes[0]


@pytest.mark.parametrize(
    ("pattern", "text"),
    [
        ("%l:%M %P, %-l%p, %k", " 7:04 am, 7AM,  7"),
        ("%^a %^b %#d %-d", "TUE MAR 5 5"),
        ("%Y %Q %%k 100%", "2024 %Q %k 100%"),
        ("%s %%s", "1709640240 %s"),
    ],
)
async def test_strftime_knows_the_directives_of_a_desktop(run, pattern, text):
    code = f"from datetime import datetime\ndatetime(2024, 3, 5, 7, 4).strftime({pattern!r})"
    assert (await run(code)).result == repr(text)


async def test_strftime_names_the_zone_of_a_plain_tuple(run):
    code = "import time; time.strftime('%Y %Z', (2024, 7, 1, 0, 0, 0, 0, 0, 1))"
    assert (await run(code)).result == "'2024 EDT'"
