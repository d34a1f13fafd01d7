"""Collects a guest's output in bounded memory, and cuts it to the size of a reply."""

from __future__ import annotations

import codecs
import threading
from collections.abc import Sequence

from ...protocol.messages import Stream

_DRAIN_BYTES = 1 << 16
_MARKER_CHARS = 50
_LINE_SEARCH_CHARS = 200


class Capture:
    """Keeps the head and the tail of a stream. One thread may write while another reads."""

    def __init__(self, keep_chars: int) -> None:
        self._keep = keep_chars
        self._pending = bytearray()
        self._draining = threading.Lock()
        self._head = self._tail = ""
        self._length = 0

    @classmethod
    def of(cls, text: str, keep_chars: int) -> Capture:
        capture = cls(keep_chars)
        capture._add(text.encode("utf-8", "backslashreplace").decode())
        return capture

    def write(self, data: bytes | memoryview) -> None:
        if len(data) > _DRAIN_BYTES:
            for start in range(0, len(data), _DRAIN_BYTES):
                self.write(data[start : start + _DRAIN_BYTES])
            return
        self._pending += data
        if len(self._pending) > _DRAIN_BYTES:
            self.drain()

    def drain(self, *, final: bool = False) -> int:
        """Decode what has been written. Gives the number of characters so far."""
        with self._draining:
            # What is left over is the start of a character.
            text, used = codecs.utf_8_decode(bytes(self._pending), "replace", final)
            del self._pending[:used]
            self._add(text)
            return self._length

    def _add(self, text: str) -> None:
        self._head += text[: self._keep - len(self._head)]
        self._tail = (self._tail + text)[-self._keep :]
        self._length += len(text)

    def so_far(self) -> Stream:
        self.drain()
        with self._draining:
            return Stream(self._length, self._tail)

    def excerpt(self, max_chars: int) -> str:
        """The drained text, or its two ends around a line that says how much is left out."""
        with self._draining:
            if self._length <= max_chars:
                return self._head
            half = max((max_chars - _MARKER_CHARS) // 2, 1)
            head, tail = self._head[:half], self._tail[-half:]
            # Cut between lines where that costs little: half a number reads as another number.
            if (end := head.rfind("\n", -_LINE_SEARCH_CHARS)) > 0:
                head = head[: end + 1]
            if 0 <= (start := tail.find("\n", 0, _LINE_SEARCH_CHARS)) < len(tail) - 1:
                tail = tail[start + 1 :]
            omitted = self._length - len(head) - len(tail)
            line_end = "\n" if head.endswith("\n") else ""
            return f"{head}[... {omitted:,} characters left out ...]{line_end}{tail}"


def fit(parts: Sequence[Capture], max_chars: int, *, final: bool = True) -> list[str]:
    """Share a reply between its parts: short ones stay whole, and long ones split the rest."""
    lengths = [part.drain(final=final) for part in parts]
    texts = [""] * len(parts)
    shortest_first = sorted(range(len(parts)), key=lengths.__getitem__)
    for done, index in enumerate(shortest_first):
        texts[index] = parts[index].excerpt(max(max_chars // (len(parts) - done), 0))
        max_chars -= len(texts[index])
    return texts
