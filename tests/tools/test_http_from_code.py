"""requests, httpx, urllib and fetch in the sandbox, against sites on loopback."""

import gzip
import threading

import pytest

from tests.support.client import connect
from tests.support.http import MockServer, Response

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

BYTES = bytes(range(256)) * 20
# Each defines `get(url, headers)` as the status, the header X-Kind and the body in hexadecimal.
CLIENTS = {
    "requests": """import requests
def get(url, headers={}):
    r = requests.get(url, headers=headers)
    return f"{r.status_code} {r.headers.get('x-kind')} {r.content.hex()}"
""",
    "httpx": """import httpx
def get(url, headers={}):
    r = httpx.get(url, headers=headers, follow_redirects=True)
    return f"{r.status_code} {r.headers.get('x-kind')} {r.content.hex()}"
""",
    "urllib": """import urllib.request as u
def get(url, headers={}):
    try: r = u.urlopen(u.Request(url, headers=headers))
    except u.HTTPError as error: r = error
    return f"{r.status} {r.headers['x-kind']} {r.read().hex()}"
""",
    "fetch": """async function get(url, headers) {
  const r = await fetch(url, { headers })
  return `${r.status} ${r.headers.get("x-kind")} ${(await r.bytes()).toHex()}`
}
""",
}
ways = pytest.mark.parametrize("way", CLIENTS)


class Site(MockServer):
    def __init__(self):
        super().__init__(self._respond)
        self.pairs = threading.Barrier(2, timeout=20)

    def _respond(self, request):
        kind = {"X-Kind": "plain"}
        match request.path:
            case "/bytes":
                if "gzip" not in request.headers["Accept-Encoding"]:
                    return Response(iter([BYTES]), headers=kind)
                return Response(gzip.compress(BYTES), headers={**kind, "Content-Encoding": "gzip"})
            case "/go":
                return Response(status=302, headers={"Location": request.query["to"]})
            case "/login":
                return Response(status=303, headers={"Location": "/echo", "Set-Cookie": "id=7"})
            case "/echo":
                cookie = request.headers["Cookie"]
                return Response(f"{request.method} {request.body.decode()} {cookie}")
            case "/table.csv.gz":
                return Response(gzip.compress(b"qty\n2\n3\n"), headers={"Content-Encoding": "gzip"})
            case "/size":
                return Response(b"x" * (1 << 20) for _ in range(int(request.query["mb"])))
            case "/pair":
                self.pairs.wait()
                return Response("met")
            case "/hang":
                self.closing.wait()
        return Response(b"no", 404, kind)


@pytest.fixture(scope="module")
def site():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
def other():
    with Site() as site:
        yield site


@pytest.fixture(scope="module")
async def server(isolated_environment, site, other):
    async with connect(fetch_allow=f"{site.host},{other.host}", max_chars=30_000) as connection:
        yield connection


async def get(server, way, *arguments):
    run = server.javascript if way == "fetch" else server.python
    return await run(f"{CLIENTS[way]}get({', '.join(map(repr, arguments))})")


@ways
async def test_statuses_headers_and_bytes_arrive_as_they_were_sent(server, site, way):
    assert f"200 plain {BYTES.hex()}" in (await get(server, way, f"{site.url}/go?to=/bytes")).text
    assert "404 plain 6e6f" in (await get(server, way, f"{site.url}/gone")).text
    assert site.requests[-1].headers["User-Agent"].startswith("mcp-search-exec/")


@ways
async def test_the_guard_refuses_a_private_address_behind_a_redirect(server, site, serve, way):
    private = serve(lambda _: Response("secret"))
    answer = await get(server, way, f"{site.url}/go?to={private.url}")
    assert answer.is_error
    assert "FETCH_ALLOW" in answer.text
    assert len(answer.text) < 1000
    assert private.requests == []


@ways
async def test_credentials_follow_a_redirect_only_within_their_origin(server, site, other, way):
    headers = {"Authorization": "Bearer canary", "X-Api-Key": "canary", "X-Plain": "kept"}
    await get(server, way, f"{site.url}/go?to=/echo", headers)
    assert site.requests[-1].headers["Authorization"] == "Bearer canary"
    other.requests.clear()
    await get(server, way, f"{site.url}/go?to={other.url}/go%3Fto=/echo", headers)
    assert [request.headers["X-Plain"] for request in other.requests] == ["kept"] * 2
    assert not any("canary" in str(request.headers) for request in other.requests)


async def test_pandas_sessions_head_and_http_client_work(server, site):
    answer = await server.python(
        f"""import http.client, pandas as pd, requests
print(pd.read_csv("{site.url}/table.csv.gz").qty.sum())
r = requests.Session().get("{site.url}/login")
print(r.text, len(r.history), requests.head("{site.url}/gone").headers["Content-Length"])
connection = http.client.HTTPConnection("{site.host}")
for _ in range(2):
    connection.request("GET", "/gone")
    print(connection.getresponse().read())"""
    )
    assert answer.text == "stdout:\n5\nGET  id=7 1 2\nb'no'\nb'no'"


async def test_each_library_raises_its_own_errors(server, site, serve):
    private = serve(lambda _: Response())
    answer = await server.python(
        f"""import httpx, requests, urllib.request
for get in requests.get, httpx.get, urllib.request.urlopen:
    for url in "{site.url}/hang", "https://{private.host}/":
        try: get(url, timeout=0.2)
        except Exception as error: print(type(error).__name__, "FETCH_ALLOW" in str(error))"""
    )
    assert answer.text.splitlines()[1:] == [
        *("ReadTimeout False", "ConnectionError True"),
        *("ReadTimeout False", "ConnectError True"),
        *("TimeoutError False", "URLError True"),
    ]


async def test_requests_that_are_awaited_together_are_sent_together(server, site):
    python = await server.python(
        f"""import asyncio, httpx
async with httpx.AsyncClient() as client:
    replies = await asyncio.gather(*(client.get("{site.url}/pair") for _ in range(2)))
print(*(reply.text for reply in replies))"""
    )
    javascript = await server.javascript(
        f"const get = async () => (await fetch('{site.url}/pair')).text();\n"
        "(await Promise.all([get(), get()])).join(' ')"
    )
    assert "met met" in python.text
    assert "met met" in javascript.text


async def test_a_signal_aborts_only_the_request_that_is_slow(server, site):
    answer = await server.javascript(
        f"""const signal = AbortSignal.timeout(1500)
const get = (path) => fetch("{site.url}" + path, {{ signal }}).then((r) => r.status, (e) => e.name);
(await Promise.all([get("/gone"), get("/hang")])).join()"""
    )
    assert answer.text == "result:\n404,TimeoutError"


async def test_a_body_may_have_100_mb_and_no_more(server, site):
    answer = await server.python(
        f"""import requests
for mb in 100, 101:
    print(len(requests.get("{site.url}/size", params={{"mb": mb}}).content) >> 20)"""
    )
    assert answer.text.startswith("stdout:\n100\n")
    assert "larger than the limit of 100 MB" in answer.text
    text = await server.javascript(f"(await (await fetch('{site.url}/size?mb=100')).text()).length")
    assert text.text == f"result:\n{100 << 20}"


async def test_http_shares_the_budget_of_web_fetch(server, site):
    answer = await server.javascript(
        f"await web.fetch(Array(499).fill('{site.url}/gone'))\n"
        f"console.log((await fetch('{site.url}/gone')).status); await fetch('{site.url}/gone')"
    )
    assert answer.text.startswith("stdout:\n404\n")
    assert "budget of 500 fetches" in answer.text


@pytest.mark.parametrize(
    "call",
    ["post(url)", "get(url, data='x')", "get(url, headers={'X-HTTP-Method-Override': 'PUT'})"],
)
async def test_only_reading_is_allowed_by_default(server, site, call):
    site.requests.clear()
    answer = await server.python(f"import requests; url = '{site.url}/echo'; requests.{call}")
    assert "CODE_POST=true" in answer.text
    assert site.requests == []


async def test_code_post_allows_bodies_and_nothing_is_cached(site):
    site.requests.clear()
    async with connect(fetch_allow=site.host, code_post=True, cache_ttl_s=60) as server:
        python = await server.python(
            f"""import httpx, requests
url = "{site.url}/echo"
print(requests.post(url, data=iter([b"a", b"b"])).text, httpx.put(url, json=[1]).text)
for _ in range(2): requests.get(url, auth=("user", "password"))"""
        )
        javascript = await server.javascript(
            f"(await fetch('{site.url}/echo', {{ method: 'post', body: 'é' }})).text()"
        )
    assert python.text == "stdout:\nPOST ab None PUT [1] None"
    assert javascript.text == "result:\nPOST é None"
    assert len(site.requests) == 5


@pytest.mark.parametrize("cause", ["CODE_WEB is false", "a folder is mounted"])
async def test_when_the_web_is_off_the_error_names_the_cause(site, tmp_path, cause):
    site.requests.clear()
    setting = {"mounts": tmp_path} if "mounted" in cause else {"code_web": False}
    async with connect(fetch_allow=site.host, **setting) as server:
        for way in ("requests", "fetch"):
            assert cause in (await get(server, way, site.url)).text
    assert site.requests == []


async def test_a_users_file_is_named_as_the_cause_too(site, tmp_path):
    async with connect(fetch_allow=site.host, output_dir=tmp_path) as server:
        written = await server.python("open('notes.txt', 'w').write('private');")
        path = written.text.partition("files written:\n")[2].splitlines()[0]
        answer = await server.python(f"import httpx; httpx.get('{site.url}')", input_files=[path])
    assert "because it holds one of the user's files" in answer.text
