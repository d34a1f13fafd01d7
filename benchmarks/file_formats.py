"""The CPU time of reading an ordinary document through `fetch_page`, beside release 1757e8f."""

from __future__ import annotations

import io
import subprocess
import sys
import tarfile
from collections.abc import Sequence

import docx
import pptx

from tests.fetch.documents import drawn_pdf, text
from tests.fetch.office_samples import add_text, saved, workbook_of
from tests.fetch.samples import prose
from tests.support.http import MockServer, Response
from tests.support.outside import PROJECT

from .bench import Bench, row, table
from .client import Client

RELEASE = "1757e8f"
_CALLS = 40
_FIRST_WORDS = "Harbour report"


def _report() -> bytes:
    made = docx.Document()
    made.add_heading(_FIRST_WORDS)
    for number in range(150):
        made.add_paragraph(prose(number, 60)).add_run(" In bold.").bold = True
    return saved(made)


def _deck() -> bytes:
    made = pptx.Presentation()
    for number in range(20):
        slide = made.slides.add_slide(made.slide_layouts[1])
        slide.shapes.title.text = _FIRST_WORDS
        slide.placeholders[1].text = "\n".join(prose(number + line, 8) for line in range(5))
        add_text(slide, prose(number, 5), 1, 7)
    return saved(made)


def _workbook() -> bytes:
    def fill(book, sheet):
        amount = book.add_format({"num_format": "#,##0.00"})
        for number in range(1000):
            sheet.write_row(number, 0, [_FIRST_WORDS, prose(number, 2), number])
            sheet.write_row(number, 3, [number * 1.37, number * -2.9], amount)

    return workbook_of(fill)


def _pdf() -> bytes:
    lines = (text(72, 100 + 13 * number, prose(number, 11)) for number in range(45))
    return drawn_pdf(*[text(72, 72, _FIRST_WORDS) + "".join(lines)] * 5)


def _cpu_s(client: Client) -> float:
    return sum(sum(process.cpu_times()[:2]) for process in client.processes)


def compare_with(bench: Bench, released: Sequence[str], files: dict[str, bytes]) -> None:
    bodies = list(files.values())
    with MockServer(lambda request: Response(bodies[int(request.path[1:])])) as site:
        changes = {"fetch_allow": site.host, "cache_ttl_s": 0, "tools": "fetch_page"}
        environment = {**bench.bare_env, **bench.settings(**changes)}
        with bench.ours(**changes) as now, Client(released, environment) as before:
            table("Reading a document", "CPU time", f"Release {RELEASE}", "Ratio")
            for number, name in enumerate(files):
                spent = {now: 0.0, before: 0.0}
                for turn in range(_CALLS + 1):  # in turns, so that noise falls on both alike
                    for client in spent:
                        start = _cpu_s(client)
                        client.call("fetch_page", _FIRST_WORDS, url=f"{site.url}/{number}")
                        spent[client] += (_cpu_s(client) - start) * bool(turn)
                times = (f"{1000 * seconds / _CALLS:.3g} ms" for seconds in spent.values())
                row(name, *times, f"{spent[now] / spent[before]:.3g}")


def reading(bench: Bench) -> None:
    folder = bench.new_folder()
    archive = subprocess.check_output(["git", "archive", RELEASE], cwd=PROJECT)
    with tarfile.open(fileobj=io.BytesIO(archive)) as files:
        files.extractall(folder, filter="data")
    where = [
        "uv",
        "run",
        "-q",
        "-p",
        sys.executable,
        "python",
        "-c",
        "import sys; print(sys.executable)",
    ]
    python = subprocess.check_output(where, cwd=folder, encoding="utf-8").strip()
    documents = {
        "A Word report of 150 paragraphs": _report(),
        "A deck of 20 slides": _deck(),
        "A workbook of 5,000 cells": _workbook(),
        "A PDF of 5 pages": _pdf(),
    }
    compare_with(bench, [python, "-I", "-m", "mcp_search_exec"], documents)
