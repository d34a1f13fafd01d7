"""The tool and the requests of its panel, without a browser. tests/interop drives the page."""

import base64
import json
import os
import random
import re
import sqlite3
import unicodedata
from contextlib import closing
from pathlib import Path

import docx
import httpx2
import openpyxl
import pptx
import pytest
from arro3.core import Array, DataType, Table
from arro3.io import write_parquet
from mcp.client.streamable_http import streamable_http_client
from PIL import Image

from mcp_search_exec.userfiles import manifest
from tests.support.panel import connect_with_apps
from tests.support.servers import PATIENCE_S, HttpServer

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

WRITE = "require('fs').writeFileSync(%r, %r)"
PRICES = [["item", "price"], ["thé", "1,5"], ["a;b", "2,25"]]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    folder = tmp_path_factory.mktemp("shown")
    (folder / "lent").mkdir()
    (folder / "secret.txt").write_bytes(b"secret")
    return folder


@pytest.fixture(scope="module")
def output_dir(tmp_path_factory):
    return tmp_path_factory.mktemp("out")  # Other tests write files of the same names.


@pytest.fixture(scope="module")
async def apps(isolated_environment, folder, output_dir):
    async with connect_with_apps(
        era="auto", mounts=folder / "lent", output_dir=output_dir, office="builtin"
    ) as connection:
        yield connection


def listed(reply):
    return [line[2:] for line in reply.text.splitlines() if line.startswith("- ")]


async def ask(connection, panel, **details):
    """As the panel's page does. Gives an error's text."""

    async def call(panel, **details):
        reply = await connection.call("show_files", panel=panel, **details)
        assert len(json.dumps(reply.text)) < 130_000
        return reply

    if (reply := await call(panel, **details)).is_error:
        return reply.text
    if "parts" not in (answer := json.loads(reply.text)):
        return answer
    parts = [await call("part", ticket=answer["ticket"], offset=at) for at in answer["parts"]]
    return json.loads("".join(part.text for part in parts))


async def drop(connection, name, content, **details):
    data = base64.b64encode(content).decode()
    return await ask(connection, "upload", name=name, size=len(content), data=data, **details)


def age(output_dir, name, seconds):
    with closing(sqlite3.connect(output_dir / manifest.FILE_NAME)) as record, record:
        record.execute("UPDATE files SET modified = modified - ? WHERE path = ?", (seconds, name))


async def test_only_a_client_that_declares_apps_has_the_tool(apps, server):
    tools = await apps.client.list_tools()
    assert tools.tools[-1].name == "show_files"
    assert len(json.dumps(tools.model_dump(by_alias=True, exclude_unset=True))) < 7000
    [page] = [r for r in (await apps.client.list_resources()).resources if r.uri.startswith("ui:")]
    assert page.uri == tools.tools[-1].meta["ui"]["resourceUri"]

    assert len((await server.client.list_tools()).tools) == 3
    assert "ui:" not in str(await server.client.list_resources())
    assert "There is no tool" in (await server.call("show_files")).text


async def test_a_name_means_that_sessions_file_and_never_an_old_namesake(apps, output_dir):
    for session in ("one", "two"):
        await apps.javascript(WRITE % ("note.txt", session), session=session)
    [path] = listed(await apps.call("show_files", files="/work/note.txt", session="one"))
    assert Path(path).read_bytes() == b"one"
    [newest] = listed(await apps.call("show_files", files=["note.txt"]))
    assert Path(newest).read_bytes() == b"two"

    assert (await apps.call("show_files", files=["note.txt"], session="three")).is_error

    age(output_dir, "note.txt", 3600)
    assert listed(await apps.call("show_files", files=["note.txt"], session="one")) == [path]
    refusal = await apps.call("show_files", files=["note.txt"])
    assert refusal.is_error
    assert newest in refusal.text
    assert listed(await apps.call("show_files", files=[f'"{newest}"'])) == [newest]


async def test_a_file_in_a_mount_is_shown_and_no_other_of_the_host(apps, folder):
    (folder / "lent" / "a.txt").write_bytes(b"lent")
    secret = str(folder / "secret.txt")
    reply = await apps.call("show_files", files=["/mnt/lent/a.txt", secret, "x\n- forged"])
    assert listed(reply) == [str(folder / "lent" / "a.txt")]
    assert reply.text.count("Not shown") == 2
    for address in (secret, "/mnt/lent/../secret.txt", "mcp-search-exec://files/../secret.txt"):
        for request in ("preview", "read"):
            assert isinstance(await ask(apps, request, file=address), str)


@pytest.mark.parametrize(
    "content",
    [
        'item,price\nthé,"1,5"\na;b,"2,25"\n'.encode(),
        'item, price\nthé, "1,5"\na;b, "2,25"\n'.encode(),
        'item;price\r\nthé;1,5\r\n\r\n"a;b";2,25'.encode("utf-8-sig"),
        'sep=;\nitem;price\nthé;1,5\n"a;b";2,25\n'.encode(),
        "item\tprice\r\nthé\t1,5\r\na;b\t2,25\r\n".encode("utf-16"),
    ],
)
async def test_a_table_is_the_same_however_it_was_saved(apps, folder, content):
    (folder / "lent" / "prices.csv").write_bytes(content)
    [table] = (await ask(apps, "preview", file="/mnt/lent/prices.csv"))["tables"]
    assert (table["rows"], table["row_count"]) == (PRICES, 3)


async def test_german_excels_table_keeps_its_euros_and_commas(apps, folder):
    (path := folder / "lent" / "preise.csv").write_bytes(
        "Artikel;Preis\r\nBrot;2,50 €".encode("cp1252")
    )
    preview = await ask(apps, "preview", file=str(path))
    assert preview["tables"][0]["rows"] == [["Artikel", "Preis"], ["Brot", "2,50 €"]]
    assert "Windows-1252" in preview["note"]

    path.write_bytes(b"Betrag\r\n1,50\r\n2,75\r\n")
    [table] = (await ask(apps, "preview", file=str(path)))["tables"]
    assert table["rows"] == [["Betrag"], ["1,50"], ["2,75"]]


async def test_a_workbook_is_shown_as_displayed_with_what_is_left_out(apps, folder):
    sheet = (workbook := openpyxl.Workbook()).active
    for row in (["item", "price"], ["tea", 1234.5], ["secret", 1], ["sum", "=B2+B3"]):
        sheet.append(row)
    sheet["B2"].number_format = '#,##0.00 "€"'
    sheet.row_dimensions[3].hidden = True
    workbook.save(path := folder / "lent" / "prices.xlsx")

    preview = await ask(apps, "preview", file=str(path))

    assert preview["tables"][0]["rows"][:2] == [["item", "price"], ["tea", "1,234.50 €"]]
    assert "hidden rows" in preview["note"]
    assert "formulas with no saved value" in preview["note"]


async def test_a_parquet_file_is_a_table_too(apps, folder):
    columns = {"name": Array(["a", None], DataType.string()), "n": Array([1, 2], DataType.int64())}
    write_parquet(Table.from_pydict(columns), folder / "lent" / "t.parquet")
    [table] = (await ask(apps, "preview", file="/mnt/lent/t.parquet"))["tables"]
    assert (table["rows"], table["row_count"]) == ([["name", "n"], ["a", "1"], ["", "2"]], 3)


async def test_a_long_table_claims_no_count_of_rows_that_were_not_read(apps, folder):
    (folder / "lent" / "long.csv").write_bytes(("é," * 39 + "é\n").encode() * 20_000)
    [table] = (await ask(apps, "preview", file="/mnt/lent/long.csv"))["tables"]
    assert table == {"name": "", "rows": [["é"] * 30] * 21, "row_count": None, "column_count": 40}


@pytest.mark.parametrize(
    "content", [b"%PDF-1.7 cut", b"PK\x03\x04cut", b"\x89PNG\r\n", b"PAR1\0\0\0\0PAR1", bytes(99)]
)
async def test_a_damaged_file_has_no_preview_but_can_be_downloaded(apps, folder, content):
    (folder / "lent" / "damaged").write_bytes(content)
    file = {"file": "/mnt/lent/damaged"}
    assert (await ask(apps, "preview", **file))["note"].startswith("No preview. Th")
    assert base64.b64decode((await ask(apps, "read", **file))["data"]) == content


async def test_a_file_that_changes_at_the_same_size_is_not_mixed_with_its_old_self(apps, folder):
    (path := folder / "lent" / "live.txt").write_bytes(b"old")
    file = {"file": str(path), "version": (await ask(apps, "describe", file=str(path)))["version"]}
    assert (await ask(apps, "preview", **file))["text"] == "old"

    path.write_bytes(b"new")
    os.utime(path, (1, 1))  # The clock may not have ticked yet.

    for request in ("preview", "read"):
        assert "The file has changed" in await ask(apps, request, **file)


async def test_large_previews_and_downloads_come_in_messages_that_clients_pass_on(apps, folder):
    noise = Image.frombytes("RGB", (400, 400), random.Random(3).randbytes(480_000))
    noise.save(picture := folder / "lent" / "noise.png")
    (table := folder / "lent" / "wide.csv").write_text(
        (",".join(["漢\\" * 40] * 30) + "\n") * 21, encoding="utf-8"
    )

    assert len((await ask(apps, "preview", file=str(picture)))["picture"]) > 600_000
    assert (await ask(apps, "preview", file=str(table)))["tables"][0]["rows"][20][29][-1] == "\\"
    content, piece = b"", {"next": 0}
    while piece["next"] is not None:
        piece = await ask(apps, "read", file=str(picture), offset=piece["next"])
        content += base64.b64decode(piece["data"])
    assert content == picture.read_bytes()


async def test_word_and_powerpoint_files_are_shown_as_pages(apps, folder):
    report, deck = docx.Document(), pptx.Presentation()
    for number in range(3):
        report.add_paragraph(f"Page {number}").paragraph_format.page_break_before = number > 0
        deck.slides.add_slide(deck.slide_layouts[0]).shapes.title.text = f"Slide {number}"
    for document, name in ((report, "report.docx"), (deck, "deck.pptx")):
        document.save(path := str(folder / "lent" / name))
        first, last = [await ask(apps, "preview", file=path, page=page) for page in (1, 3)]
        assert (first["pages"], first["text"]) == (3, "")
        assert first["picture"] != last["picture"]


async def test_a_model_that_hears_nothing_from_the_panel_still_reaches_a_dropped_file(apps):
    opened = await apps.call("show_files")
    session = re.search(r'session "(.+)"', opened.text)[1]
    await drop(apps, "unheard.txt", b"dropped", session=session)
    read = "require('fs').readFileSync('unheard.txt', 'utf8')"

    assert "dropped" in (await apps.javascript(read, session=session)).text
    assert '"unheard.txt" (7 bytes, just now)' in (await apps.call("show_files")).text
    assert "dropped" in (await apps.javascript(read, input_files=["unheard.txt"])).text


async def test_a_dropped_file_replaces_the_sessions_own_for_good(apps, output_dir):
    await apps.javascript(WRITE % ("prices.txt", "wrong"), session="fix")
    assert not (await drop(apps, "other.txt", b"", session="fix"))["replaced"]
    assert (await drop(apps, "prices.txt", b"right", session="fix"))["replaced"]
    age(output_dir, "prices.txt", 3600)
    await apps.javascript(WRITE % ("prices.txt", "another chat's"), session="elsewhere")

    [path] = listed(await apps.call("show_files", files=["prices.txt"], session="fix"))

    assert Path(path).read_bytes() == b"right"


async def test_a_name_from_macos_is_opened_as_it_is_typed(apps):
    typed = "Résumé 1.05 PM.txt"
    on_macos = unicodedata.normalize("NFD", typed).replace(" PM", "\u202fPM")
    await drop(apps, on_macos, b"found", session="mac")
    read = f"require('fs').readFileSync({typed!r}, 'utf8')"

    assert "found" in (await apps.javascript(read, session="mac")).text
    for name in (typed, on_macos):
        assert "found" in (await apps.javascript(read, input_files=[name])).text
        assert listed(await apps.call("show_files", files=[name], session="mac"))


async def test_a_bare_name_is_never_taken_for_a_file_that_may_not_be_meant(
    apps, folder, output_dir
):
    await drop(apps, "twin.txt", b"uploaded")
    (mounted := folder / "lent" / "twin.txt").write_bytes(b"mounted")

    async def read():
        code = "require('fs').readFileSync('twin.txt', 'utf8')"
        return await apps.javascript(code, input_files=["twin.txt"])

    assert "both an upload and a file in a mount" in (await read()).text
    age(output_dir, "twin.txt", 3 * 86_400)
    assert "result:\nmounted" in (await read()).text
    mounted.unlink()
    assert "uploaded 3 days ago" in (await read()).text


@pytest.mark.parametrize("typed", ["/work/Prüfung.csv", "prüfung.CSV", "/mnt/data/Prüfung.csv"])
async def test_a_guessed_path_for_an_upload_is_answered_with_its_name(apps, typed):
    await drop(apps, "Prüfung.csv", b"a,b")

    reply = await apps.javascript("1", input_files=[typed])

    assert reply.is_error
    assert 'uploaded just now, pass just its name, "Prüfung.csv"' in reply.text


async def test_without_a_way_to_ask_a_refusal_names_the_panel(apps, folder):
    reply = await apps.javascript("1", input_files=[str(folder / "secret.txt")])

    assert "Call show_files with no files" in reply.text


async def test_an_upload_reaches_a_javascript_session_whole_or_not_at_all(apps):
    await apps.javascript("const kept = 7", session="js")
    upload = {"name": "../.env", "size": 6, "data": "YWJj", "session": "js"}
    ticket = (await ask(apps, "upload", **upload))["ticket"]
    assert "lost" in await ask(apps, "upload", **upload, ticket=ticket, offset=2)
    assert "damaged" in await ask(apps, "upload", **upload | {"data": "é"})
    ticket = (await ask(apps, "upload", **upload))["ticket"]
    assert '"/work/_env"' in (await ask(apps, "upload", **upload, ticket=ticket, offset=3))["news"]
    read = await apps.javascript("require('fs').readFileSync('_env', 'utf8') + kept", session="js")
    assert "abcabc7" in read.text


async def test_one_user_can_neither_show_nor_add_to_anothers_file(tmp_path):
    def client(token):
        return httpx2.AsyncClient(headers={"Authorization": f"Bearer {token}"}, timeout=PATIENCE_S)

    upload = {"name": "a.txt", "size": 6, "data": "YWJj"}
    with HttpServer(tokens="alice,bob", output_dir=tmp_path) as server:
        url = f"{server.url}/mcp"
        async with (
            client("alice") as alices,
            client("bob") as bobs,
            connect_with_apps(streamable_http_client(url, http_client=alices)) as alice,
            connect_with_apps(streamable_http_client(url, http_client=bobs)) as bob,
        ):
            last = {"ticket": (await ask(alice, "upload", **upload))["ticket"], "offset": 3}
            assert "interrupted" in await ask(bob, "upload", **upload, **last)
            await ask(alice, "upload", **upload, **last)
            [link] = listed(await alice.call("show_files", files=["a.txt"]))
            for address in (link, "a.txt", str(next(tmp_path.rglob("a.txt")))):
                assert (await bob.call("show_files", files=[address])).is_error
            assert "no longer be opened" in await ask(bob, "read", file=link)
            assert "a.txt" not in (await bob.call("show_files")).text
            assert (await bob.javascript("1", input_files=["a.txt"])).is_error
