"""The `run` command."""

import json
import subprocess

import pytest

from tests.support.client import COMMAND

pytestmark = pytest.mark.slow


def run(*arguments, stdin=""):
    done = subprocess.run(
        [*COMMAND, "run", *map(str, arguments)], input=stdin, capture_output=True, encoding="utf-8"
    )
    return done.returncode, done.stdout


def test_code_comes_from_an_argument_or_standard_input():
    code = "Math.sqrt(485906798473894056).toExponential()"

    assert "6.97070153193991e+8" in run("-l", "js", code)[1]
    assert run("-", "--stdin", "漢", stdin="print(input())") == (0, "stdout:\n漢\n")


@pytest.mark.parametrize("encoding", ["utf-8-sig", "utf-16"])
def test_a_file_saved_on_windows_runs_in_the_language_of_its_name(tmp_path, encoding):
    (tmp_path / "a.ts").write_bytes('let s: string = "é";\r\nconsole.log(s)'.encode(encoding))

    assert run("--file", tmp_path / "a.ts") == (0, "stdout:\né\n")


def test_a_failed_program_exits_with_1_and_still_prints_its_json():
    status, output = run("--json", "print(1); 1 / 0")

    printed = json.loads(output)
    assert (status, printed["ok"], printed["stdout"]) == (1, False, "1\n")


@pytest.mark.parametrize("arguments", [(), ("1", "-l", "cobol")])
def test_bad_usage_exits_with_2(arguments):
    assert run(*arguments) == (2, "")
