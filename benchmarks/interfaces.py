"""Each feature through each way of calling it, on a small and a large input."""

from __future__ import annotations

import statistics
from collections.abc import Iterator
from functools import partial
from pathlib import Path
from typing import Any, NamedTuple

import docx
import httpx
from anyio.from_thread import start_blocking_portal

from mcp_search_exec import Settings, Toolbox
from tests.support.client import COMMAND
from tests.support.servers import MODERN_META, HttpServer, modern_headers, request

from .bench import Bench, describe, row, sample, table

_TOKEN = "benchmark-token-00000000"
_SUBCOMMANDS = {"execute_code": "run", "fetch_page": "fetch", "web_search": "search"}

# Each is given its size. A document differs each time, since the server remembers what it drew.
_PROGRAMS = [
    ("Print {:,} lines", "print('a line of output\\n' * {}, 'done')", (10, 300_000)),
    ("Write a file of {:,} KB", "open('done.txt', 'w').write('a' * 1024 * {})", (1, 20_000)),
    (
        "Solve for {:,} unknowns",
        "import numpy as np; a = np.random.rand({0}, {0}); np.linalg.solve(a, a[0]); 'done'",
        (10, 2_000),
    ),
    (
        "Save {:,} formulas",
        "import openpyxl; book = openpyxl.Workbook()\n"
        "for n in range({}): book.active.append([n, f'=A{{n + 1}}*2'])\n"
        "book.save('done.xlsx')",
        (10, 5_000),
    ),
    (
        "Turn {} Word pages into a PDF",
        "import docx, documents, uuid; report = docx.Document()\n"
        "for n in range({}): report.add_paragraph(f'{{uuid.uuid4()}} ' * 50)"
        ".paragraph_format.page_break_before = n > 0\n"
        "report.save('a.docx'); documents.convert('a.docx', 'done.pdf')",
        (2, 50),
    ),
    (
        "Make and show {} slides",
        "import pptx, uuid; deck = pptx.Presentation()\n"
        "for n in range({}): deck.slides.add_slide(deck.slide_layouts[5])"
        ".shapes.title.text = uuid.uuid4().hex\n"
        "deck.save('done.pptx')",
        (2, 40),
    ),
]


class _Work(NamedTuple):
    title: str
    tool: str
    arguments: dict[str, Any]  # The first is the one that a command takes without an option.
    expect: str


def _all_work(bench: Bench, folder: Path) -> Iterator[_Work]:
    for title, code, sizes in _PROGRAMS:
        for size in sizes:
            yield _Work(title.format(size), "execute_code", {"code": code.format(size)}, "done")
    yield _Work("JavaScript `6 * 7`", "execute_code", {"code": "6 * 7", "language": "js"}, "42")
    for kb in 1, 50_000:
        (table_file := folder / f"{kb}.csv").write_bytes(b"1,2,3,4\n" * 128 * kb)
        code = f"len(open('{kb}.csv', 'rb').read())"
        given = {"code": code, "input_files": table_file.name}
        yield _Work(f"Take an input of {kb:,} KB", "execute_code", given, str(kb << 10))
    for kb in 20, 2_000:
        page = {"url": f"{bench.mock.url}/page?kb={kb}", "query": "Paragraph 99"}
        yield _Work(f"Query a page of {kb:,} KB", "fetch_page", page, "Paragraph 99")
    for paragraphs in 10, 5_000:
        report = docx.Document()
        for number in range(paragraphs):
            report.add_paragraph(f"Paragraph {number} says what a paragraph of a report says.")
        report.save(str(path := folder / f"{paragraphs}.docx"))
        title = f"Read a Word file of {paragraphs:,} paragraphs"
        yield _Work(title, "fetch_page", {"url": path.name}, "Paragraph 9")
    yield _Work("Search, on a mock", "web_search", {"query": "harbour fees"}, "A result")


def _command(work: _Work) -> list[str]:
    (_, first), *others = work.arguments.items()
    options = (f"--{name.replace('_', '-')}={value}" for name, value in others)
    return [*COMMAND, _SUBCOMMANDS[work.tool], *options, first]


def _check(work: _Work, reply: str, *, is_error: bool) -> None:
    if is_error or work.expect not in reply:
        raise RuntimeError(f"expected {work.expect!r}, but got {reply[:500]}")


def interfaces(bench: Bench) -> None:
    folder = bench.new_folder()
    changes = {"mounts": folder, "cache_ttl_s": 0, "office": "builtin", "ocr_data": "off"}

    def own_outputs() -> dict[str, object]:
        return {**changes, "output_dir": bench.new_folder()}

    settings = bench.settings(**own_outputs())
    with (
        bench.ours(**own_outputs()) as stdio,
        HttpServer(**bench.settings(tokens=_TOKEN, **own_outputs())) as server,
        httpx.Client(timeout=60, trust_env=False) as http,
        start_blocking_portal() as portal,
        portal.wrap_async_context_manager(Toolbox(Settings(env=settings))) as tools,
    ):

        def over_http(work: _Work) -> None:
            call = {"name": work.tool, "arguments": work.arguments, "_meta": MODERN_META}
            message, headers = request(1, "tools/call", **call), modern_headers(_TOKEN, work.tool)
            reply = http.post(f"{server.url}/mcp", json=message, headers=headers).text
            _check(work, reply, is_error='"isError":true' in reply)

        def in_python(work: _Work) -> None:
            reply = portal.call(tools.call, work.tool, work.arguments)
            _check(work, reply.text, is_error=reply.is_error)

        table("One call", "stdio", "HTTP", "`Toolbox`", "Command line")
        for work in _all_work(bench, folder):
            times = sample(
                5,
                partial(stdio.call, work.tool, work.expect, **work.arguments),
                partial(over_http, work),
                partial(in_python, work),
                partial(bench.program, _command(work), work.expect, **settings),
            )
            row(work.title, *(describe([statistics.median(seconds)]) for seconds in times))
