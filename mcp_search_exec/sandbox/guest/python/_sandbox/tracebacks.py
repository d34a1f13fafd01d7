"""Errors and warnings, shown at the caller's own lines."""

import sys
import traceback
import warnings
from types import FrameType

_OWN_FILES = __file__.rpartition("/")[0]
_CALLERS_FILES = ("<code", "/work/", "/tmp/", "/mnt/")


def is_callers(filename: str) -> bool:
    return filename.startswith(_CALLERS_FILES)


def describe(error: BaseException) -> str:
    report = traceback.TracebackException.from_exception(error, lookup_lines=False, compact=True)
    pending = [report]
    while pending:
        part = pending.pop()
        part.stack[:] = [frame for frame in part.stack if is_callers(frame.filename)]
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])
    return "".join(report.format()).rstrip()


def _format_warning(
    message: Warning | str, category: type[Warning], filename: str, lineno: int, line: object = None
) -> str:
    frame: FrameType | None = sys._getframe()
    while frame and not is_callers(filename):
        filename, lineno, frame = frame.f_code.co_filename, frame.f_lineno, frame.f_back
    place = f"{filename}:{lineno}: " if is_callers(filename) else ""
    return f"{place}{category.__name__}: {message}\n"


def install() -> None:
    warnings.formatwarning = _format_warning
