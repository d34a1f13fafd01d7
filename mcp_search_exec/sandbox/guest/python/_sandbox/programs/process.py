"""The ways to start a program: `subprocess`, `os.system` and a notebook's `!` lines."""

import io
import os
import re
import sys
from collections.abc import Callable
from contextlib import chdir
from pathlib import Path
from types import ModuleType
from typing import Any, Self

from ..hooks import after_import
from . import table
from .command_line import Command
from .program import Streams

PIPE, STDOUT, DEVNULL = -1, -2, -3  # subprocess's, which is patched with this module
_VARIABLE = re.compile(r"\$?\{(\w+)\}|\$(\w+)")
_SHELLS = ("sh", "bash", "zsh")


class _Input(io.BytesIO):
    """A program reads all of its input at once, when that is closed."""

    def __init__(self, on_close: Callable[[bytes], None]) -> None:
        super().__init__()
        self._on_close = on_close

    def close(self) -> None:
        if not self.closed:
            data = self.getvalue()
            super().close()
            self._on_close(data)


class Popen:
    """Takes the place of `subprocess.Popen`. `env` and the like mean nothing to these programs."""

    __class_getitem__ = classmethod(lambda cls, _: cls)

    def __init__(
        self,
        args: Any,
        bufsize: int = -1,
        executable: object = None,
        stdin: Any = None,
        stdout: Any = None,
        stderr: Any = None,
        *,
        shell: bool = False,
        cwd: Any = None,
        text: bool | None = None,
        universal_newlines: bool | None = None,
        encoding: str | None = None,
        errors: str | None = None,
        **process_options: object,
    ) -> None:
        self.args, self.pid = args, 0
        self.returncode: int | None = None
        self._folder = Path(cwd or ".").absolute()
        with chdir(self._folder):
            self._commands = _commands_of(args)
        self._is_text = bool(text or universal_newlines or encoding or errors)
        self._codec = encoding or "utf-8", errors or "strict"
        self._targets = stdout, stderr
        self._pipes = io.BytesIO(), io.BytesIO()
        self.stdout = self._opened(self._pipes[0]) if stdout == PIPE else None
        self.stderr = self._opened(self._pipes[1]) if stderr == PIPE else None
        self.stdin = self._opened(_Input(self._run)) if stdin == PIPE else None
        if self.stdin is None:
            self._run(b"" if stdin in (None, DEVNULL) else _read(stdin))

    def _opened(self, pipe: io.BytesIO) -> Any:
        return io.TextIOWrapper(pipe, *self._codec) if self._is_text else pipe

    def _run(self, stdin: bytes) -> None:
        streams, self.returncode = Streams(stdin), 1
        with chdir(self._folder):
            failure = table.run(self._commands, streams)
        self.returncode = 0 if failure is None else 1
        if failure and self._targets[1] is not None:  # Otherwise the reply's note is enough.
            streams.warn(failure)
        if self._targets[1] == STDOUT:
            streams.stdout, streams.stderr = streams.stdout + streams.stderr, []
        outputs = (streams.stdout, sys.stdout), (streams.stderr, sys.stderr)
        for target, pipe, (parts, inherited) in zip(
            self._targets, self._pipes, outputs, strict=True
        ):
            data = b"".join(parts)
            parts.clear()
            if target == PIPE:
                io.BytesIO.__init__(pipe, data)  # which shares the bytes, where `write` would copy
            elif target is None:
                inherited.write(data.decode(errors="replace"))
            elif target not in (DEVNULL, STDOUT):
                _write(target, data)

    def communicate(self, input: Any = None, timeout: float | None = None) -> tuple[Any, Any]:
        if input and self.stdin:
            self.stdin.write(input)
        self.wait()
        return self.stdout and self.stdout.read(), self.stderr and self.stderr.read()

    def wait(self, timeout: float | None = None) -> int | None:
        if self.stdin:
            self.stdin.close()
        return self.returncode

    poll = wait

    def kill(self, signal: int = 0) -> None:
        """It has ended by the time that anything else runs."""

    terminate = send_signal = kill

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *_: object) -> None:
        self.wait()


def _commands_of(args: Any) -> list[Command]:
    if isinstance(args, str | bytes | os.PathLike):
        return table.read_line(os.fsdecode(args))
    words = list(map(os.fsdecode, args))
    if len(words) == 3 and Path(words[0]).name in _SHELLS and words[1] in ("-c", "-lc"):
        return table.read_line(words[2])
    return [table.checked(Command(words))]


def _descriptor(file: Any) -> int:
    return file if isinstance(file, int) else file.fileno()


def _read(file: Any) -> bytes:
    with open(_descriptor(file), "rb", closefd=False) as raw:
        return raw.read()


def _write(file: Any, data: bytes) -> None:
    with open(_descriptor(file), "wb", closefd=False) as raw:
        raw.write(data)


def system(command: str) -> int:
    return (Popen(command).wait() or 0) << 8


def which(command: Any, mode: int = 0, path: object = None) -> str | None:
    name = os.fsdecode(command)
    return f"/usr/bin/{Path(name).name}" if table.module_of(name) else None


def run_notebook_line(command: str) -> None:
    frame = sys._getframe(1)
    variables = {**frame.f_globals, **frame.f_locals}
    system(_VARIABLE.sub(lambda m: str(variables.get(m[1] or m[2], m[0])), command))


@after_import("graphviz")
def _show_graphs(graphviz: ModuleType) -> None:
    """There is no viewer to start, since a picture comes back with the reply."""
    graphviz.rendering.Render._view_wasi = staticmethod(lambda *_, **__: None)
    graphviz.piping.Pipe._repr_png_ = lambda graph: graph.pipe(format="png")
