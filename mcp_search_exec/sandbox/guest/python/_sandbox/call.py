"""The call in progress: what the host said about it, and what its reply is to say."""

from types import SimpleNamespace

# The fields of the host's `job.Program`. These few are also read while the image is made.
program = SimpleNamespace(timezone="UTC", in_session=False, has_web=False)
number = 0  # how many calls this interpreter has begun
notes: list[str] = []


def note(text: str) -> None:
    if text not in notes:
        notes.append(text)
