"""Programs print in the sandbox what they print on this machine's own Python."""

import gzip
import json
import re
import subprocess
import sys
from pathlib import Path

import pytest

from tests.support import outside

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

_TEXT = Path(__file__).with_name("desktop_programs.txt").read_text(encoding="utf-8")
PROGRAMS = dict(re.findall(r"^### (.+)\n((?:(?!### ).*\n)+)", _TEXT, re.MULTILINE))


@pytest.mark.parametrize("name", PROGRAMS)
async def test_a_program_prints_what_it_does_on_a_desktop(run, tmp_path, name):
    (tmp_path / "main.py").write_text(PROGRAMS[name], encoding="utf-8")
    desktop = subprocess.run(
        [sys.executable, "main.py"], cwd=tmp_path, capture_output=True, encoding="utf-8", check=True
    )
    execution = await run(PROGRAMS[name])
    assert desktop.stdout
    assert (execution.stdout, execution.error) == (desktop.stdout, None)


async def test_every_humaneval_program_passes(run):
    path = outside.shared("suites", "humaneval_python.jsonl.gz")
    with gzip.open(path, "rt", encoding="utf-8") as lines:
        tasks = [json.loads(line) for line in lines]
    errors = {}
    for task in tasks:
        code = "{prompt}{canonical_solution}{test}\ncheck({entry_point})".format(**task)
        if error := (await run(code)).error:
            errors[task["task_id"]] = error
    assert (len(tasks), errors) == (164, {})
