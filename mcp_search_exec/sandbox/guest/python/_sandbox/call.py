"""The call in progress: what the host said about it, and what its reply is to say."""

from collections.abc import Sequence
from typing import NamedTuple


class Program(NamedTuple):
    """The fields of the host's `job.Program`, in its order."""

    code: str = ""
    language: str = "python"
    stdin: str = ""
    timezone: str = "UTC"
    max_chars: int = 8000
    memory_mb: int = 1024
    has_web: bool = False
    in_session: bool = False
    mounts: Sequence[str] = ()


program = Program()
number = 0  # how many calls this interpreter has begun
notes: list[str] = []


def note(text: str) -> None:
    if text not in notes:
        notes.append(text)
