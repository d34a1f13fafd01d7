import gzip
import logging
import random
import subprocess
import sys
import zlib
from itertools import pairwise

import pytest

from mcp_search_exec import SettingsError
from mcp_search_exec.net.client import Client, NetworkError, TooLargeError, read_body
from mcp_search_exec.net.proxies import Proxies
from tests.support.http import Response
from tests.support.proxies import Tunnel, certify

pytestmark = pytest.mark.anyio


async def get(url, headers=None, **env):
    async with Client(env) as client, client.stream("GET", url, headers=headers) as response:
        return await read_body(response, 1 << 20)


def test_httpx_is_not_imported_before_the_first_request():
    code = "import sys, mcp_search_exec.toolbox; print({'httpx', 'lxml'} & set(sys.modules))"
    assert subprocess.check_output([sys.executable, "-c", code], text=True).strip() == "set()"


async def test_requests_carry_no_cookie_and_are_not_logged(serve, caplog):
    caplog.set_level(logging.INFO)
    site = serve(lambda _: Response("ok", headers={"Set-Cookie": "id=1"}))
    async with Client({}) as client:
        for _ in range(2):
            async with client.stream("GET", site.url, params={"key": "canary"}) as response:
                assert await read_body(response, 10) == b"ok"
    assert "Cookie" not in site.requests[1].headers
    assert "canary" not in caplog.text


async def test_a_header_that_cannot_be_sent_is_not_quoted(serve):
    site = serve(lambda _: Response("ok"))
    for key in ("canary\n1", "canary-密"):
        with pytest.raises(NetworkError, match="header") as raised:
            await get(site.url, headers={"X-Key": key})
        assert "canary" not in str(raised.value)


@pytest.mark.parametrize(
    ("variable", "scheme"),
    [
        ("ALL_PROXY", "socks5://"),
        ("ALL_PROXY", "socks://"),
        ("all_proxy", "socks5h://"),
        ("HTTPS_PROXY", "http://"),
        ("https_proxy", ""),
    ],
)
async def test_https_goes_through_the_proxy_with_verification_on(serve, tmp_path, variable, scheme):
    tls, ca = certify(tmp_path, "site.test")
    with Tunnel(serve(lambda _: Response("ok"), tls=tls)) as proxy:
        env = {variable: scheme + proxy.host}
        assert await get("https://site.test/", SSL_CERT_FILE=ca, **env) == b"ok"
        assert proxy.targets == ["site.test:443"]
        with pytest.raises(NetworkError, match=r"certificate.*SSL_CERT_FILE"):
            await get("https://site.test/", **env)
        with pytest.raises(NetworkError, match="certificate"):
            await get("https://other.test/", SSL_CERT_FILE=ca, **env)


async def test_plain_http_is_forwarded_with_the_proxys_password(serve):
    proxy = serve(lambda request: Response(request.headers["Proxy-Authorization"]))
    answer = await get("http://site.test/", HTTP_PROXY=f"http://me:p%40ss@{proxy.host}")
    assert answer == b"Basic bWU6cEBzcw=="


async def test_a_proxy_that_is_down_is_named(serve):
    proxy = serve(lambda _: Response())
    proxy.stop()
    with pytest.raises(NetworkError, match="proxy in ALL_PROXY"):
        await get("http://site.test/", ALL_PROXY=proxy.url)


@pytest.mark.parametrize(
    ("no_proxy", "host", "direct"),
    [
        ("*", "a.test", True),
        ("b.test, A.test", "a.test", True),
        (".a.test", "www.a.test", True),
        ("*.a.test", "www.a.test", True),
        ("a.test", "nota.test", False),
        ("a.test:443", "a.test", True),
        ("a.test:80", "a.test", False),
        ("10.0.0.0/8", "10.1.2.3", True),
        ("10.0.0.0/8", "11.1.2.3", False),
        ("::1", "::1", True),
        ("[::1]:443", "::1", True),
    ],
)
def test_no_proxy_exempts_domains_ports_and_ranges(no_proxy, host, direct):
    proxies = Proxies({"ALL_PROXY": "proxy.test:1", "NO_PROXY": no_proxy})
    assert (proxies.choose("https", host, 443) is None) == direct


@pytest.mark.parametrize(
    "url", ["socks4://u:secret@p.test:1", "http://u:secret@p.test:x", "http://"]
)
def test_a_bad_proxy_is_named_without_its_password(url):
    with pytest.raises(SettingsError, match="HTTPS_PROXY") as raised:
        Proxies({"HTTPS_PROXY": url}).choose("https", "a.test", 443)
    assert "secret" not in str(raised.value)


def test_system_proxy_settings_apply_when_no_variable_is_set(monkeypatch):
    monkeypatch.setattr("mcp_search_exec.system.HAS_NETWORK_SETTINGS", True)
    monkeypatch.setattr("urllib.request.getproxies", lambda: {"https": "http://proxy.test:1"})
    monkeypatch.setattr("urllib.request.proxy_bypass", lambda host: host == "near.test")
    assert Proxies({}).choose("https", "far.test", 443).url == "http://proxy.test:1"
    assert Proxies({}).choose("https", "near.test", 443) is None


async def test_a_bad_ca_file_is_named(serve, tmp_path):
    site = serve(lambda _: Response())
    (tmp_path / "empty.pem").write_bytes(b"nothing")
    for name, fault in (("empty.pem", "holds no PEM"), ("absent.pem", "is unreadable")):
        with pytest.raises(SettingsError, match=f"SSL_CERT_FILE .* {fault}"):
            await get(site.url, SSL_CERT_FILE=str(tmp_path / name))


@pytest.mark.parametrize(
    ("encoding", "compress"),
    [
        ("gzip", gzip.compress),
        ("gzip", lambda data: gzip.compress(data[:9]) + gzip.compress(data[9:]) + bytes(5)),
        ("deflate", zlib.compress),
        ("deflate", lambda data: zlib.compress(data, wbits=-15)),
        ("deflate, GZIP", lambda data: gzip.compress(zlib.compress(data))),
        ("none", bytes),
    ],
)
async def test_compressed_bodies_survive_any_chunking(serve, encoding, compress):
    rng = random.Random(1)
    data = rng.randbytes(500) + bytes(300_000)
    packed = compress(data)
    cuts = sorted({0, 1, len(packed), *rng.sample(range(len(packed)), 30)})
    chunks = (packed[a:b] for a, b in pairwise(cuts))
    site = serve(lambda _: Response(chunks, headers={"Content-Encoding": encoding}))
    assert await get(site.url) == data


@pytest.mark.parametrize(
    ("encoding", "body", "error", "message"),
    [
        ("gzip", gzip.compress(bytes(2 << 20)), TooLargeError, "larger than 1.0 MB"),
        ("gzip", gzip.compress(b"text" * 50)[:-12], NetworkError, "cut short"),
        ("gzip", b"\x1f\x8b" + b"\xff" * 20, NetworkError, "corrupt"),
        ("br", b"x", NetworkError, "compressed as br"),
    ],
    ids=["bomb", "truncated", "corrupt", "unasked"],
)
async def test_a_body_that_cannot_be_read_whole_is_an_error(serve, encoding, body, error, message):
    site = serve(lambda _: Response(body, headers={"Content-Encoding": encoding}))
    with pytest.raises(error, match=message):
        await get(site.url)
