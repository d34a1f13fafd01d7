"""Cuts what a call did to the size of a reply, and lays it out. No other place cuts it.

Text arrives as its two ends and its length, so nothing that a program printed is ever parsed.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from itertools import accumulate

from ..image import Image
from ..sandbox.protocol.excerpt import EMPTY, Excerpt
from ..sandbox.request import Result
from ..userfiles.links import LIFE_S

_LISTED_FILES = 10
_LEAST_OUTPUT_CHARS = 600  # kept even where links and notes alone would fill the reply
_MARKER_CHARS = 50
_LINE_SEARCH_CHARS = 200


@dataclass(frozen=True)
class Execution:
    """What a program did. Long text keeps its two ends, and says how much is left out.

    `result` is the last expression's value as text. `files` holds the paths at which the user finds
    the files that it wrote, or their paths in the sandbox if no output folder is kept. For a
    background run, it is what the program has done since it was last asked.
    """

    ok: bool
    stdout: str = ""
    stderr: str = ""
    result: str | None = None
    error: str | None = None
    images: tuple[Image, ...] = ()
    files: tuple[str, ...] = ()
    notes: tuple[str, ...] = ()
    links: tuple[str, ...] = ()  # to download the files, for a caller over HTTP
    session: str = ""  # of a background run
    running: bool = False


def fit(result: Result, max_chars: int) -> Execution:
    """The result, with its four texts cut so that `lay_out` gives at most `max_chars`."""

    def filled(stdout: str, stderr: str, value: str, error: str) -> Execution:
        return Execution(
            ok=result.error is None,
            stdout=stdout,
            stderr=stderr,
            result=None if result.value is None else value,
            error=None if result.error is None else error,
            images=result.images,
            files=result.files,
            notes=result.notes,
            links=result.links,
            session=result.session,
            running=result.running,
        )

    parts = [result.stdout, result.stderr, result.value or EMPTY, result.error or EMPTY]
    least_room = min(_LEAST_OUTPUT_CHARS, max_chars // 2)
    if sum(part.length for part in parts) <= least_room:  # as in most calls
        return filled(*(part.head + part.tail for part in parts))
    # One character in each part that has any, so that its label is counted.
    frame_chars = len(lay_out(filled(*("." if part.length else "" for part in parts)), max_chars))
    return filled(*_share(parts, max(max_chars - frame_chars, least_room)))


def _share(parts: Sequence[Excerpt], room: int) -> list[str]:
    """Short parts stay whole, and long ones split the rest."""
    texts = [""] * len(parts)
    shortest_first = sorted(range(len(parts)), key=lambda index: parts[index].kept_chars)
    for done, index in enumerate(shortest_first):
        texts[index] = _cut(parts[index], room // (len(parts) - done))
        room -= len(texts[index])
    return texts


def _cut(part: Excerpt, max_chars: int) -> str:
    """The text, or its two ends around a line that says how much is left out."""
    head, tail, length = part
    if part.kept_chars == length:
        head = tail = head + tail
        if length <= max_chars:
            return head
    room = max(max_chars - _MARKER_CHARS, 2)
    head = head[: max(room // 2, room - len(tail))]
    tail = tail[-(room - len(head)) :]
    # Cut between lines where that costs little: half a number reads as another number.
    head = head[: head.rfind("\n", -_LINE_SEARCH_CHARS) + 1] or head
    tail = tail[tail.find("\n", 0, _LINE_SEARCH_CHARS) + 1 :] or tail
    line_end = "\n" if not head or head.endswith("\n") else ""
    return f"{head}[... {length - len(head) - len(tail):,} characters left out ...]{line_end}{tail}"


def lay_out(execution: Execution, max_chars: int) -> str:
    files, links = _listed(execution.files, max_chars), _listed(execution.links, max_chars)
    if more := len(execution.links) - len(links):
        links.append(f"and {more} more; zip the files to get one link")
    if more := len(execution.files) - len(files):
        files.append(f"and {more} more")
    parts = {
        "stdout": execution.stdout,
        "stderr": execution.stderr,
        "result": execution.result,
        "error": execution.error,
        "files written": "\n".join(files),
        f"download links, for {LIFE_S // 3600} h": "\n".join(links),
    }
    sections = [f"{label}:\n{text}".removesuffix("\n") for label, text in parts.items() if text]
    if not sections and execution.images:
        sections.append(
            "The picture follows." if len(execution.images) == 1 else "Pictures follow."
        )
    elif not sections and execution.session:
        sections.append("No new output.")
    elif not sections:
        sections.append("Ran, with no output. Print a value, or end with an expression, to see it.")
    if execution.notes:
        sections.append("notes:\n" + "\n".join(execution.notes))
    return "\n\n".join(sections)


def _listed(files: Sequence[str], max_chars: int) -> list[str]:
    """Those that a reply names: the first few, if their paths leave room for the output."""
    lengths = accumulate(len(path) for path in files[:_LISTED_FILES])
    return list(files[: max(sum(length <= max_chars // 4 for length in lengths), 1)])
