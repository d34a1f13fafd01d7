"""Uploads, download links and resources on a team's two replicas."""

import re
import time
from contextlib import asynccontextmanager

import httpx
import httpx2
import pytest
import redis
from mcp import Client, MCPError, types
from mcp.client.streamable_http import streamable_http_client

from mcp_search_exec import Settings
from mcp_search_exec.caller import Caller
from mcp_search_exec.userfiles import links
from mcp_search_exec.userfiles.outputs import Outputs, is_shared_by_a_mount
from tests.support.client import Connection
from tests.support.daemons import free_port, redis_server
from tests.support.servers import PATIENCE_S, HttpServer

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

ALICE, BOB = "first-secret-0123456789", "second-secret-0123456789"


@pytest.fixture(scope="module")
def team(isolated_environment, tmp_path_factory):
    """Two servers that share only Redis."""
    folder, port = tmp_path_factory.mktemp("team"), free_port()
    shared = {"tokens": f"{ALICE},{BOB}", "redis_url": f"redis://127.0.0.1:{port}", "disk_mb": 4}
    with (
        redis_server(folder, port),
        HttpServer(**shared, XDG_DATA_HOME=folder / "one") as first,
        HttpServer(**shared, output_dir=folder / "two") as second,
    ):
        first.redis_port = port
        yield first, second


@asynccontextmanager
async def signed_in(server, token):
    async def agree(*_):
        return types.ElicitResult(action="accept", content={"allow": True})

    headers = {"Authorization": f"Bearer {token}"}
    async with (
        httpx2.AsyncClient(headers=headers, timeout=PATIENCE_S, verify=False) as http,
        Client(
            streamable_http_client(f"{server.url}/mcp", http_client=http),
            elicitation_callback=agree,
        ) as client,
    ):
        yield Connection(client)


def send(method, url, token=None, **options):
    headers = {"Authorization": f"Bearer {token}"} if token else {}
    return httpx.request(method, url, headers=headers, timeout=PATIENCE_S, verify=False, **options)


def upload(server, name, content, token=ALICE):
    response = send("PUT", f"{server.url}/files/{name}", token, content=content)
    assert response.status_code == 201, response.text
    return response.text.strip()


def link_in(reply):
    [link] = re.findall(r"http://\S+", reply.text)
    return link


async def test_a_workbook_is_uploaded_to_one_replica_and_analysed_on_the_other(team):
    first, second = team
    async with signed_in(first, ALICE) as one, signed_in(second, ALICE) as other:
        made = await one.python(
            "import pandas as pd; pd.DataFrame({'n': [40, 2]}).to_excel('report.xlsx')"
        )
        workbook = send("GET", link_in(made)).content
        link = upload(first, "Q3 sales.xlsx", workbook)
        reply = await other.python(
            "import pandas as pd\n"
            "open('résumé.txt', 'w').write(str(pd.read_excel('Q3 sales.xlsx').n.sum()));",
            input_files=[link],
        )
        listed = (await one.client.list_resources()).resources

    assert made.text.startswith("files written:\n/work/report.xlsx\n\ndownload links, for 24 h:\n")
    for server in team:
        report = send("GET", link_in(reply).replace(second.url, server.url))
        assert report.content == b"42"
        assert report.headers["Content-Disposition"].endswith("UTF-8''r%C3%A9sum%C3%A9.txt")
    assert [resource.name for resource in listed[:2]] == ["résumé.txt", "Q3 sales.xlsx"]


@pytest.mark.parametrize("size", [0, (1 << 20) + 1, 4 << 20])
def test_a_file_of_any_allowed_size_crosses_replicas_whole(team, size):
    content = bytes(range(251)) * (size // 251) + bytes(size % 251)
    link = upload(team[0], "data.bin", content)

    assert send("GET", link.replace(team[0].url, team[1].url)).content == content


@pytest.mark.parametrize("name", ["page.html", "drawing.svg"])
def test_a_browser_would_only_save_a_download(team, name):
    headers = send("GET", upload(team[0], name, b"<script>alert(1)</script>")).headers

    assert headers["Content-Disposition"] == f'attachment; filename="{name}"'
    assert headers["Content-Type"] == "application/octet-stream"
    assert headers["X-Content-Type-Options"] == "nosniff"
    assert "sandbox" in headers["Content-Security-Policy"]


async def test_another_users_files_are_out_of_reach(team):
    link = upload(team[1], "mine.txt", b"private")
    async with signed_in(team[1], ALICE) as alice, signed_in(team[1], BOB) as bob:
        [resource, *_] = (await alice.client.list_resources()).resources
        made = await alice.python("open('a.txt', 'w').write('private');")
        path = made.text.splitlines()[1]

        assert not (await alice.python("open('a.txt').read()", input_files=[path])).is_error
        assert (await bob.client.list_resources()).resources == []
        with pytest.raises(MCPError, match="There is no file"):
            await bob.client.read_resource(resource.uri)
        for address in link, resource.uri, path:
            reply = await bob.python("print('ran')", input_files=[address])
            assert reply.is_error
            assert "ran\n" not in reply.text


async def test_no_path_of_the_server_is_read_whatever_the_user_answers(team):
    async with signed_in(team[0], ALICE) as alice:
        reply = await alice.python("1", input_files=[__file__])

    assert reply.is_error
    assert "PUT /files/NAME" in reply.text


def test_a_link_that_is_altered_anywhere_is_refused(team):
    link = upload(team[0], "a.txt", b"private")
    start = link.index("/files/") + len("/files/")
    with httpx.Client(verify=False, timeout=PATIENCE_S) as http:
        for index in range(start, len(link)):
            altered = link[:index] + ("1" if link[index] != "1" else "2") + link[index + 1 :]
            assert http.get(altered).status_code in (403, 404), altered


def test_an_expired_link_is_refused(team, monkeypatch):
    link = links.Link.find(upload(team[0], "a.txt", b"private"))
    with redis.Redis("127.0.0.1", team[0].redis_port) as client:
        key = client.get(*client.keys("*link-key"))
    fresh = links.Link.sign(key, link.owner, link.name)
    now = time.time()
    with monkeypatch.context() as patch:
        patch.setattr(time, "time", lambda: now - links.LIFE_S - 1)
        old = links.Link.sign(key, link.owner, link.name)

    assert send("GET", fresh.url(team[0].url)).status_code == 200
    assert send("GET", old.url(team[0].url)).status_code == 403


@pytest.mark.parametrize(
    ("name", "token", "options", "status"),
    [
        ("a.txt", None, {"content": b"1"}, 401),
        ("a/b.txt", ALICE, {"content": b"1"}, 400),
        ("..%2Fb.txt", ALICE, {"content": b"1"}, 400),
        ("a.txt", ALICE, {"files": {"file": b"1"}}, 415),
        ("a.txt", ALICE, {"content": bytes((4 << 20) + 1)}, 413),
        ("a.txt", ALICE, {"content": [bytes(1 << 20)] * 5}, 413),
    ],
)
def test_a_bad_upload_is_refused(team, name, token, options, status):
    assert send("PUT", f"{team[0].url}/files/{name}", token, **options).status_code == status


async def test_links_begin_with_the_public_url_and_outlive_the_server(tmp_path):
    settings = Settings(output_dir=tmp_path, public_url="example.test/tools/mcp/")
    with open(__file__, "rb") as source:  # noqa: PTH123
        link = await Outputs(settings).upload(Caller(origin="http://127.0.0.1"), "a.py", source)

    assert link.startswith("https://example.test/tools/files/")
    await Outputs(settings).check(links.Link.find(link))


@pytest.mark.parametrize("mount", [".", "out", "out/users/0123456789abcdef"])
def test_a_mount_that_overlaps_users_files_is_noticed(tmp_path, mount):
    folders = {"mounts": [tmp_path / mount], "output_dir": tmp_path / "out"}

    assert not is_shared_by_a_mount(Settings(**folders, tokens=ALICE))
    assert is_shared_by_a_mount(Settings(**folders, tokens=f"{ALICE},{BOB}"))


def test_a_server_that_shares_outputs_through_a_mount_starts_but_takes_no_uploads(tmp_path):
    with HttpServer(tokens=f"{ALICE},{BOB}", mounts=tmp_path, output_dir=tmp_path) as server:
        response = send("PUT", f"{server.url}/files/a.txt", ALICE, content=b"private")

    assert (response.status_code, list(tmp_path.iterdir())) == (403, [])
    assert "users can read each other's outputs" in server.log


@pytest.mark.parametrize("session_dir", [False, True])
async def test_a_background_run_ends_in_a_link_and_only_its_user_sees_it(tmp_path, session_dir):
    (gate := tmp_path / "gate").mkdir()
    settings = {"output_dir": tmp_path / "out", "mounts": gate, "workers": 3}
    settings["session_dir"] = tmp_path / "sessions" if session_dir else "off"
    code = (
        "import os, time; secret = 42; print('begun')\n"
        "while not os.listdir('/mnt/gate'): time.sleep(0.05)\n"
        "open('report.txt', 'w').write('private'); print('done'); secret"
    )
    with HttpServer(tokens=f"{ALICE},{BOB}", **settings) as server:
        async with signed_in(server, ALICE) as alice:
            started = await alice.python(code, background=True)
        name = re.search(r'Still running in the background in session "(\S+)"', started.text)[1]
        # The run outlives the connection that started it.
        async with signed_in(server, ALICE) as alice, signed_in(server, BOB) as bob:
            for user in alice, bob:
                assert (await user.python("6 * 7")).text == "result:\n42"
            second = await alice.python("1", background=True)
            bobs_own = await bob.python("'mine'", background=True)
            unseen = await bob.python("", session=name)
            await bob.python("", session=name, reset=True)
            apart = await bob.python("secret", session=name)
            (gate / "open").touch()
            ended = await alice.python("", session=name)
            still_unseen = await bob.python("", session=name)
            taken = await bob.python("1", input_files=[link_in(ended)])
            assert (await bob.client.list_resources()).resources == []
            [resource] = (await alice.client.list_resources()).resources
        assert send("GET", link_in(ended)).content == b"private"

    assert "as many background runs as you may (1)" in second.text
    assert not bobs_own.is_error
    for reply in unseen, still_unseen:
        assert reply.is_error
        assert "has no background run" in reply.text
    assert "NameError" in apart.text
    assert taken.is_error
    assert (started.text + ended.text).count("begun") == 1
    assert "done\n\nresult:\n42\n" in ended.text
    assert "The background run (call 1) has ended." in ended.text
    assert link_in(ended).startswith(f"{server.url}/files/")
    assert resource.name == "report.txt"


@pytest.mark.parametrize("background", [False, True])
async def test_a_reply_with_links_and_notes_stays_within_max_chars(team, background):
    inputs = [upload(team[1], f"Sales by region and month {n}.csv", b"1") for n in range(30)]
    code = (
        f"import time; print('begun'); time.sleep({2 * background})\n"
        "for n in range(30): open(f'.季度销售报告 {n}.csv', 'w').write('1')\n"
        "for n in range(10_000, 20_000): print(n)"
    )
    async with signed_in(team[1], ALICE) as server:
        reply = await server.python(
            code, input_files=inputs, session=f"long {background}", background=background
        )
        if background:
            reply = await server.python("", session="long True")

    assert 6000 < len(reply.text) <= 8000
    assert "\n19999\n" in reply.text
    assert send("GET", re.findall(r"http://\S+", reply.text)[-1]).content == b"1"
