"""Code prints what it prints under Node."""

import gzip
import json

import pytest

from tests.sandbox.javascript import recordings
from tests.support import outside

pytestmark = [pytest.mark.anyio, pytest.mark.slow]


async def replay(run, path, **options):
    expected, actual = {}, {}
    for snippet in recordings.read(path):
        done = await run(snippet.code, stdin=recordings.STDIN, **options)
        output = recordings.as_recorded(done.stdout, done.ok)
        if output != snippet.output:
            expected[snippet.text], actual[snippet.text] = snippet.output, output
    assert snippet.output
    assert actual == expected


@pytest.mark.parametrize("path", recordings.FILES, ids=lambda path: path.stem)
async def test_snippets_print_what_node_printed(run, path):
    await replay(run, path)


async def test_the_rewrite_for_sessions_changes_no_output(run):
    (path,) = (path for path in recordings.FILES if path.stem == "language")
    await replay(run, path, session="replay", reset=True)


async def test_humaneval_programs_fail_only_where_they_fail_on_node(run):
    with gzip.open(outside.shared("suites", "humaneval_js.jsonl.gz"), "rt", encoding="utf-8") as f:
        tasks = [json.loads(line) for line in f]
    failed = []
    for task in tasks:
        done = await run(task["prompt"] + task["canonical_solution"] + task["test"])
        if not done.ok or "Assertion failed" in done.stderr:
            failed.append(task["task_id"])
    assert len(tasks) == 164
    assert failed == ["JavaScript/112", "JavaScript/155", "JavaScript/162"]
