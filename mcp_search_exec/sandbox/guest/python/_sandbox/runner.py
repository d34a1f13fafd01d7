"""Serves the host's requests: set up, preload, refresh and run."""

import builtins
import gc
import os
import sys
from json import loads
from types import ModuleType
from typing import Any

import _reactor

from . import door, int64, source, streams, tracebacks

_main = ModuleType("__main__")


def set_up() -> None:
    os.environ.update(PYTHONTZPATH="", MPLBACKEND="agg", HOME="/tmp", TMPDIR="/tmp")
    # There is no writable folder while the image is made, but matplotlib insists on one of its own.
    os.environ["MPLCONFIGDIR"] = os.path.dirname(__file__)  # noqa: PTH120
    sys.set_int_max_str_digits(0)
    _main.__builtins__ = builtins
    sys.modules["__main__"] = _main
    streams.open_outputs()
    tracebacks.install()
    # From now on a turn is a request in JSON, which spares compiling one for every call.
    _reactor._run_turn = _serve
    _seal()


def _serve(request: str, _name: str) -> None:
    name, arguments = loads(request)
    _REQUESTS[name](**arguments)


def _preload() -> None:
    from .preload import preload

    preload()
    int64.install()
    _seal()


def _seal() -> None:
    gc.collect()
    gc.freeze()


def _refresh() -> None:
    for name in "random", "numpy.random":
        if module := sys.modules.get(name):
            module.seed()


def _run(code: str) -> None:
    os.chdir("/work")
    streams.open_input()
    outcome: dict[str, Any] = {}
    try:
        value = None
        for step in source.compile_program(code, "<code>", vars(_main)):
            value = eval(step, vars(_main))
        if value is not None:
            outcome["result"] = repr(value)
        outcome["notes"] = int64.notes(value, vars(_main))
    except BaseException as error:
        outcome["error"] = tracebacks.describe(error)
    streams.flush()
    door.ask({"outcome": outcome})


_REQUESTS = {"preload": _preload, "refresh": _refresh, "run": _run}
