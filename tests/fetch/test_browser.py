"""Pages that need JavaScript, in a real Chromium."""

import json
import os
import socket
import tempfile
import threading
from contextlib import aclosing
from http.cookiejar import CookieJar
from pathlib import Path

import anyio
import psutil
import pytest
from mcp import Client

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.fetch import fetcher
from mcp_search_exec.fetch.browser import browser, program, requests
from mcp_search_exec.fetch.browser.program import find_browser
from mcp_search_exec.fetch.download import Body
from mcp_search_exec.fetch.guard import AddressGuard
from mcp_search_exec.net.client import Client as HttpClient
from tests.fetch.samples import article, paragraphs, prose
from tests.support.client import Connection, connect
from tests.support.http import Response
from tests.support.outside import missing
from tests.support.sandbox import until
from tests.support.servers import HttpServer

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

SHELL = "<title>App</title><h1>Rates</h1><div id=root>Loading...</div><script>{}</script>"
SPINNING = "fetch('/started').then(() => { while (true); })"
WIPING = "<script>document.body.textContent = 'Application error'</script>"
GROWING = """
    let n = 0;
    const end = document.body.appendChild(document.createElement('hr'));
    const add = () => root.innerHTML += `<p style="height: 9000px">Part ${{++n}}`;
    new IntersectionObserver(([seen]) => seen.isIntersecting && n < {} && add()).observe(end);"""
ROWS_IN_VIEW = """
    root.style = 'height: 600px; overflow: auto';
    root.innerHTML = '<div id=rows style="height: 30000px"></div>';
    const row = (_, n) => `<p>Row ${n + root.scrollTop / 30}`;
    (root.onscroll = () => rows.innerHTML = Array.from({length: 20}, row).join(''))();"""


@pytest.fixture
def leftovers(monkeypatch):
    """Gives the processes and files that browsers have left in a temporary folder of the test's."""
    if not find_browser("auto"):
        missing("no Chromium is installed")
    monkeypatch.setattr(browser, "MAX_S", 60)  # for a busy machine
    monkeypatch.setattr(fetcher, "DEADLINE_S", 90)
    # Not `tmp_path`, which is too long for the socket that Chromium keeps there.
    with tempfile.TemporaryDirectory() as folder:
        monkeypatch.setenv("TMPDIR", folder)
        monkeypatch.setattr(tempfile, "tempdir", folder)

        def leftovers():
            processes = [
                process.pid
                for process in psutil.process_iter(["cmdline"])
                if folder in " ".join(process.info["cmdline"] or ())
            ]
            return processes, [path.name for path in Path(folder).iterdir()]

        yield leftovers


@pytest.fixture
def site(serve):
    """`site.pages` maps paths to answers."""

    def respond(request):
        answer = server.pages.get(request.path, Response(status=404))
        return answer(request) if callable(answer) else answer

    server = serve(respond)
    server.pages = {}
    return server


def script(code):
    return Response(code, headers={"Content-Type": "text/javascript"})


def client_of(site, **settings):
    return connect(tools="fetch_page", fetch_allow=site.host, browser="auto", **settings)


async def fetch(site, path="/", browser="auto", **arguments):
    settings = Settings(tools="fetch_page", fetch_allow=site.host, browser=browser)
    async with Toolbox(settings) as tools:
        return await tools.call("fetch_page", {"url": site.url + path, **arguments})


async def test_an_unfinished_page_is_rendered_unasked_and_nothing_is_left(site, leftovers):
    site.pages = {
        "/": Response(status=302, headers={"Location": "/app", "Set-Cookie": "visit=7"}),
        "/app": Response(
            SHELL.format("import('/app.js')") + "<noscript>Enable JavaScript</noscript><price-tag>"
            "<b>per café</b></price-tag><style>.gone { display: none }</style>"
            "<p class=gone>Loading more…</p>"
        ),
        "/app.js": script(
            """await fetch('/login');
            const answer = await fetch('/api', {method: 'POST', body: 'EUR'}).then(r => r.json());
            document.querySelector('price-tag').attachShadow({mode: 'open'}).innerHTML =
                '<p>Shadow price <slot></slot></p>';
            alert('Welcome');
            setTimeout(() => root.textContent = answer.text, 3000);"""
        ),
        "/login": Response(headers={"Set-Cookie": "token=9"}),
        "/api": lambda request: Response(
            {"text": f"0.92 {request.body.decode()} with {request.headers['Cookie']}"}
        ),
    }

    reply = await fetch(site)

    assert "Note: Rendered in a browser.\n" in reply.text
    assert "0.92 EUR with visit=7; token=9" in reply.text
    assert "Shadow price **per café**" in reply.text
    assert "Loading" not in reply.text and "Enable" not in reply.text
    assert [request.path for request in site.requests].count("/app") == 1
    assert {request.headers["User-Agent"][:15] for request in site.requests} == {"mcp-search-exec"}
    await until(lambda: leftovers() == ([], []), within_s=10)


async def test_render_follows_a_scripts_redirect_and_raw_gives_the_document_made(site, leftovers):
    site.pages = {
        "/": Response("<p>A whole page.</p><script>location = '/next'</script>"),
        "/next": Response(
            "<p id=a></p><script>a.textContent = 6 * 7 + ' €'; fetch('/gone')</script>".encode(),
            headers={"Content-Type": "text/html"},
        ),
    }

    reply = await fetch(site, render=True, raw=True)

    assert f"URL: {site.url}/next\n" in reply.text
    assert '<p id="a">42 €</p>' in reply.text
    assert "1 of its requests failed" in reply.text


async def test_a_route_in_the_url_reaches_the_pages_script(site, leftovers):
    home = "<p id=a>" + "A whole home page. " * 30
    site.pages = {
        "/": Response(f"{home}</p><script>a.textContent = 'At ' + location.hash</script>")
    }

    reply = await fetch(site, "/#/guide?id=2")

    assert f"URL: {site.url}/#/guide?id=2\n" in reply.text
    assert reply.text.endswith("Note: Rendered in a browser.\n---\nAt #/guide?id=2")


async def test_each_fragment_gets_its_own_view_and_its_own_cached_copy(site, leftovers, tmp_path):
    site.pages = {
        "/": Response(SHELL.format("root.textContent = 'At ' + (location.hash || 'home')")),
        "/old": Response(status=302, headers={"Location": "/#moved/1"}),
    }
    views = {"/": "home", "/#settings/2": "#settings/2", "/#inbox": "#inbox", "/old": "#moved/1"}

    async with client_of(site, cache_dir=tmp_path, cache_ttl_s=600) as server:
        for is_cached in (False, True):
            for path, view in views.items():
                reply = await server.call("fetch_page", url=site.url + path)
                assert reply.text.endswith(f"At {view}")
                assert ("cached copy" in reply.text) == is_cached
                assert ("No section" in reply.text) == (view == "#inbox")


async def test_views_that_are_read_together_or_read_on_stay_apart(site, leftovers):
    site.pages = {"/": Response(SHELL.format("root.textContent = 'At ' + location.hash"))}

    async def read(view, **arguments):
        reply = await server.call("fetch_page", url=f"{site.url}/#{view}", **arguments)
        assert reply.text.endswith(f"At #{view}")

    async with client_of(site) as server:
        async with anyio.create_task_group() as calls:
            calls.start_soon(read, "a/1")
            calls.start_soon(read, "a/2")
        await read("a/1", start=3)
        await read("a/2", start=3)
    assert len(site.requests) == 2


@pytest.mark.parametrize("ttl_s", [0, 600])
async def test_a_fresh_static_page_replaces_its_rendered_copy(site, leftovers, tmp_path, ttl_s):
    site.pages = {"/": Response(SHELL.format("root.textContent = 'Old'"))}
    url = f"{site.url}/#a"

    async with client_of(site, cache_dir=tmp_path, cache_ttl_s=ttl_s) as server:
        assert (await server.call("fetch_page", url=url)).text.endswith("Old")
        site.pages = {"/": Response("<p>Now static")}
        await server.call("fetch_page", url=url, fresh=True)
        assert (await server.call("fetch_page", url=url, start=4)).text.endswith("---\nstatic")


async def test_a_static_page_is_downloaded_once_whatever_its_fragment(site, leftovers, tmp_path):
    site.pages = {"/": Response(article(f"{paragraphs(9)}<h2 id=a/b>Pets</h2>{paragraphs(2, 1)}"))}

    async with client_of(site, cache_dir=tmp_path, cache_ttl_s=600) as server:
        found, lost, top = [
            (await server.call("fetch_page", url=site.url + path)).text
            for path in ("/#a/b", "/#c/d", "/")
        ]

    assert "---\n## Pets" in found
    assert "No section #c/d was found" in lost and "pass render=true" in lost
    assert "browser" not in found + lost + top
    assert len(site.requests) == 1


@pytest.mark.parametrize(
    ("content", "path", "render"),
    [
        (paragraphs(9), "/", True),
        (f"<h1 id=news>News</h1>{paragraphs(9)}", "/#news", True),
        (f"{paragraphs(1)}<p>Loading...</p>", "/", False),
    ],
    ids=["asked", "at a section", "unasked"],
)
async def test_a_page_that_its_script_wipes_is_given_plain(site, leftovers, content, path, render):
    site.pages = {"/": Response(article(content) + WIPING)}

    async with client_of(site) as server:
        reply = await server.call("fetch_page", url=site.url + path, render=render)

    header, text = reply.text.split("\n---\n")
    assert prose("0-0") in text
    assert "far less text in a browser" in header and '"Application error"' in header


async def test_a_short_view_is_not_replaced_by_the_home_page_or_by_data(site, leftovers):
    data = f"<script type=application/json>{json.dumps({'state': prose('data', 900)})}</script>"
    site.pages = {
        "/": Response(article(paragraphs(9)) + WIPING),
        "/data": Response(data + SHELL.format("root.textContent = '12 euros'")),
    }

    async with client_of(site) as server:
        view = await server.call("fetch_page", url=f"{site.url}/#settings/2", render=True)
        price = await server.call("fetch_page", url=f"{site.url}/data")

    assert view.text.endswith("---\nApplication error")
    assert "far shorter than the page without JavaScript" in view.text
    assert price.text.endswith("(the end).\nNote: Rendered in a browser.\n---\n# Rates\n\n12 euros")


async def test_what_a_reader_sees_is_read_and_hidden_messages_are_labelled(site, leftovers):
    code = """
        root.innerHTML = '<p>In stock</p><p class=gone>Sold out</p><x-a></x-a><p id=count>';
        root.querySelector('x-a').attachShadow({mode: 'closed'}).innerHTML = '<p>Closed tree</p>';
        const frame = root.appendChild(document.createElement('iframe'));
        frame.contentDocument.body.innerHTML = '<p>Written frame</p>';
        let n = 0;
        (function draw() {
            count.textContent = n + ' users';
            if (n++ < 120) requestAnimationFrame(draw);
        })();"""
    site.pages = {"/": Response(SHELL.format(code) + "<style>.gone { display: none }</style>")}

    reply = await fetch(site)

    assert reply.text.endswith(
        "Note: Rendered in a browser.\n---\n# Rates\n\nIn stock\n\n[hidden: Sold out]\n\n"
        "Closed tree\n\n120 users\n\nWritten frame"
    )


async def test_a_linked_sheet_hides_text_and_a_script_fills_a_field(site, leftovers):
    text = "This sentence is long enough to be no mere label."
    styles = ["font-size:1px", "visibility:hidden", "position:absolute;left:-9999px"]
    markup = "".join(f"<p class=k{number}>{text}</p>" for number in range(4))
    code = f"""root.innerHTML = '{markup}<p>Rate: <input readonly></p>';
        root.querySelector('input').value = '1.17';"""
    sheet = "".join(f".k{number} {{{style}}}" for number, style in enumerate(styles))
    site.pages = {
        "/": Response(SHELL.format(code) + "<link rel=stylesheet href=a.css>"),
        "/a.css": Response(sheet, headers={"Content-Type": "text/css"}),
    }

    reply = await fetch(site)

    assert reply.text.endswith(3 * f"[hidden: {text}]\n\n" + f"{text}\n\nRate: 1.17")


@pytest.mark.parametrize(
    ("code", "shown", "doubt"),
    [
        (GROWING.format(3), "Part 3", None),
        (GROWING.format(99), "Part 5", "it shows more as it is scrolled"),
        (ROWS_IN_VIEW, "Row 0\n", "it shows more as it is scrolled"),
        ("new WebSocket(`ws://${location.host}/`)", "None yet", "it wanted a WebSocket"),
        ("fetch('/').then(answer => answer.json())", "None yet", "one of its scripts failed"),
        (
            "new EventSource('/events').onmessage = event => root.append(event.data)",
            "None yet, 12 euros",
            "only the start of its event stream was read",
        ),
    ],
    ids=["long", "endless", "rows in view", "socket", "exception", "events"],
)
async def test_late_content_is_read_or_said_to_be_missing(site, leftovers, code, shown, doubt):
    def events():
        yield b"data: , 12 euros\n\n"
        site.closing.wait()

    site.pages = {
        "/": Response("<!doctype html>" + SHELL.format(f"root.textContent = 'None yet'; {code}")),
        "/events": lambda _: Response(events(), headers={"Content-Type": "text/event-stream"}),
    }

    header, text = (await fetch(site)).text.split("\n---\n")

    assert text.count(shown) == text.count(shown[-8:]) == 1
    assert f"Content may be missing: {doubt}" in header if doubt else "missing" not in header


async def test_the_page_after_a_delayed_redirect_has_its_timers_run_too(site, leftovers):
    site.pages = {
        "/": Response(SHELL.format("setTimeout(() => location = '/next', 4000)")),
        "/next": Response(SHELL.format("setTimeout(() => root.textContent = 'Here', 4000)")),
    }

    assert (await fetch(site)).text.endswith("Rendered in a browser.\n---\n# Rates\n\nHere")


async def test_a_file_that_a_script_opens_is_named(site, leftovers):
    site.pages = {
        "/": Response("<p>Your download starts now.<script>location = '/rates.csv'</script>"),
        "/rates.csv": Response("a,b", headers={"Content-Type": "text/csv"}),
    }

    assert f"opens a file; fetch {site.url}/rates.csv for it." in (await fetch(site)).text


async def test_a_host_without_dots_keeps_its_cookies(site, leftovers):
    page = SHELL.format("root.textContent = document.cookie")
    site.pages = {"/": Response(page, headers={"Set-Cookie": "visit=7"})}
    site.host = f"localhost:{site.server_port}"
    site.url = f"http://{site.host}"

    assert (await fetch(site)).text.endswith("visit=7")


async def test_a_failed_redirect_to_an_allowed_host_does_not_open_it(site, serve, leftovers):
    code = f"location = '{site.url}/'; setTimeout(() => fetch('{site.url}/'), 2000)"
    page, guard = Body(SHELL.format(code).encode(), "text/html"), AddressGuard([site.host])
    outside = serve(lambda _: Response())

    client = HttpClient({}, guard)
    async with (
        client,
        aclosing(browser.Browser(Settings(browser="auto"), client, guard)) as chromium,
    ):
        made = await chromium.render(outside.url, page, CookieJar(), anyio.current_time() + 60)

    assert "another page, which failed: Refused 127.0.0.1" in made.notes[0]
    assert site.requests == []


async def test_a_page_reaches_a_forbidden_server_in_no_way(site, leftovers, tmp_path, monkeypatch):
    for opener in ("xdg-open", "xdg-email"):
        (tmp_path / opener).write_text(f"#!/bin/sh\ntouch {tmp_path}/opened\n", encoding="utf-8")
        (tmp_path / opener).chmod(0o755)
    monkeypatch.setenv("PATH", f"{tmp_path}{os.pathsep}{os.environ['PATH']}")
    with (
        socket.create_server(("127.0.0.1", 0)) as tcp,
        socket.socket(type=socket.SOCK_DGRAM) as udp,
    ):
        udp.bind(("127.0.0.1", 0))
        host, udp_host = (f"127.0.0.1:{end.getsockname()[1]}" for end in (tcp, udp))
        url = f"http://{host}"
        reach = f"fetch('{url}/').catch(() => 0); new WebSocket('ws://{host}/');"
        attempts = [
            f"fetch('{url}/', {{mode: 'no-cors'}})",
            "fetch('/redirect')",
            f"new WebSocket('ws://{host}/')",
            f"new EventSource('{url}/')",
            f"navigator.sendBeacon('{url}/', 'a')",
            "new Worker('/worker.js')",
            "new SharedWorker('/worker.js')",
            "navigator.serviceWorker.register('/worker.js')",
            f"new WebTransport('https://{udp_host}/')",
            f"window.open('{url}/')",
            f"""const peer = new RTCPeerConnection({{iceServers: [{{urls: 'stun:{udp_host}'}},
                {{urls: 'turn:{host}?transport=tcp', username: 'a', credential: 'a'}}]}});
            peer.createDataChannel('a'); peer.setLocalDescription()""",
        ]
        rules = json.dumps({"prefetch": [{"urls": [url]}]})
        tries = "".join(f"try {{ {attempt}; }} catch {{}}\n" for attempt in attempts)
        site.pages = {
            "/": Response(
                f"<link rel=preconnect href={url}><link rel=prefetch href={url}/>"
                f"<link rel=stylesheet href={url}/><img src={url}/><iframe src={url}/></iframe>"
                f"<iframe src=/redirect></iframe><iframe src=mailto:a@a.invalid></iframe>"
                f'<iframe srcdoc="<script>{reach}</script>"></iframe><script src={url}/></script>'
                f"<script type=speculationrules>{rules}</script>"
                + SHELL.format(
                    f"{tries} fetch('/slow').then(() => {{ root.textContent = 'All were tried.';"
                    "location = 'mailto:a@a.invalid';"
                    "setTimeout(() => location = '/redirect', 200) })"
                )
            ),
            "/redirect": Response(status=302, headers={"Location": url}),
            "/worker.js": script(f"{reach} fetch('/from-worker')"),
            "/slow": lambda _: site.closing.wait(1.5) or Response(),
        }

        reply = await fetch(site, render=True)

        for end, take in ((tcp, tcp.accept), (udp, lambda: udp.recv(1))):
            end.setblocking(False)
            with pytest.raises(BlockingIOError):
                take()
    assert "All were tried." in reply.text
    assert "another page, which failed: Refused 127.0.0.1" in reply.text
    assert "/from-worker" in [request.path for request in site.requests]
    assert not (tmp_path / "opened").exists()


async def test_a_page_has_no_webrtc_even_where_a_policy_overrides_our_flags(
    site, leftovers, monkeypatch
):
    flags = [flag for flag in program._FLAGS if "webrtc-ip" not in flag]
    monkeypatch.setattr(program, "_FLAGS", flags)
    with socket.socket(type=socket.SOCK_DGRAM) as udp:
        udp.bind(("127.0.0.1", 0))
        port = udp.getsockname()[1]
        call = f"""function call(scope) {{
            const Peer = scope.RTCPeerConnection ?? scope.webkitRTCPeerConnection;
            if (Peer) {{
                const peer = new Peer({{iceServers: [{{urls: 'stun:127.0.0.1:{port}'}}]}});
                peer.createDataChannel('a'); peer.setLocalDescription();
            }}
            top.postMessage(typeof Peer, '*');
        }}"""
        inner = f"<script>{call} call(window)</script>"
        site.pages = {
            "/": Response(
                SHELL.format(
                    f"{call} onmessage = ({{data}}) => root.append(` ${{data}}`); call(window);"
                    "call(root.appendChild(document.createElement('iframe')).contentWindow);"
                    "fetch('/slow')"
                )
                + f'<iframe sandbox=allow-scripts srcdoc="{inner}"></iframe>'
                + f'<iframe src="data:text/html,{inner}"></iframe>'
            ),
            "/slow": lambda _: site.closing.wait(1.5) or Response(),
        }

        reply = await fetch(site, render=True)

        udp.setblocking(False)
        with pytest.raises(BlockingIOError):
            udp.recv(1)
    assert (reply.text.count("undefined"), reply.text.count("function")) == (4, 0)


async def test_a_call_that_is_cancelled_while_the_browser_starts_ends_it(
    site, leftovers, monkeypatch
):
    site.pages = {"/": Response(SHELL.format(SPINNING))}
    start, started, cancelled = program._Running._start, threading.Event(), threading.Event()

    def start_slowly(*arguments):
        process = start(*arguments)
        started.set()
        cancelled.wait()
        return process

    monkeypatch.setattr(program._Running, "_start", start_slowly)
    async with Toolbox(
        Settings(tools="fetch_page", fetch_allow=site.host, browser="auto")
    ) as tools:
        async with anyio.create_task_group() as calls:
            calls.start_soon(tools.fetch, site.url)
            await until(started.is_set)
            calls.cancel_scope.cancel()
        await anyio.wait_all_tasks_blocked()
        cancelled.set()
        await until(lambda: leftovers() == ([], []), within_s=20)


async def test_a_page_that_spins_ends_on_time_and_leaves_no_process(site, leftovers, monkeypatch):
    monkeypatch.setattr(browser, "MAX_S", 6)
    site.pages = {"/": Response(SHELL.format(SPINNING))}

    reply = await fetch(site)

    assert "needs JavaScript, but its scripts did not finish in time" in reply.text
    await until(lambda: leftovers() == ([], []), within_s=10)


async def test_a_page_that_asks_for_too_much_is_given_as_it_stands(site, leftovers, monkeypatch):
    monkeypatch.setattr(requests, "MAX_REQUESTS", 5)
    code = "for (let n = 0; n < 20; n++) fetch('/data?' + n); root.textContent = 'So far.'"
    site.pages = {"/": Response(SHELL.format(code)), "/data": Response()}

    reply = await fetch(site, render=True)

    assert len(site.requests) == 1 + 5
    assert "15 of its requests failed or were refused" in reply.text
    assert "So far." in reply.text


async def test_the_browser_ends_with_a_server_that_is_killed(site, leftovers):
    site.pages = {"/": Response(SHELL.format(SPINNING))}
    earlier = set(psutil.Process().children())

    async def call():
        with pytest.raises(Exception, match="Connection closed"):
            await server.call("fetch_page", url=site.url, render=True)

    settings = {"tools": "fetch_page", "fetch_allow": site.host, "browser": "auto"}
    async with connect(**settings) as server, anyio.create_task_group() as calls:
        calls.start_soon(call)
        await until(lambda: site.requests and site.requests[-1].path == "/started")
        assert leftovers()[0]
        (process,) = set(psutil.Process().children()) - earlier
        process.kill()
        await until(lambda: not leftovers()[0], within_s=20)
    assert psutil.WINDOWS or not [name for name in leftovers()[1] if "-browser-" in name]


@pytest.mark.parametrize(
    ("setting", "reason"),
    [
        ("off", "the browser is off (MCP_SEARCH_EXEC_BROWSER)"),
        ("/no/such/browser", "MCP_SEARCH_EXEC_BROWSER does not name a program"),
        pytest.param(
            "/usr/bin/false",
            "the browser did not start; a company's policy (HeadlessMode or "
            "RemoteDebuggingAllowed) may forbid using it without a window",
            marks=pytest.mark.skipif(psutil.WINDOWS, reason="there is no such program"),
        ),
    ],
)
async def test_without_a_browser_the_reply_says_why_content_is_missing(site, setting, reason):
    site.pages = {"/": Response(SHELL.format("fill()"))}

    reply = await fetch(site, browser=setting)

    assert f"the page needs JavaScript, but {reason}." in reply.text


async def test_over_http_the_browser_is_off_unless_it_is_set(site):
    site.pages = {"/": Response("<div id=root></div><script>fill()</script>")}

    with HttpServer(tools="fetch_page", fetch_allow=site.host, browser="") as server:
        async with Client(f"{server.url}/mcp") as client:
            reply = await Connection(client).call("fetch_page", url=site.url)

    assert reply.is_error
    assert "needs JavaScript to show its content, but the browser is off" in reply.text


async def test_only_a_page_that_fetch_allow_covers_may_use_its_exemptions():
    async def resolve(host):
        return {"wiki.corp": ["10.1.0.5"], "mixed.example": ["10.1.0.5", "1.1.1.1"]}[host]

    guard = AddressGuard(["10.1.0.0/16", "docs.corp:8000"], resolve)
    hosts = [("wiki.corp", 443), ("docs.corp", 8000), ("mixed.example", 443), ("1.1.1.1", 443)]

    assert [await guard.is_exempt(*host) for host in hosts] == [True, True, False, False]
