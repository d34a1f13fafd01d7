"""The programs that `subprocess`, `os.system` and `!` lines can start."""

import pytest

pytestmark = [pytest.mark.anyio, pytest.mark.slow]

PDF = """
import os, subprocess
from PIL import Image
from reportlab.pdfgen.canvas import Canvas
canvas = Canvas("/tmp/my a.pdf", pagesize=(200, 100))
for color in "red", "blue":
    canvas.setFillColor(color); canvas.rect(0, 50, 100, 50, fill=1); canvas.showPage()
canvas.save()
os.chdir("/tmp")
"""


@pytest.mark.parametrize(
    ("code", "made"),
    [
        ("!pdftoppm -png -r 36 'my a.pdf' p", "p-1.png (100, 50) RGB, p-2.png (100, 50) RGB"),
        ("name = 'my a'\n!pdftoppm -jpeg -f 2 -gray '{name}.pdf' p", "p-2.jpg (417, 209) L"),
        (
            "os.system('pdftoppm -singlefile -scale-to 50 *.pdf p >/dev/null 2>&1')",
            "p.ppm (50, 25) RGB",
        ),
        ("!pdfinfo -v 2>/dev/null && pdftoppm -png -l 1 -W 9 <'my a.pdf' >p", "p (9, 209) RGB"),
        (
            "os.chdir('/'); subprocess.run('/usr/bin/pdftocairo -png -transp -l 1 -scale-to-x 30 '"
            "'-scale-to-y 30 my* p', shell=True, cwd='/tmp', check=True)",
            "p-1.png (30, 30) RGBA",
        ),
    ],
)
async def test_pdftoppm_takes_its_everyday_options_by_each_route(run, code, made):
    listing = """
os.chdir("/tmp")
pictures = {name: Image.open(name) for name in sorted(os.listdir()) if name[0] == "p"}
", ".join(f"{name} {each.size} {each.mode}" for name, each in pictures.items())"""
    execution = await run(PDF + code + listing)
    assert (execution.error, execution.stdout, execution.result) == (None, "", repr(made))


async def test_a_failure_has_a_status_and_reaches_the_reply_even_if_nothing_checks(run):
    code = "done = subprocess.run(['pdftoppm', '-f', '9', 'my a.pdf'], capture_output=True)"
    execution = await run(f"{PDF}{code}\ndone.returncode, done.stderr")
    reason = "Wrong page range given: the PDF has 2 pages."
    assert execution.result == repr((1, f"{reason}\n".encode()))
    assert f"pdftoppm failed: {reason}" in execution.notes


async def test_dot_reads_a_pipe_and_takes_default_attributes(run):
    code = """
from subprocess import PIPE, Popen
dot = Popen(["dot", "-Tplain", "-Nshape=box", "-Grankdir=LR"], stdin=PIPE, stdout=PIPE, text=True)
dot.stdin.write('/* { */ digraph "{" { a -> b [label="x=<y"] }')
nodes = [line.split() for line in dot.communicate()[0].splitlines() if line.startswith("node")]
[node[8] for node in nodes], nodes[0][3] == nodes[1][3]"""
    assert (await run(code)).result == "(['box', 'box'], True)"


async def test_a_graph_that_takes_too_long_stops_at_the_time_limit(run):
    code = """
import subprocess
edges = "".join(f"{a}--{(a * b) % 3001};" for a in range(3001) for b in (7, 11, 13))
subprocess.run("fdp", input="graph {%s}" % edges, text=True, capture_output=True)"""
    assert "Timed out" in (await run(code, timeout_s=3)).error


@pytest.mark.parametrize(
    ("line", "advice"),
    [
        ("ls -la | head", "cannot start ls. Use os.listdir"),
        ("/usr/bin/pdftotext a.pdf", "documents.read"),
        ("dot -V && rm a", "cannot start rm. Use shutil"),
        ("dot a.gv | wc", "no shell, so '|' cannot be used"),
        ("dot $FILE", "no shell, so '$' cannot be used"),
        ("rustc a.rs", "the only programs are soffice"),
        ("pip uninstall x", "only install, list"),
        ("pdftoppm -aa no a.pdf", "unrecognized arguments: -aa"),
        ("dot -Tps", "its formats are png"),
        ("dot labels.gv", 'no HTML-like labels. Use shape="record"'),
        ("dot picture.gv", "no pictures in nodes"),
    ],
)
async def test_what_cannot_be_run_raises_and_names_what_to_write(run, line, advice):
    code = f"""
import os, pathlib
pathlib.Path("labels.gv").write_text("graph {{ a [label = <<b>A</b>>] }}")
pathlib.Path("picture.gv").write_text('graph {{ a [image="a.png"] }}')
os.system({line!r})"""
    execution = await run(code)
    assert advice in execution.error.splitlines()[-1]
    assert execution.stderr == ""


async def test_which_finds_only_these_programs(run):
    code = "from shutil import which\n[bool(which(name)) for name in ('soffice', 'dot', 'pandoc')]"
    assert (await run(code)).result == "[True, True, False]"
