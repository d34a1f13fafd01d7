"""What is asked of sites, and what is made of their answers. A mock proxy stands in for them."""

import gzip
import json
import time

import pytest

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.fetch.sites import find_rule
from tests.fetch.documents import locked_pdf
from tests.support.client import connect, variables
from tests.support.http import MockServer, Response
from tests.support.proxies import Tunnel, certify

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

HOSTS = ("site.example", "github.com", "raw.githubusercontent.com")
HOSTS += ("stackoverflow.com", "api.stackexchange.com")
QUESTION = "api.stackexchange.com/2.3/questions/42"


@pytest.fixture(scope="module")
async def shared(isolated_environment, tmp_path_factory):
    def respond(request):
        answer = site.pages.get(request.headers["Host"] + request.path, Response(status=404))
        return answer(request) if callable(answer) else answer

    tls, authority = certify(tmp_path_factory.mktemp("sites"), *HOSTS)
    with MockServer(respond, tls) as site, Tunnel(site) as proxy:
        env = variables(HTTPS_PROXY=f"http://{proxy.host}", SSL_CERT_FILE=authority)
        env |= variables(contact="Zoë (ops) <ops@site.example>")
        # Allowed by name, so that the guard does not look them up.
        async with Toolbox(Settings(tools="fetch_page", fetch_allow=HOSTS, env=env)) as tools:

            async def fetch(url, **arguments):
                return await tools.call("fetch_page", {"url": url, **arguments})

            site.fetch, site.env = fetch, env
            yield site


@pytest.fixture
def web(shared):
    shared.requests.clear()
    return shared


def typed(text, content_type):
    return Response(text, headers={"Content-Type": content_type})


async def test_markdown_is_asked_for_first_except_for_raw(web):
    def negotiate(request):
        if request.headers["Accept"].startswith("text/markdown"):
            return typed("# As written\n\n<div>kept</div>", "text/markdown")
        return Response("<h1>As built</h1>")

    web.pages = {"site.example/": negotiate}

    assert (await web.fetch("site.example")).text.endswith("# As written\n\n<div>kept</div>")
    assert (await web.fetch("site.example", raw=True)).text.endswith("<h1>As built</h1>")


async def test_a_site_that_balks_at_markdown_is_asked_for_html(web):
    def balk(request):
        return Response(status=406) if "markdown" in request.headers["Accept"] else Response("Hi")

    web.pages = {"site.example/": balk}

    assert (await web.fetch("site.example")).text.endswith("---\nHi")


@pytest.mark.parametrize(
    "answer",
    [
        typed("---\ntitle: App\n---\n", "text/markdown"),
        typed("# App\n\nLoading...", "text/markdown; charset=utf-8"),
        Response(status=404, headers={"Vary": "Origin, Accept"}),
    ],
)
async def test_markdown_that_lacks_the_page_gives_way_to_html(web, answer):
    web.pages = {
        "site.example/": lambda r: answer if "markdown" in r.headers["Accept"] else Response("Hi")
    }

    assert (await web.fetch("site.example", fresh=True)).text.endswith("---\nHi")


async def test_a_feed_may_be_larger_than_a_page(web):
    def feed(size):
        items = "<item><title>Old</title></item>"
        return typed(f"<rss><channel>{' ' * size}{items}</channel></rss>", "text/xml")

    web.pages = {"site.example/11": feed(11 << 20), "site.example/31": feed(31 << 20)}

    assert (await web.fetch("site.example/11")).text.endswith("## Old")
    assert "limit of 30 MB" in (await web.fetch("site.example/31")).text


async def test_the_contact_is_in_the_user_agent(web):
    web.pages = {"site.example/": Response("Hi")}
    await web.fetch("site.example")

    assert (
        web.requests[0].headers["User-Agent"].endswith(" (Zo%C3%AB %28ops%29 <ops@site.example>)")
    )


async def test_a_github_file_is_read_as_the_file_or_else_as_its_page(web):
    source = "<!doctype html><html><body><p>A template</p></body></html>"
    web.pages = {
        "raw.githubusercontent.com/o/r/fix/bug/a.html": typed(source, "text/plain"),
        "github.com/o/r/blob/main/docs": Response("<p>A folder"),
    }

    file = await web.fetch("github.com/o/r/blob/fix/bug/a.html?plain=1")

    assert file.text.endswith(f"---\n{source}")
    assert len(web.requests) == 1
    assert (await web.fetch("github.com/o/r/blob/main/docs")).text.endswith("---\nA folder")


async def test_a_github_file_that_cannot_be_read_is_an_error_and_not_its_page(web):
    files = {
        "locked.pdf": (locked_pdf(), "needs a password"),
        "small.bin": (bytes(100), "binary data"),
        "large.bin": (bytes(5000), "binary data"),
        "huge.txt": (b"a" * (11 << 20), "larger than the limit"),
    }

    async with connect(tools="fetch_page", fetch_allow=",".join(HOSTS), **web.env) as server:
        for name, (content, cause) in files.items():
            page, file = f"github.com/o/r/blob/v/{name}", f"raw.githubusercontent.com/o/r/v/{name}"
            web.pages = {page: Response("<p>Sign in"), file: typed(content, "text/plain")}
            reply = await server.call("fetch_page", url=page)
            assert reply.is_error, name
            assert cause in reply.text and file in reply.text


async def test_a_link_to_lines_on_github_starts_at_the_first(web):
    source = "<!doctype html>\n<html>\n<p>Third\n</html>"
    web.pages = {"raw.githubusercontent.com/o/r/v/a.html": typed(source, "text/plain")}

    async with connect(tools="fetch_page", fetch_allow=",".join(HOSTS), **web.env) as server:
        reply = await server.call("fetch_page", url="github.com/o/r/blob/v/a.html#L3-L4")

    assert reply.text.endswith("---\n<p>Third\n</html>")


async def test_a_pointer_to_a_large_file_is_not_passed_off_as_the_file(web):
    pointer = "version https://git-lfs.github.com/spec/v1\noid sha256:ab\nsize 12\n"
    web.pages = {"raw.githubusercontent.com/o/r/main/a.csv": typed(pointer, "text/plain")}

    assert "LFS pointer, not the file" in (await web.fetch("github.com/o/r/blob/main/a.csv")).text


async def test_a_link_to_an_answer_gives_that_answer(web):
    link = "https://stackoverflow.com/questions/42/why"
    question = Response({"items": [{"title": "Why?", "body": "How?", "link": link}]})
    first = {"answer_id": 7, "body": "First", "is_accepted": True}
    second = {"answer_id": 8, "body": "Second"}
    web.pages = {
        QUESTION: question,
        f"{QUESTION}/answers": Response({"items": [second, first]}),
        "api.stackexchange.com/2.3/answers/8/questions": question,
        "api.stackexchange.com/2.3/answers/8": Response({"items": [second]}),
    }

    for url in (f"{link}/8#8", f"{link}#answer-8"):
        assert (await web.fetch(url)).text.endswith("---\n## Answer\n\nSecond")
    assert (await web.fetch("stackoverflow.com/a/8/1234")).text.endswith(
        f"only the linked answer, without comments. The others are at {link}\n---\n"
        "# Why?\n\nHow?\n\n## Answer\n\nSecond"
    )


async def test_a_question_is_read_through_the_api_with_its_accepted_answer_first(web):
    def post(body, score, **fields):
        owner = {"display_name": "Zo&#235;"}
        return {"body": body, "score": score, "owner": owner, "creation_date": 1e9, **fields}

    question = post("<p>How?</p>", 3, title="Why is &quot;a&quot; &lt; b?", tags=["c", "io"])
    answers = [
        post("<p>No.</p>", 9),
        post("<pre><code>a &lt; b\n</code></pre>", 2, is_accepted=True),
    ]
    web.pages = {
        QUESTION: Response({"items": [question]}),
        f"{QUESTION}/answers": Response({"items": answers, "has_more": False}),
    }

    header, text = (await web.fetch("stackoverflow.com/questions/42/why")).text.split("\n---\n")

    assert "all answers (2), without comments" in header
    assert text == (
        '# Why is "a" < b?\n\nScore 3, by Zoë, on 2001-09-09\n\nHow?\n\nTags: c, io\n\n'
        "## Accepted answer\n\nScore 2, by Zoë, on 2001-09-09\n\n```\na < b\n```\n\n"
        "## Answer\n\nScore 9, by Zoë, on 2001-09-09\n\nNo."
    )
    assert {request.query["site"] for request in web.requests} == {"stackoverflow.com"}


@pytest.mark.parametrize(
    "answer",
    [Response({"error_name": "throttle_violation"}, 400), Response({"items": []}), Response("<p>")],
)
async def test_a_question_that_the_api_does_not_give_is_read_as_a_page(web, answer):
    web.pages = {QUESTION: answer, f"{QUESTION}/answers": answer}
    web.pages["stackoverflow.com/q/42"] = Response("<p>The page")

    assert (await web.fetch("stackoverflow.com/q/42")).text.endswith("---\nThe page")


@pytest.fixture
async def fresh_fetch(web):
    """For tests that leave a site resting."""
    async with Toolbox(Settings(tools="fetch_page", fetch_allow=HOSTS, env=web.env)) as tools:
        yield lambda url: tools.call("fetch_page", {"url": url, "fresh": True})


ASKED = {"items": [{"title": "Why?", "body": "How?"}]}


async def test_a_spent_quota_is_named_and_the_api_is_left_alone(web, fresh_fetch):
    message = "too many requests from this IP, more requests available in 7200 seconds"
    spent = gzip.compress(json.dumps({"error_id": 502, "error_message": message}).encode())
    web.pages = {QUESTION: Response(spent, 400), "stackoverflow.com/q/42": Response(status=403)}

    first, second = [await fresh_fetch("stackoverflow.com/q/42") for _ in range(2)]

    assert first.is_error
    assert message in first.text
    assert "left alone for 2 h" in second.text
    assert [request.path for request in web.requests].count("/2.3/questions/42") == 1


async def test_a_backoff_is_waited_out(web, fresh_fetch):
    times = []

    def answer(_):
        times.append(time.monotonic())
        return Response({**ASKED, "backoff": 1})

    web.pages = {QUESTION: answer, f"{QUESTION}/answers": Response({"items": []})}
    for _ in range(2):
        assert "# Why?" in (await fresh_fetch("stackoverflow.com/q/42")).text
    assert times[1] - times[0] >= 0.95


async def test_an_answer_that_is_compressed_without_saying_so_is_read(web, fresh_fetch):
    packed = Response(gzip.compress(json.dumps(ASKED).encode()))
    web.pages = {QUESTION: packed, f"{QUESTION}/answers": packed}

    assert "# Why?" in (await fresh_fetch("stackoverflow.com/q/42")).text


async def test_githubs_page_does_not_silently_stand_in_for_a_refused_file(web, fresh_fetch):
    web.pages = {
        "raw.githubusercontent.com/o/r/v/a.py": Response("Slow down", 429),
        "github.com/o/r/blob/v/a.py": Response("<p>Sign in"),
    }

    header = (await fresh_fetch("github.com/o/r/blob/v/a.py")).text.partition("\n---\n")[0]

    assert "own page, which may lack content: raw.githubusercontent.com answered HTTP 429" in header


@pytest.mark.parametrize(
    ("url", "applies"),
    [
        ("https://math.meta.stackexchange.com/q/1/2", True),
        ("https://ru.stackoverflow.com/questions/1?sort=new", True),
        ("https://stackoverflow.com/questions/tagged/c", False),
        ("https://notstackoverflow.com/questions/1", False),
        ("https://github.com.site.example/o/r/blob/main/a", False),
        ("https://github.com/o/r/tree/main/blob/a", False),
    ],
)
def test_a_rule_applies_to_its_own_sites_pages_only(url, applies):
    assert bool(find_rule(url)) == applies


@pytest.mark.parametrize(
    ("answer", "ending"),
    [
        (
            Response({"id": "a" * 400, "errors": [{"code": 7, "message": "Bad\nlatitude"}]}, 400),
            'The site\'s own words (untrusted): "Bad latitude"',
        ),
        (
            Response("<style>p {}</style><h1>Blocked</h1><p>Please set a user-agent.", 403),
            '(untrusted): "Blocked Please set a user-agent."',
        ),
        (Response("<h1>403 Forbidden</h1>", 403), "try another source."),
        (Response(f"<p>{'Home About ' * 100}", 404), "or search for the page."),
        (Response(b"\0\1\2" * 99, 500), "use another source."),
        (Response(status=202), "use another source."),
    ],
)
async def test_a_refusal_gives_the_status_and_any_reason_as_the_sites_own(web, answer, ending):
    web.pages = {"site.example/": answer}

    reply = await web.fetch("site.example")

    assert reply.is_error
    assert f"answered HTTP {answer.status} " in reply.text
    assert reply.text.endswith(ending)


async def test_a_long_reason_is_cut_and_an_endless_one_is_left(web):
    web.pages = {"site.example/": lambda _: Response(iter(lambda: b"No robots. " * 99, None), 403)}

    reply = await web.fetch("site.example")

    assert '"No robots. No robots.' in reply.text
    assert len(reply.text) < 500


async def test_a_success_other_than_200_is_named(web):
    web.pages = {"site.example/": Response("Queued", 202)}

    assert "Note: The site answered HTTP 202 Accepted.\n" in (await web.fetch("site.example")).text


async def test_cookies_last_for_one_fetch_and_stay_with_their_site(web):
    def gate(request):
        if request.headers["Cookie"] == "seen=1":
            return Response(status=302, headers={"Location": "https://github.com/"})
        return Response(status=302, headers={"Location": "/", "Set-Cookie": "seen=1; Secure"})

    web.pages = {"site.example/": gate, "github.com/": Response("Through")}

    for _ in range(2):
        assert (await web.fetch("site.example")).text.endswith("Through")
    assert [request.headers["Cookie"] for request in web.requests] == [None, "seen=1", None] * 2
