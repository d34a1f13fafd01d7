"""fetch_page through a real client and server, on loopback mocks."""

import gzip
import io
import itertools
import json
import re
import threading
import zipfile
from pathlib import Path

import anyio
import lxml.html
import pytest

from tests.fetch import scoring
from tests.fetch.samples import article, paragraphs, pdf, prose
from tests.support.client import connect
from tests.support.http import MockServer, Response
from tests.support.outside import missing, shared
from tests.support.proxies import Tunnel, certify

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

PYTHON_DOCS = Path("/usr/share/doc/python3/html")


class Site:
    def __init__(self):
        self.pages = {}
        self.server = MockServer(lambda request: self.pages.get(request.path, Response(status=404)))

    def add(self, body, content_type=None, status=200, **headers):
        path = f"/{len(self.pages)}"
        if content_type:
            headers["Content-Type"] = content_type
        self.pages[path] = Response(body, status, headers)
        return self.server.url + path


@pytest.fixture(scope="module")
def site():
    site = Site()
    with site.server:
        yield site


@pytest.fixture(scope="module")
async def fetch(site):
    async with connect(tools="fetch_page", fetch_allow=site.server.host) as connection:
        yield lambda url, **arguments: connection.call("fetch_page", url=url, **arguments)


def text_of(answer):
    assert not answer.is_error, answer.text
    return answer.text.partition("\n---\n")[2]


def next_start(answer):
    found = re.search(r"start=(\d+)", answer.text.partition("\n---\n")[0])
    return found and found[1]


async def pieces(fetch, url, **arguments):
    start = 0
    while start is not None:
        answer = await fetch(url, start=start, **arguments)
        yield answer
        start = next_start(answer)


async def whole(fetch, url):
    return "".join([text_of(answer) async for answer in pieces(fetch, url, max_chars=45_000)])


async def test_a_reply_is_a_short_header_and_the_text(site, fetch):
    url = site.add("<title>Two\n--- lines</title><h1>Hello</h1><p>World")
    assert (await fetch(url, timeout="5")).text == (
        f"Title: Two --- lines\nURL: {url}\nCharacters 0-14 of 14 (the end).\n"
        'Note: Ignored unknown argument "timeout". '
        "Arguments: url, query, start, max_chars, fresh, raw, pages, view, render.\n"
        "---\n# Hello\n\nWorld"
    )
    assert site.server.requests[-1].headers["User-Agent"].startswith("mcp-search-exec/")


async def test_the_definition_fits_its_share_of_the_tool_list():
    async with connect(tools="fetch_page") as connection:
        (tool,) = (await connection.client.list_tools()).tools
    assert len(json.dumps(tool.model_dump(by_alias=True, exclude_none=True))) <= 1300
    assert tool.annotations.read_only_hint
    assert tool.annotations.open_world_hint


async def test_raw_gives_the_decoded_source(site, fetch):
    source = "<meta charset=gbk><p>中文<script>x</script>"
    assert text_of(await fetch(site.add(source.encode("gbk"), "text/html"), raw="true")) == source


async def test_pieces_join_exactly_even_if_the_page_changes_and_the_cache_is_off(site, fetch):
    text = "\n\n".join(f"{prose(number)} 漢🙂" for number in range(30))
    url = site.add(text.encode(), "text/plain")
    read = []
    async for answer in pieces(fetch, url, max_chars=1000):
        site.pages[url.removeprefix(site.server.url)] = Response("changed")
        assert len(answer.text) <= 1000
        read.append(text_of(answer))
    assert "".join(read) == text
    assert text_of(await fetch(url)) == "changed"


async def test_reading_on_says_so_when_the_page_had_to_be_downloaded(site, fetch):
    url = site.add("0123456789")
    assert (await fetch(url, start=4)).text.endswith("may be off.\n---\n456789")
    answer = await fetch(url, start=11)
    assert answer.is_error
    assert "10 characters" in answer.text


async def test_a_2_mb_page_gives_a_small_reply_that_can_be_read_on(site, fetch):
    url = site.add(article(paragraphs(5000) + f"<p>{prose('end')} END</p>"))
    first = await fetch(url)
    assert len(first.text) <= 8000
    total = int(re.search(r" of (\d+)\. Read on with start=", first.text)[1])
    assert total > 2_000_000
    assert text_of(await fetch(url, start=total - 100)).endswith("END")


async def test_a_query_gives_matching_sections_with_offsets_to_read_on_from(site, fetch):
    url = site.add(
        article(
            f"{paragraphs(40)}<h2>缓存</h2><p>过期时间是一小时。</p><h2>End</h2>{paragraphs(9, 1)}"
        )
    )
    label, *section = text_of(await fetch(url, query="多久过期")).split("\n")
    assert section == ["## 缓存", "", "过期时间是一小时。"]
    assert text_of(await fetch(url, start=re.search(r"\d+", label)[0])).startswith("## 缓存")
    assert "No section matches" in (await fetch(url, query="zeppelin")).text


@pytest.mark.parametrize(
    ("word", "codec", "meta"),
    [
        ("Привет", "cp1251", "<meta charset=windows-1251>"),
        ("東京", "shift_jis", "<meta charset=Shift_JIS>"),
        ("café", "utf-8", ""),
    ],
)
async def test_legacy_and_undeclared_encodings_read_correctly(site, fetch, word, codec, meta):
    url = site.add(f"{meta}<p>{word}</p>".encode(codec), "text/html")
    assert text_of(await fetch(url)) == word


async def test_content_is_judged_by_its_bytes(site, fetch):
    assert text_of(await fetch(site.add(pdf("One line"), "application/octet-stream"))) == "One line"
    markdown = "# Title\n\n    code *a_b*  \n<br>\n"
    assert text_of(await fetch(site.add(markdown.encode(), "text/plain"))) == markdown
    with zipfile.ZipFile(packed := io.BytesIO(), "w") as archive:
        archive.writestr("a.txt", prose(1, 900))
    assert "| a.txt |" in text_of(await fetch(site.add(packed.getvalue(), "text/plain")))


async def test_an_endless_body_stops_at_the_limit(site, fetch):
    answer = await fetch(site.add(itertools.repeat(b"endless " * 8192), "text/plain"))
    assert answer.is_error
    assert "10 MB" in answer.text


async def test_a_pdf_may_be_larger_than_a_page(site, fetch):
    def padded(size):
        return pdf("Big").replace(b"\n", b"\n%" + b"x" * size + b"\n", 1)

    assert text_of(await fetch(site.add(padded(11 << 20)))) == "Big"
    assert "30 MB" in (await fetch(site.add(padded(31 << 20)))).text


async def test_a_compression_bomb_stops_at_the_limit(site, fetch):
    bomb = gzip.compress(gzip.compress(b"a" * (1 << 24)) * 1024)  # 16 GB
    answer = await fetch(site.add(bomb, "text/html", **{"Content-Encoding": "gzip, gzip"}))
    assert answer.is_error
    assert "10 MB" in answer.text


@pytest.mark.parametrize(
    ("depth", "closing"), [(1500, "</div>"), (100_000, "</div>"), (100_000, "</b>")]
)
async def test_deep_nesting_loses_no_text(site, fetch, depth, closing):
    nested = f"{'<div>' * depth}{prose(2)}{closing * depth}"
    url = site.add(f"<p>{prose(1)}</p>{nested}<p>{prose(3)}")
    assert re.split(r"\n+", text_of(await fetch(url))) == [prose(1), prose(2), prose(3)]


async def test_a_streamed_page_keeps_its_text_cells_code_and_links(site, fetch):
    url = site.add(
        '<body><main><template id="B:0"></template>Loading</main><div hidden id="S:0">'
        f"{paragraphs(3)}<table><tr><th>Name<th>Size<tr><td>a<td>1</table><pre>if a:\n    b</pre>"
        '<a href="next/page">Next</a></div><script>$RC("B:0", "S:0")</script>'
    )
    text = text_of(await fetch(url))
    for part in (prose("0-2"), "| a | 1 |", "if a:\n    b", f"({site.server.url}/next/page)"):
        assert part in text


async def test_an_empty_shell_is_reported_as_needing_javascript(site, fetch):
    answer = await fetch(site.add('<div id="root"></div><script src="app.js"></script>'))
    assert answer.is_error
    assert "needs JavaScript" in answer.text


async def test_redirects_are_guarded_bounded_and_reported(site, fetch, serve):
    other = serve(lambda _: Response("private"))
    for url in (
        other.url,
        site.add(b"", status=302, Location=other.url),
        site.add(f'<meta http-equiv="refresh" content="0; url={other.url}">'),
    ):
        answer = await fetch(url)
        assert answer.is_error
        assert f"add {other.host} to MCP_SEARCH_EXEC_FETCH_ALLOW" in answer.text
    assert other.requests == []

    loop = await fetch(site.add(b"", status=302, Location=f"/{len(site.pages)}"))
    assert loop.is_error
    assert "redirects more than 5 times" in loop.text

    url = final = site.add("arrived")
    for _ in range(5):
        url = site.add(b"", status=301, Location=url.rpartition("/")[2])
    assert (await fetch(url)).text.startswith(f"URL: {final}\n")
    assert (await fetch(site.add(b"", status=301, Location=url))).is_error


async def test_an_http_error_is_an_error_with_advice(site, fetch):
    answer = await fetch(site.add("<p>Slow down", status=429, **{"Retry-After": "120"}))
    assert answer.is_error
    assert "HTTP 429 Too Many Requests. It asks to wait 2 min" in answer.text


async def test_a_password_in_a_url_is_sent_but_never_shown(site, fetch):
    for url in (site.add("ok"), site.add(b"", status=401)):
        answer = await fetch(url.replace("//", "//me:canary@"))
        assert site.server.requests[-1].headers["Authorization"] == "Basic bWU6Y2FuYXJ5"
        assert "canary" not in answer.text


async def test_a_host_gets_four_requests_at_once(site, fetch):
    together, lock, active, peaks = threading.Barrier(4, timeout=30), threading.Lock(), set(), []

    def body(number):
        with lock:
            active.add(number)
            peaks.append(len(active))
        together.wait()
        active.remove(number)
        yield b"ok"

    async def read(url):
        assert text_of(await fetch(url)) == "ok"

    async with anyio.create_task_group() as calls:
        for number in range(12):
            calls.start_soon(read, site.add(body(number)))
    assert max(peaks) == 4


@pytest.mark.parametrize("scheme", ["socks5", "socks"])
async def test_search_and_fetch_work_through_socks_and_a_private_ca(serve, tmp_path, scheme):
    def respond(request):
        hits = {"results": [{"url": "https://site.test/", "title": "A hit"}]}
        return Response(hits if request.path == "/search" else "secure")

    tls, ca = certify(tmp_path, "127.0.0.1")
    far, near = serve(respond, tls=tls), serve(respond, tls=tls)
    with Tunnel(far) as proxy:
        async with connect(
            tools="web_search,fetch_page",
            fetch_allow="127.0.0.1",
            SEARXNG_URL=far.url,
            ALL_PROXY=f"{scheme}://{proxy.host}",
            NO_PROXY=near.host,
            SSL_CERT_FILE=ca,
        ) as connection:
            assert "A hit" in (await connection.call("web_search", query="a", num_results=1)).text
            for host in (far.host, near.host):
                assert text_of(await connection.call("fetch_page", url=host)) == "secure"
    assert proxy.targets == [far.host] * 2
    assert len(near.requests) == 1


async def test_a_fragment_starts_at_its_section_and_reading_on_goes_on(site, fetch):
    section = f'<h2 id="cold">Winter storage</h2>{paragraphs(9, 1)}'
    url = site.add(article(f"{paragraphs(30)}{section}"))
    first = await fetch(f"{url}#cold", max_chars=1500)
    assert text_of(first).startswith("## Winter storage")
    rest = await fetch(f"{url}#cold", start=next_start(first))
    assert text_of(rest).endswith(prose("1-8"))
    lost = await fetch(f"{url}#warm")
    assert "No section #warm was found" in lost.text
    assert text_of(lost).startswith(prose("0-0"))


async def test_a_fragment_finds_a_heading_of_markdown(site, fetch):
    url = site.add(b"# Tool\n\nIntro\n\n## Set-up & use\n\nRun it.", "text/markdown")
    assert text_of(await fetch(f"{url}#set-up--use")) == "## Set-up & use\n\nRun it."


@pytest.mark.parametrize(
    ("fragment", "first", "note"),
    [
        ("L1", 1, None),
        ("L3", 3, "This starts at #L3."),
        ("L2-L3", 2, "This starts at #L2-L3."),
        ("L4C2-L4C5", 4, "This starts at #L4C2-L4C5."),
        ("L5", 1, "The file ends before line 5"),
        ("L0", 1, "No section #L0"),
    ],
)
async def test_a_fragment_finds_a_line_of_a_text_file(site, fetch, fragment, first, note):
    lines = ["# L3\n", "a\fb\r\n", "\n", "  end\n"]
    answer = await fetch(f"{site.add(''.join(lines), 'text/plain')}#{fragment}")
    assert text_of(answer) == "".join(lines[first - 1 :]).replace("\r\n", "\n")
    assert note in answer.text if note else "Note" not in answer.text


async def test_lines_are_not_counted_in_text_that_was_converted(site, fetch):
    assert (
        "No section #L3 was found" in (await fetch(f"{site.add(article(paragraphs(9)))}#L3")).text
    )


async def test_text_that_is_left_out_is_announced_and_can_be_had(site, fetch):
    comments = f"<div id=comments><div class=comment>{prose('comment')}</div></div>"
    head = '<meta property="og:type" content="article">'
    url = site.add(article(f"<h1>News</h1>{paragraphs(9)}", head=head) + comments)
    main = await fetch(url)
    assert prose("comment") not in main.text
    assert 'left out. For the whole page, pass view="full".' in main.text
    assert prose("comment") in text_of(await fetch(url, view="full"))


async def test_an_unfinished_page_gives_its_data_and_a_warning(site, fetch):
    data = json.dumps({"props": {"pageProps": {"price": "61 euros"}}, "buildId": "b1"})
    answer = await fetch(
        site.add(
            '<h1>Covers</h1><div id="__next">Loading...</div><script src=app.js></script>'
            f'<script id="__NEXT_DATA__" type="application/json">{data}</script>'
        )
    )
    assert text_of(answer).endswith("\n\nprice: 61 euros")
    assert "needs JavaScript" in answer.text


async def test_a_query_finds_at_least_0_81_of_the_evidence(site, fetch):
    questions = json.loads(shared("reading", "passages", "questions.json").read_bytes())
    urls = {
        name: site.add(shared("reading", "passages", f"{name}.txt").read_bytes(), "text/plain")
        for name in {item["text"] for item in questions}
    }
    held = []
    for item in questions:
        answer = await fetch(urls[item["text"]], query=item["question"], max_chars=4000)
        found = "".join(text_of(answer).split())
        held += ["".join(evidence.split()) in found for evidence in item["evidence"]]
    print(f"Evidence found: {sum(held) / len(held):.3f}")
    assert sum(held) / len(held) >= 0.81


async def test_articles_score_at_least_0_94(site, fetch):
    truth = json.loads(shared("pages", "truth.json").read_bytes())
    pairs = []
    for name, page in truth.items():
        html = gzip.decompress(shared("pages", f"{name}.html.gz").read_bytes())
        url = site.add(html, "text/html; charset=utf-8")
        pairs.append((await whole(fetch, url), page["articleBody"]))
    assert scoring.f1(pairs) >= 0.94


@pytest.mark.parametrize(
    "page",
    ["tutorial/controlflow", "library/re", "library/dataclasses", "reference/compound_stmts"],
)
async def test_code_blocks_in_sphinx_pages_are_intact(site, fetch, page):
    if not PYTHON_DOCS.exists():
        missing("Debian's python3-doc is not installed")
    html = (PYTHON_DOCS / f"{page}.html").read_text(encoding="utf-8")
    blocks = [pre.text_content().strip("\n") for pre in lxml.html.fromstring(html).iter("pre")]
    tokens = scoring.MARKDOWN.parse(await whole(fetch, site.add(html)))
    assert len(blocks) > 10
    assert [token.content[:-1] for token in tokens if token.type == "fence"] == blocks
