"""fetch_page of the user's files and earlier outputs, and `documents.read`."""

import re
import sqlite3
from contextlib import closing

import httpx
import pytest
from mcp.types import ElicitResult

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.errors import InputError
from tests.documents.samples import deck, report, saved
from tests.fetch.documents import zipped
from tests.support.client import connect, connect_over_http
from tests.support.http import Response
from tests.support.servers import HttpServer

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture(scope="module")
async def server(isolated_environment, folder, tmp_path_factory):
    (folder / "contract.docx").write_bytes(report("Notice is 90 days", "Fees are monthly"))
    output = tmp_path_factory.mktemp("output")
    settings = {"code_web": True, "fetch_allow": "127.0.0.1", "trusted_sites": "127.0.0.1"}
    async with connect(mounts=folder, output_dir=output, **settings) as connection:
        yield connection


@pytest.mark.parametrize(
    "typed", ["{path}", '"{path}"', "{uri}", "/mnt/files/contract.docx", "contract.docx"]
)
async def test_a_mounted_file_is_read_however_it_is_named(server, folder, typed):
    path = folder / "contract.docx"
    answer = await server.call("fetch_page", url=typed.format(path=path, uri=path.as_uri()))
    assert "URL: contract.docx" in answer.text and "Notice is 90 days" in answer.text


async def test_a_name_that_could_be_a_host_is_a_file_if_there_is_one(server, folder):
    (folder / "notes.md").write_text("# Tides\n\nHigh at noon", encoding="utf-8")
    assert "High at noon" in (await server.call("fetch_page", url="notes.md")).text
    absent = await server.call("fetch_page", url="merger-plan.docx")
    assert absent.is_error and "not in a mounted folder" in absent.text


async def test_a_changed_file_is_never_answered_from_memory(server, folder):
    for day in ("Monday", "Friday"):
        (folder / "day.txt").write_text(f"The audit is on {day}.", encoding="utf-8")
        assert day in (await server.call("fetch_page", url="day.txt", query="audit")).text


async def test_an_earlier_output_is_read_and_seen(server):
    made = await server.python(
        "import docx; d = docx.Document(); d.add_paragraph('Spring tide'); d.save('r.docx')"
    )
    path = re.search(r"^.*r\.docx$", made.text, re.MULTILINE)[0]
    assert "Spring tide" in (await server.call("fetch_page", url=path)).text
    assert len((await server.call("fetch_page", url=path, view="image")).images) == 1


async def test_the_pages_of_an_office_file_on_the_web_are_seen(server, serve):
    bodies = {"/deck": saved(deck(*"ABCDEFG")), "/archive": zipped({"a.txt": "a"})}
    site = serve(lambda request: Response(bodies[request.path]))
    answer = await server.call("fetch_page", url=f"{site.url}/deck", view="image", pages="6-")
    assert len(answer.images) == 2 and "Shown as pictures: pages 6-7 of 7." in answer.text
    answer = await server.call("fetch_page", url=f"{site.url}/archive", view="image")
    assert "a.txt" in answer.text and "pages and view were ignored" in answer.text


async def test_an_svg_file_is_seen(server, folder):
    (folder / "a.svg").write_text('<svg viewBox="0 0 9 9"><circle r="4"/></svg>', encoding="utf-8")
    assert len((await server.call("fetch_page", url="a.svg", view="image")).images) == 1


async def test_a_saved_page_sends_nobody_on_to_the_web(server, folder, serve):
    site = serve(lambda _: Response("Elsewhere"))
    html = f'<html><meta http-equiv="refresh" content="0; url={site.url}/"></html>'
    (folder / "away.html").write_text(html, encoding="utf-8")
    assert site.url in (await server.call("fetch_page", url="away.html")).text
    assert not site.requests


async def test_code_reads_no_file_through_the_web(server, folder):
    answer = await server.python(f"import web; web.fetch({str(folder / 'contract.docx')!r})")
    assert answer.is_error and "90 days" not in answer.text


async def test_code_reads_whole_documents_and_their_notes_reach_the_reply(server, folder):
    (folder / "a.zip").write_bytes(zipped({"a.txt": "a"}))
    answer = await server.python(
        "from documents import read\n"
        "print(read('/mnt/files/contract.docx'), read('/mnt/files/a.zip'))"
    )
    assert "Notice is 90 days" in answer.text and "Fees are monthly" in answer.text
    assert "a.zip: This is an archive of 1 file." in answer.text


@pytest.mark.parametrize("agrees", [True, False])
async def test_another_file_needs_consent_and_stays_out_of_the_cache(tmp_path, agrees):
    (path := tmp_path / "diary.txt").write_text("The key is under the mat.", encoding="utf-8")
    questions = []

    async def user(_, request):
        questions.append(request.message)
        return ElicitResult(action="accept", content={"allow": agrees})

    settings = {"tools": "fetch_page", "cache_dir": tmp_path / "cache", "cache_ttl_s": 600}
    async with connect(user=user, **settings) as server:
        answer = await server.call("fetch_page", url=str(path))
    assert str(path) in questions[0]
    assert ("under the mat" in answer.text) == agrees != answer.is_error
    for database in (tmp_path / "cache").glob("*.sqlite*"):
        with closing(sqlite3.connect(database)) as connection:
            assert not any(line.startswith("INSERT") for line in connection.iterdump())


async def test_a_yes_holds_for_the_pieces_of_that_file_until_it_changes(tmp_path):
    first, second = tmp_path / "first.txt", tmp_path / "second.txt"
    for path in (first, second):
        path.write_text("The key is under the mat.", encoding="utf-8")
    answers = [False, True, False, False]

    async def user(_, request):
        return ElicitResult(action="accept", content={"allow": answers.pop(0)})

    async with connect(user=user, tools="fetch_page") as server:

        async def is_read(path, **arguments):
            return "under the" in (await server.call("fetch_page", url=str(path), **arguments)).text

        assert not await is_read(first)
        assert await is_read(first) and await is_read(first, query="key")
        assert not await is_read(second)
        first.write_text("The key is under the flowerpot.", encoding="utf-8")
        assert not await is_read(first)
    assert not answers


@pytest.mark.parametrize("typed", ["/work/a.docx", "/mnt/data/a.docx", "a.docx"])
async def test_a_path_in_the_sandbox_is_answered_with_what_to_pass(server, typed):
    answer = await server.call("fetch_page", url=typed)
    assert "pass the path or link that its reply gave" in answer.text
    assert "input_files" not in answer.text


async def test_over_http_a_user_reads_their_own_upload_and_no_other_file(tmp_path):
    alice, bob = "first-secret-0123456789", "second-secret-0123456789"
    (path := tmp_path / "a.docx").write_bytes(report("Neap tide"))
    with HttpServer(tokens=f"{alice},{bob}", output_dir=tmp_path / "output") as team:
        signed = {"Authorization": f"Bearer {alice}"}
        sent = httpx.put(f"{team.url}/files/a.docx", content=path.read_bytes(), headers=signed)
        link = sent.headers["Location"]
        for token, readable in ((alice, [link, "a.docx"]), (bob, [])):
            async with connect_over_http(team, token) as server:
                for url in (link, "a.docx", str(path)):
                    answer = await server.call("fetch_page", url=url)
                    assert ("Neap tide" in answer.text) == (url in readable) != answer.is_error


async def test_a_program_may_read_any_path_but_a_string_is_checked(tmp_path):
    (path := tmp_path / "a.docx").write_bytes(report("Neap tide"))
    async with Toolbox(Settings(tools="fetch_page")) as tools:
        assert (await tools.fetch(path)).text == "Neap tide"
        with pytest.raises(InputError, match="not in a mounted folder"):
            await tools.fetch(str(path))
