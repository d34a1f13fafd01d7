"""The standard streams.

A write to the host costs more than the `print` that makes it, so stdout is buffered. Nothing is
lost by that: when the host stops a guest, it reads what is pending straight from the buffer.
"""

import io
import sys

BUFFER_BYTES = 8192

stdout_buffer = io.BufferedWriter.__new__(io.BufferedWriter)
_stdout = io.TextIOWrapper.__new__(io.TextIOWrapper)
_stderr = io.TextIOWrapper.__new__(io.TextIOWrapper)


def _raw(descriptor: int, mode: str, name: str) -> io.FileIO:
    file = io.FileIO(descriptor, mode, closefd=False)
    file.name = name
    return file


def open_outputs() -> None:
    """Always the same objects: the host knows the buffer's address, and loggers keep the others."""
    stdout_buffer.__init__(_raw(1, "w", "<stdout>"), BUFFER_BYTES)
    for stream, buffer in (_stdout, stdout_buffer), (_stderr, _raw(2, "w", "<stderr>")):
        stream.__init__(buffer, "utf-8", "backslashreplace", write_through=True)
    sys.stdout = sys.__stdout__ = _stdout
    sys.stderr = sys.__stderr__ = _stderr


def open_input() -> None:
    buffer = io.BufferedReader(_raw(0, "r", "<stdin>"), BUFFER_BYTES)
    sys.stdin = sys.__stdin__ = io.TextIOWrapper(buffer, "utf-8")


def flush() -> None:
    for stream in sys.stdout, sys.stderr, stdout_buffer:
        try:  # noqa: SIM105 (on the path of every call)
            stream.flush()
        except Exception:  # The program closed it, or put something else in its place.
            pass
