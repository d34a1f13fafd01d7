"""Snippets of JavaScript, each with what real Node printed for it.

In a transcript, `>>> code` is a program, `=== code` an expression to print, and `... code` goes on
with either. The lines after it are Node's standard output. To add a snippet, write it and run

    python -m tests.sandbox.javascript.recordings [FILE ...]

which records the output afresh with the `node` on PATH. The recordings are from Node 26.
"""

import os
import re
import subprocess
import sys
import tempfile
from dataclasses import dataclass
from pathlib import Path

FILES = sorted((Path(__file__).parent / "transcripts").glob("*.txt"))
STDIN = "3\n1 2 é\nlast\n"
_ENTRY = re.compile(r"^(>>>|===) (.*\n(?:\.\.\. .*\n)*)((?:(?!>>> |=== ).*\n)*)", re.MULTILINE)


@dataclass
class Snippet:
    kind: str
    text: str
    output: str

    @property
    def code(self):
        code = self.text.replace("\n... ", "\n")
        if self.kind == ">>>":
            return code
        return (
            f"try {{ console.log({code}) }} catch (error) {{ console.log('throws', error.name) }}"
        )


def read(path):
    return [Snippet(*entry) for entry in _ENTRY.findall(path.read_text("utf-8"))]


def as_recorded(stdout, ok):
    unfinished = "[no newline]\n" if stdout and not stdout.endswith("\n") else ""
    return stdout + unfinished + ("" if ok else "[failed]\n")


def run_node(code):
    with tempfile.TemporaryDirectory() as folder:
        Path(folder, "main.js").write_text(code, "utf-8")
        done = subprocess.run(
            ["node", "main.js"],
            cwd=folder,
            env={"PATH": os.environ["PATH"], "TZ": "UTC", "LC_ALL": "en_US.UTF-8"},
            input=STDIN.encode(),
            capture_output=True,
            timeout=30,
        )
    return as_recorded(done.stdout.decode(errors="replace"), done.returncode == 0)


def record(path):
    entries = [f"{snippet.kind} {snippet.text}{run_node(snippet.code)}" for snippet in read(path)]
    path.write_text("".join(entries), "utf-8", newline="\n")


if __name__ == "__main__":
    for path in map(Path, sys.argv[1:] or FILES):
        record(path)
