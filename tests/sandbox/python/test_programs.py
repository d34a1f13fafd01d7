"""How Python code is read, and what its result, its errors and its streams look like."""

import re

import pytest

from mcp_search_exec.sandbox.packages.libraries import LIBRARIES

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


@pytest.mark.parametrize(
    ("code", "result"),
    [
        ("x = 5\nx;", None),
        ("for i in range(9):\n  try:\n    if i == 3: return i\n  except: pass\n0", "3"),
        ("if False: return 1\n2", "2"),
        (
            "from __future__ import annotations\n"
            "if 1:\n  def f(x: No): ...\n  return f.__annotations__",
            "{'x': 'No'}",
        ),
        ("import asyncio\nif True:\n  return await asyncio.sleep(0, 7)", "7"),
        ("import asyncio\nawait asyncio.sleep(0)\nasyncio.run(asyncio.sleep(0, 7))", "7"),
        ("import asyncio\nasyncio.get_event_loop().run_until_complete(asyncio.sleep(0, 7))", "7"),
        ("import asyncio\ntask = asyncio.create_task(asyncio.sleep(0, 7))\nawait task", "7"),
        ("import asyncio\nn = asyncio.run(asyncio.sleep(0, 7))\nawait asyncio.sleep(0, n)", "7"),
        (
            "import asyncio\nn = asyncio.new_event_loop().run_until_complete(asyncio.sleep(0, 7))\n"
            "await asyncio.sleep(0, n)",
            "7",
        ),
        ("import asyncio\nawait asyncio.sleep(0)\nasyncio.get_running_loop().is_running()", "True"),
        (
            "import asyncio, decimal\ndecimal.setcontext(decimal.Context(prec=3))\n"
            "await asyncio.sleep(0)\nstr(decimal.Decimal(1) / 3)",
            "'0.333'",
        ),
        ("\tif 1:\n\t\ts = '''a\nb'''\n\ts", r"'a\nb'"),
        ("%matplotlib inline\n!pip install numpy\n1", "1"),
        ("s = '''\n!pip install x\n'''\ns", r"'\n!pip install x\n'"),
        ("d = {}; d[0] = d; d", "{0: {...}}"),
        ("len(repr(10**5000)), int('9' * 5000) % 7", f"(5001, {(10**5000 - 1) % 7})"),
        ("def f(n): return n and max(f(n - 1) for _ in 'a') + 1\nf(1500)", "1500"),
        (
            "import functools\n@functools.cache\ndef f(n): return n and f(n - 1) + 1\nf(4000)",
            "4000",
        ),
        (
            "import functools, sys\nsys.setrecursionlimit(10**6)\n"
            "@functools.lru_cache(None)\ndef f(n): return n and f(n - 1) + 1\nf(50_000)",
            "50000",
        ),
        ("from collections import Counter\nCounter('abca')['a']", "2"),
        ("from tqdm import tqdm\nsum(tqdm(range(3)))", "3"),
        ("from joblib import Parallel, delayed\nParallel(4)(delayed(abs)(n) for n in [-1])", "[1]"),
    ],
)
async def test_the_result_is_that_of_the_last_expression_or_return(run, code, result):
    execution = await run(code)
    assert (execution.result, execution.error) == (result, None)


async def test_a_return_leaves_a_block_normally_and_its_variables_global(run):
    code = (
        "import sqlite3\ndb = sqlite3.connect(':memory:')\ndb.execute('create table t(a)')\n"
        "with db:\n  db.execute('insert into t values (1)')\n  n: int = 2\n  return"
    )
    await run(code, session="return")
    after = await run("n, db.execute('select * from t').fetchall()", session="return")
    assert after.result == "(2, [(1,)])"


async def test_lines_are_neither_joined_nor_ended(run):
    assert (await run("print(1); print(); print(2, end='')")).stdout == "1\n\n2"


@pytest.mark.parametrize("lines", [0, 1200])
async def test_all_that_was_printed_survives_a_time_out(run, lines):
    code = f"for i in range({lines}): print(i)\nprint('tail', end='')\nwhile True: pass"
    execution = await run(code, timeout_s=1)
    assert execution.stdout == "".join(f"{i}\n" for i in range(lines)) + "tail"


async def test_each_call_in_a_session_has_working_streams(run):
    await run("import sys; input(); sys.stdout.close()", stdin="a\nb\n", session="streams")
    assert (await run("print(input())", stdin="é", session="streams")).stdout == "é\n"


async def test_display_prints_as_a_notebook_does(run):
    code = "display([1])\nfrom IPython.display import Markdown, display\ndisplay(Markdown('# a'))"
    assert (await run(code)).stdout == "[1]\n# a\n"


async def test_a_wide_table_shows_every_column(run):
    execution = await run("import pandas as pd\npd.DataFrame({f'c{n}': [n] for n in range(30)})")
    assert execution.result.split()[:30] == [f"c{n}" for n in range(30)]


async def test_a_traceback_has_the_callers_lines_from_any_call_and_no_others(run):
    await run("import json\ndef read():\n    return json.loads('')", session="lines")
    error = (await run("\nread()", session="lines")).error
    assert [line.strip() for line in error.splitlines() if "^" not in line][1:-1] == [
        'File "<code 2>", line 2, in <module>',
        "read()",
        'File "<code>", line 3, in read',
        "return json.loads('')",
    ]


async def test_what_the_code_reports_itself_has_no_frame_of_ours(run):
    code = (
        "import threading, warnings\ndef f(): 1 / 0\n"
        "warnings.warn('careful', stacklevel=2)\nthreading.Thread(target=f).start()"
    )
    stderr = (await run(code)).stderr
    assert stderr.startswith("<code>:3: UserWarning: careful\nException in thread Thread-1 (f)")
    assert "sandbox" not in stderr


async def test_endless_mutual_recursion_gives_a_short_error(run):
    error = (await run("def a(): b()\ndef b(): a()\na()")).error
    assert "RecursionError" in error
    assert len(error) < 1000


@pytest.mark.parametrize(
    ("code", "advice"),
    [
        ("import subprocess; subprocess.run(['ls'])", "cannot start ls. Use os.listdir"),
        ("import asyncio; await asyncio.create_subprocess_exec('dot')", "Use subprocess.run"),
        ("%%bash\nls", "no shell"),
        ("import socket; socket.AF_UNIX", "input_files"),
        ("from docx2pdf import convert", "documents.convert"),
        ("!pip install markitdown", "markitdown cannot run in the sandbox. Use `import documents"),
        ("!pip install py7zr\nimport py7zr", "Use zipfile or tarfile"),
        ("!curl example.test", "Use requests"),
        ("import not_a_real_pkg", "\nFor a pure-Python package, add a line `!pip install NAME`."),
        ("raise RuntimeError('Run: pip install -U \"kaleido>=1\"')", "Use matplotlib"),
        ("!pip install opencv-python\nimport cv2", "opencv-python was not installed"),
        ("import cv2", "Use PIL or scipy.ndimage"),
        ("from reportlab.graphics.barcode import code128", "python-barcode"),
        ("from reportlab.graphics import barcode", "python-barcode"),
        ("open('/home/user/a.csv', 'w')", "working folder"),
        ("import pandas as pd; pd.DataFrame().to_csv('/home/user/a.csv')", "working folder"),
        ("open('sales.csv')", "cannot see the user's files"),
        ("open('/Users/me/sales.csv')", "pass its path in input_files"),
        ("df.head()", "`session`"),
        ("input()", "`stdin`"),
        ("import locale; locale.setlocale(locale.LC_ALL, 'de_DE')", "only the C locale"),
        ("import queue; queue.Queue().get()", "wait for ever"),
        ("import asyncio; await asyncio.Event().wait()", "nothing is left to finish"),
        ("r = range(10**10); len(r)", "32-bit"),
        ("import array; array.array('l', [10**10])", "'q'"),
        ("import struct; struct.unpack('L', bytes(8))", "'q'"),
        ("import signal; signal.alarm(1)", "time.monotonic"),
        ("import mmap; mmap.mmap(-1, 1)", "memory_map"),
        ("pd.DataFrame()", "import pandas as pd"),
        ("open('/usr/share/fonts/simhei.ttf')", "DejaVuSans.ttf"),
        ("bytearray(10**9)", "limit is 320 MB"),
        ("import sys; sys.exit('no rows')", "status 1: no rows"),
        ("import sys; sys.setrecursionlimit(15)\ndef f(): f()\nf()", "RecursionError"),
        ("class A:\n  def __repr__(self): raise ValueError('unshowable')\nA()", "unshowable"),
    ],
)
async def test_what_cannot_work_says_why(run, code, advice):
    assert advice in (await run(code)).error


async def test_asking_numpy_to_raise_on_floating_point_errors_is_noted(run):
    execution = await run("import numpy as np; np.seterr(all='raise'); np.ones(1) / 0")
    assert "np.isfinite" in execution.notes[0]


async def test_an_answer_from_a_stopped_guest_never_reaches_the_next(run):
    forge = "import _sandbox.door as door\ndoor.answer([b'mine', None, [], [], []])\nwhile 1: pass"
    await run(forge, timeout_s=0.5)
    silent = await run("import _sandbox.door as door; door.answer = lambda *_: None")
    assert (silent.ok, silent.result) == (False, None)


async def test_every_package_that_is_offered_can_be_imported(run):
    offered = ", ".join(library.module for library in LIBRARIES)
    assert (await run(f"import {offered}", timeout_s=45)).error is None


async def test_a_deeply_nested_result_is_shortened(run):
    execution = await run("a = []\nfor _ in range(50_000): a = [a]\na")
    shown = re.fullmatch(
        r"(\[+)\[\.\.\. ([\d,]+) characters left out \.\.\.\](\]+)", execution.result
    )
    assert len(shown[1] + shown[3]) + int(shown[2].replace(",", "")) == 100_002


@pytest.mark.parametrize("leave", ["sys.exit()", "exit()", "os._exit(0)"])
async def test_exiting_keeps_a_sessions_variables(run, leave):
    assert (await run(f"import os, sys\nn = 1\n{leave}\nn = 2", session=leave)).ok
    assert (await run("n", session=leave)).result == "1"


async def test_a_session_is_usable_after_filling_its_memory(run):
    await run("n = 1", session="full")
    filled = await run("a = []\nwhile True: a.append(bytes(10**5))", session="full")
    assert "320 MB" in filled.error
    assert (await run("n, len(bytearray(10**7))", session="full")).result == "(1, 10000000)"


async def test_a_thread_pauses_in_code_that_uses_numpy(run):
    code = """
import queue, threading, numpy as np
jobs, sums = queue.Queue(), []
def work():
    while (n := jobs.get(True, None)) is not None:
        sums.append(int(np.arange(n).sum()))
        jobs.task_done()
    sums.append(0)
worker = threading.Thread(target=work)
worker.start(); jobs.put(10**5); jobs.join(); jobs.put(None); worker.join()
sums"""
    assert (await run(code)).result == "[4999950000, 0]"


@pytest.mark.parametrize("message", ["", "[", '["answer", 5]', '["answer", [1, 2, 3, 4, 5]]'])
async def test_nonsense_sent_to_the_host_fails_at_most_that_call(run, message):
    code = "import _host, _sandbox.door as door\n"
    frame = len(message).to_bytes(4, "little") + message.encode()
    code += f"door.answer = lambda *_: _host.call({frame})"
    assert "crashed" in (await run(code)).error
    assert (await run("6 * 7")).result == "42"


async def test_the_rehearsal_of_a_spare_sandbox_leaves_no_trace(run):
    for _ in range(2):
        execution = await run("[name for name in dir() if name[0] != '_']")
        assert (execution.result, execution.stdout, execution.stderr) == ("[]", "", "")


async def test_an_archive_unpacks_as_files_that_can_be_read(run):
    code = """
import os, shutil, tarfile, zipfile
os.makedirs("a/b"); open("a/b/c", "w").close()
zipped = zipfile.ZipFile(shutil.make_archive("a", "zip", "a")).infolist()
tarred = tarfile.open(shutil.make_archive("a", "gztar", "a"))
print(*(f"{m.external_attr >> 16:o}" for m in zipped), *(f"{m.mode:o}" for m in tarred))"""
    assert (await run(code)).stdout == "40755 100644 755 755 644\n"


async def test_a_progress_bar_is_not_redrawn_for_each_step(run):
    code = "import time, tqdm\nfor _ in tqdm.trange(2): time.sleep(0.11)"
    assert "1/2" not in (await run(code)).stderr


async def test_a_desktops_font_file_can_be_named_in_a_pdf(run):
    code = "from reportlab.pdfbase.ttfonts import TTFont\nTTFont('a', {!r}).face.name"
    assert (await run(code.format("/usr/share/fonts/DejaVuSans.ttf"))).result == "b'DejaVuSans'"
