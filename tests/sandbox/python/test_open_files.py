"""Files that Python leaves open, and SQLite databases."""

import sqlite3
import zipfile
from contextlib import closing
from pathlib import Path

import pytest

from mcp_search_exec import Settings, Toolbox

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.fixture(scope="module")
def lent(tmp_path_factory):
    return tmp_path_factory.mktemp("lent", numbered=False)


@pytest.fixture(scope="module")
async def run(isolated_environment, tmp_path_factory, lent):
    output = tmp_path_factory.mktemp("output")
    settings = Settings(tools="execute_code", output_dir=str(output), mounts=str(lent))
    async with Toolbox(settings) as tools:
        yield tools.execute


@pytest.mark.parametrize("session", [None, "open"])
async def test_a_file_left_open_is_flushed(run, session):
    execution = await run("f = open('a.txt', 'w'); f.write('é')", session=session)
    assert Path(*execution.files).read_text(encoding="utf-8") == "é"


async def test_an_archive_left_open_is_completed_as_at_a_scripts_exit(run):
    execution = await run("import zipfile; z = zipfile.ZipFile('a.zip', 'w'); z.writestr('a', 'b')")
    with zipfile.ZipFile(*execution.files) as archive:
        assert archive.read("a") == b"b"


@pytest.mark.parametrize(
    ("name", "code"),
    [
        ("a.xlsx", "import pandas as pd; f = pd.ExcelWriter(name); pd.DataFrame([1]).to_excel(f)"),
        ("a.zip", "import zipfile; f = zipfile.ZipFile(name, 'w'); f.writestr('a', 'b')"),
        ("a.csv.gz", "import gzip; f = gzip.open(name, 'wt'); f.write('a')"),
    ],
)
async def test_a_file_that_a_session_has_not_closed_is_noted_when_it_is_written(server, name, code):
    opened = await server.python(f"name = {name!r}\n{code}", session="unclosed")
    assert f"Still open for writing, and so perhaps incomplete: /work/{name}." in opened.text
    assert "Still open" not in (await server.python("print(1)", session="unclosed")).text
    closed = await server.python("f.close()", session="unclosed")
    assert name in closed.text
    assert "Still open" not in closed.text


async def test_an_open_log_or_database_is_not_noted(server):
    code = """import logging, sqlite3
logging.basicConfig(filename="run.log"); logging.error("a")
rows = open("rows.csv", "w"); rows.write("a")
db = sqlite3.connect("a.db"); db.execute("create table t(a)")"""
    reply = await server.python(code, session="logs")
    assert "run.log" in reply.text
    assert reply.text.endswith('notes:\nSession "logs" is new.')


async def test_a_workbook_that_a_script_never_saved_is_noted(server):
    reply = await server.python("import pandas as pd; writer = pd.ExcelWriter('a.xlsx')")
    assert "empty until its writer is closed: /work/a.xlsx." in reply.text


async def test_workbooks_and_pdfs_are_written_and_read(run):
    code = """
import pandas as pd, pypdf
from reportlab.pdfgen.canvas import Canvas
pd.DataFrame({"a": [1, 2]}).to_excel("a.xlsx")
page = Canvas("a.pdf"); page.drawString(9, 9, "hi"); page.save()
print(pd.read_excel("a.xlsx").a.sum(), pypdf.PdfReader("a.pdf").pages[0].extract_text())"""
    assert (await run(code)).stdout.split() == ["3", "hi"]


async def test_a_database_survives_a_stopped_transaction_and_the_old_connection_says_so(run):
    connect = "import sqlite3; db = sqlite3.connect('a.db', timeout=0)\n"
    await run(connect + "db.execute('create table t(a)')", session="db")
    insert = "db.execute('insert into t values (1)')\n"
    await run(f"{insert}db.commit()\n{insert}while True: pass", session="db", timeout_s=2)
    select = "db.execute('select * from t').fetchall()"
    assert "connect again" in (await run(select, session="db")).error
    assert (await run(connect + select, session="db")).result == "[(1,)]"


@pytest.mark.parametrize("journal", ["delete", "wal"])
async def test_a_lent_database_gives_its_present_data(run, lent, journal):
    with closing(sqlite3.connect(lent / f"{journal}.db", isolation_level=None)) as database:
        database.executescript(
            f"pragma journal_mode={journal}; create table t(a); insert into t values (1);"
            "pragma wal_checkpoint(truncate); insert into t values (2);"
        )
        execution = await run(
            f"import sqlite3; db = sqlite3.connect('/mnt/lent/{journal}.db')\n"
            "len(db.execute('select * from t').fetchall())"
        )
    assert (execution.result, execution.notes, execution.files) == ("2", (), ())


async def test_a_temporary_file_works_on_every_host_and_is_not_handed_over(server):
    reply = await server.python(
        """import tempfile, numpy as np
left_open = tempfile.TemporaryFile()
np.save(left_open, np.arange(3)); left_open.seek(0)
with tempfile.SpooledTemporaryFile(max_size=1, mode="w+") as spooled:
    spooled.write("text"); spooled.seek(0)
    print(spooled.read(), np.load(left_open))"""
    )

    assert reply.text == "stdout:\ntext [0 1 2]"
