"""Errors and warnings, shown at the caller's own lines."""

import re
import sys
import traceback
import warnings
from collections.abc import Callable, Iterator
from types import FrameType
from typing import Any

from . import advice
from .hooks import wrap

_OWN_FILES = (__file__.rpartition("/_sandbox/")[0], "<reactor>")
_CALLERS_FILES = ("<code", "<string>", "/work/", "/tmp/", "/mnt/")
_FRAMES_AT_EACH_END = 6
# Python adds this to each missing module, since the guest has no `site`.
_FALSE_HINT = re.compile(r"\. Site initialization is disabled, .*")


def _is_callers(filename: str) -> bool:
    return filename.startswith(_CALLERS_FILES)


def describe(error: BaseException) -> str:
    sys.setrecursionlimit(max(sys.getrecursionlimit(), 200))  # A demonstration may have lowered it.
    report = traceback.TracebackException.from_exception(error, lookup_lines=False, compact=True)
    for part in _parts(report):
        part.stack = _Stack(frame for frame in part.stack if _is_callers(frame.filename))
    for part in _parts(report):
        # What a library raised and caught by itself says nothing about the caller's code.
        if part.__context__ and not part.__context__.stack:
            part.__context__ = None
        if part.__cause__ and not part.__cause__.stack and str(part.__cause__) in str(part):
            part.__cause__ = None
    text = _FALSE_HINT.sub("", "".join(report.format()).rstrip())
    return "\n".join(filter(None, [text, advice.for_error(error)]))


def _parts(report: traceback.TracebackException) -> Iterator[traceback.TracebackException]:
    pending = [report]
    while pending:
        yield (part := pending.pop())
        pending += filter(None, [part.__cause__, part.__context__, *(part.exceptions or ())])


class _Stack(traceback.StackSummary):
    def format(self, **options: object) -> list[str]:
        """Python folds a line that repeats, but not functions that call each other in turn."""
        keep, left_out = _FRAMES_AT_EACH_END, len(self) - 2 * _FRAMES_AT_EACH_END
        if left_out <= keep:
            return super().format(**options)
        head, tail = _Stack(self[:keep]).format(**options), _Stack(self[-keep:]).format(**options)
        return [*head, f"  [{left_out:,} more calls]\n", *tail]


def _format_warning(
    message: Warning | str, category: type[Warning], filename: str, lineno: int, line: object = None
) -> str:
    frame: FrameType | None = sys._getframe()
    while frame and not _is_callers(filename):
        filename, lineno, frame = frame.f_code.co_filename, frame.f_lineno, frame.f_back
    place = f"{filename}:{lineno}: " if _is_callers(filename) else ""
    return f"{place}{category.__name__}: {message}\n"


def install() -> None:
    warnings.formatwarning = _format_warning

    # For the tracebacks that a program prints itself, as `logging` and `unittest` do.
    @wrap(traceback.StackSummary, "format_frame_summary")
    def hide_own_frames(
        format_frame: Callable, stack: Any, frame: Any, **options: Any
    ) -> str | None:
        own = frame.filename.startswith(_OWN_FILES)
        return None if own else format_frame(stack, frame, **options)
