"""Runs a sample of one library's tests, inside the sandbox. `run.py` mounts and calls it."""

import random
import sys
from importlib import import_module
from importlib.machinery import PathFinder
from pathlib import Path

FOLDER = Path("/mnt/suites")
sys.path.append(str(FOLDER / "tools"))

import pytest  # noqa: E402


class TestsFinder:
    """Finds the modules that the guest's libraries leave out."""

    def find_spec(self, name, path=None, target=None):
        return PathFinder.find_spec(name, [str(FOLDER.joinpath("tests", *name.split(".")[:-1]))])


class Sampler:
    """Keeps a share of the test functions, and a few cases of each, the same ones every time."""

    def __init__(self, share, cases, only, log):
        self._share, self._cases, self._only, self._log = share, cases, only, log
        self._wanted_functions = {name.partition("[")[0] for name in only}
        self._outcome = None

    def _draws(self, name):
        return random.Random(name)

    @pytest.hookimpl(tryfirst=True)
    def pytest_pycollect_makeitem(self, collector, name, obj):
        if not name.startswith("test") or isinstance(obj, type):
            return None
        function = f"{collector.nodeid}::{name}"
        if self._only:
            return None if function in self._wanted_functions else []
        is_general = name == "test_estimators"  # scikit-learn's checks of every estimator
        return None if is_general or self._draws(function).random() < self._share else []

    @pytest.hookimpl(wrapper=True)
    def pytest_generate_tests(self, metafunc):
        yield
        calls, name = metafunc._calls, metafunc.definition.nodeid
        count = len(calls) * self._share / 4 if name.endswith("::test_estimators") else self._cases
        calls[:] = self._draws(name).sample(calls, min(len(calls), int(count)))

    def pytest_collection_modifyitems(self, items):
        items[:] = [item for item in items if not self._only or item.nodeid in self._only]
        for item in items:  # The sandbox tells a library from its caller by the module's name.
            item.module.__name__ = "__main__"

    def pytest_collectreport(self, report):
        if report.failed:
            self._record(report, "failed")

    def pytest_runtest_logreport(self, report):
        if report.when == "call" or not report.passed:
            self._record(report, report.outcome)

    def _record(self, report, outcome):
        lines = report.longreprtext.splitlines() if report.failed else []
        places = [line.strip() for line in lines if line.lstrip().startswith("File ")]
        error = [line for line in lines if line[:1].strip()][1:][-8:]
        print(outcome, report.nodeid, ascii(places[-2:] + error)[:900], sep="\t", file=self._log)


def run(target, share, cases, only, log_path):
    """`target` is a folder or a file of tests, such as `scipy/stats/tests`."""
    # The tests hand arrays of this type to compiled code, as the libraries themselves do.
    numpy = import_module("numpy")
    vars(numpy)["intp"] = vars(numpy._core)["intp"]
    # Otherwise pytest would import the empty package beside the tests.
    import_module(target.partition("/")[0])
    sys.meta_path.append(TestsFinder())
    files = sorted({name.partition("::")[0] for name in only}) or [target]
    options = "-q --no-header --no-summary -s --tb=native --assert=plain -W ignore"
    options += " -p no:faulthandler --continue-on-collection-errors"
    with Path(log_path).open("a", encoding="utf-8", buffering=1) as log:
        pytest.main(
            [
                *options.split(),
                f"--rootdir={FOLDER}/tests",
                *(f"{FOLDER}/tests/{f}" for f in files),
            ],
            plugins=[Sampler(share, cases, set(only), log)],
        )
