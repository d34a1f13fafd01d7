"""Runs the numerical libraries' own tests in the sandbox, and compares two versions of it.

docs/upgrading.md says when and how. It uses whichever mcp-search-exec its Python has installed.
"""

from __future__ import annotations

import asyncio
import fnmatch
import shutil
import subprocess
import tomllib
from collections import Counter
from pathlib import Path

import click
from uv import find_uv_bin

from mcp_search_exec import Settings, Toolbox

HERE = Path(__file__).parent
# The guest's versions. Their wheels for a desktop hold the tests.
LIBRARIES = ["pandas==3.0.6", "scipy==1.18.1", "scikit-learn==1.9.1", "statsmodels==0.15.0"]
TOOLS = ["pytest>=9,<10", "hypothesis==6.135.*"]  # Later ones have compiled code.
SUITES = (
    *(f"pandas/tests/{part}" for part in ("frame", "series", "groupby", "reshape", "indexes")),
    *(f"pandas/tests/{part}" for part in ("window", "indexing", "resample")),
    "sklearn/tests/test_common.py",
    *(f"scipy/{part}/tests" for part in ("stats", "signal", "sparse", "sparse/csgraph", "spatial")),
    *(f"statsmodels/{part}/tests" for part in ("stats", "regression", "nonparametric", "tsa")),
)
_folder = click.option("--folder", type=Path, default=Path(".benchmarks/suites"))


@click.group()
def main() -> None:
    pass


@main.command()
@_folder
def fetch(folder: Path) -> None:
    """Download the tests and pytest."""
    install = [find_uv_bin(), "pip", "install", "-q", "--python-version", "3.13", "--target"]
    subprocess.check_call([*install, folder / "tools", *TOOLS])
    subprocess.check_call([*install, folder / "wheels", "--no-deps", *LIBRARIES])
    for path in (folder / "wheels").rglob("*"):
        name = path.relative_to(folder / "wheels")
        target = folder / "tests" / name
        if path.is_file() and ("tests" in name.parts or name.name == "conftest.py"):
            target.parent.mkdir(parents=True, exist_ok=True)
            shutil.copy(path, target)
        elif name.name == "__init__.py":  # so that pytest gives each module its full name
            target.parent.mkdir(parents=True, exist_ok=True)
            target.touch()
    shutil.rmtree(folder / "wheels")


@main.command()
@click.argument("label")
@click.argument("suites", nargs=-1)
@click.option("--share", default=1.0, help="The share of the test functions to run.")
@click.option("--cases", default=2, help="The most cases to run of one function.")
@click.option("--failed-in", help="Run only what failed under this label, with its options.")
@click.option("--timeout-s", default=3600, help="For each suite.")
@_folder
def run(
    label: str,
    suites: tuple[str, ...],
    share: float,
    cases: int,
    failed_in: str | None,
    timeout_s: int,
    folder: Path,
) -> None:
    """Add the outcomes of the suites to those kept under LABEL."""
    failed = _failures(folder, failed_in) if failed_in else {}
    shutil.copy(HERE / "in_sandbox.py", folder)
    limits = {"timeout_s": timeout_s, "max_timeout_s": timeout_s, "memory_mb": 3072}
    settings = Settings(writable_mounts=[folder.resolve()], output_dir="off", **limits)

    async def run_all() -> None:
        async with Toolbox(settings) as toolbox:
            for suite in suites or SUITES:
                only = [name for name in failed if name.startswith(suite)]
                if failed_in and not only:
                    continue
                arguments = suite, share, cases, only, f"/mnt/suites/{label}.tsv"
                execution = await toolbox.execute(
                    "import sys; sys.path.append('/mnt/suites'); import in_sandbox\n"
                    f"in_sandbox.run{arguments!r}"
                )
                summary = execution.stdout.rstrip().rpartition("\n")[2]
                print(suite, execution.error or summary or execution.stderr, flush=True)

    asyncio.run(run_all())


@main.command()
@click.argument("before")
@click.argument("after")
@_folder
def compare(before: str, after: str, folder: Path) -> None:
    """List the tests that passed BEFORE and fail AFTER, but for the expected differences."""
    expected = tomllib.loads((HERE / "expected.toml").read_text(encoding="utf-8"))["difference"]
    patterns = [pattern for difference in expected for pattern in difference["tests"]]
    earlier = _outcomes(folder, before)
    print(after, dict(Counter(outcome for outcome, _ in _outcomes(folder, after).values())))
    broken = {
        name: error
        for name, error in _failures(folder, after).items()
        if earlier.get(name, ("", ""))[0] == "passed"
        and not any(fnmatch.filter([name, name.partition("[")[0]], pattern) for pattern in patterns)
    }
    for name, error in broken.items():
        print(name, error)
    raise SystemExit(bool(broken))


def _outcomes(folder: Path, label: str) -> dict[str, tuple[str, str]]:
    """Each test's latest outcome, and its error."""
    lines = (folder / f"{label}.tsv").read_text(encoding="utf-8").split("\n")
    rows = (line.split("\t") for line in lines)
    return {row[1]: (row[0], row[2]) for row in rows if len(row) == 3}


def _failures(folder: Path, label: str) -> dict[str, str]:
    outcomes = _outcomes(folder, label).items()
    return {name: error for name, (outcome, error) in outcomes if outcome == "failed"}


if __name__ == "__main__":
    main()
