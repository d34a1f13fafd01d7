"""Serves the host's requests. Importing this module makes each later turn one of them."""

import atexit
import builtins
import gc
import itertools
import os
import sys
import time
import warnings
from collections.abc import Callable
from inspect import CO_COROUTINE
from json import loads
from types import CodeType, ModuleType

import _reactor

from . import advice, call, door, escapes, pictures, results, source, tracebacks
from .desktop import (
    clock,
    empty_paths,
    files,
    http_client,  # noqa: F401 (it registers its patches)
    int64,  # noqa: F401 (it registers its patches)
    packages,
    stdlib,
    streams,
    threads,
    unix,
)
from .libraries import (  # noqa: F401 (they register their patches)
    charts,
    fonts,
    fpdf,
    httpx_transport,
    office_pictures,
    old_office,
    one_thread,
    opendocument,
    parquet,
    pillow,
    plotly,
    reportlab,
    typefaces,
    workbooks,
)

_WORK = "/work"
_SITE_PACKAGES = "/usr/local/lib/python3.15/site-packages"
_SCRIPT = "main.py"
_ROOM_TO_GO_ON_BYTES = 8 << 20
_MAX_TEXT_CHARS = 1_000_000
_DRIVES_LOOP = frozenset({"run_until_complete", "run_forever"})
_REHEARSAL = (
    '{"code": "n = print(len([0]))\\ndel n\\nstr(1)", "unescaped": null, "in_session": true}'
)
_REHEARSALS = 8  # enough for Python to specialise the bytecode, which each sandbox would do again

_main = ModuleType("__main__")
_namespace = vars(_main)


def _set_up() -> None:
    os.environ.update(
        HOME="/tmp",
        TMPDIR="/tmp",
        USER="user",
        PYTHONTZPATH="",
        JOBLIB_MULTIPROCESSING="0",
        TQDM_MININTERVAL="10",  # Each redrawing of a progress bar would be part of the reply.
        MPLBACKEND="agg",
        # No folder is writable while the image is made, but matplotlib insists on one of its own.
        MPLCONFIGDIR=sys.path[-1],
    )
    sys.path.append(_SITE_PACKAGES)
    sys.argv[:] = [_SCRIPT]
    os.chdir(_WORK)
    sys.modules["__main__"] = _main
    _namespace.update(__builtins__=builtins, __file__=f"{_WORK}/{_SCRIPT}")
    builtins.display = results.display
    for part in stdlib, unix, packages, empty_paths, clock, threads, tracebacks:
        part.install()
    streams.reopen()
    _seal()
    door.answer(id(streams.stdout_buffer))


def _preload() -> None:
    from .immortal import immortalize_everything
    from .preload import preload

    preload()
    threads.finish()
    for _ in range(_REHEARSALS):
        _serve('["rehearse"]', "")
    call.program.in_session = False
    immortalize_everything()
    _seal()
    door.answer(None)


def _seal() -> None:
    """Ready the interpreter to be saved as an image."""
    sys.modules["threading"]._counter = itertools.count(1).__next__
    atexit._clear()
    if finalize := getattr(sys.modules.get("weakref"), "finalize", None):
        finalize._registered_with_atexit = False
    call.notes.clear()
    gc.collect()
    gc.freeze()


def _refresh() -> None:
    sys.path.insert(-1, _WORK)  # Not in the snapshot, which would remember it as empty.
    if module := sys.modules.get("random"):
        module.seed()
    if module := sys.modules.get("numpy.random"):
        module.seed(memoryview(os.urandom(32)).cast("I").tolist())  # quicker than its own way
    if module := sys.modules.get("sympy.core.random"):
        module.rng.seed()
    if module := sys.modules.get("tempfile"):
        module._name_sequence = None
    if module := sys.modules.get("logging"):
        module._startTime = time.time_ns()
    _rehearse()  # The first write to each page of the image costs a fault.


def _rehearse() -> None:
    """Take the steps of a short call. The host drops what is printed before the real one."""
    if error := _run(loads(_REHEARSAL)):
        raise RuntimeError(error)
    call.number = 0


def _run(fields: dict[str, object]) -> str | None:
    """Gives the program's error, which the host has been told already."""
    vars(call.program).update(fields)
    call.number += 1
    result, error = _attempt(_evaluate)

    def answer_if_stopped() -> float:
        """The program has ended, so a figure that takes too long must not fail it."""
        streams.flush()
        files.flush_all()
        seconds_left: float = door.ask(
            "answer_if_stopped", _outcome(result, error, charts.NO_TIME_FOR_FIGURES)
        )
        return seconds_left

    for finish in threads.finish, _run_exit_handlers, lambda: charts.end_call(answer_if_stopped):
        _, later_error = _attempt(finish)
        error = error or later_error
    streams.flush()
    unix.restore_standard_streams()
    advice.note_silent_differences()
    outcome = _outcome(result, error)
    door.answer(outcome if result == "" or any(outcome) else None)
    pictures.clear()
    call.notes.clear()
    return error


def _outcome(result: str | None, error: str | None, *more_notes: str) -> list[object]:
    texts = [_cut(result), _cut(error)]
    return [*texts, list(dict.fromkeys([*call.notes, *more_notes])), *pictures.gathered()]


def _evaluate() -> str | None:
    filename = "<code>" if call.number == 1 else f"<code {call.number}>"
    value = None
    packages.begin_call()
    steps = source.compile_program(escapes.code_to_run(), filename)
    awaits = any(step.co_flags & CO_COROUTINE for step in steps)
    for step in steps:
        # Code that awaits only in its last line may make tasks before that, or drive a loop.
        if step.co_flags & CO_COROUTINE or (awaits and _DRIVES_LOOP.isdisjoint(step.co_names)):
            value = threads.run_coroutine(_take_on_loop(step))
        else:
            value = eval(step, _namespace)
    return results.show(value)


async def _take_on_loop(step: CodeType) -> object:
    value = eval(step, _namespace)
    return await value if step.co_flags & CO_COROUTINE else value


def _attempt(action: Callable[[], str | None]) -> tuple[str | None, str | None]:
    """The action's result and its error."""
    try:
        return action(), None
    except SystemExit as stop:
        if isinstance(stop, stdlib.ImmediateExit):
            threads.abandon_all()
            atexit._clear()
        if stop.code is None or stop.code == 0:
            return None, None
        if isinstance(stop.code, int):
            return None, f"Exited with status {stop.code:d}."
        return None, f"Exited with status 1: {stop.code}"
    except MemoryError as error:
        _make_room()
        return None, tracebacks.describe(error)
    except BaseException as error:
        return None, tracebacks.describe(error)


def _make_room() -> None:
    """If a session's variables fill the memory, this raises, and the host rolls the call back."""
    if not call.program.in_session:
        _namespace.clear()
    bytearray(_ROOM_TO_GO_ON_BYTES)


def _run_exit_handlers() -> None:
    if not call.program.in_session:
        atexit._run_exitfuncs()


def _cut(text: str | None) -> bytes | None:
    """Keep the ends of a text that is too long to send. The host then cuts it to fit the reply."""
    if text is None:
        return None
    if len(text) > _MAX_TEXT_CHARS:
        call.note(f"That text has {len(text):,} characters in all.")
        text = text[: _MAX_TEXT_CHARS // 2] + text[-_MAX_TEXT_CHARS // 2 :]
    return text.encode(errors="surrogatepass")


def _flush_files() -> None:
    if not call.program.in_session:
        # As at a script's exit. An archive is complete only once it has been closed.
        files.flush_all()
        _namespace.clear()
    notes = files.flush_all()
    streams.flush()
    door.answer(notes)


def _tidy() -> None:
    streams.reopen()
    warnings._filters_mutated()  # so that a warning from this call can appear in the next
    door.answer(None)


_REQUESTS = {
    "set_up": _set_up,
    "preload": _preload,
    "refresh": _refresh,
    "rehearse": _rehearse,
    "run": _run,
    "flush_files": _flush_files,
    "tidy": _tidy,
}


def _serve(request: str, _name: str) -> None:
    name, *arguments = loads(request)
    try:
        _REQUESTS[name](*arguments)
    except MemoryError:
        sys.exit(1)  # which the reactor reports without printing our frames


# A request in JSON spares compiling a line of source for every call.
_reactor._run_turn = _serve
