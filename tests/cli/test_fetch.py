import json
import os
import subprocess

import pytest

from tests.support.client import COMMAND, variables
from tests.support.http import Response

pytestmark = pytest.mark.slow


def fetch(*arguments):
    env = {**os.environ, **variables(tools="fetch_page", fetch_allow="127.0.0.1")}
    return subprocess.run(
        [*COMMAND, "fetch", *arguments], env=env, capture_output=True, encoding="utf-8"
    )


def test_fetch_prints_the_reply_or_the_typed_page(serve):
    site = serve(lambda _: Response("漢字 and more"))
    assert fetch(site.url).stdout.endswith("\n---\n漢字 and more\n")
    assert json.loads(fetch(site.url, "--json", "--max-chars", "2").stdout) == {
        "url": f"{site.url}/",
        "title": "",
        "text": "漢字",
        "start": 0,
        "next_start": 2,
        "total_chars": 11,
        "notes": [],
        "images": [],
        "outline": [],
    }


def test_fetch_exits_with_1_on_failure_and_2_on_bad_usage(serve):
    site = serve(lambda _: Response(status=404))
    failed = fetch(site.url)
    assert failed.returncode == 1
    assert "404" in failed.stderr
    assert fetch(site.url, "--start", "-1").returncode == 2
