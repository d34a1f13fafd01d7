"""Where the sandbox differs from a desktop, the value is the same or the reply says so."""

import io
import random
import sqlite3
from contextlib import closing

import pillow_heif
import pytest
from PIL import Image

from mcp_search_exec import Settings, Toolbox
from mcp_search_exec.errors import InputError

pytestmark = pytest.mark.anyio


@pytest.fixture(scope="module")
async def tools(isolated_environment, tmp_path_factory):
    output = tmp_path_factory.mktemp("output")
    settings = Settings(tools="execute_code", timezone="Europe/Berlin", output_dir=output)
    async with Toolbox(settings) as toolbox:
        yield toolbox


async def value(tools, code, **options):
    execution = await tools.execute(code, **options)
    assert execution.ok, execution.error
    return execution.result


async def test_a_database_comes_with_its_log_or_not_at_all(tools, tmp_path):
    path, log = tmp_path / "app.db", tmp_path / "app.db-wal"
    code = "import sqlite3; sqlite3.connect('app.db').execute('select a from t').fetchall()"
    with closing(sqlite3.connect(path, isolation_level=None)) as database:
        database.executescript(
            "pragma journal_mode=wal; create table t(a); insert into t values (1);"
            "pragma wal_checkpoint(truncate); update t set a = 2;"
        )
        with pytest.raises(InputError, match=r"app\.db-wal.*Add that to input_files"):
            await tools.execute(code, input_files=[path])
        assert await value(tools, code, input_files=[path, log]) == "[(2,)]"


@pytest.mark.parametrize(
    ("query", "expected"),
    [
        ("datetime('2026-07-01 23:30', 'localtime')", "2026-07-02 01:30:00"),
        ("datetime('2026-01-01 23:30', '+1 day', ?, 'start of day')", "2026-01-03 00:00:00"),
        ("strftime('%H', 0, 'unixepoch', 'localtime')", "01"),
        ("time('2026-07-01 12:00', 'utc')", "10:00:00"),
        ("time('2026-07-01 12:00Z', 'utc')", "12:00:00"),
        ("time('2026-07-01 12:00', 'localtime', 'utc')", "12:00:00"),
        ("date('never', 'localtime')", None),
    ],
)
async def test_sqlite_knows_local_time(tools, query, expected):
    values = ["localtime"] * query.count("?")
    code = (
        f"import sqlite3; [*sqlite3.connect(':memory:').execute({'select ' + query!r}, {values})]"
    )
    assert await value(tools, code) == repr([(expected,)])


async def test_sqlite_knows_local_time_in_a_view(tools):
    code = """
import sqlite3
sqlite3.connect("a.db").executescript("create view v as select time(0, 'unixepoch', 'localtime')")
sqlite3.connect("a.db").cursor().execute("select * from v").fetchone()"""
    assert await value(tools, code) == "('01:00:00',)"


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("pd.Period('2026-01-05 03:04').strftime('%k|%P|%^b|%q|%l|%%k')", " 3|am|JAN|1|000|%k"),
        ("pd.PeriodIndex(['2026-01', None], freq='M').strftime('%^b %Y')[0]", "JAN 2026"),
        ("random.seed(1.5); random.random()", random.Random(1.5).random()),
        ("random.Random(-0.1).random()", random.Random(-0.1).random()),
        ("open('m.py', 'w').write('from sys import maxsize'); import m; m.maxsize", 2**63 - 1),
        ("locale.setlocale(locale.LC_ALL, locale.setlocale(locale.LC_ALL))[0]", "C"),
    ],
)
async def test_python_gives_a_desktops_value(tools, code, expected):
    assert await value(tools, f"import locale, random, pandas as pd; {code}") == repr(expected)


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("import locale; locale.setlocale(locale.LC_ALL, 'Chinese')", "only the C locale"),
        ("from cryptography.hazmat.primitives.ciphers import modes; modes.GCM", "only AES (CBC"),
        ("import pillow_heif; pillow_heif.open_heif(b'', hdr_to_16bit=False)", "cannot honour hdr"),
        ("import pandas as pd; pd.DataFrame().to_parquet('a', schema=1)", "no option 'schema'"),
    ],
)
async def test_a_stand_in_refuses_what_it_cannot_honour(tools, code, advice):
    assert advice in (await tools.execute(code)).error


@pytest.mark.parametrize(
    "code", ["np.datetime64('today')", "os.chmod('.', 0o700)", "time.sleep(0); time.process_time()"]
)
async def test_what_cannot_be_made_right_is_noted(tools, code):
    [note] = (await tools.execute(f"import os, time, numpy as np; {code}")).notes
    assert " here" in note


@pytest.mark.parametrize(
    ("name", "options"), [("a.tif", {"compression": "tiff_lzw"}), ("a.jp2", {})]
)
async def test_a_picture_keeps_its_16_bits(tools, tmp_path, name, options):
    Image.new("I;16", (8, 8), 54321).save(tmp_path / name, **options)
    code = f"""
from PIL import Image
Image.open("{name}").save("b-{name}", **{options})
Image.open("b-{name}").getpixel((0, 0))"""
    assert await value(tools, code, input_files=[tmp_path / name]) == "54321"


async def test_a_heic_keeps_its_depth_when_asked(tools, tmp_path):
    pixels = (40_000).to_bytes(2, "little") * 3 * 64 * 64
    pillow_heif.from_bytes("RGB;16", (64, 64), pixels).save(file := io.BytesIO(), quality=-1)
    (tmp_path / "a.heic").write_bytes(file.getvalue())
    expected = pillow_heif.open_heif(file, convert_hdr_to_8bit=False).data[:2]
    code = """
import numpy, pillow_heif
int(numpy.asarray(pillow_heif.open_heif("a.heic", convert_hdr_to_8bit=False))[0, 0, 0])"""
    found = await value(tools, code, input_files=[tmp_path / "a.heic"])
    assert int(found) == int.from_bytes(expected, "little") > 255


@pytest.mark.parametrize(
    ("code", "expected"),
    [
        ("eval('[-5n < -3.5, -5n < -1e30, -3.5 > -5n, 5n < 3.5]').join()", "true,false,true,false"),
        ("required('module.exports = (a, b) => a < b')(-5n, -3.5)", "true"),
        (r"required('module.exports = /^.$/v;').test('😀')", "true"),
        (r"/\p{Lu}/iu.test('a') && RegExp('\\p{Ll}', 'iu').test('A')", "true"),
        ("try { new RegExp('.', ['v'][0]) } catch (error) { error.name }", "SyntaxError"),
        ("decode('windows-874', 0xa1)", "ก"),
        ("decode('x-mac-cyrillic', 0x80) + decode('macintosh', 0x80)", "АÄ"),
        ("decode('iso-8859-8-i', 0xe0) + decode('x-sjis', 0x82, 0xa0)", "אあ"),
        ("decode('iso-2022-jp', 27, 36, 66, 36, 34) + decode('latin1', 0x80)", "あ€"),
    ],
)
async def test_javascript_gives_nodes_value_or_an_error(tools, code, expected):
    helpers = """
const decode = (label, ...bytes) => new TextDecoder(label).decode(new Uint8Array(bytes));
const required = (text) => (require("fs").writeFileSync("m.js", text), require("./m.js"));
"""
    assert await value(tools, helpers + code, language="javascript") == expected
