"""`web` in both languages, through a real client, server and sandbox."""

import threading

import pytest

from tests.fetch.samples import article, paragraphs
from tests.support.client import connect
from tests.support.http import Response

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

each_language = pytest.mark.parametrize("language", ["python", "javascript"])

TABLE = {
    "python": """
import re
from web import fetch, search
for page in fetch([hit["url"] for hit in search("zeppelin", num_results=10)]):
    print(page["title"], re.search(r"costs (\\d+)", page["text"])[1], len(page["text"]), sep=" | ")
""",
    "javascript": """
const hits = await web.search("zeppelin", { num_results: 10 });
for (const { title, text } of await web.fetch(hits.map((hit) => hit.url)))
  console.log([title, text.match(/costs (\\d+)/)[1], text.length].join(" | "));
""",
}
LENGTHS = {
    "python": """
from web import fetch
for url in URLS:
    try:
        print(len(fetch(url)["text"]))
    except Exception as error:
        print("caught", error)
""",
    "javascript": """
for (const url of URLS)
  try { console.log((await web.fetch(url)).text.length); }
  catch (error) { console.log("caught", error.message); }
""",
}
FAILURES = {
    "python": 'from web import fetch\nprint(*(p["error"] for p in fetch(URLS) if "error" in p))',
    "javascript": "console.log(...(await web.fetch(URLS)).flatMap((page) => page.error ?? []))",
}


@pytest.fixture(scope="module")
async def server(web):
    async with connect(**web.env) as connection:
        yield connection


async def run(server, programs, language, urls=(), **arguments):
    code = programs[language].replace("URLS", repr(list(urls)))
    return await server.call("execute_code", code=code, language=language, **arguments)


@each_language
async def test_one_call_searches_reads_ten_pages_and_prints_a_small_table(
    web, server, language, monkeypatch
):
    # A page is served only while another request is open too.
    monkeypatch.setattr(web, "before_page", threading.Barrier(2, timeout=20).wait)
    answer = await run(server, TABLE, language)
    assert not answer.is_error, answer.text
    rows = [line.split(" | ") for line in answer.text.splitlines() if " | " in line]
    assert [row[:2] for row in rows] == [[f"Page {n}", f"{n}00"] for n in range(1, 11)]
    assert len(answer.text) < 0.05 * sum(int(row[2]) for row in rows)


@each_language
async def test_errors_can_be_caught_and_the_guard_still_applies(web, server, serve, language):
    private = serve(lambda _: Response("private"))
    urls = [*web.links[:2], f"{web.url}/gone", private.url]
    answer = await run(server, LENGTHS, language, urls)
    assert not answer.is_error, answer.text
    _, first, second, missing, refused = answer.text.splitlines()
    assert min(int(first), int(second)) > 10_000
    assert missing.startswith("caught")
    assert "404" in missing
    assert "FETCH_ALLOW" in refused
    assert private.requests == []


@each_language
async def test_only_the_item_past_the_budget_fails(web, server, language):
    answer = await run(server, FAILURES, language, web.links[:1] * 501)
    assert answer.text.count("This call has used its budget of 500 fetches") == 2
    assert "notes:\nSome web requests were refused: This call has used" in answer.text


async def test_a_crawl_of_hundreds_of_pages_is_whole(web, server, monkeypatch):
    monkeypatch.setattr(web, "respond", lambda request: Response(f"Page {request.query['n']}"))
    code = f"""from web import fetch
pages = fetch([f"{web.url}/?n={{n}}" for n in range(300)])
[page["text"] for page in pages] == [f"Page {{n}}" for n in range(300)]"""

    assert (await server.python(code, timeout_s=45)).text == "result:\nTrue"


@pytest.mark.parametrize("count", [501, 1500])
async def test_the_reply_tells_of_a_spent_budget_that_the_code_ignores(server, count):
    answer = await server.python(f"from web import fetch\n_ = fetch(['ftp://x'] * {count}); 1")

    assert answer.text == (
        "result:\n1\n\nnotes:\nSome web requests were refused: This call has used its budget of "
        "500 fetches. Do the rest in another execute_code call."
    )


async def test_notes_that_warn_of_nothing_stay_out_of_the_reply(web, server, monkeypatch):
    dated = (
        '<meta property="og:type" content="article">'
        '<meta property="article:published_time" content="2019-03-02">'
    )
    pages = {
        "/story": Response(article(paragraphs(4), head=dated)),
        "/feed": Response("<rss><channel><item><title>News</title></item></channel></rss>"),
    }
    monkeypatch.setattr(web, "respond", lambda asked: pages[asked.path])
    urls = [web.url + path for path in pages]
    for url in urls:
        assert "\nNote: " in (await server.call("fetch_page", url=url)).text

    answer = await server.javascript(f"(await web.fetch({urls})).filter(it => it.text).length")

    assert answer.text == "result:\n2"


@each_language
async def test_warnings_about_pages_and_searches_reach_the_reply_once(
    web, server, monkeypatch, language
):
    usual, part = web.respond, Response("Part of it", status=206)
    monkeypatch.setattr(
        web, "respond", lambda asked: part if len(asked.path) == 2 else usual(asked)
    )
    urls = [f"{web.url}/a", f"{web.url}/b", web.links[0]]
    start = "from web import fetch, search\n" if language == "python" else ""
    fetch, search = ("fetch", "search") if start else ("await web.fetch", "await web.search")
    depth = "search_depth='advanced'" if start else "{search_depth: 'advanced'}"
    code = f"{start}{fetch}({urls}); {fetch}({urls}); {search}('zeppelin', {depth}); 1"

    answer = await server.call("execute_code", code=code, language=language)

    page, search = answer.text.partition("notes:\n")[2].splitlines()
    assert page.startswith(f"On {web.url}/") and " and 1 more: The site answered HTTP 206" in page
    assert search.startswith('On the search "zeppelin": Ignored search_depth')


@each_language
async def test_the_calls_deadline_covers_the_waiting(web, server, language):
    answer = await run(server, LENGTHS, language, [f"{web.url}/hang"], timeout_s=1)
    assert answer.is_error
    assert "1 s" in answer.text
    assert not (await run(server, LENGTHS, language, web.links[:1])).is_error


@pytest.mark.parametrize(
    ("mounted", "code_web", "is_on"),
    [(False, "false", False), (True, "", False), (True, "1", True)],
)
async def test_the_switch_and_the_description_agree(web, tmp_path, mounted, code_web, is_on):
    async with connect(**web.env, code_web=code_web, mounts=tmp_path if mounted else "") as server:
        tools = {tool.name: tool for tool in (await server.client.list_tools()).tools}
        assert ("from web import" in tools["execute_code"].description) == is_on
        assert tools["execute_code"].annotations.open_world_hint == is_on
        before = len(web.requests)
        for language in LENGTHS:
            answer = await run(server, LENGTHS, language, web.links[:1])
            assert ("CODE_WEB" not in answer.text) == is_on
        assert len(web.requests) - before == (2 if is_on else 0)
