"""A real searx, on loopback, whose only engine reads a local SQLite file."""

import json
import os
import socket
import sqlite3
import subprocess
from contextlib import closing

import pytest

from tests.support.client import connect
from tests.support.outside import program
from tests.support.servers import wait_until

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture
def searx_url(tmp_path):
    command = program("searx-run")
    with closing(sqlite3.connect(tmp_path / "pages.db")) as database, database:
        database.execute("CREATE TABLE pages (title, url, content)")
        rows = [(f"Otter {n}", f"https://example.org/{n}", "水獭 & otters") for n in range(25)]
        database.executemany("INSERT INTO pages VALUES (?, ?, ?)", rows)
    with socket.socket() as probe:
        probe.bind(("127.0.0.1", 0))
        port = probe.getsockname()[1]
    engine = {
        "name": "local",
        "engine": "sqlite",
        "shortcut": "l",
        "categories": "general",
        "timeout": 30,
        "database": str(tmp_path / "pages.db"),
        "query_str": "SELECT * FROM pages WHERE instr(content, :query)",
    }
    settings = {
        "general": {"debug": False, "instance_name": "test"},
        "brand": {},
        "search": {
            "safe_search": 0,
            "autocomplete": "",
            "default_lang": "",
            "ban_time_on_fail": 5,
            "max_ban_time_on_fail": 5,
        },
        "server": {
            "port": port,
            "bind_address": "127.0.0.1",
            "secret_key": "test",
            "base_url": False,
            "image_proxy": False,
            "http_protocol_version": "1.0",
        },
        "ui": {
            "static_path": "/usr/share/python3-searx/static",
            "templates_path": "/usr/share/python3-searx/templates",
            "default_theme": "oscar",
            "default_locale": "",
        },
        "outgoing": {"request_timeout": 30, "useragent_suffix": ""},
        "locales": {"en": "English"},
        "doi_resolvers": {"none": "https://example.org/"},
        "default_doi_resolver": "none",
        "engines": [engine],
    }
    (tmp_path / "settings.yml").write_text(json.dumps(settings), encoding="utf-8")
    env = {**os.environ, "SEARX_SETTINGS_PATH": str(tmp_path / "settings.yml")}
    log = tmp_path / "log"

    def is_listening():
        assert searx.poll() is None, log.read_text(encoding="utf-8")
        with socket.socket() as client:
            return client.connect_ex(("127.0.0.1", port)) == 0

    with (
        log.open("wb") as output,
        subprocess.Popen(command, env=env, stdout=output, stderr=output) as searx,
    ):
        try:
            wait_until(is_listening)
            yield f"http://127.0.0.1:{port}"
        finally:
            searx.kill()


async def test_a_real_searx_answers_through_the_adapter(searx_url):
    async with connect(tools="web_search", SEARXNG_URL=searx_url) as server:
        found = await server.call("web_search", query="水獭", num_results=20, language="zh-Hans")
        nothing = await server.call("web_search", query="badgers")
        command = await server.call("web_search", query="!!g otters")
    assert found.text.startswith('Results for "水獭" from searxng\n\n1. Otter 0\n')
    assert found.text.endswith("20. Otter 19\n   https://example.org/19\n   水獭 & otters")
    assert nothing.text == 'No results found for "badgers" from searxng'
    assert command.text.startswith("No results found")
